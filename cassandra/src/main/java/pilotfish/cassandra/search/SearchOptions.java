package pilotfish.cassandra.search;

import static org.apache.cassandra.cql3.statements.RequestValidations.checkFalse;

import java.time.Duration;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import pilotfish.cassandra.Settings;
import pilotfish.cassandra.schema.Options;

/**
 * What one statement says of how to search, in {@code WITH ann_options} and {@code USING TIMEOUT}.
 *
 * @param ef the width of the beam, in place of the index's own
 * @param exact whether to compare the query with every matching row
 * @param fresh whether to wait for acknowledged writes, whatever the index says
 * @param index the name of the only index that may answer
 * @param readsRows false to answer from the index alone
 * @param paged whether to honour the page size
 */
public record SearchOptions(OptionalInt ef, boolean exact, Optional<Boolean> fresh, Optional<String> index,
        boolean readsRows, boolean paged, Optional<Duration> timeout) {
    /** Reads the options, or refuses them. */
    public static SearchOptions of(Map<String, String> typed, Optional<Duration> timeout) {
        Options options = new Options("ANN", typed);
        options.allowOnly("ef", "rerank_k", "exact", "fresh", "index", "paged", "read_rows", "use_pruning");
        checkFalse(typed.containsKey("ef") && typed.containsKey("rerank_k"),
                "The ANN options 'ef' and 'rerank_k' mean the same; give one of them");
        options.flag("use_pruning");
        return new SearchOptions(
                options.integer(typed.containsKey("ef") ? "ef" : "rerank_k", 1, Settings.MAX_ENGINE_LIMIT),
                options.flag("exact"),
                Optional.ofNullable(typed.get("fresh")).map(given -> options.flag("fresh")),
                Optional.ofNullable(typed.get("index")),
                !typed.containsKey("read_rows") || options.flag("read_rows"),
                options.flag("paged"),
                timeout);
    }

    /** Whether the engine must not answer from another index of the column, whose scores may be of another kind. */
    boolean isPinned() {
        return index.isPresent() || !readsRows || paged;
    }

    /** Whether SAI's answer would be one that the statement asked for. */
    boolean allowsSai() {
        return index.isEmpty() && !exact && !paged;
    }
}
