"""The cases that a user can name."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from . import BenchError
from .dataset import SHARES


class Kind(StrEnum):
    PLAIN = "plain"
    LABEL = "label"
    INT = "int"
    STREAMING = "streaming"


@dataclass(frozen=True)
class Workload:
    kind: Kind
    share: float = 1.0
    """The share of the rows that pass the filter."""

    @classmethod
    def parse(cls, text: str) -> Self:
        filtered = [cls(kind, share) for kind in (Kind.LABEL, Kind.INT) for share in SHARES]
        for workload in (cls(Kind.PLAIN), cls(Kind.STREAMING), *filtered):
            if text == str(workload):
                return workload
        percents = ", ".join(f"{100 * share:g}" for share in SHARES)
        raise BenchError(f"no case is called {text!r}; write plain, streaming, label:P or int:P, with P in {percents}")

    def __str__(self) -> str:
        return self.kind if self.share == 1 else f"{self.kind}:{100 * self.share:g}"
