"""What every script does besides its work: find its step, watch what it reads, write safely."""

import argparse
import json
import platform
import resource
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from datarich.core.errors import DatarichError
from datarich.core.hashes import file_digest
from datarich.data.io.atomic import atomic, write_text
from datarich.studies.engine.loaded import Watch
from datarich.studies.engine.plan import Step, read_steps


@dataclass
class Job:
    """The script writes each of the `outputs` at its place in `partials`.

    The job's time and memory are recorded beside the file `used_for`.
    """

    outdir: Path
    step: Step
    outputs: list[Path]
    partials: list[Path]
    used_for: Path
    startup_seconds: float
    record: Callable[[], None]

    def needs(self) -> list[Step]:
        return read_steps(self.outdir, self.step.needs)

    def ready(self) -> None:
        """Mark the end of the imports, for the record of the job's time."""
        self.startup_seconds = time.process_time()

    @contextmanager
    def checked(self, step: Step) -> Iterator[None]:
        """Do the step's work on unchanged files, and then put what was loaded on record."""
        with _unchanged(step.files):
            yield
        self.record()


def usage_path(output: Path) -> Path:
    return output.with_name(f"{output.name}.usage.json")


@contextmanager
def plain_errors(prefix: str = "error") -> Iterator[None]:
    """Exit with the message alone, where there would be a traceback."""
    try:
        yield
    except (DatarichError, OSError) as error:
        sys.exit("; ".join([f"{prefix}: {error}", *getattr(error, "__notes__", [])]))


def arguments() -> argparse.Namespace:
    """The command line, which is the same for every script."""
    parser = argparse.ArgumentParser()
    parser.add_argument("outdir", type=Path)
    parser.add_argument("step", help="its name in the run's plan")
    parser.add_argument("outputs", type=Path, nargs="+")
    parser.add_argument("--conda", action="store_true", help="the libraries are a conda file's")
    return parser.parse_args()


@contextmanager
def running() -> Iterator[Job]:
    """The job that the command line names. Its outputs appear once what it loaded is on record."""
    watch = Watch()
    args = arguments()
    with plain_errors(f"error while making {args.outputs[0]}"), ExitStack() as stack:
        (step,) = read_steps(args.outdir, [args.step])
        partials = [stack.enter_context(atomic(path)) for path in args.outputs]
        record = partial(watch.record, args.outdir, step.key, with_libraries=not args.conda)
        outputs = args.outputs
        job = Job(args.outdir, step, outputs, partials, outputs[0], time.process_time(), record)
        with job.checked(step):
            yield job
        write_text(usage_path(job.used_for), json.dumps(_usage(job)))


@contextmanager
def _unchanged(files: Mapping[str, str]) -> Iterator[None]:
    """Raise an error unless the files have these hashes throughout.

    A file that is swapped and restored has its old contents, but a new time of status change.
    """

    def stamp(name: str) -> list[tuple[int, int]]:
        return [(s.st_ino, s.st_ctime_ns) for s in (Path(name).stat(), Path(name).lstat())]

    before = {name: stamp(name) for name in files}
    changed = [name for name, planned in files.items() if file_digest(name) != planned]
    if not changed:
        yield
        changed = [name for name in files if stamp(name) != before[name]]
    if changed:
        raise DatarichError(f"{changed[0]} changed during the run; start the run again")


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return names[0] if names else platform.machine()


def peak_memory_mb() -> float:
    """That of this process, and of the largest command that it has run."""
    peak = sum(
        resource.getrusage(who).ru_maxrss
        for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def cpu_seconds() -> float:
    """Those of this process and of the commands that it has run."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def _usage(job: Job) -> dict[str, Any]:
    """Snakemake's `benchmark:` samples a job every 30 seconds, so it misses much of a short one."""
    return {
        "cpu_seconds": cpu_seconds(),
        "startup_seconds": job.startup_seconds,
        "peak_memory_mb": peak_memory_mb(),
        "processor": _processor(),
    }
