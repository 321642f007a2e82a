package pilotfish.cassandra.harness;

import java.nio.ByteBuffer;
import java.util.Comparator;
import java.util.List;

/** A table's CDC log and stream tables, read over CQL. */
public record Log(Cql cql, String keyspace, String table) {
    public String name() {
        return keyspace + "." + table + "_scylla_cdc_log";
    }

    /** When each stream set opens, in milliseconds, oldest first. */
    public List<Long> sets() {
        return cql.rows("SELECT timestamp FROM system.cdc_timestamps" + where() + " ORDER BY timestamp ASC").stream()
                .map(row -> row.getTimestamp("timestamp").getTime())
                .toList();
    }

    /** The ids in one state (0 current, 1 closed, 2 opened) at a set's time, in token order. */
    public List<ByteBuffer> streams(long set, int state) {
        String query = "SELECT stream_id FROM system.cdc_streams" + where()
                + " AND timestamp = " + set + " AND stream_state = " + state;
        return cql.rows(query).stream()
                .map(row -> row.getBytes("stream_id"))
                .sorted(Comparator.comparingLong(Log::token))
                .toList();
    }

    public static long token(ByteBuffer stream) {
        return stream.getLong(stream.position());
    }

    /** The rows of a log that has one stream, in order, without their keys and with {@code cdc$} left out of names. */
    public List<String> changes() {
        return cql.lines("SELECT * FROM " + name() + " BYPASS CACHE").stream()
                .map(line -> line.replaceFirst(".*seq_no=\\d+ ", "").replace("cdc$", ""))
                .toList();
    }

    private String where() {
        return " WHERE keyspace_name = '" + keyspace + "' AND table_name = '" + table + "'";
    }
}
