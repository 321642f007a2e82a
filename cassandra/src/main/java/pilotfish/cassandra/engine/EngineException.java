package pilotfish.cassandra.engine;

import org.apache.cassandra.exceptions.InvalidRequestException;

/** No engine gave an answer. To the client it is an invalid request, so that drivers do not retry it. */
public final class EngineException extends InvalidRequestException {
    public enum Kind {
        /** The engine has not yet noticed the index, or not yet built it. */
        BUILDING,
        /** A fresh search found the index still catching up. */
        BEHIND,
        BAD_REQUEST,
        TIMEOUT,
        OTHER
    }

    private static final long serialVersionUID = 1;

    public final Kind kind;

    public EngineException(Kind kind, String format, Object... arguments) {
        super(String.format(format, arguments));
        this.kind = kind;
    }
}
