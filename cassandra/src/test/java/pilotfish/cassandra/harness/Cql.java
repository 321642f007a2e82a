package pilotfish.cassandra.harness;

import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import org.apache.cassandra.config.DatabaseDescriptor;
import org.apache.cassandra.cql3.ColumnSpecification;
import org.apache.cassandra.cql3.QueryOptions;
import org.apache.cassandra.cql3.ResultSet;
import org.apache.cassandra.cql3.UntypedResultSet;
import org.apache.cassandra.db.ConsistencyLevel;
import org.apache.cassandra.db.marshal.UTF8Type;
import org.apache.cassandra.exceptions.InvalidRequestException;
import org.apache.cassandra.service.pager.PagingState;
import org.apache.cassandra.transport.Message;
import org.apache.cassandra.transport.ProtocolVersion;
import org.apache.cassandra.transport.SimpleClient;
import org.apache.cassandra.transport.messages.AuthResponse;
import org.apache.cassandra.transport.messages.ErrorMessage;
import org.apache.cassandra.transport.messages.ExecuteMessage;
import org.apache.cassandra.transport.messages.QueryMessage;
import org.apache.cassandra.transport.messages.ResultMessage;

/** One connection, on Cassandra's own bare client: it retries nothing, and throws the server's exceptions. */
public final class Cql implements AutoCloseable {
    static {
        DatabaseDescriptor.clientInitialization();
    }

    private final SimpleClient client;
    private ConsistencyLevel level = ConsistencyLevel.ONE;

    Cql(int port) {
        try {
            client = new SimpleClient("127.0.0.1", port, ProtocolVersion.V4).connect(false);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Logs in as a role whose password is its name. */
    public Cql as(String role) {
        send(new AuthResponse(("\0" + role + "\0" + role).getBytes(StandardCharsets.UTF_8)));
        return this;
    }

    public Cql at(ConsistencyLevel consistency) {
        level = consistency;
        return this;
    }

    public Message.Response run(String statement) {
        return send(new QueryMessage(statement, QueryOptions.forInternalCalls(level, List.of())));
    }

    /** One page of a query: the first, or the one that follows {@code from}. */
    public ResultMessage.Rows page(String query, int size, PagingState from) {
        QueryOptions options = QueryOptions.create(level, List.of(), false, size, from, null, ProtocolVersion.V4, null);
        return (ResultMessage.Rows) send(new QueryMessage(query, options));
    }

    public ResultMessage.Prepared prepare(String statement) {
        return client.prepare(statement);
    }

    public Message.Response run(ResultMessage.Prepared statement, ByteBuffer... values) {
        QueryOptions options = QueryOptions.forInternalCalls(level, Arrays.asList(values));
        return send(new ExecuteMessage(statement.statementId, statement.resultMetadataId, options));
    }

    public Message.Response send(Message.Request request) {
        Message.Response response = client.execute(request, false);
        if (response instanceof ErrorMessage failure) {
            throw (RuntimeException) failure.error;
        }
        return response;
    }

    public List<UntypedResultSet.Row> rows(String query) {
        return UntypedResultSet.create(((ResultMessage.Rows) run(query)).result).stream().toList();
    }

    public List<String> lines(String query) {
        return lines(run(query));
    }

    /** The stored options of each of a table's indexes, by the index's name. */
    public List<Map<String, String>> indexOptions(String keyspace, String table) {
        return rows("SELECT options FROM system_schema.indexes WHERE keyspace_name = '%s' AND table_name = '%s'"
                        .formatted(keyspace, table)).stream()
                .map(row -> row.getFrozenMap("options", UTF8Type.instance, UTF8Type.instance))
                .toList();
    }

    /** Each row as {@code name=literal name=literal}, without its nulls. */
    public static List<String> lines(Message.Response response) {
        ResultSet result = ((ResultMessage.Rows) response).result;
        List<String> lines = new ArrayList<>();
        for (List<ByteBuffer> row : result.rows) {
            StringJoiner line = new StringJoiner(" ");
            for (int i = 0; i < row.size(); i++) {
                ColumnSpecification column = result.metadata.names.get(i);
                if (row.get(i) != null) {
                    line.add(column.name + "=" + column.type.asCQL3Type().toCQLLiteral(row.get(i)));
                }
            }
            lines.add(line.toString());
        }
        return lines;
    }

    /** Asserts that the statement is an invalid request, with a message that has these words. */
    public void refuses(String statement, String words) {
        String message = assertThrows(InvalidRequestException.class, () -> run(statement), statement).getMessage();
        assertTrue(message.contains(words), () -> statement + " was refused with: " + message);
    }

    @Override
    public void close() {
        client.close();
    }
}
