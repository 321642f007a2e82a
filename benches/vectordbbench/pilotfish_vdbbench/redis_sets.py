"""Redis 8's vector sets as one of VectorDBBench's databases. Its own Redis client uses the query engine."""

import json
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from vectordb_bench.backend.clients.api import DBCaseConfig, DBConfig, MetricType, VectorDB
from vectordb_bench.backend.filter import Filter, FilterOp
from vectordb_bench.base import BaseModel

from . import BenchError

KEY = "pilotfish_bench"
# Redis 8.8 refuses 0, which would set no bound.
FULL_EFFORT = 100_000_000


class RedisConfig(DBConfig):  # type: ignore[misc]
    url: str

    def to_dict(self) -> dict[str, Any]:
        return {"url": self.url}


class RedisIndexConfig(BaseModel, DBCaseConfig):  # type: ignore[misc]
    metric_type: MetricType | None = None
    m: int
    ef_construction: int
    ef_search: int

    def index_param(self) -> dict[str, object]:
        return {"M": self.m, "EF": self.ef_construction}

    def search_param(self) -> dict[str, object]:
        return {"EF": self.ef_search}


def connect(url: str) -> RedisConfig:
    try:
        import redis
    except ImportError as error:
        raise BenchError("--redis needs the extra: pip install './benches/vectordbbench[redis]'") from error
    try:
        with redis.Redis.from_url(url) as client:
            client.execute_command("VCARD", KEY)
            version = client.info("server")["redis_version"]
    except (redis.RedisError, ValueError) as error:
        raise BenchError(f"cannot use the Redis that --redis names, which must be 8 or later: {error}") from error
    return RedisConfig(db_label=f"redis {version}", url=url)


class VectorSet(VectorDB):  # type: ignore[misc]
    """Keeps whole floats, as the other systems do. A set is its own index, so it is built by the inserts."""

    name = "Redis"
    supported_filter_types = [FilterOp.NonFilter, FilterOp.NumGE, FilterOp.StrEqual]

    _client: Any

    def __init__(
        self,
        dim: int,
        db_config: dict[str, Any],
        db_case_config: RedisIndexConfig,
        drop_old: bool = False,
        with_scalar_labels: bool = False,
    ) -> None:
        if db_case_config.metric_type != MetricType.COSINE:
            raise BenchError("vector sets compare by cosine only; choose another data set, or leave --redis out")
        self._url, self._index = db_config["url"], db_case_config
        self._filter: list[object] = []
        if drop_old:
            with self.init():
                self._client.delete(KEY)

    @contextmanager
    def init(self) -> Iterator[None]:
        import redis

        with redis.Redis.from_url(self._url) as self._client:
            try:
                yield
            finally:
                del self._client

    def insert_embeddings(
        self, embeddings: list[list[float]], metadata: list[int], labels_data: list[str] | None = None
    ) -> tuple[int, Exception | None]:
        labels: Sequence[str | None] = labels_data or [None for _ in metadata]
        graph = ["EF", self._index.ef_construction, "M", self._index.m]
        batch = self._client.pipeline(transaction=False)
        for key, label, vector in zip(metadata, labels, embeddings, strict=True):
            attributes = json.dumps({"id": key, "label": label})
            batch.execute_command("VADD", KEY, "FP32", _packed(vector), key, "NOQUANT", *graph, "SETATTR", attributes)
        try:
            batch.execute()
        except Exception as error:  # VectorDBBench repeats the batch
            return 0, error
        return len(metadata), None

    def optimize(self, data_size: int) -> None:
        """There is nothing left to do."""

    def prepare_filter(self, filters: Filter) -> None:
        if filters.type == FilterOp.NonFilter:
            self._filter = []
            return
        is_range = filters.type == FilterOp.NumGE
        expression = f".id >= {filters.int_value}" if is_range else f".label == {json.dumps(filters.label_value)}"
        # With its default effort, a search that few rows pass gives up before it has k of them.
        self._filter = ["FILTER", expression, "FILTER-EF", FULL_EFFORT]

    def search_embedding(self, query: list[float], k: int = 100) -> list[int]:
        options = ["COUNT", k, "EF", self._index.ef_search, *self._filter]
        return [int(key) for key in self._client.execute_command("VSIM", KEY, "FP32", _packed(query), *options)]


def _packed(vector: Sequence[float]) -> bytes:
    return struct.pack(f"<{len(vector)}f", *vector)
