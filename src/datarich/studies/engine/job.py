"""What every script does besides its work: find its step, watch what it reads, write safely."""

import argparse
import faulthandler
import json
import platform
import resource
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

from datarich.core.errors import DatarichError
from datarich.core.hashes import file_digest
from datarich.data.io.atomic import atomic, write_text
from datarich.data.io.folder import Folder
from datarich.studies.engine.loaded import Watch
from datarich.studies.engine.plan import COMMAND, Step, read_steps, step_name


@dataclass
class Job:
    """The files are in the order of its rule. The script writes each of the `outputs` at its place
    in `partials`. `record` puts the code that has been loaded so far on record.
    """

    outdir: Path
    step: Step
    inputs: list[Path]
    outputs: list[Path]
    partials: list[Path]
    record: Callable[[], None]
    startup_seconds: float
    pipes: dict[Path, IO[bytes]]
    will_be_retried: bool

    def ready(self) -> None:
        """Mark the end of the imports, for the record of the job's time."""
        self.startup_seconds = time.process_time()

    def open(self, path: Path, mode: str) -> IO[bytes]:
        return self.pipes.get(path) or path.open(mode)


def usage_path(outdir: Path, rule: str, wildcards: list[str]) -> Path:
    return outdir.joinpath("cache", "usage", rule, *wildcards, "usage.json")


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
    parser.add_argument("rule")
    parser.add_argument("wildcards", nargs="*", help="with the rule, they name a step of the plan")
    parser.add_argument("--input", type=Path, nargs="*", default=[])
    parser.add_argument("--output", type=Path, nargs="+")
    parser.add_argument("--attempt", type=int, default=1, help="Snakemake's count")
    parser.add_argument("--conda", action="store_true", help="the libraries are a conda file's")
    return parser.parse_args()


@contextmanager
def _cached(outputs: list[Path]) -> Iterator[list[Path]]:
    with ExitStack() as stack:
        yield [path if path.is_fifo() else stack.enter_context(atomic(path)) for path in outputs]


@contextmanager
def _published(outdir: Path, outputs: list[Path], key: str) -> Iterator[list[Path]]:
    """They replace earlier results once all are whole. A sweep's folder holds one run's files."""
    with tempfile.TemporaryDirectory() as scratch:
        partials = [Path(scratch, f"{n}{path.suffix}") for n, path in enumerate(outputs)]
        yield partials
        folder = Folder(outdir, COMMAND)
        names = [folder.name_of(path) for path in outputs]
        writers = {n: partial(shutil.copyfile, p) for n, p in zip(names, partials, strict=True)}
        own = names[0].rpartition("/")[0] + "/" if names[0].startswith("sweeps/") else None
        earlier = [n for n in folder.written() if own and n.startswith(own) and folder.source(n)]
        folder.write(writers, dict.fromkeys(names, key), [n for n in earlier if n not in names])


@contextmanager
def running() -> Iterator[Job]:
    """The job that the command line names. Its outputs appear once what it loaded is on record."""
    watch = Watch()
    args = arguments()
    outdir = args.outdir
    with plain_errors(f"error while making {args.output[0]}"), ExitStack() as stack:
        # The job at a pipe's other end waits until it is opened, even if this one then fails.
        ends = dict.fromkeys(args.input, "rb") | dict.fromkeys(args.output, "wb")
        pipes = {p: stack.enter_context(p.open(mode)) for p, mode in ends.items() if p.is_fifo()}
        (step,) = read_steps(outdir, [step_name(args.rule, args.wildcards)])
        writing = (
            _published(outdir, args.output, step.key) if step.published else _cached(args.output)
        )
        partials = stack.enter_context(writing)
        record = partial(watch.record, outdir, step.key, with_libraries=not args.conda)
        watch.before_users_code = record  # which may end the process
        faulthandler.enable()
        started = time.process_time()
        retried = args.attempt < step.attempts
        job = Job(outdir, step, args.input, args.output, partials, record, started, pipes, retried)
        with _unchanged(step.files):
            yield job
        record()
        write_text(usage_path(outdir, args.rule, args.wildcards), json.dumps(_usage(job)))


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
    """That of this process, and of the largest that it has started."""
    peak = sum(
        resource.getrusage(who).ru_maxrss
        for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def cpu_seconds() -> float:
    """Those of this process and of those that it has started."""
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
