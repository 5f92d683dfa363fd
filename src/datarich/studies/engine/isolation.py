"""Running trials in a worker process, so that a method which ends it, or hangs, loses one trial.

The worker is forked before a user's code is imported, since threads and devices survive no fork.
"""

import contextlib
import ctypes
import faulthandler
import math
import mmap
import os
import pickle
import resource
import signal
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Generator, Iterable, Iterator
from pathlib import Path
from typing import IO, Any, NoReturn, TypeVar

from datarich.core.errors import DatarichError
from datarich.studies.engine.processes import ProcessEnded, cause_of_end, end_group, tie, too_slow

T = TypeVar("T")
_TICK = 0.02  # seconds between looks at the worker


class _Progress(ctypes.Structure):
    """What a worker shares with its parent. `limit` is 0 between the method's calls."""

    _fields_ = (
        ("calls", ctypes.c_int64),
        ("limit", ctypes.c_double),
        ("written", ctypes.c_int64),
        ("finished", ctypes.c_bool),
    )


_progress = _Progress()  # Nobody reads it, outside a worker.


@contextlib.contextmanager
def method_running(time_limit: float | None) -> Iterator[None]:
    """An end of the process within this block is the method's fault, and not the job's."""
    _progress.calls += 1
    _progress.limit = time_limit or math.inf
    try:
        yield
    finally:
        _progress.limit = 0


def _work(
    items: Callable[[], Iterable[Any]], shared: _Progress, out: IO[bytes], life: int
) -> NoReturn:
    """In the worker, whose `life` is tied to its parent's."""
    global _progress
    _progress = shared

    def write(item: Any) -> None:
        out.write(pickle.dumps(item))
        out.flush()
        shared.written += 1

    try:
        os.setpgid(0, 0)
        tie(life, os.getpid())
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A dump for each crash would fill a disk.
        faulthandler.enable(2)
        for item in items():
            write(item)
        shared.finished = True
    except (DatarichError, OSError) as error:
        problem = "; ".join([str(error), *getattr(error, "__notes__", [])])
        try:
            write(DatarichError(problem))
        except OSError:
            print(problem, file=sys.stderr)
    except BaseException:
        traceback.print_exc()
    finally:
        with contextlib.suppress(OSError, ValueError):
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(0)


def _watch(pid: int, shared: _Progress, items: IO[bytes]) -> Generator[Any, None, int | None]:
    """The worker's items, and then its exit status, or None once a call has passed its limit.

    Time is counted in ticks, so that a job which the cluster suspends does not pass the limit.
    """
    read = call = ticks = 0
    while True:
        time.sleep(_TICK)
        limit = shared.limit
        calls = shared.calls
        ticks = ticks + 1 if limit and calls == call else 0
        call = calls
        late = ticks * _TICK > limit
        if late:
            os.kill(pid, signal.SIGABRT)  # for a traceback of where it hangs
            time.sleep(_TICK)
        ended, status = os.waitpid(pid, os.WNOHANG)
        written = shared.written
        yield from (pickle.load(items) for _ in range(read, written))
        read = written
        if late:  # It may have ended its call just then.
            return None if shared.calls == call and shared.limit else -signal.SIGABRT
        if ended:
            return os.waitstatus_to_exitcode(status)


def _one_worker(items: Callable[[], Iterable[T]]) -> Iterator[T | Exception]:
    """What it writes and then, if it was ended, the cause.

    Its items come through a file, since a pipe would wake this process for each of them.
    """
    shared = _Progress.from_buffer(mmap.mmap(-1, ctypes.sizeof(_Progress)))
    with contextlib.ExitStack() as stack:
        with tempfile.NamedTemporaryFile() as file:
            out = stack.enter_context(Path(file.name).open("wb"))
            back = stack.enter_context(Path(file.name).open("rb"))
        life, alive = os.pipe()
        sys.stdout.flush()
        sys.stderr.flush()
        pid = os.fork()
        if not pid:
            os.close(alive)
            _work(items, shared, out, life)
        os.close(life)
        stack.callback(_end, pid, alive)
        status = yield from _watch(pid, shared, back)
    if status is None:
        yield too_slow(shared.limit)
    elif shared.limit or status < 0:
        yield cause_of_end(status)
    elif not shared.finished:
        raise DatarichError("the trials stopped outside the method, as above")


def _end(pid: int, alive: int) -> None:
    """The worker, and all that it has started."""
    end_group(pid)
    os.close(alive)
    with contextlib.suppress(ChildProcessError):
        os.waitpid(pid, 0)


def isolated(work: Callable[[int], Iterable[T]], count: int) -> Iterator[T | Exception]:
    """`count` items, of which `work(n)` gives those from the n-th, in a worker.

    An item that ends its process is tried again as the first of a new one, since an earlier item
    may be to blame, or somebody's `kill`. If it ends that too, or passes its time limit, the cause
    stands in its place.
    """
    done = 0
    while done < count:
        first = done
        for item in _one_worker(lambda: work(first)):  # noqa: B023 (it is called at once)
            if isinstance(item, DatarichError):
                raise item
            if isinstance(item, ProcessEnded | MemoryError) and done > first:
                break
            if done < count:
                yield item
            done += 1
