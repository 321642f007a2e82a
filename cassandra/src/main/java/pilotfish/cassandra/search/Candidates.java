package pilotfish.cassandra.search;

import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.apache.cassandra.schema.TableMetadata;
import org.apache.cassandra.tracing.Tracing;
import pilotfish.cassandra.engine.EngineException;
import pilotfish.cassandra.engine.Engines;
import pilotfish.cassandra.engine.Reply;
import pilotfish.cassandra.engine.Search;
import pilotfish.cassandra.log.LastWrites;
import pilotfish.cassandra.schema.StoredIndex;

/**
 * Asks the engine for the nearest rows, by the best plan whose index is built.
 *
 * @param patient whether to wait for a new index, or for one that is catching up
 */
record Candidates(
        TableMetadata table, List<Plan> plans, Target target, boolean fresh, boolean patient, Deadline deadline) {
    private static final long PAUSE_NANOS = TimeUnit.MILLISECONDS.toNanos(50);

    List<Hit> nearest(int count) {
        return Hit.parse(SpareThreads.whileWaiting(() -> await(count)), table, count);
    }

    private Reply await(int count) {
        EngineException notReady = null;
        while (true) {
            boolean worthWaiting = false;
            Set<String> unready = new HashSet<>();
            for (Plan plan : plans) {
                if (unready.contains(plan.index().name())) {
                    continue;
                }
                try {
                    return ask(plan, count);
                } catch (EngineException e) {
                    if (e.kind == EngineException.Kind.BAD_REQUEST && plan.isHopeful()
                            && target.options().readsRows()) {
                        continue;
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
                    worthWaiting |= e.kind == EngineException.Kind.BEHIND || plan.index().isNew();
                }
            }
            if (!patient || !worthWaiting) {
                throw notReady;
            }
            LockSupport.parkNanos(PAUSE_NANOS);
        }
    }

    /** Whether one index must answer, and an engine that chose for itself might take another. */
    private boolean mustBePinned() {
        return target.options().isPinned() && StoredIndex.on(table, target.column().name.toString()).size() > 1;
    }

    private Reply ask(Plan plan, int count) {
        StoredIndex index = plan.index();
        Duration quiet = fresh ? LastWrites.quietTime(table.id) : Duration.ZERO;
        Search search = AnnRequest.of(target, count, plan, fresh, quiet);
        Optional<String> version = index.isNew() ? Optional.of(index.version().toString()) : Optional.empty();
        try {
            long began = System.nanoTime();
            Reply reply = Engines.CONFIGURED.search(search, version, mustBePinned(), deadline.forEngine());
            if (Tracing.isTracing()) {
                Tracing.trace("Pilotfish at {} searched the index {} in {} us, {}, for {}",
                        reply.engine(), index.name(), TimeUnit.NANOSECONDS.toMicros(System.nanoTime() - began),
                        reply.isPacked() ? "on a channel" : "over JSON", search.members());
            }
            return reply;
        } catch (EngineException e) {
            // While an index builds, an older engine offers the filter to the others, and reports their refusal.
            if (e.kind == EngineException.Kind.BAD_REQUEST && !plan.isHopeful()
                    && StoredIndex.on(table, index.columns().vector()).size() > 1
                    && !Engines.CONFIGURED.isServing(table.keyspace, index.name(), deadline.forEngine())) {
                throw new EngineException(EngineException.Kind.BUILDING, "Pilotfish is still building the index %s, "
                        + "which this search needs; `pilotfish status` shows how far it is", index.name());
            }
            throw e;
        }
    }
}
