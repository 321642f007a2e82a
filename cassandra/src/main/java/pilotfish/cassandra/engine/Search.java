package pilotfish.cassandra.engine;

import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.function.Supplier;

/**
 * A search of one index, in the forms that an engine may take.
 *
 * @param vector as CQL packs it
 * @param members the other members of the JSON request, with no braces around them
 * @param quiet for how long the table is known to have had no write
 * @param json makes the whole JSON request, for an engine that opens no channel
 */
public record Search(
        String keyspace, String index, ByteBuffer vector, String members, Duration quiet, Supplier<byte[]> json) {}
