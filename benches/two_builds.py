#!/usr/bin/env python3
"""Compare two builds of Pilotfish in turns, on one database: the main job, and the cost of the log.

    cargo build --release --workspace --bins --examples      # in each checkout
    two_builds.py OLD/target/release NEW/target/release DATASET_DIR --db 127.0.0.1:9042

The database, as from `pilotfish dev --db-only`, must hold no other index. Each figure is the median of
its turns, with their range.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from urllib.request import urlopen

import numpy as np
from cassandra.cluster import Cluster

LISTEN = "127.0.0.1:16080"
URL = f"http://{LISTEN}"
Figures = dict[str, float]


def run_json(*command: object) -> Any:
    return json.loads(subprocess.run([*map(str, command), "--json"], check=True, stdout=subprocess.PIPE).stdout)


def get(path: str) -> str:
    with urlopen(URL + path) as response:
        return str(response.read().decode())


@contextmanager
def serving(build: Path, db: str) -> Iterator[float]:
    """Runs a service, and gives the seconds that it took to build its indexes."""
    began = time.monotonic()
    command = [str(build / "pilotfish"), "serve", "--db", db, "--listen", LISTEN]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as service:
        assert service.stderr is not None
        try:
            next(line for line in service.stderr if line.endswith("INFO serving\n"))
            yield time.monotonic() - began
        finally:
            service.terminate()
            service.communicate()


def whole_service(build: Path, tools: Path, data: Path, db: str) -> Figures:
    """The same build of `pilotfish bench` generates the load for both."""
    bench = (tools / "pilotfish", "bench")
    with serving(build, db) as seconds:
        http = run_json(*bench, "http", data, "--index", "bench.by_v", "--url", URL, "--concurrency", 4)
        fresh = run_json(*bench, "freshness", "--db", db, "--url", URL, "--rate", 500, "--warm-up=2s", "--duration=5s")
    return {
        "build from the table, s": seconds,
        "searches a second over HTTP": http["points"][0]["qps"],
        "freshness p50, ms": fresh["pilotfish"]["p50_ms"],
        "freshness p99, ms": fresh["pilotfish"]["p99_ms"],
    }


def log_reads(build: Path, db: str, session: Any) -> Figures:
    """Partitions of the log that are read each second, beside 100 writes a second."""
    figures = {}
    session.execute("CREATE TABLE bench.small (id int PRIMARY KEY, f int, v vector<float, 2>, w vector<float, 2>)")
    with serving(build, db):
        for name, targets in (("one index", ["v"]), ("three indexes", ["v", "v, f", "w"])):
            for number, target in enumerate(targets):
                session.execute(
                    f"CREATE CUSTOM INDEX IF NOT EXISTS i{number} ON bench.small ({target}) USING 'vector_index'"
                )
            counts = []
            for seconds in (2, 4):
                began = time.monotonic()
                for row in range(100 * seconds):
                    session.execute(f"INSERT INTO bench.small (id, f, v, w) VALUES ({row}, 1, [1, {row}], [{row}, 1])")
                    time.sleep(max(0.0, began + row / 100 - time.monotonic()))
                metric = next(it for it in get("/metrics").splitlines() if it.startswith("pilotfish_cdc_stream_reads"))
                counts.append((float(metric.split()[-1]), time.monotonic()))
            figures[f"log reads a second, {name}"] = (counts[1][0] - counts[0][0]) / (counts[1][1] - counts[0][1])
    session.execute("DROP TABLE bench.small")
    return figures


class Worker:
    """A `bench_worker` that holds the data set, with a column that a tenth of the rows share."""

    def __init__(self, build: Path, data: Path, stack: ExitStack) -> None:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        train, test = np.load(data / "train.npy"), np.load(data / "test.npy")
        for name, array in (("vectors", train), ("queries", test), ("f", np.arange(len(train), dtype="<i4") % 10)):
            array.tofile(folder / name)
        self.queries = list(range(len(test)))
        command = build / "examples" / "bench_worker"
        self.process = stack.enter_context(
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        )
        files = {name: str(folder / name) for name in ("vectors", "queries")}
        shape = {"dimensions": train.shape[1], "rows": len(train), "columns": [["f", str(folder / "f")]]}
        self.seconds({"usearch": False, "local": [], **shape, **files})

    def seconds(self, command: object) -> float:
        assert self.process.stdin is not None and self.process.stdout is not None
        print(json.dumps(command), file=self.process.stdin, flush=True)
        return float(json.loads(self.process.stdout.readline())["seconds"])

    def search(self) -> Figures:
        figures = {}
        for name, restrictions in (("", []), (", filtered", [{"type": "==", "lhs": "f", "rhs": 3}])):
            group = {"queries": self.queries, "filter": {"restrictions": restrictions, "allow_filtering": True}}
            seconds = self.seconds({"limit": 10, "groups": [group]})
            figures[f"searches a second in process{name}"] = len(self.queries) / seconds
        return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("builds", type=Path, nargs=2)
    parser.add_argument("data", type=Path)
    parser.add_argument("--db", default="127.0.0.1:9042")
    parser.add_argument("--turns", type=int, default=3)
    args = parser.parse_args()
    results: dict[str, tuple[list[float], list[float]]] = defaultdict(lambda: ([], []))

    def note(side: int, figures: Figures) -> None:
        print(args.builds[side], figures, flush=True)
        for name, figure in figures.items():
            results[name][side].append(figure)

    def sides(turns: int) -> list[int]:
        return [side for turn in range(turns) for side in (turn % 2, 1 - turn % 2)]

    tools = args.builds[1]
    load = ["load", args.data / "train.npy", "--table", "bench.rows", "--index-name", "by_v", "--no-wait"]
    load += ["--similarity", json.loads((args.data / "meta.json").read_text())["metric"]]
    subprocess.run([tools / "pilotfish", *load, "--db", args.db], check=True, stdout=subprocess.DEVNULL)
    with ExitStack() as stack:
        workers = [Worker(build, args.data, stack) for build in args.builds]
        for side in sides(5 * args.turns):
            note(side, workers[side].search())
    # This turn only warms the database's JVM.
    whole_service(tools, tools, args.data, args.db)
    for side in sides(args.turns):
        note(side, whole_service(args.builds[side], tools, args.data, args.db))
    host, port = args.db.rsplit(":", 1)
    with Cluster([host], port=int(port)) as cluster:
        session = cluster.connect()
        session.execute("DROP TABLE bench.rows")
        for side in sides(1):
            note(side, log_reads(args.builds[side], args.db, session))

    for name, both in results.items():
        cells = [f"{statistics.median(it):,.1f} ({min(it):,.1f} to {max(it):,.1f})" for it in both]
        print(f"| {name} | {' | '.join(cells)} | {statistics.median(both[1]) / statistics.median(both[0]):.2f} |")


if __name__ == "__main__":
    main()
