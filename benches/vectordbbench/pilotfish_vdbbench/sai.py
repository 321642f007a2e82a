"""`pilotfish-vdbbench sai`: Pilotfish against Cassandra's built-in index, on one node and one table.

Searches come from `pilotfish bench`, since Python's driver would cost more than either index.
"""

import json
import os
import subprocess
import sys
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from . import BenchError, report
from .dataset import Dataset
from .recall import narrowest_beam
from .service import POLL_SECONDS, ServedIndex
from .table import INDEX, KEYSPACE, TABLE, Database, Table

SAI, PILOTFISH = "StorageAttachedIndex", "vector_index"
NAMES = {SAI: "SAI", PILOTFISH: "Pilotfish"}
IN_FLIGHT = 100
# The most that search_beam_width takes.
WIDEST_BEAM = 4096
# SAI tells nothing of a failed build, so one that is slower than this is taken to have failed.
SLOWEST_ROWS_A_SECOND = 20


class Comparison:
    def __init__(self, args: Namespace, table: Table, index: ServedIndex) -> None:
        self._args, self._table, self._index = args, table, index
        self._data = Dataset.read(Path(args.dataset), args.rows)
        self._folder = args.out / "data" / f"{self._data.name}-npy"
        self._data.write(self._folder)

    def run(self) -> None:
        self._load(PILOTFISH, index_first=True)  # warms the node's write path up for both
        orders = {"Index made first": True} | ({} if self._args.index_first_only else {"Index made afterwards": False})
        loads = [[NAMES[kind], *(self._load(kind, first) for first in orders.values())] for kind in (PILOTFISH, SAI)]
        report.table(["First insert to searchable, s", *orders], loads)

        rows = []
        try:
            for p in self._search():
                rows.append(
                    [p["name"], p["concurrency"], f"{p['recall']:.4f}", f"{p['qps']:,.0f}", f"{p['p99_ms']:.1f}"]
                )
        finally:
            report.table(["Searches", "Clients", "Recall", "QPS", "p99, ms"], rows)

    def _search(self) -> Iterator[dict[str, Any]]:
        """The table stays as SAI's build left it, flushed, for every index."""
        yield from (sai := self._search_through_cql("SAI"))
        self._replace_index()
        beam = narrowest_beam(self._recall_at, max(point["recall"] for point in sai), self._args.k, WIDEST_BEAM)
        self._replace_index(search_beam_width=beam)
        yield from self._search_through_cql(f"Pilotfish, ef {beam}")
        self._replace_index(search_beam_width=1)
        yield from self._search_through_cql("Ceiling: the narrowest beam")
        yield from self._bench(f"Pilotfish over HTTP, ef {beam}", *self._http(beam), *self._sweep())

    def _load(self, kind: str, index_first: bool) -> str:
        print(f"{NAMES[kind]}: loading, index {'first' if index_first else 'afterwards'}", file=sys.stderr)
        train = self._data.train
        self._table.replace(train.shape[1])
        self._index.wait_until_gone()
        if index_first:
            self._create_index(kind, rows=0)
        # SAI fails writes once more than this are inside its graph.
        in_flight = (os.cpu_count() or 1) + 1 if index_first and kind == SAI else IN_FLIGHT
        start = time.perf_counter()
        self._table.insert(((key, None, vector.tolist()) for key, vector in enumerate(train)), in_flight)
        self._create_index(kind, len(train))
        return f"{time.perf_counter() - start:.1f}"

    def _create_index(self, kind: str, rows: int, **options: int) -> None:
        self._table.create_index({"similarity_function": self._data.metric, **options}, kind=kind)
        if kind == PILOTFISH:
            self._index.wait_until_holding(rows)
        else:
            _wait_for_sai(self._table.is_built, 60 + rows / SLOWEST_ROWS_A_SECOND)
        self._table.search(self._data.test[0].tolist(), 1)

    def _replace_index(self, **options: int) -> None:
        self._table.drop_index()
        self._index.wait_until_gone()
        self._create_index(PILOTFISH, len(self._data.train), **options)

    def _search_through_cql(self, name: str) -> list[dict[str, Any]]:
        print(f"{name}: searching", file=sys.stderr)
        args = self._args
        cql = ["cql", "--db", args.db, "--table", TABLE]
        if args.db_user:
            cql += ["--db-user", args.db_user, "--db-password-file", str(args.db_password_file)]
        self._bench(name, *cql, "--concurrency", "4", "--duration", "100ms", "--warm-up", f"{args.warm_up}s")
        return self._bench(name, *cql, *self._sweep())

    def _recall_at(self, beam: int) -> float:
        [point] = self._bench("", *self._http(beam), "--concurrency", "2", "--duration", "500ms", "--warm-up", "0s")
        return float(point["recall"])

    def _http(self, beam: int) -> list[str]:
        return ["http", "--url", self._args.url, "--index", f"{KEYSPACE}.{INDEX}", "--ef", str(beam)]

    def _sweep(self) -> list[str]:
        return ["--concurrency", ",".join(map(str, self._args.concurrency)), "--duration", f"{self._args.duration}s"]

    def _bench(self, name: str, *arguments: str) -> list[dict[str, Any]]:
        command = [self._args.pilotfish, "bench", *arguments, "-k", str(self._args.k), "--json", str(self._folder)]
        done = subprocess.run(command, stdout=subprocess.PIPE, check=False)
        if done.returncode != 0:
            raise BenchError(f"`pilotfish bench {arguments[0]}` failed, or the service shed searches")
        return [{"name": name, **point} for point in json.loads(done.stdout)["points"]]


def _wait_for_sai(is_built: Callable[[], bool], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not is_built():
        if time.monotonic() > deadline:
            raise BenchError(f"SAI built no index in {seconds:.0f} s; see the node's log")
        time.sleep(4 * POLL_SECONDS)


def main(args: Namespace) -> None:
    database = Database(args.db, args.db_user, args.db_password_file)
    with closing(ServedIndex(args.url, KEYSPACE, INDEX)) as index, closing(Table(database)) as table:
        Comparison(args, table, index).run()
