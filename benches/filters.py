#!/usr/bin/env python3
"""Measure filtered search and local indexes on a folder built by make_dataset.py.

Usage:
    cargo build --release -p pilotfish-benches --example bench_worker
    filters.py data/wordnet-384 filters             # six selectivities and far categories, with peers
    filters.py data/wordnet-384 filters --no-peers
    filters.py data/wordnet-384 collections         # tags and map entries, beside plain columns
    filters.py data/wordnet-384 local               # many small partitions, and one huge one

Indexes are built on all cores with M=16 and ef_construction=128, and searched on one thread for
the nearest 10. Pilotfish runs with its defaults and is handed the filter as a coordinator sends
it. The peers are handed a ready-made bitmap, and get the lowest ef that reaches recall 0.95 for
each filter. Timed passes alternate between all contestants and filters, and the best counts.
The true neighbours are computed here, with NumPy. Linux only; run it on an idle machine.
"""

import argparse
import importlib
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]
Column = NDArray[np.int32]
Answer = tuple[float, list[list[int]]]  # seconds, and the ids found for each query

K, TARGET = 10, 0.95
SHARES = (0.0001, 0.001, 0.01, 0.1, 0.5, 0.99)
LARGE_CATEGORY = 0.05  # of all rows
EFFORTS = (10, 16, 24, 32, 48, 64, 128, 256, 512, 1024, 2048, 4096)
PEER_QUERIES = 100  # a peer may walk its whole graph for each
PASSES = 5
WORKER = Path(__file__).parent.parent / "target/release/examples/bench_worker"


@dataclass
class Group:
    """Queries that share a filter."""

    queries: list[int]
    restrictions: list[dict[str, object]]
    passes: NDArray[np.bool_] | None  # None lets every row pass

    def bitmap(self) -> NDArray[np.uint8] | None:
        return None if self.passes is None else np.packbits(self.passes, bitorder="little")


@dataclass
class Data:
    train: Vectors
    test: Vectors
    scratch: Path

    def write(self, array: NDArray[Any]) -> str:
        with tempfile.NamedTemporaryFile(dir=self.scratch, delete=False) as file:
            array.tofile(file)
        return file.name


Contestant = Callable[[list[Group], int | None], Answer]  # groups, ef


class Worker:
    """Pilotfish, or USearch by itself, in a process of its own."""

    def __init__(
        self,
        stack: ExitStack,
        data: Data,
        columns: dict[str, Column],
        local: Sequence[str] = (),
        usearch: bool = False,
        collections: bool = False,
    ) -> None:
        self.data, self.usearch = data, usearch
        self.process = stack.enter_context(
            subprocess.Popen([WORKER], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        )
        rows, dimensions = data.train.shape
        vectors = data.write(data.train)
        self.build_seconds: float = self.ask(
            usearch=usearch,
            dimensions=dimensions,
            rows=rows,
            vectors=vectors,
            queries=data.write(data.test),
            columns=[(name, data.write(column)) for name, column in columns.items()],
            local=list(local),
            collections=collections,
        )["seconds"]
        os.remove(vectors)
        pages = int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1])
        self.megabytes = pages * os.sysconf("SC_PAGE_SIZE") / 1e6

    def ask(self, **command: object) -> Any:
        assert self.process.stdin and self.process.stdout
        print(json.dumps(command), file=self.process.stdin, flush=True)
        if not (answer := self.process.stdout.readline()):
            raise SystemExit("the worker failed")
        return json.loads(answer)

    def __call__(self, groups: list[Group], ef: int | None) -> Answer:
        def spell(group: Group) -> dict[str, object]:
            bitmap = group.bitmap() if self.usearch else None
            return {
                "queries": group.queries,
                "filter": {"restrictions": group.restrictions, "allow_filtering": True},
                "bitmap": None if bitmap is None else self.data.write(bitmap),
            }

        answer = self.ask(limit=K, beam=ef, groups=[spell(group) for group in groups])
        return answer["seconds"], answer["ids"]


def faiss_peers(data: Data) -> dict[str, Contestant]:
    """Its fastest graph, and the exact scan that its users turn to for selective filters."""
    faiss: Any = importlib.import_module("faiss")  # its type stubs lack the forms that Python callers use
    dimensions = data.train.shape[1]
    graph = faiss.index_factory(dimensions, "HNSW16,SQ8", faiss.METRIC_INNER_PRODUCT)
    graph.hnsw.efConstruction = 128
    refined, flat = faiss.IndexRefineFlat(graph), faiss.IndexFlatIP(dimensions)
    refined.train(data.train)
    refined.add(data.train)
    flat.add(data.train)
    faiss.omp_set_num_threads(1)

    def search(groups: list[Group], ef: int | None) -> Answer:
        seconds, found = 0.0, []
        for group in groups:
            bitmap, queries = group.bitmap(), data.test[group.queries]
            selector = None if bitmap is None else faiss.IDSelectorBitmap(bitmap)
            if ef is None:
                index, parameters = flat, faiss.SearchParameters(sel=selector)
            else:
                walk = faiss.SearchParametersHNSW(sel=selector, efSearch=ef)
                index, parameters = refined, faiss.IndexRefineSearchParameters(k_factor=1.3, base_index_params=walk)
            start = time.perf_counter()
            ids = index.search(queries, K, params=parameters)[1]
            seconds += time.perf_counter() - start
            found += [[row for row in rows if row >= 0] for rows in ids.tolist()]
        return seconds, found

    return {"Faiss HNSW": search, "Faiss flat": lambda groups, _: search(groups, None)}


class Trial:
    """One contestant on one filter."""

    def __init__(self, data: Data, contestant: Contestant, groups: list[Group], efforts: Sequence[int | None]) -> None:
        self.contestant, self.groups = contestant, groups
        truth = [each for group in groups for each in true_neighbours(data, group)]
        for ef in efforts:
            self.ef = ef
            self.seconds, found = contestant(groups, ef)
            correct = sum(len(near.intersection(ids)) for ids, (near, _) in zip(found, truth, strict=True))
            self.recall = correct / sum(count for _, count in truth)
            self.short = sum(len(ids) != count for ids, (_, count) in zip(found, truth, strict=True))
            if self.recall >= TARGET:
                break
        self.queries = len(truth)

    def time_again(self) -> None:
        self.seconds = min(self.seconds, self.contestant(self.groups, self.ef)[0])

    def qps(self) -> float:
        return self.queries / self.seconds

    def __str__(self) -> str:
        short = f", {self.short / self.queries:.0%} short" if self.short else ""
        return f"{self.qps():,.0f} ({self.recall:.3f}{short})"


def true_neighbours(data: Data, group: Group) -> list[tuple[set[int], int]]:
    """For each query, the rows that are no further than its 10th match, and how many it should get."""
    rows = np.arange(len(data.train)) if group.passes is None else np.flatnonzero(group.passes)
    scores, count = data.test[group.queries] @ data.train[rows].T, min(K, len(rows))
    bars = np.partition(scores, -count, axis=1)[:, -count] - 1e-6
    return [(set(rows[each >= bar].tolist()), count) for each, bar in zip(scores, bars, strict=True)]


def alternate(trials: list[Trial]) -> None:
    for _ in range(PASSES):
        for trial in trials:
            if trial.seconds < 0.5:  # a longer pass is steady enough by itself
                trial.time_again()


def print_table(*rows: Sequence[object]) -> None:
    for row in (rows[0], ["---"] * len(rows[0]), *rows[1:]):
        print("|", " | ".join(map(str, row)), "|")


def equal(column: str, values: Column, value: int, queries: list[int]) -> Group:
    return Group(queries, [{"type": "==", "lhs": column, "rhs": value}], values == value)


def far_groups(data: Data, category: Column, least_share: float) -> list[Group]:
    """Each query asks for the category whose centre is furthest from it."""
    choices = np.flatnonzero(np.bincount(category) > least_share * len(category))
    centres = np.array([data.train[category == choice].mean(axis=0) for choice in choices])
    furthest = choices[(data.test @ (centres / np.linalg.norm(centres, axis=1, keepdims=True)).T).argmin(axis=1)]
    asked = np.unique(furthest).tolist()
    return [equal("category", category, each, np.flatnonzero(furthest == each).tolist()) for each in asked]


def measure_filters(stack: ExitStack, data: Data, category: Column, with_peers: bool) -> None:
    rows, queries = len(data.train), list(range(len(data.test)))
    draw = np.random.default_rng(0).permutation(rows).astype(np.int32)
    filters = {"none": [Group(queries, [], None)]}
    for share in SHARES:
        bound = round(share * rows)
        filters[f"{share * 100:g}% of rows"] = [
            Group(queries, [{"type": "<", "lhs": "draw", "rhs": bound}], draw < bound)
        ]
    filters["furthest category"] = far_groups(data, category, 0)
    filters["furthest large category"] = far_groups(data, category, LARGE_CATEGORY)
    filters["largest category"] = [equal("category", category, int(np.bincount(category).argmax()), queries)]

    ours = Worker(stack, data, {"draw": draw, "category": category})
    peers: dict[str, Contestant] = {}
    if with_peers:
        peers = {"USearch": Worker(stack, data, {}, usearch=True), **faiss_peers(data)}
    trials = {}
    for name, groups in filters.items():
        fewer = [Group([q for q in it.queries if q < PEER_QUERIES], it.restrictions, it.passes) for it in groups]
        fewer = [group for group in fewer if group.queries]
        trials[name] = [Trial(data, ours, groups, [None]), *(Trial(data, it, fewer, EFFORTS) for it in peers.values())]
    alternate([trial for row in trials.values() for trial in row])

    def matches(groups: list[Group]) -> str:
        counts = [len(it.queries) * (rows if it.passes is None else int(it.passes.sum())) for it in groups]
        return f"{sum(counts) / len(queries):,.0f}"

    unfiltered = trials["none"][0].qps()
    print_table(
        ["Filter", "Matches", "Pilotfish", "Of unfiltered", *peers],
        *(
            [name, matches(filters[name]), it[0], f"{it[0].qps() / unfiltered:.2f}", *it[1:]]
            for name, it in trials.items()
        ),
    )


def measure_collections(stack: ExitStack, data: Data, category: Column) -> None:
    """Each row has six numbers: as columns, as tags and as a map's entries. So the same rows pass in each form."""
    queries = list(range(len(data.test)))
    draw = np.random.default_rng(0).permutation(len(data.train)).astype(np.int32)
    columns = {f"one_in_{period}": draw % period for period in (10_000, 1000, 100, 10, 2)}
    filters = {name.replace("_", " "): [equal(name, values, 0, queries)] for name, values in columns.items()}
    filters["furthest large category"] = far_groups(data, category, LARGE_CATEGORY)
    ours = Worker(stack, data, {**columns, "category": category}, collections=True)

    def in_forms(group: Group) -> list[Group]:
        name, value = group.restrictions[0]["lhs"], group.restrictions[0]["rhs"]
        forms: list[dict[str, object]] = [
            {"lhs": name, "rhs": value},
            {"lhs": {"column": "tags", "part": "values"}, "rhs": f"{name}={value}"},
            {"lhs": {"column": "meta", "part": "entries"}, "rhs": [name, str(value)]},
        ]
        return [Group(group.queries, [{"type": "==", **form}], group.passes) for form in forms]

    trials = {
        name: [Trial(data, ours, list(form), [None]) for form in zip(*map(in_forms, groups), strict=True)]
        for name, groups in filters.items()
    }
    alternate([trial for row in trials.values() for trial in row])
    print_table(
        ["Rows that pass", "Column", "Tag", "Map entry", "Slower of the two"],
        *([name, *it, f"{min(it[1].qps(), it[2].qps()) / it[0].qps():.2f}"] for name, it in trials.items()),
    )


def measure_local(stack: ExitStack, data: Data) -> None:
    """Sets each local index beside a global one of the same rows."""
    random, queries = np.random.default_rng(0), list(range(len(data.test)))
    blends = data.train[random.integers(len(data.train), size=500_000)]
    blends += 0.5 * data.train[random.integers(len(data.train), size=len(blends))]
    blends /= np.linalg.norm(blends, axis=1, keepdims=True)
    trials, workers = {}, {}
    for rows, partitions in ((data, 1), (Data(blends, data.test, data.scratch), 100_000)):
        part = (random.permutation(len(rows.train)) % partitions).astype(np.int32)
        by_partition = (
            [equal("part", part, 0, queries)]
            if partitions == 1
            else [equal("part", part, query, [query]) for query in queries]
        )
        for name, columns, groups in (
            (f"global, {len(part):,} rows", {}, [Group(queries, [], None)]),
            (f"local, {partitions:,} x {len(part) // partitions:,} rows", {"part": part}, by_partition),
        ):
            workers[name] = Worker(stack, rows, columns, local=list(columns))
            trials[name] = Trial(rows, workers[name], groups, [None])
    alternate(list(trials.values()))
    print_table(
        ["Index", "Build s", "MB", "QPS (recall)"],
        *([name, f"{it.build_seconds:.1f}", f"{it.megabytes:,.0f}", trials[name]] for name, it in workers.items()),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="a data set of unit vectors with categories")
    parser.add_argument("what", choices=["filters", "collections", "local"])
    parser.add_argument("--no-peers", action="store_true", help="measure Pilotfish alone")
    args = parser.parse_args()
    if not WORKER.exists():
        parser.error("first run: cargo build --release -p pilotfish-benches --example bench_worker")
    if json.loads((args.folder / "meta.json").read_text())["metric"] != "cosine":
        parser.error("the data set's metric must be cosine, as wordnet-384's is")
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        data = Data(np.load(args.folder / "train.npy"), np.load(args.folder / "test.npy"), scratch)
        if args.what == "local":
            measure_local(stack, data)
        else:
            lines = (args.folder / "rows.jsonl").read_text().splitlines()
            category = np.array([json.loads(line)["category"] for line in lines], np.int32)
            if args.what == "collections":
                measure_collections(stack, data, category)
            else:
                measure_filters(stack, data, category, not args.no_peers)


if __name__ == "__main__":
    main()
