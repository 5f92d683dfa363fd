"""Starting a program that may have to be stopped, and telling why one ended."""

import contextlib
import fcntl
import os
import signal
import subprocess
from collections.abc import Iterator
from typing import Any

_CANCELLING = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


class ProcessEnded(Exception):
    """A method ended its process."""


class TooSlow(Exception):
    """A method passed the sweep's `time_limit`."""


def too_slow(limit: float) -> TooSlow:
    return TooSlow(f"it gave no result within the time_limit of {limit:g} s")


def cause_of_end(status: int) -> Exception:
    """From an exit status. A signal by which jobs are cancelled is no fault of the method."""
    if status >= 0:
        return ProcessEnded(f"it ended its process, with exit status {status}")
    signalled = f"signal {-status} ({signal.strsignal(-status)})"
    if -status in _CANCELLING:
        raise OSError(f"the method's process was ended by {signalled}")
    if -status == signal.SIGKILL:
        return MemoryError("its process was killed, as one is when memory runs out")
    return ProcessEnded(f"its process was ended by {signalled}")


def tie(life: int, leader: int) -> None:
    """Have Linux end the leader's group once the writing end of the pipe `life` is closed.

    That happens however its holder dies.
    """
    with contextlib.suppress(ProcessLookupError):
        fcntl.fcntl(life, fcntl.F_SETOWN, -leader)
        fcntl.fcntl(life, fcntl.F_SETFL, os.O_ASYNC)


def end_group(leader: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


@contextlib.contextmanager
def started(command: list[str], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Neither it nor its children outlive the block, or this process."""
    life, alive = os.pipe()
    with contextlib.ExitStack() as stack:
        stack.callback(os.close, alive)
        with os.fdopen(life):
            process = subprocess.Popen(command, process_group=0, pass_fds=[life], **options)
            tie(life, process.pid)
        stack.callback(process.wait)
        stack.callback(end_group, process.pid)
        yield process
