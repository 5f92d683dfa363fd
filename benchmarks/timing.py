"""Time and memory, and the rows that benchmarks print."""

import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

RELEASE = "bfcf873"  # the commit of 0.3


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


def _measured(work: Callable[[], Any]) -> tuple[Any, float]:
    with threadpool_limits(1):
        result = work()
    # Unlike ru_maxrss, this does not count the memory of the process that started this one.
    status = Path("/proc/self/status").read_text()
    return result, int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e9


def peak_memory(work: Callable[[], Any]) -> tuple[Any, float]:
    """The result of a module's function in a fresh process, and its peak gigabytes (Linux)."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_measured, work).result()


@contextmanager
def released() -> Iterator[Path]:
    """A folder with the last release, from this checkout's history."""
    with tempfile.TemporaryDirectory() as folder:
        files = subprocess.check_output(["git", "archive", RELEASE], cwd=Path(__file__).parents[1])
        subprocess.run(["tar", "-x"], input=files, cwd=folder, check=True)
        yield Path(folder)
