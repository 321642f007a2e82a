package pilotfish.cassandra.engine;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.security.GeneralSecurityException;
import java.util.Optional;

/** What a file holds, read again whenever the file has changed. */
final class WatchedFile<T> {
    interface Reader<T> {
        T read(Path file) throws IOException, GeneralSecurityException;
    }

    private final String what;
    private final Optional<Path> file;
    private final Reader<T> reader;
    private FileTime readVersion;
    private T content;

    WatchedFile(String what, Optional<Path> file, Reader<T> reader) {
        this.what = what;
        this.file = file;
        this.reader = reader;
    }

    /** Empty if no file is configured. */
    Optional<T> get() throws IOException {
        return file.isEmpty() ? Optional.empty() : Optional.of(current(file.get()));
    }

    private synchronized T current(Path path) throws IOException {
        try {
            FileTime version = Files.getLastModifiedTime(path);
            if (!version.equals(readVersion)) {
                content = reader.read(path);
                readVersion = version;
            }
            return content;
        } catch (IOException | GeneralSecurityException e) {
            throw new IOException("cannot read the " + what + " " + path + ": " + e, e);
        }
    }
}
