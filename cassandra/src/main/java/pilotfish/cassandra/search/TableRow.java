package pilotfish.cassandra.search;

import java.nio.ByteBuffer;
import java.util.Comparator;
import java.util.Iterator;
import java.util.List;
import java.util.function.Consumer;
import org.apache.cassandra.cql3.statements.SelectStatement;
import org.apache.cassandra.db.DecoratedKey;
import org.apache.cassandra.db.RegularAndStaticColumns;
import org.apache.cassandra.db.partitions.PartitionIterator;
import org.apache.cassandra.db.rows.Cell;
import org.apache.cassandra.db.rows.ComplexColumnData;
import org.apache.cassandra.db.rows.Row;
import org.apache.cassandra.db.rows.RowIterator;
import org.apache.cassandra.schema.ColumnMetadata;
import org.apache.cassandra.schema.TableMetadata;

/**
 * A live row as it was read, with its partition's key and static cells.
 *
 * @param score what it was ranked by, once it has been
 */
record TableRow(TableMetadata table, DecoratedKey key, Row staticRow, Row row, double score) {
    /** Passes on every row of a read, and closes it. */
    static void forEach(PartitionIterator partitions, Consumer<TableRow> action) {
        try (partitions) {
            while (partitions.hasNext()) {
                forEach(partitions.next(), action);
            }
        }
    }

    /** The same for one partition. */
    static void forEach(RowIterator rows, Consumer<TableRow> action) {
        try (rows) {
            while (rows.hasNext()) {
                action.accept(new TableRow(rows.metadata(), rows.partitionKey(), rows.staticRow(), rows.next(), 0));
            }
        }
    }

    /** The engine's order of rows that are equally near: by each key column's value, ascending. */
    static Comparator<TableRow> keyOrder(TableMetadata table) {
        Comparator<TableRow> order = (one, other) -> 0;
        for (ColumnMetadata column : table.primaryKeyColumns()) {
            order = order.thenComparing(row -> row.value(column), column.type.unwrap());
        }
        return order;
    }

    PrimaryKey primaryKey() {
        return new PrimaryKey(key, row.clustering());
    }

    TableRow withScore(double ranked) {
        return new TableRow(table, key, staticRow, row, ranked);
    }

    /** Whether the column is not null. A collection that is not frozen is null when it is empty. */
    boolean has(ColumnMetadata column) {
        if (!column.isComplex()) {
            return value(column) != null;
        }
        ComplexColumnData cells = holding(column).getComplexColumnData(column);
        return cells != null && cells.cellsCount() > 0;
    }

    /** The static row or the regular one, whichever has the column's cells. */
    Row holding(ColumnMetadata column) {
        return column.isStatic() ? staticRow : row;
    }

    /** The value of a key column or a single cell, or null. */
    ByteBuffer value(ColumnMetadata column) {
        if (column.isPartitionKey()) {
            return SelectStatement.getComponents(table, key)[column.position()];
        }
        if (column.isClusteringColumn()) {
            return row.clustering().bufferAt(column.position());
        }
        Cell<?> cell = holding(column).getCell(column);
        return cell == null ? null : cell.buffer();
    }

    /** The row as a partition of its own, which is what Cassandra makes results from. */
    RowIterator asPartition() {
        Iterator<Row> rows = List.of(row).iterator();
        return new RowIterator() {
            @Override
            public TableMetadata metadata() {
                return table;
            }

            @Override
            public boolean isReverseOrder() {
                return false;
            }

            @Override
            public RegularAndStaticColumns columns() {
                return table.regularAndStaticColumns();
            }

            @Override
            public DecoratedKey partitionKey() {
                return key;
            }

            @Override
            public Row staticRow() {
                return staticRow;
            }

            @Override
            public boolean hasNext() {
                return rows.hasNext();
            }

            @Override
            public Row next() {
                return rows.next();
            }

            @Override
            public void close() {}
        };
    }
}
