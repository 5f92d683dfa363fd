"""The largest file that is read."""

from pathlib import Path

from datarich.core.errors import InputError

MAX_BYTES = 4_000_000_000  # once it is unpacked
MAX_ROWS = 100_000_000


def check_size(path: Path, size: int, rows: int = 0) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{path} holds more than the limit of {MAX_BYTES / 1e9:g} GB")
    if rows > MAX_ROWS:
        raise InputError(f"{path} has more than the limit of {MAX_ROWS:,} rows")
