"""Timing, and the rows that benchmarks print."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Ratio:
    name: str
    ours: float
    baseline: float
    agreement: str

    def __str__(self) -> str:
        times = f"{self.ours:8.3f} s {self.baseline:8.3f} s {self.baseline / self.ours:7.1f}x"
        return f"{self.name:<62}{times}  {self.agreement}"


def timed(work: Callable[[], Any], repeats: int = 3) -> tuple[float, Any]:
    """The least wall time of some runs, and the result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result
