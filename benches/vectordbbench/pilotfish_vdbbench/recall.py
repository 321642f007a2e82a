"""Brings two indexes to equal recall."""

from bisect import bisect_left
from collections.abc import Callable

from . import BenchError


def narrowest_beam(recall_at: Callable[[int], float], target: float, least: int, most: int) -> int:
    """The least width whose recall reaches the target. Wide beams are slow, so they are tried last."""
    low = high = min(least, most)
    while recall_at(high) < target:
        if high == most:
            raise BenchError(f"even a beam of {most} does not reach a recall of {target:.4f}; narrow the other's beam")
        low, high = high + 1, min(2 * high, most)
    return low + bisect_left(range(low, high), target, key=recall_at)
