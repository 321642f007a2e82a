#!/usr/bin/env python3
"""Sets several shards on loopback beside one node that holds every row: memory, recall and latency.

    pilotfish dev --db-only
    shards.py data/wordnet-384

The data set is loaded into the table `shards.items`, which is left there. Recall is against the neighbours that
numpy finds among the rows that pass each filter. The two layouts get each query in turn, on kept-alive connections,
and those times include Python's client. `pilotfish bench http` then measures each without a filter.
"""

import argparse
import json
import subprocess
import time
from contextlib import ExitStack
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

TABLE, INDEX = "shards.items", "shards.by_v"
ANN = "/api/v1/indexes/shards/by_v/ann"
K = 10
EXACT_QUERIES = 200
PATIENCE_SECONDS = 3600

# Rows this close to the last true neighbour tie with it, as copies of one text do.
TIE = 1e-6

Json = dict[str, Any]


class Node:
    """A `pilotfish serve`, which ends with the stack."""

    def __init__(self, stack: ExitStack, serve: list[str], port: int, *flags: str) -> None:
        self.address = f"127.0.0.1:{port}"
        command = [*serve, "--listen", self.address, *flags]
        self.process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
        stack.callback(self.process.terminate)
        if not (self.process.stdout and self.process.stdout.readline()):
            raise SystemExit(f"{' '.join(command)} did not start")
        self.http = HTTPConnection(self.address)

    def call(self, path: str, body: str | None = None) -> str:
        self.http.request("POST" if body else "GET", path, body and body.encode())
        response = self.http.getresponse()
        text = response.read().decode()
        if response.status != 200:
            raise SystemExit(f"{self.address}{path}: {text}")
        return text

    def wait(self) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self.call("/api/v1/status") != '"SERVING"':
            if time.monotonic() > deadline:
                raise SystemExit(f"{self.address} is not serving; see `pilotfish status`")
            time.sleep(0.1)

    def metric(self, name: str) -> float:
        """Summed over its labels."""
        samples = (line.rsplit(" ", 1) for line in self.call("/metrics").splitlines())
        return sum(float(value) for series, value in samples if series.split("{")[0] == name)

    def memory(self) -> Json:
        return {
            "rows": round(self.metric("index_size")),
            "index_mib": round(self.metric("pilotfish_index_memory_bytes") / 2**20, 1),
            "resident_mib": round(self.metric("process_resident_memory_bytes") / 2**20, 1),
        }

    def search(self, request: Json) -> tuple[list[int], float]:
        """The keys found, and the seconds that it took."""
        body = json.dumps(request)
        start = time.perf_counter()
        answer = self.call(ANN, body)
        seconds = time.perf_counter() - start
        return json.loads(answer)["primary_keys"]["id"], seconds


def filters(category: NDArray[np.int64]) -> dict[str, tuple[list[Json], NDArray[np.bool_]]]:
    """Each filter's restrictions, and which rows pass them."""
    ids, sizes = np.arange(len(category)), np.bincount(category)
    largest, small = int(sizes.argmax()), int(np.abs(sizes - len(ids) / 100).argmin())
    half = len(ids) // 2
    return {
        "none": ([], ids >= 0),
        "half of the keys": ([{"type": "<", "lhs": "id", "rhs": half}], ids < half),
        "largest category": ([{"type": "==", "lhs": "category", "rhs": largest}], category == largest),
        "small category": ([{"type": "==", "lhs": "category", "rhs": small}], category == small),
        "one partition": ([{"type": "==", "lhs": "id", "rhs": half}], ids == half),
    }


def compare(one: Node, shards: list[Node], folder: Path) -> None:
    train, queries = np.load(folder / "train.npy"), np.load(folder / "test.npy")
    train /= np.linalg.norm(train, axis=1, keepdims=True)
    category = np.array([json.loads(line)["category"] for line in (folder / "rows.jsonl").read_text().splitlines()])
    similarities = queries @ train.T
    for name, (restrictions, passes) in filters(category).items():
        wanted = min(K, int(passes.sum()))
        least = [np.partition(row[passes], -wanted)[-wanted] - TIE for row in similarities]
        clause = {"restrictions": restrictions, "allow_filtering": True}
        requests = [{"vector": query, "limit": K, "filter": clause} for query in queries.tolist()]
        hits, seconds = np.zeros((2, len(requests))), np.zeros((2, len(requests)))
        for at, request in enumerate(requests):
            for layout, node in enumerate([one, shards[at % len(shards)]]):
                found, seconds[layout, at] = node.search(request)
                hits[layout, at] = (passes[found] & (similarities[at, found] >= least[at])).sum()
        same = tied = 0
        for at, request in enumerate(requests[:EXACT_QUERIES]):
            whole, merged = (
                set(node.search({**request, "exact": True})[0]) for node in (one, shards[at % len(shards)])
            )
            same += whole == merged
            tied += whole != merged and np.ptp(similarities[at, list(whole ^ merged)]) < TIE
        report(
            filter=name,
            passing=round(float(passes.mean()), 4),
            recall=(hits.mean(axis=1) / wanted).round(4).tolist(),
            median_ms=(1e3 * np.median(seconds, axis=1)).round(3).tolist(),
            exact={"same_keys": same, "other_tied_keys": int(tied), "of": EXACT_QUERIES},
        )


def report(**figures: Any) -> None:
    print(json.dumps(figures), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset", type=Path, help="a real cosine set from make_dataset.py")
    parser.add_argument("--shards", type=int, default=3)
    parser.add_argument("--db", default="127.0.0.1:9042", metavar="HOST:PORT")
    parser.add_argument("--port", type=int, default=16080, help="the first of those that the nodes listen on")
    parser.add_argument("--pilotfish", default="pilotfish", help="the program")
    args = parser.parse_args()
    if json.loads((args.dataset / "meta.json").read_text())["metric"] != "cosine":
        raise SystemExit("an index with default options is cosine, so the data set must be")

    load = [args.pilotfish, "load", args.dataset / "train.npy", args.dataset / "rows.jsonl", "--db", args.db]
    load += ["--table", TABLE, "--index-name", "by_v", "--filter-columns", "category", "--no-wait"]
    subprocess.run(load, check=True, stdout=subprocess.DEVNULL)
    serve = [args.pilotfish, "serve", "--db", args.db, "--log", "error"]
    with ExitStack() as stack:
        one = Node(stack, serve, args.port)
        one.wait()
        ports = [args.port + 1 + shard for shard in range(args.shards)]
        peers = ",".join(f"127.0.0.1:{port}" for port in ports)
        shards = [
            Node(stack, serve, port, "--shard", f"{shard}/{args.shards}", "--peers", peers)
            for shard, port in enumerate(ports)
        ]
        for node in shards:
            node.wait()
        compare(one, shards, args.dataset)
        report(one=one.memory(), shards=[node.memory() for node in shards])
        for layout, node in [("one", one), ("shards", shards[0])] * 2:
            bench = [args.pilotfish, "bench", "http", args.dataset, "--index", INDEX, "--url", node.address]
            points = json.loads(subprocess.check_output([*bench, "--concurrency", "1,16", "--json"]))["points"]
            for point in points:
                report(layout=layout, **{key: point[key] for key in ("concurrency", "qps", "p50_ms", "p99_ms")})


if __name__ == "__main__":
    main()
