"""VectorDBBench's cases, on one of its own data sets or on a converted folder."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray
from vectordb_bench.backend.cases import CaseType, PerformanceCustomDataset
from vectordb_bench.backend.dataset import DatasetWithSizeType
from vectordb_bench.backend.filter import LabelFilter, NewIntFilter
from vectordb_bench.frontend.components.custom.getCustomConfig import CustomCaseConfig

from . import BenchError
from .dataset import NEIGHBOURS, Dataset
from .workload import Kind, Workload


class Choice(NamedTuple):
    """What a result file records of a case, and the class that runs it if that is not the type's own."""

    case_type: CaseType
    parameters: dict[str, Any]
    subclass: Any = None


class CustomIntFilter(PerformanceCustomDataset):  # type: ignore[misc]
    """The integer filter, which VectorDBBench offers only on its own data sets."""

    def __init__(self, filter_rate: float, **parameters: Any) -> None:
        super().__init__(**parameters)
        self.filter_rate = filter_rate

    @property
    def filters(self) -> NewIntFilter:
        rate = self.filter_rate or 0.0  # the base class asks before it is set
        return NewIntFilter(filter_rate=rate, int_value=int(self.dataset.data.size * rate))


@dataclass
class BuiltIn:
    """A set that VectorDBBench downloads, ground truth included."""

    name: str

    def choose(self, workload: Workload) -> Choice:
        dataset = DatasetWithSizeType[self.name].value
        named = {"dataset_with_size_type": dataset}
        match workload.kind:
            case Kind.PLAIN:
                return Choice(CaseType.Performance, {"dataset_name": dataset})
            case Kind.LABEL:
                return Choice(CaseType.LabelFilterPerformanceCase, {**named, "label_percentage": workload.share})
            case Kind.INT:
                return Choice(CaseType.NewIntFilterPerformanceCase, {**named, "filter_rate": 1 - workload.share})
            case Kind.STREAMING:
                return Choice(CaseType.StreamingPerformanceCase, named)


class Converted:
    """A folder made by make_dataset.py, written out in VectorDBBench's layout."""

    def __init__(self, data: Dataset, parent: Path, k: int) -> None:
        self.name, self._data, self._k = data.name, data, k
        self._folder = parent.resolve() / data.name
        self._folder.mkdir(parents=True, exist_ok=True)
        self._write_lists("train.parquet", "emb", data.train)
        self._write_lists("test.parquet", "emb", data.test)
        self._write_lists("neighbors.parquet", "neighbors_id", data.neighbours)
        self._holders = data.label_holders()
        labels = np.full(len(data.train), "other", object)
        for share, ids in self._holders.items():
            labels[ids] = LabelFilter(share).label_value
        pq.write_table(pa.table({"labels": labels}), self._folder / "scalar_labels.parquet")

    def choose(self, workload: Workload) -> Choice:
        """Also writes the ground truth of the workload's filter."""
        rows, dimensions = self._data.train.shape
        if round(rows * workload.share) < self._k or rows < NEIGHBOURS:
            raise BenchError(f"too few of the {rows} rows pass in the case {workload}; use more rows or a smaller -k")
        files = {"name": self.name, "dir": str(self._folder), "size": rows, "dim": dimensions}
        parameters = CustomCaseConfig(
            name=f"{self.name} {workload}", dataset_config={**files, "metric_type": self._data.metric}
        ).model_dump()
        match workload.kind:
            case Kind.PLAIN:
                return Choice(CaseType.PerformanceCustomDataset, parameters)
            case Kind.LABEL:
                self._write_truth(LabelFilter(workload.share), self._holders[workload.share])
                parameters |= {"use_filter": True, "label_percentage": workload.share}
                return Choice(CaseType.PerformanceCustomDataset, parameters)
            case Kind.INT:
                parameters["filter_rate"] = 1 - workload.share
                at_least = CustomIntFilter(**parameters).filters
                self._write_truth(at_least, np.arange(at_least.int_value, rows))
                return Choice(CaseType.PerformanceCustomDataset, parameters, CustomIntFilter)
            case Kind.STREAMING:
                return Choice(
                    CaseType.StreamingCustomDataset, {"description": "", "dataset_config": parameters["dataset_config"]}
                )

    def _write_truth(self, filters: Any, passing: NDArray[np.int64]) -> None:
        self._write_lists(filters.groundtruth_file, "neighbors_id", self._data.nearest_among(passing))

    def _write_lists(self, file: str, column: str, matrix: NDArray[Any]) -> None:
        rows, width = matrix.shape
        lists = pa.LargeListArray.from_arrays(np.arange(rows + 1) * width, np.ravel(matrix))
        table = pa.table({"id": np.arange(rows), column: lists})
        pq.write_table(table, self._folder / file, use_dictionary=False, row_group_size=10_000)


def open_source(name: str, rows: int | None, parent: Path, k: int) -> BuiltIn | Converted:
    built_in = [member.name for member in DatasetWithSizeType]
    if Path(name).is_dir():
        return Converted(Dataset.read(Path(name), rows), parent, k)
    if name not in built_in:
        raise BenchError(f"{name} is neither a folder nor one of the built-in sets: {', '.join(built_in)}")
    if rows is not None:
        raise BenchError("--rows applies only to a folder; a built-in set has ground truth only for all its rows")
    return BuiltIn(name)
