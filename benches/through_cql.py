#!/usr/bin/env python3
"""Writes a data set through CQL, with `pilotfish load` and with the Python driver, then measures recall through it.

    pilotfish dev
    through_cql.py data/wordnet-384

Both write the same rows, into a table with no index and into one that is indexed already. The loader is timed from
the start of its process to its exit, reading the files included. The driver is timed around `execute_concurrent`
alone, with its rows in memory. Each table is dropped, and nothing is being indexed, before the next is written.

The keyspace `through_cql` is replaced, and dropped at the end.
"""

import argparse
import gc
import json
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from cassandra import InvalidRequest
from cassandra.cluster import Cluster, Session
from cassandra.concurrent import execute_concurrent_with_args

KEYSPACE = "through_cql"
TABLE = f"{KEYSPACE}.items"
K = 10
PATIENCE_SECONDS = 600

Row = tuple[int, str, int, list[float]]


@dataclass
class Bench:
    session: Session
    folder: Path
    rows: list[Row]
    load_command: list[str]
    concurrency: int

    def rate(self, write: Callable[[], None], indexed: bool) -> float:
        """Rows a second into a new table."""
        vector = f"vector<float, {len(self.rows[0][3])}>"
        self.define(f"DROP TABLE IF EXISTS {TABLE}")
        self.define(f"CREATE TABLE {TABLE} (id bigint PRIMARY KEY, text text, category bigint, embedding {vector})")
        if indexed:
            self.define(f"CREATE CUSTOM INDEX ON {TABLE} (embedding) USING 'vector_index'")
            self.wait_for(None)
        start = time.perf_counter()
        write()
        rate = len(self.rows) / (time.perf_counter() - start)
        self.wait_until_idle(indexed or write == self.with_loader)
        return rate

    def define(self, statement: str) -> None:
        self.session.execute(statement, timeout=120)

    def with_loader(self) -> None:
        files = [self.folder / "train.npy", self.folder / "rows.jsonl"]
        command = [*self.load_command, *map(str, files), "--table", TABLE, "--no-wait", "--json"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode != 0 or json.loads(done.stdout)["loaded"] != len(self.rows):
            raise SystemExit(done.stderr)

    def with_driver(self) -> None:
        insert = self.session.prepare(f"INSERT INTO {TABLE} (id, text, category, embedding) VALUES (?, ?, ?, ?)")
        execute_concurrent_with_args(self.session, insert, self.rows, concurrency=self.concurrency)

    def wait_until_idle(self, has_index: bool) -> None:
        for row in self.rows[-64:] if has_index else []:
            self.wait_for(row[0])

    def wait_for(self, key: int | None) -> None:
        """Until the index answers and, given a key, holds that row."""
        where = "" if key is None else f"WHERE id = {key}"
        search = f"SELECT id FROM {TABLE} {where} ORDER BY embedding ANN OF %s LIMIT 1 ALLOW FILTERING"
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            try:
                if self.session.execute(search, (self.rows[0][3],)).one() or key is None:
                    return
            except InvalidRequest:
                pass  # still being built
            time.sleep(0.2)
        raise SystemExit("the index did not catch up; see `pilotfish status`")

    def search(self) -> dict[str, float]:
        """Every test query, one at a time."""
        statement = self.session.prepare(f"SELECT id FROM {TABLE} ORDER BY embedding ANN OF ? LIMIT {K}")
        truths = np.load(self.folder / "neighbors.npy")[:, :K].tolist()
        hits, seconds = 0, []
        for query, truth in zip(np.load(self.folder / "test.npy").tolist(), truths, strict=True):
            start = time.perf_counter()
            found = {row.id for row in self.session.execute(statement, (query,))}
            seconds.append(time.perf_counter() - start)
            hits += len(found.intersection(truth))
        return {"recall": hits / (K * len(truths)), "median_ms": round(1e3 * float(np.median(seconds)), 2)}


def read_rows(folder: Path) -> list[Row]:
    if json.loads((folder / "meta.json").read_text())["metric"] != "cosine":
        raise SystemExit("an index with default options is cosine, so the data set must be")
    labels = map(json.loads, (folder / "rows.jsonl").read_text().splitlines())
    pairs = zip(labels, np.load(folder / "train.npy").tolist(), strict=True)
    return [(label["id"], label["text"], label["category"], vector) for label, vector in pairs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset", type=Path, help="a folder from make_dataset.py")
    parser.add_argument("--db", default="127.0.0.1:9042", metavar="HOST:PORT")
    parser.add_argument("--pilotfish", default="pilotfish", help="the program")
    parser.add_argument("--concurrency", type=int, default=100, help="the driver's; 100 is its default")
    args = parser.parse_args()

    rows = read_rows(args.dataset)
    gc.freeze()  # or the collector would walk every row again and again on the driver's time
    host, port = args.db.rsplit(":", 1)
    with Cluster([host], port=int(port)) as cluster:
        bench = Bench(
            cluster.connect(), args.dataset, rows, [args.pilotfish, "load", "--db", args.db], args.concurrency
        )
        bench.define(f"DROP KEYSPACE IF EXISTS {KEYSPACE}")
        bench.define(
            f"CREATE KEYSPACE {KEYSPACE} WITH tablets = {{'enabled': true}}"
            " AND replication = {'class': 'NetworkTopologyStrategy', 'replication_factor': 1}"
        )
        bench.rate(bench.with_loader, indexed=True)  # warms the database up for both
        for indexed in (False, True):
            loader, driver = bench.rate(bench.with_loader, indexed), bench.rate(bench.with_driver, indexed)
            rates = {"loader_rows_per_second": round(loader), "driver_rows_per_second": round(driver)}
            print(json.dumps({"indexed": indexed, **rates, "ratio": round(loader / driver, 2)}), flush=True)
        print(json.dumps({"rows": len(rows), **bench.search()}))
        bench.define(f"DROP KEYSPACE {KEYSPACE}")


if __name__ == "__main__":
    main()
