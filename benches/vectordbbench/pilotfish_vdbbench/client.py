"""Pilotfish as one of VectorDBBench's databases."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Literal

from vectordb_bench.backend.clients.api import DBCaseConfig, DBConfig, MetricType, VectorDB
from vectordb_bench.backend.filter import Filter, FilterOp
from vectordb_bench.base import BaseModel

from .service import ServedIndex
from .table import INDEX, KEYSPACE, Database, Table

SIMILARITIES = {MetricType.COSINE: "cosine", MetricType.L2: "euclidean", MetricType.IP: "dot_product"}


class PilotfishConfig(DBConfig):  # type: ignore[misc]
    """Rows are always written through CQL; `path` is the way that searches take."""

    path: Literal["cql", "cql-keys", "http"]
    url: str
    address: str
    user: str | None = None
    password_file: Path | None = None

    def to_dict(self) -> dict[str, Any]:
        return {"path": self.path, "url": self.url, "database": Database(self.address, self.user, self.password_file)}


class PilotfishIndexConfig(BaseModel, DBCaseConfig):  # type: ignore[misc]
    metric_type: MetricType | None = None
    m: int
    ef_construction: int
    ef_search: int
    quantization: str = "f32"
    create_index_before_load: bool = False

    def index_param(self) -> dict[str, object]:
        return {
            "similarity_function": SIMILARITIES[self.metric_type],
            "maximum_node_connections": self.m,
            "construction_beam_width": self.ef_construction,
            "search_beam_width": self.ef_search,
            "quantization": self.quantization,
        }

    def search_param(self) -> dict[str, object]:
        """Every search takes the index's own settings."""
        return {}


class Pilotfish(VectorDB):  # type: ignore[misc]
    """Copied into each of VectorDBBench's processes, so it is connected only inside `init`."""

    name = "Pilotfish"
    supported_filter_types = [FilterOp.NonFilter, FilterOp.NumGE, FilterOp.StrEqual]

    _table: Table
    _index: ServedIndex

    def __init__(
        self,
        dim: int,
        db_config: dict[str, Any],
        db_case_config: PilotfishIndexConfig,
        drop_old: bool = False,
        with_scalar_labels: bool = False,
    ) -> None:
        self._config, self._options = db_config, db_case_config.index_param()
        self._columns = "embedding, label" if with_scalar_labels else "embedding"
        self._probe = [1.0] * dim
        self._where: tuple[str, object] | None = None
        self._filter: dict[str, object] | None = None
        if drop_old:
            with self.init():
                self._table.replace(dim)
                self._index.wait_until_gone()
                if db_case_config.create_index_before_load:
                    self.optimize(0)

    @contextmanager
    def init(self) -> Iterator[None]:
        with (
            closing(ServedIndex(self._config["url"], KEYSPACE, INDEX)) as self._index,
            closing(Table(self._config["database"])) as self._table,
        ):
            try:
                yield
            finally:
                del self._index, self._table

    def insert_embeddings(
        self, embeddings: list[list[float]], metadata: list[int], labels_data: list[str] | None = None
    ) -> tuple[int, Exception | None]:
        labels: Sequence[str | None] = labels_data or [None for _ in metadata]
        try:
            self._table.insert(zip(metadata, labels, embeddings, strict=True), in_flight=100)
        except Exception as error:  # VectorDBBench repeats the batch
            return 0, error
        return len(metadata), None

    def optimize(self, data_size: int) -> None:
        """Returns once a search through CQL is answered from all the rows."""
        self._table.create_index(self._options, self._columns)
        self._index.wait_until_holding(data_size)
        self._table.search(self._probe, 1)

    def prepare_filter(self, filters: Filter) -> None:
        if filters.type == FilterOp.NonFilter:
            self._where = self._filter = None
            return
        if filters.type == FilterOp.NumGE:
            self._where = ("id >= ?", filters.int_value)
            restriction = {"type": ">=", "lhs": "id", "rhs": filters.int_value}
        else:
            self._where = ("label = ?", filters.label_value)
            restriction = {"type": "==", "lhs": "label", "rhs": filters.label_value}
        self._filter = {"restrictions": [restriction], "allow_filtering": True}

    def search_embedding(self, query: list[float], k: int = 100) -> list[int]:
        if self._config["path"] != "http":
            return self._table.search(query, k, self._where, read_rows=self._config["path"] == "cql")
        request: dict[str, object] = {"vector": query, "limit": k}
        if self._filter:
            request["filter"] = self._filter
        return self._index.search(request)
