package pilotfish.cassandra.search;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.TextNode;
import com.google.common.base.Utf8;
import com.google.common.collect.Streams;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import org.apache.cassandra.db.marshal.UTF8Type;
import org.apache.cassandra.utils.ByteBufferUtil;
import pilotfish.cassandra.Dialect;
import pilotfish.cassandra.engine.Engines;
import pilotfish.cassandra.schema.StoredIndex;

/** Has the engine mark a query's words in the text of the rows that were found. */
final class Highlights {
    /** Under the engine's limit for a body, with room for the query. */
    private static final int MAX_BATCH_BYTES = 3 << 20;

    /** The start of a longer text stands for all of it. This much fits a batch even if every character is escaped. */
    private static final int MAX_TEXT_CHARS = MAX_BATCH_BYTES / 6;

    private Highlights() {}

    /** A fragment for each row, or null where nothing matches. */
    static List<ByteBuffer> of(List<TableRow> rows, Query query, StoredIndex index, Deadline deadline) {
        List<ByteBuffer> fragments = new ArrayList<>();
        List<String> batch = new ArrayList<>();
        int bytes = 0;
        for (TableRow row : rows) {
            String document = TextNode.valueOf(text(row.value(query.column()))).toString();
            int size = Utf8.encodedLength(document) + 1;
            // ScyllaDB sends all the texts in one call, whatever their size.
            if (bytes + size > MAX_BATCH_BYTES && !batch.isEmpty() && Dialect.CASSANDRA.isInForce()) {
                fragments.addAll(ask(batch, query, index, deadline));
                batch.clear();
                bytes = 0;
            }
            batch.add(document);
            bytes += size;
        }
        if (!batch.isEmpty()) {
            fragments.addAll(ask(batch, query, index, deadline));
        }
        return fragments;
    }

    private static String text(ByteBuffer cell) {
        String text = cell == null ? "" : UTF8Type.instance.compose(cell);
        return text.length() <= MAX_TEXT_CHARS || Dialect.SCYLLADB.isInForce()
                ? text
                : text.substring(0, MAX_TEXT_CHARS - (Character.isLowSurrogate(text.charAt(MAX_TEXT_CHARS)) ? 1 : 0));
    }

    private static List<ByteBuffer> ask(List<String> documents, Query query, StoredIndex index, Deadline deadline) {
        byte[] request = ("{" + AnnRequest.textMembers(query) + ",\"documents\":[" + String.join(",", documents) + "]}")
                .getBytes(StandardCharsets.UTF_8);
        JsonNode fragments = Hit.read(SpareThreads.whileWaiting(() -> Engines.CONFIGURED.post(
                query.column().ksName, index.name(), "highlight", request, deadline.forReads()))).path("highlights");
        Hit.require(fragments.isArray() && fragments.size() == documents.size()
                        && Streams.stream(fragments).allMatch(fragment -> fragment.isTextual() || fragment.isNull()),
                "highlights does not have a string or null for each document");
        return Streams.stream(fragments)
                .map(fragment -> fragment.isNull() ? null : ByteBufferUtil.bytes(fragment.textValue()))
                .toList();
    }
}
