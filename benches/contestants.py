"""The indexes that filters.py measures, each behind one way to call it."""

import importlib
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]
Column = NDArray[np.int32]
Restriction = dict[str, Any]  # as a coordinator sends it
Answer = tuple[float, list[list[int]]]  # seconds, and the ids found for each query

K = 10
WORKER = Path(__file__).parent.parent / "target/release/examples/bench_worker"


@dataclass
class Group:
    """Queries that share a filter."""

    queries: list[int]
    restrictions: list[Restriction]
    passes: NDArray[np.bool_] | None  # None lets every row pass

    def bitmap(self) -> NDArray[np.uint8] | None:
        return None if self.passes is None else np.packbits(self.passes, bitorder="little")


@dataclass
class Data:
    train: Vectors
    test: Vectors
    scratch: Path

    @cached_property
    def scores(self) -> Vectors:
        """Each query's dot product with each row."""
        return self.test @ self.train.T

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


def qdrant(stack: ExitStack, data: Data, columns: dict[str, Column]) -> Contestant:
    """Qdrant's engine in process: one segment with 8-bit codes, and an index of each field that it links rows by."""
    edge: Any = importlib.import_module("qdrant_edge")
    config = edge.EdgeConfig(
        vectors=edge.EdgeVectorParams(data.train.shape[1], edge.Distance.Dot),
        hnsw_config=edge.HnswIndexConfig(m=16, ef_construct=128, full_scan_threshold=10_000),
        quantization_config=edge.ScalarQuantizationConfig(edge.ScalarType.Int8, always_ram=True),
        optimizers=edge.EdgeOptimizersConfig(default_segment_number=1),
        on_disk_payload=False,
    )
    shard = edge.EdgeShard.create(tempfile.mkdtemp(dir=data.scratch), config)
    stack.callback(shard.close)
    for name in ("id", *columns):
        shard.update(edge.UpdateOperation.create_field_index(name, edge.PayloadSchemaType.Integer))
    shard.update(edge.UpdateOperation.create_field_index("tags", edge.PayloadSchemaType.Keyword))

    def point(row: int) -> Any:
        cells = {name: int(column[row]) for name, column in columns.items()}
        tags = [f"{name}={value}" for name, value in cells.items()]
        return edge.Point(row, data.train[row].tolist(), {"id": row, "tags": tags, **cells})

    for rows in np.array_split(np.arange(len(data.train)), len(data.train) // 1000 + 1):
        shard.update(edge.UpdateOperation.upsert_points([point(row) for row in rows.tolist()]))
    while shard.optimize():
        pass

    def condition(restriction: Restriction) -> Any:
        if restriction["type"] == "OR":
            return edge.Filter(should=[all_of(branch) for branch in restriction["any"]])
        name, value = restriction["lhs"], restriction["rhs"]
        if restriction["type"] == "<":
            return edge.FieldCondition(name, range=edge.RangeFloat(lt=value))
        return edge.FieldCondition(name if isinstance(name, str) else name["column"], match=edge.MatchValue(value))

    def all_of(restrictions: list[Restriction]) -> Any:
        return edge.Filter(must=[condition(it) for it in restrictions]) if restrictions else None

    def search(groups: list[Group], ef: int | None) -> Answer:
        options = edge.SearchParams(hnsw_ef=ef, quantization=edge.QuantizationSearchParams(rescore=True))
        requests = [
            edge.SearchRequest(edge.Query.Nearest(query), K, filter=all_of(group.restrictions), params=options)
            for group in groups
            for query in data.test[group.queries].tolist()
        ]
        start = time.perf_counter()
        answers = [shard.search(request) for request in requests]
        return time.perf_counter() - start, [[hit.id for hit in hits] for hits in answers]

    return search
