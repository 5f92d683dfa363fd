"""Reading delimited text, such as CSV."""

import codecs
import csv
import io
import itertools
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow
import webencodings

from datarich.core.errors import InputError
from datarich.data.io.headers import TOP, find_header, has_all, wanted_columns
from datarich.data.io.limits import check_size

_MAX_LINE = 50_000_000
_BLOCK = 2**22  # bytes read at a time
_SEPARATORS = ",;\t|"
_CHUNK = 100_000  # rows held as Python's own strings at a time
_ROW_NAMES = (
    "; if the rows start with row names, as R's write.table saves them, add a name for that column "
    "to the header, or save with row.names = FALSE"
)


def _blocks(path: Path) -> Generator[bytes]:
    """Unpacked as the file's suffix says."""
    with pyarrow.input_stream(path) as stream:
        yield from iter(lambda: stream.read(_BLOCK), b"")


def _measure(path: Path) -> None:
    """A packed file's size shows only as it is unpacked, which is far quicker than parsing it."""
    size = 0
    lines = 0
    for block in _blocks(path):
        size += len(block)
        lines += block.count(b"\n")
        check_size(path, size, lines - TOP)


def _lines(path: Path, encoding: str) -> Generator[str]:
    """Decoded as the file's byte order mark says, if it has one."""
    rest = ""
    codec = webencodings.Encoding(encoding, codecs.lookup(encoding))
    for block in webencodings.iter_decode(_blocks(path), codec, "strict")[0]:
        *whole, rest = io.StringIO(rest + block, newline="").readlines()
        if len(rest) > _MAX_LINE:
            raise InputError(f"{path} passes the limit of {_MAX_LINE / 1e6:g} MB in a line")
        yield from whole
    yield rest


def _records(path: Path, reader: Any, width: int, skipped: int) -> Iterator[list[Any]]:
    """Each row that is not blank, with its line number at the end."""
    for fields in reader:
        if len(fields) != width:
            if not "".join(fields).strip():
                continue
            if len(fields) < width or "".join(fields[width:]).strip():
                line = skipped + reader.line_num
                unnamed = len(fields) == width + 1 and line == skipped + 2
                raise InputError(
                    f"{path}: line {line}, which starts {fields[0][:40]!r}, has {len(fields)} "
                    f"fields where the header has {width}{_ROW_NAMES if unnamed else ''}"
                )
        fields.append(skipped + reader.line_num)
        yield fields


def _split(lines: Iterable[str], separator: str) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def read_delimited(path: Path, names: Sequence[str], encoding: str, others: bool) -> pd.DataFrame:
    _measure(path)
    csv.field_size_limit(_MAX_LINE)
    with closing(_lines(path, encoding)) as file:
        top = list(itertools.islice(file, TOP))
        if not "".join(top).strip():
            raise InputError(f"{path} is empty")
        candidates = {
            (line, separator): next(_split([text], separator))
            for line, text in enumerate(top)
            for separator in _SEPARATORS
        }
        line, separator = find_header(candidates, names)
        reader = _split(itertools.chain(top[line:], file), separator)
        header = [name.strip() for name in next(reader)]
        while header and not header[-1]:
            header.pop()
        if not has_all(header, names):
            return pd.DataFrame(columns=header)  # which is enough to say what is lacking
        kept = wanted_columns(header, names, others)
        records = _records(path, reader, len(header), line)
        parts = [pd.DataFrame(columns=kept, dtype=str)]
        while rows := list(itertools.islice(records, _CHUNK)):
            parts.append(
                pd.DataFrame({i: [row[i] for row in rows] for i in kept}, [row[-1] for row in rows])
            )
    table = pd.concat(parts).set_axis([header[i] for i in kept], axis=1).rename_axis("line")
    table.attrs["separator"] = separator
    return table
