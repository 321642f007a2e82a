package pilotfish.cassandra.syntax;

import java.util.List;
import java.util.Optional;

/**
 * What {@code CREATE INDEX name ON keyspace.table((partitionColumns), columns) USING 'className'} says.
 *
 * @param columns the searched column, then the filtering columns
 */
public record IndexClause(
        boolean ifNotExists,
        boolean named,
        Optional<String> keyspace,
        String table,
        List<String> partitionColumns,
        List<String> columns,
        String className) {}
