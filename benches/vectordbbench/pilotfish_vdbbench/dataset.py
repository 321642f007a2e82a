"""A folder made by make_dataset.py, and the ground truth of any part of it."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from . import BenchError

Vectors = NDArray[np.float32]
Ids = NDArray[np.int64]

NEIGHBOURS = 100
# The shares of the rows that carry each label, as in VectorDBBench's own sets.
SHARES = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5)
ROWS_AT_ONCE = 8192


@dataclass(frozen=True)
class Dataset:
    name: str
    metric: str
    train: Vectors
    test: Vectors
    neighbours: Ids

    @classmethod
    def read(cls, folder: Path, rows: int | None = None) -> Self:
        """The whole set, or its first `rows` with ground truth of their own."""
        try:
            metric = json.loads((folder / "meta.json").read_text())["metric"]
            arrays = (np.load(folder / f"{name}.npy", mmap_mode="r") for name in ("train", "test", "neighbors"))
            data = cls(folder.resolve().name, metric, *arrays)
        except (OSError, ValueError, KeyError) as error:
            raise BenchError(f"{folder} is not a folder made by make_dataset.py: {error}") from error
        if metric not in ("cosine", "euclidean"):
            raise BenchError(f"the metric of {folder} is {metric!r}; it must be cosine or euclidean")
        if rows is None or rows >= len(data.train):
            return data
        neighbours = data.nearest_among(np.arange(rows))
        return replace(data, name=f"{data.name}-{rows}", train=data.train[:rows], neighbours=neighbours)

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        np.save(folder / "train.npy", self.train)
        np.save(folder / "test.npy", self.test)
        np.save(folder / "neighbors.npy", self.neighbours.astype(np.int32))
        (folder / "meta.json").write_text(json.dumps({"metric": self.metric}))

    def nearest_among(self, ids: Ids) -> Ids:
        """Each query's nearest of these rows, nearest first, by comparing it with all of them."""
        queries = self.test.astype(np.float64)
        best, gaps = np.empty((len(queries), 0), np.int64), np.empty((len(queries), 0))
        for part in np.split(ids, range(ROWS_AT_ONCE, len(ids), ROWS_AT_ONCE)):
            best = np.hstack([best, np.broadcast_to(part, (len(queries), len(part)))])
            gaps = np.hstack([gaps, self._gaps(queries, self.train[part].astype(np.float64))])
            if gaps.shape[1] > NEIGHBOURS:
                kept = np.argpartition(gaps, NEIGHBOURS)[:, :NEIGHBOURS]
                best, gaps = np.take_along_axis(best, kept, 1), np.take_along_axis(gaps, kept, 1)
        return np.take_along_axis(best, np.lexsort((best, gaps)), 1)

    def _gaps(self, queries: NDArray[np.float64], rows: NDArray[np.float64]) -> NDArray[np.float64]:
        """Ordered like the distances from each query, whose own length changes no order."""
        lengths, products = np.linalg.norm(rows, axis=1), queries @ rows.T
        gaps: NDArray[np.float64] = -products / lengths if self.metric == "cosine" else lengths**2 - 2 * products
        return gaps

    def label_holders(self) -> dict[float, Ids]:
        """For each share, as many rows at random. No row is in two, and every run picks the same."""
        rows = len(self.train)
        ends = np.cumsum([round(share * rows) for share in SHARES])
        groups = np.split(np.random.default_rng(0).permutation(rows), ends)
        return dict(zip(SHARES, groups[:-1], strict=True))
