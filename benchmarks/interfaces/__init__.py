"""The CPU time of every command and public fit, beside the last release and the fastest peer.

Both versions run with the same libraries. A command's time is that of its whole process.
"""

import compileall
import json
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from pathlib import Path

from benchmarks.interfaces import inputs, tasks
from benchmarks.timing import released

_ROOT = Path(__file__).parents[2]


def _children_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def _measure(name: str, file: Path, root: Path, peer: bool = False) -> tuple[float, float]:
    """The seconds and the peak gigabytes, with the code under that root."""
    project = tomllib.loads((root / "pyproject.toml").read_text())["project"]
    entry = "peer" if peer else project["scripts"]["datarich"]
    shutil.rmtree(file.parent / "out", ignore_errors=True)
    before = _children_seconds()
    output = subprocess.check_output(
        [sys.executable, "-P", tasks.__file__, name, file.name, entry],
        cwd=file.parent,
        env=os.environ | {"PYTHONPATH": str(root / "src"), "OMP_NUM_THREADS": "1"},
        text=True,
    )
    figures = json.loads(output.splitlines()[-1])
    return figures.get("seconds", _children_seconds() - before), figures["gigabytes"]


def _lines(name: str, folder: Path, earlier: Path) -> Iterator[str]:
    task = tasks.TASKS[name]
    measured = []
    for units in (task.units, tasks.GROWTH * task.units):
        file = folder / "input.csv"
        frame = getattr(inputs, task.input)(units)
        frame.to_csv(file, index=False)
        seconds, gigabytes = _measure(name, file, _ROOT)
        line = f"{name + f', {len(frame):,} rows':<62}{seconds:8.3f} s {gigabytes:5.2f} GB"
        line += f"  {seconds / _measure(name, file, earlier)[0]:.2f} of the release's time"
        if task.peer:
            times = seconds / _measure(name, file, _ROOT, peer=True)[0]
            line += f", {times:.1f} times that of {task.peer_name}"
        if measured:
            line += f"; grew {seconds / measured[0]:.1f} times"
            line += f", and its memory {gigabytes / measured[1]:.1f}"
        measured = [seconds, gigabytes]
        yield line


def run(names: list[str] | None = None) -> Iterator[str]:
    with released() as earlier, tempfile.TemporaryDirectory() as folder:
        for root in (_ROOT, earlier):
            compileall.compile_dir(root / "src", quiet=1)
        Path(folder, "plan.csv").write_text("period,a\n23,1\n24,1\n")
        for name in names or tasks.TASKS:
            yield from _lines(name, Path(folder), earlier)
