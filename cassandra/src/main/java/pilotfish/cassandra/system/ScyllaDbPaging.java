package pilotfish.cassandra.system;

import java.util.Comparator;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Function;
import org.apache.cassandra.cql3.QueryOptions;
import org.apache.cassandra.cql3.ResultSet;
import org.apache.cassandra.cql3.statements.SelectStatement;
import org.apache.cassandra.db.ReadExecutionController;
import org.apache.cassandra.db.SinglePartitionReadQuery;
import org.apache.cassandra.db.partitions.PartitionIterator;
import org.apache.cassandra.db.rows.RowIterator;
import org.apache.cassandra.service.pager.PagingState;
import org.apache.cassandra.service.pager.QueryPager;
import org.apache.cassandra.transport.messages.ResultMessage;
import org.apache.cassandra.utils.FBUtilities;
import pilotfish.cassandra.log.LogTable;
import pilotfish.cassandra.schema.CdcOptions;
import pilotfish.cassandra.search.AnnStatement;

/**
 * Pages the reads that an engine makes as ScyllaDB may: some pages are short or empty, an {@code IN} costs what it
 * would there, and the list of streams cannot be paged at all.
 */
public final class ScyllaDbPaging {
    /** Of the pages that have rows, one in this many is cut in half, and one more is left empty. */
    private static final int CYCLE = 32;

    /** Follows an empty first page. Cassandra's own states always name a partition or a row. */
    private static final PagingState START = new PagingState(null, null, Integer.MAX_VALUE, Integer.MAX_VALUE);

    private static final AtomicLong PAGES = new AtomicLong();

    private final SelectStatement select;
    private final QueryOptions options;
    private final Function<QueryOptions, ResultMessage> execution;

    /** Null for a first page. */
    private final PagingState from;

    private ScyllaDbPaging(SelectStatement select, QueryOptions options, Function<QueryOptions, ResultMessage> run) {
        this.select = select;
        this.options = options;
        this.execution = run;
        PagingState given = options.getPagingState();
        this.from = given == null || (given.partitionKey == null && given.rowMark == null) ? null : given;
    }

    /** Answers a SELECT, given how Cassandra runs it with any options. */
    public static ResultMessage run(
            SelectStatement select, QueryOptions options, Function<QueryOptions, ResultMessage> execution) {
        boolean listsStreams = select.keyspace().equals(SystemTables.KEYSPACE) && select.table().equals("cdc_streams");
        boolean scans = !(select instanceof AnnStatement) && select.getRestrictions().isKeyRange()
                && select.getRestrictions().hasPartitionKeyRestrictions() && CdcOptions.isLogged(select.table);
        boolean pagesRows = options.getPageSize() > 0 && !select.getSelection().isAggregate()
                && select.parameters.groups.isEmpty()
                && (scans || LogTable.isLog(select.table));
        if (!listsStreams && !pagesRows) {
            return execution.apply(options);
        }
        options.prepare(select.getBindVariables());
        ScyllaDbPaging paging = new ScyllaDbPaging(select, options, execution);
        return listsStreams ? paging.streams() : paging.rows();
    }

    /** Streams come in token order, which is not the one that paging goes by, so every page is the first. */
    private ResultMessage streams() {
        ResultMessage.Rows page = page(options.getPageSize(), null);
        ResultSet result = page.result;
        if (result.metadata.names.size() == 1 && result.metadata.names.get(0).name.toString().equals("stream_id")) {
            result.rows.sort(Comparator.comparingLong(row -> row.get(0).getLong(row.get(0).position())));
        }
        return page;
    }

    private ResultMessage rows() {
        ResultMessage.Rows page = page(options.getPageSize(), from);
        int full = page.result.size();
        long turn = full == 0 ? -1 : PAGES.incrementAndGet() % CYCLE;
        if (turn == 0) {
            page.result.rows.clear();
            page.result.metadata.setHasMorePages(from == null ? START : from);
        } else if (turn == CYCLE / 2 && full > 1) {
            page = page(full / 2, from);
        }
        if (LogTable.isLog(select.table)) {
            LogReads reads = LogReads.of(select.keyspace(), LogTable.baseName(select.table));
            boolean isIn = select.getRestrictions().keyIsInRelation();
            reads.rowsReturned().addAndGet(page.result.size());
            reads.rowsRead().addAndGet(!isIn ? page.result.size() : full < options.getPageSize() ? full : rowsOfIn());
            reads.laterPagesOfIn().addAndGet(isIn && options.getPagingState() != null ? 1 : 0);
        }
        return page;
    }

    /** For one page of an IN, ScyllaDB reads every remaining partition up to the page's size. */
    private long rowsOfIn() {
        List<? extends SinglePartitionReadQuery> partitions =
                ((SinglePartitionReadQuery.Group<?>) select.getQuery(options, FBUtilities.nowInSeconds())).queries;
        boolean isReached = from == null;
        long rows = 0;
        for (SinglePartitionReadQuery partition : partitions) {
            boolean isCurrent = from != null
                    && (partitions.size() == 1 || partition.partitionKey().getKey().equals(from.partitionKey));
            isReached |= isCurrent;
            rows += isReached ? rowsOfPage(partition.getPager(isCurrent ? from : null, options.getProtocolVersion())) : 0;
        }
        return rows;
    }

    private long rowsOfPage(QueryPager pager) {
        long count = 0;
        try (ReadExecutionController controller = pager.executionController();
                PartitionIterator page = pager.fetchPageInternal(options.getPageSize(), controller)) {
            while (page.hasNext()) {
                try (RowIterator rows = page.next()) {
                    for (; rows.hasNext(); rows.next()) {
                        count++;
                    }
                }
            }
        }
        return count;
    }

    private ResultMessage.Rows page(int size, PagingState state) {
        return (ResultMessage.Rows) execution.apply(QueryOptions.create(options.getConsistency(), options.getValues(),
                options.skipMetadata(), size, state, options.getSerialConsistency(), options.getProtocolVersion(),
                options.getKeyspace()));
    }
}
