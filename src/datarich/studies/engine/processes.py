"""Starting a program that may have to be stopped, and telling why one ended."""

import contextlib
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


@contextlib.contextmanager
def started(command: list[str], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """If it is still running when the block ends, it is killed with its children."""
    process = subprocess.Popen(command, process_group=0, **options)
    try:
        yield process
    finally:
        if process.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
