package pilotfish.cassandra.search;

import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;
import org.apache.cassandra.tracing.Tracing;
import pilotfish.cassandra.engine.Demands;
import pilotfish.cassandra.engine.EngineException;
import pilotfish.cassandra.engine.Engines;
import pilotfish.cassandra.engine.Reply;
import pilotfish.cassandra.engine.Search;
import pilotfish.cassandra.log.LastWrites;
import pilotfish.cassandra.schema.StoredIndex;

/**
 * Asks the engine for the best rows, by the best plan whose indexes are built.
 *
 * @param patient whether to wait for a new index, or for one that is catching up
 */
record Candidates(Filter filter, List<Plan> plans, Target target, boolean fresh, boolean patient, Deadline deadline) {
    private static final long PAUSE_NANOS = TimeUnit.MILLISECONDS.toNanos(50);

    /** How the engine refuses a column that it has yet to adopt. */
    private static final String NOT_ADOPTED = "cannot filter on column";

    /** The engine's rows, down to the filter's threshold if it has one. An older engine would go on past that. */
    List<Hit> best(int count, OptionalInt perPartition) {
        Reply reply = SpareThreads.whileWaiting(() -> await(count, perPartition));
        List<Hit> hits = Hit.parse(reply, target, filter.table(), count);
        return minScore().map(least -> hits.stream().filter(hit -> (float) hit.score() >= least).toList()).orElse(hits);
    }

    /** The filter's threshold, if it suits every plan. Where the rows are read, they have the last word on it. */
    private Optional<Float> minScore() {
        return filter.floors().isEmpty() ? Optional.empty() : filter.floors().values().stream()
                .filter(floor -> plans.stream().allMatch(plan -> floor.suits(plan.index())))
                .map(floor -> !target.options().readsRows() ? floor.score()
                        : Collections.min(plans.stream().map(plan -> floor.lowered(plan.index())).toList()))
                .max(Float::compare)
                // ScyllaDB's form of a BM25 search has a threshold that every row passes.
                .filter(least -> !target.first().isText() || least > Float.MIN_VALUE);
    }

    /** Every index that the plan uses. */
    private Stream<StoredIndex> indexes(Plan plan) {
        return Stream.concat(plan.indexes().stream(), filter.textIndexes().stream());
    }

    private Reply await(int count, OptionalInt perPartition) {
        AnnRequest.Extent extent = new AnnRequest.Extent(count, perPartition, minScore());
        EngineException notReady = null;
        while (true) {
            boolean worthWaiting = false;
            Set<String> unready = new HashSet<>();
            for (Plan plan : plans) {
                if (unready.contains(plan.index().name())) {
                    continue;
                }
                try {
                    return ask(plan, extent);
                } catch (EngineException e) {
                    if (e.kind == EngineException.Kind.BAD_REQUEST) {
                        // With no plan that asks less of the engine, a new index is given time to adopt its columns.
                        boolean isLast = plan == plans.get(plans.size() - 1);
                        if (isLast && e.getMessage().contains(NOT_ADOPTED) && isAdopting(plan)) {
                            notReady = e;
                            worthWaiting = true;
                            continue;
                        }
                        if (plan.isHopeful() && (!isLast || notReady != null)) {
                            continue;
                        }
                    }
                    if (e.kind != EngineException.Kind.BUILDING && e.kind != EngineException.Kind.BEHIND) {
                        // What the search was waiting for says more than that its time is up.
                        throw e.kind == EngineException.Kind.TIMEOUT && notReady != null ? notReady : e;
                    }
                    notReady = e;
                    // For a hopeful plan the engine may mean another index, which could take all of its conditions.
                    if (!plan.isHopeful() || e.kind == EngineException.Kind.BEHIND) {
                        unready.add(plan.index().name());
                    }
                    worthWaiting |= e.kind == EngineException.Kind.BEHIND || indexes(plan).anyMatch(StoredIndex::isNew);
                }
            }
            if (!patient || !worthWaiting) {
                throw notReady;
            }
            LockSupport.parkNanos(PAUSE_NANOS);
        }
    }

    private boolean isAdopting(Plan plan) {
        return (plan.isHopeful() || !plan.clauses().isEmpty()) && indexes(plan).anyMatch(StoredIndex::isNew);
    }

    private Demands demands(Plan plan, AnnRequest.Extent extent) {
        Map<String, String> versions = new HashMap<>();
        indexes(plan).filter(StoredIndex::isNew).forEach(it -> versions.put(it.name(), it.version().toString()));
        List<Demands.Extension> extensions = new ArrayList<>();
        if (target.isFused()) {
            extensions.add(Demands.Extension.HYBRID);
        } else if (target.first().isText() || !filter.textIndexes().isEmpty()) {
            extensions.add(Demands.Extension.TEXT);
        }
        if (target.page().isPresent() || (target.perPartition().isPresent() && !target.options().readsRows())) {
            extensions.add(Demands.Extension.PAGING);
        }
        // One index must answer, and an engine that chose for itself might take another.
        boolean mustBePinned = (target.options().isPinned() || extent.minScore().isPresent()) && hasRivals(plan);
        return new Demands(versions, extensions, mustBePinned);
    }

    private boolean hasRivals(Plan plan) {
        return StoredIndex.on(filter.table(), plan.index().columns().vector()).size() > 1;
    }

    private boolean isServing(StoredIndex index) {
        return Engines.CONFIGURED.isServing(filter.table().keyspace, index.name(), deadline.forEngine());
    }

    private static EngineException stillBuilding(StoredIndex index) {
        return new EngineException(EngineException.Kind.BUILDING, "Pilotfish is still building the index %s, "
                + "which this search needs; `pilotfish status` shows how far it is", index.name());
    }

    private Reply ask(Plan plan, AnnRequest.Extent extent) {
        try {
            return askOnce(plan, extent);
        } catch (EngineException e) {
            if (e.kind != EngineException.Kind.BAD_REQUEST) {
                throw e;
            }
            // The engine refuses a ':' on a column whose full-text index it has not yet built.
            List<StoredIndex> newOnes = filter.textIndexes().stream().filter(StoredIndex::isNew).toList();
            for (StoredIndex index : newOnes) {
                if (!isServing(index)) {
                    throw stillBuilding(index);
                }
            }
            // While an index builds, an older engine offers the filter to the others, and reports their refusal.
            if (!plan.isHopeful() && hasRivals(plan) && !isServing(plan.index())) {
                throw stillBuilding(plan.index());
            }
            if (newOnes.isEmpty()) {
                throw e;
            }
            // The build may have ended since the refusal.
            return askOnce(plan, extent);
        }
    }

    private Reply askOnce(Plan plan, AnnRequest.Extent extent) {
        Duration quiet = fresh ? LastWrites.quietTime(filter.table().id) : Duration.ZERO;
        Search search = AnnRequest.of(target, plan, extent, fresh, quiet);
        long began = System.nanoTime();
        Reply reply = Engines.CONFIGURED.search(search, demands(plan, extent), deadline.forEngine());
        if (Tracing.isTracing()) {
            Tracing.trace("Pilotfish at {} searched the index {} in {} us, {}, for {}",
                    reply.engine(), search.index(), TimeUnit.NANOSECONDS.toMicros(System.nanoTime() - began),
                    reply.isPacked() ? "on a channel" : "over JSON", search.members());
        }
        return reply;
    }
}
