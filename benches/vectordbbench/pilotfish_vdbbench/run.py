"""`pilotfish-vdbbench run`: the chosen cases on each system in turn."""

import multiprocessing
import sys
import time
import uuid
from argparse import Namespace
from typing import Any

from vectordb_bench.models import CaseResult, TestResult

from . import pgvector_peer, redis_sets, report
from .cases import Choice, open_source
from .client import PilotfishConfig, PilotfishIndexConfig
from .task import LOAD, SEARCH, Task
from .workload import Kind, Workload

PLAIN, STREAMING = Workload(Kind.PLAIN), Workload(Kind.STREAMING)


class Run:
    def __init__(self, args: Namespace) -> None:
        self._args = args
        source = open_source(args.dataset, args.rows, args.out / "data", args.k)
        self._choices: dict[Workload, Choice] = {workload: source.choose(workload) for workload in args.cases}
        self._searches = [workload for workload in self._choices if workload != STREAMING]
        if STREAMING in self._choices:
            self._choices[STREAMING].parameters.update(
                insert_rate=args.insert_rate,
                search_stages=[0.5],
                concurrencies=args.concurrency,
                read_dur_after_write=args.duration,
            )
        label = f"{source.name}-{time.strftime('%H%M%S')}"
        self._results = TestResult(run_id=uuid.uuid4().hex, task_label=label, results=[])
        self._lines: list[report.Line] = []
        self._peer_beam: int = args.ef_search

    def describe(self) -> None:
        for workload in self._choices:
            case = self._task(self._pilotfish("cql"), workload, SEARCH).ca
            data = case.dataset.data
            print(f"{workload}: {case.name}; {data.size} x {data.dim}; {case.filters.groundtruth_file}")

    def measure(self) -> None:
        paths = [self._pilotfish(path) for path in self._args.paths]
        args, peers = self._args, []
        if args.pgvector:
            peers.append((pgvector_peer.connect(args.pgvector), args.pgvector_ef_search))
        if args.redis:
            peers.append((redis_sets.connect(args.redis), args.redis_ef_search))
        try:
            self._measure(paths, matches_recall=False)
            for peer, beam in peers:
                self._peer_beam = beam or args.ef_search
                self._measure([peer], matches_recall=beam is None)
        finally:
            report.show(self._lines)

    def _measure(self, systems: list[Any], matches_recall: bool) -> None:
        """Systems that share a table."""
        if self._searches:
            self._search(systems, matches_recall)
        if STREAMING in self._choices:
            for system in systems:
                self._record(system, STREAMING, LOAD + SEARCH)

    def _search(self, systems: list[Any], matches_recall: bool) -> None:
        """One load serves every case, so it has labels if any needs them."""
        loaded = max(self._searches, key=lambda workload: workload.kind == Kind.LABEL)
        print(f"{report.name(systems[0])}: loading", file=sys.stderr)
        load = self._task(systems[0], loaded, LOAD).measure()
        if matches_recall and PLAIN in self._searches:
            ours = next(line.metric.recall for line in self._lines if line.workload == PLAIN)
            self._peer_beam = self._task(systems[0], PLAIN, SEARCH).beam_for(ours)
        self._task(systems[0], self._searches[0], SEARCH).warm_up(self._args.warm_up)
        for system in systems:
            for workload in self._searches:
                self._record(system, workload, SEARCH, load)

    def _record(self, system: Any, workload: Workload, stages: list[Any], load: Any = None) -> None:
        print(f"{report.name(system)}: {workload}", file=sys.stderr)
        task = self._task(system, workload, stages)
        metric = task.measure()
        if load:
            for field in ("inserted_count", "insert_duration", "optimize_duration", "load_duration"):
                setattr(metric, field, getattr(load, field))
        self._lines.append(report.Line(report.name(system), workload, task.config.db_case_config.ef_search, metric))
        self._results.results.append(CaseResult(metrics=metric, task_config=task.config))

    def save(self) -> None:
        self._results.flush()

    def _pilotfish(self, path: str) -> PilotfishConfig:
        args = self._args
        login = {"user": args.db_user, "password_file": args.db_password_file}
        return PilotfishConfig(db_label=f"pilotfish-{path}", path=path, url=args.url, address=args.db, **login)

    def _task(self, system: Any, workload: Workload, stages: list[Any]) -> Task:
        args, index_first = self._args, workload == STREAMING
        if isinstance(system, PilotfishConfig):
            index = PilotfishIndexConfig(
                m=args.m,
                ef_construction=args.ef_construction,
                ef_search=args.ef_search,
                quantization=args.quantization,
                create_index_before_load=index_first,
            )
        elif isinstance(system, redis_sets.RedisConfig):
            index = redis_sets.RedisIndexConfig(
                m=args.m, ef_construction=args.ef_construction, ef_search=self._peer_beam
            )
        else:
            index = pgvector_peer.index_config(args, self._peer_beam, index_first)
        return Task.assemble(self._choices[workload], system, index, stages, args)


def main(args: Namespace) -> None:
    # As under VectorDBBench's own launcher. A forked child would inherit the driver's dead event loop.
    multiprocessing.set_start_method("spawn")
    run = Run(args)
    if args.dry_run:
        return run.describe()
    try:
        run.measure()
    finally:
        run.save()
