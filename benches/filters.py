#!/usr/bin/env python3
"""Measure filtered search, local indexes and drift on a folder built by make_dataset.py.

Usage:
    cargo build --release -p pilotfish-benches --example bench_worker
    filters.py data/wordnet-384 filters             # ranges, tags, OR and far categories, with peers
    filters.py data/wordnet-384 filters --peers --blends 1000000
    filters.py data/wordnet-384 collections         # tags and map entries, beside plain columns
    filters.py data/wordnet-384 local               # many small partitions, and one huge one
    filters.py data/wordnet-384 drift               # rows far from the first ones

Indexes are built on all cores with M=16 and ef_construction=128, and searched on one thread for
the nearest 10. Pilotfish runs with its defaults and is handed the filter as a coordinator sends
it. So is Qdrant; USearch and Faiss are handed a ready-made bitmap. The peers get the lowest ef that
reaches recall 0.95 for each filter. Timed passes alternate between all contestants and filters,
and the best counts.
The true neighbours are computed here, with NumPy. Linux only; run it on an idle machine.
"""

import argparse
import json
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from contestants import WORKER, Column, Contestant, Data, Group, K, Restriction, Vectors, Worker, faiss_peers, qdrant

TARGET = 0.95
SHARES = (0.0001, 0.001, 0.01, 0.03, 0.1, 0.5, 0.99)
LARGE_CATEGORY = 0.05  # of all rows
EFFORTS = (10, 16, 24, 32, 48, 64, 128, 256, 512, 1024, 2048, 4096)
PEERS = ("Qdrant", "USearch", "Faiss")
PEER_QUERIES = 100  # a peer may walk its whole graph for each
BLEND_QUERIES = 300  # the scores of each take 4 bytes a row
DRIFTS = (0.5, 0.8, 2, 8)  # in lengths of a vector
DRIFT_ROWS = 30_000
PASSES = 5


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
    scores, count = data.scores[group.queries].take(rows, axis=1), min(K, len(rows))
    bars = np.partition(scores, -count, axis=1)[:, -count] - 1e-6
    return [(set(rows[each >= bar].tolist()), count) for each, bar in zip(scores, bars, strict=True)]


def alternate(trials: list[Trial]) -> None:
    for _ in range(PASSES):
        for trial in trials:
            if trial.seconds < 1:  # a longer pass is steady enough by itself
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


def blend(data: Data, count: int) -> tuple[Data, Column]:
    """Synthetic rows, each a real one and half of another, and the number of each one's first."""
    random = np.random.default_rng(0)
    first = random.integers(len(data.train), size=count)
    blends = data.train[first]
    blends += 0.5 * data.train[random.integers(len(data.train), size=count)]
    blends /= np.linalg.norm(blends, axis=1, keepdims=True)
    return Data(blends, data.test, data.scratch), first.astype(np.int32)


def below(column: str, values: Column, share: float, queries: list[int]) -> Group:
    bound = round(share * len(values))
    return Group(queries, [{"type": "<", "lhs": column, "rhs": bound}], values < bound)


def as_tag(group: Group) -> Group:
    tag = "{lhs}={rhs}".format(**group.restrictions[0])
    return Group(group.queries, [{"type": "==", "lhs": {"column": "tags", "part": "values"}, "rhs": tag}], group.passes)


def either(one: Group, other: Group) -> Group:
    assert one.passes is not None and other.passes is not None
    branches = [one.restrictions, other.restrictions]
    return Group(one.queries, [{"type": "OR", "any": branches}], one.passes | other.passes)


def measure_filters(stack: ExitStack, data: Data, category: Column, peer_names: Sequence[str]) -> None:
    rows, queries = len(data.train), list(range(len(data.test)))
    draw = np.random.default_rng(0).permutation(rows).astype(np.int32)
    columns = {"draw": draw, "tenth": draw % 10, "category": category}
    far, far_and_large = far_groups(data, category, 0), far_groups(data, category, LARGE_CATEGORY)
    tenth, hundredth = equal("tenth", draw % 10, 0, queries), below("draw", draw, 0.01, queries)
    filters = {
        "none": [Group(queries, [], None)],
        **{f"{share * 100:g}% of rows": [below("draw", draw, share, queries)] for share in SHARES},
        "2% of the keys": [below("id", np.arange(rows, dtype=np.int32), 0.02, queries)],
        "furthest category": far,
        "furthest large category": far_and_large,
        "largest category": [equal("category", category, int(np.bincount(category).argmax()), queries)],
        "a tag of 10%": [as_tag(tenth)],
        "furthest large tag": [as_tag(group) for group in far_and_large],
        "furthest category OR 1%": [either(group, hundredth) for group in far],
        "a tag of 10% OR 1%": [either(as_tag(tenth), hundredth)],
    }

    ours = Worker(stack, data, columns, collections=True)
    peers: dict[str, Contestant] = {}
    if "Qdrant" in peer_names:
        peers["Qdrant"] = qdrant(stack, data, columns)
    if "USearch" in peer_names:
        peers["USearch"] = Worker(stack, data, {}, usearch=True)
    if "Faiss" in peer_names:
        peers |= faiss_peers(data)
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
        forms: list[Restriction] = [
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
    trials, workers = {}, {}
    for rows, partitions in ((data, 1), (blend(data, 500_000)[0], 100_000)):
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


def measure_drift(stack: ExitStack, data: Data) -> None:
    """Moves all but an index's first rows, beside an index of the same rows whose first ones moved too."""
    heading = np.random.default_rng(0).standard_normal(data.train.shape[1], np.float32)
    heading /= np.linalg.norm(heading)

    def moved(vectors: Vectors, length: float) -> Vectors:
        sums = vectors + length * heading
        lengths: Vectors = np.linalg.norm(sums, axis=1, keepdims=True)
        return sums / lengths

    groups, trials = [Group(list(range(len(data.test))), [], None)], {}
    for length in DRIFTS:
        fresh, queries = moved(data.train[:DRIFT_ROWS], length), moved(data.test, length)
        both = (Data(rows, queries, data.scratch) for rows in (np.vstack([data.train[:256], fresh[256:]]), fresh))
        trials[length] = [Trial(it, Worker(stack, it, {}), groups, [None]) for it in both]
    alternate([trial for pair in trials.values() for trial in pair])
    print_table(
        ["Moved by", "Drifted", "Fresh", "Ratio"],
        *([length, *it, f"{it[0].qps() / it[1].qps():.2f}"] for length, it in trials.items()),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="a data set of unit vectors with categories")
    parser.add_argument("what", choices=["filters", "collections", "local", "drift"])
    parser.add_argument("--peers", nargs="*", default=PEERS, choices=PEERS, help="with none, Pilotfish alone")
    parser.add_argument("--blends", type=int, metavar="ROWS", help="search so many synthetic rows instead")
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
        elif args.what == "drift":
            measure_drift(stack, data)
        else:
            lines = (args.folder / "rows.jsonl").read_text().splitlines()
            category = np.array([json.loads(line)["category"] for line in lines], np.int32)
            if args.blends:
                data, first = blend(Data(data.train, data.test[:BLEND_QUERIES], scratch), args.blends)
                category = category[first]
            if args.what == "collections":
                measure_collections(stack, data, category)
            else:
                measure_filters(stack, data, category, args.peers)


if __name__ == "__main__":
    main()
