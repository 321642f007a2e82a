package pilotfish.cassandra.engine;

import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.function.Supplier;

/**
 * A search that names one index, in the forms that an engine may take.
 *
 * @param route {@code ann}, {@code bm25} or {@code hybrid}
 * @param vector as CQL packs it; empty for a search of text
 * @param members the other members of the JSON request, with no braces around them
 * @param quiet for how long the table is known to have had no write
 * @param json makes the whole JSON request, for an engine that opens no channel
 */
public record Search(String keyspace, String index, String route, ByteBuffer vector, String members, Duration quiet,
        Supplier<byte[]> json) {}
