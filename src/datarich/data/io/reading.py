"""Reading a table from a file, with each row indexed by its line."""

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
from datarich.data.io.columns import normal

MAX_BYTES = 4_000_000_000
_MAX_LINE = 50_000_000
_BLOCK = 2**22  # bytes read at a time
_SEPARATORS = ",;\t|"
_CHUNK = 100_000  # rows held as Python's own strings at a time
_TOP = 50  # lines in which to look for the header
_ROW_NAMES = (
    "; if the rows start with row names, as R's write.table saves them, add a name for that column "
    "to the header, or save with row.names = FALSE"
)


def _header(candidates: Iterable[tuple[Any, Sequence[Any]]], names: Sequence[str]) -> Any:
    """The key of the first line with the most of the names, or failing that the most fields."""
    wanted = set(map(normal, names))

    def merit(candidate: tuple[Any, Sequence[Any]]) -> tuple[int, int]:
        found = {normal(field) for field in candidate[1] if pd.notna(field)} - {""}
        return (len(found & wanted), 0) if found & wanted else (0, len(found))

    return max(candidates, key=merit)[0]


def _records(path: Path, reader: Any, width: int, skipped: int) -> Iterator[list[Any]]:
    """Each row that is not blank, cut to the header's width, with its line number at the end."""
    for fields in reader:
        if len(fields) != width:
            if not "".join(fields).strip():
                continue
            if len(fields) < width or "".join(fields[width:]).strip():
                line = skipped + reader.line_num
                unnamed = len(fields) == width + 1 and line == skipped + 2
                raise InputError(
                    f"{path}: line {line}, which starts {fields[0][:40]!r}, has {len(fields)} "
                    f"fields where the header has {width}{_ROW_NAMES * unnamed}"
                )
        yield [*fields[:width], skipped + reader.line_num]


def _lines(path: Path, encoding: str) -> Generator[str]:
    """Unpacked as its suffix says, and decoded as its byte order mark says, if it has one."""
    size = 0
    rest = ""
    with pyarrow.input_stream(path) as stream:
        codec = webencodings.Encoding(encoding, codecs.lookup(encoding))
        blocks = iter(lambda: stream.read(_BLOCK), b"")
        for block in webencodings.iter_decode(blocks, codec, "strict")[0]:
            *whole, rest = io.StringIO(rest + block, newline="").readlines()
            if (size := size + len(block)) > MAX_BYTES or len(rest) > _MAX_LINE:
                raise InputError(
                    f"{path} passes the limit of {MAX_BYTES / 1e9:g} GB of text, or of "
                    f"{_MAX_LINE / 1e6:g} MB in a line"
                )
            yield from whole
    yield rest


def _delimited(path: Path, names: Sequence[str], encoding: str, others: bool) -> pd.DataFrame:
    csv.field_size_limit(_MAX_LINE)
    with closing(_lines(path, encoding)) as file:
        top = list(itertools.islice(file, _TOP))
        if not "".join(top).strip():
            raise InputError(f"{path} is empty")

        def split(lines: Iterable[str], separator: str) -> Any:
            return csv.reader(lines, delimiter=separator, skipinitialspace=True)

        candidates = itertools.product(range(len(top)), _SEPARATORS)
        line, separator = _header(((c, next(split([top[c[0]]], c[1]))) for c in candidates), names)
        reader = split(itertools.chain(top[line:], file), separator)
        header = [name.strip() for name in next(reader)]
        while header and not header[-1]:
            header.pop()
        wanted = set(map(normal, names))
        if not wanted <= set(map(normal, header)):
            return pd.DataFrame(columns=header)  # which is enough to say what is lacking
        kept = [i for i, name in enumerate(header) if normal(name) in wanted or others]
        records = _records(path, reader, len(header), line)
        parts = [pd.DataFrame(columns=kept, dtype=str)]
        while rows := list(itertools.islice(records, _CHUNK)):
            parts.append(
                pd.DataFrame({i: [row[i] for row in rows] for i in kept}, [row[-1] for row in rows])
            )
    table = pd.concat(parts).set_axis([header[i] for i in kept], axis=1).rename_axis("line")
    table.attrs["separator"] = separator
    return table


def _spreadsheet(path: Path, names: Sequence[str], sheet: str | None) -> pd.DataFrame:
    sheets = pd.read_excel(
        path, None, header=None, engine="calamine", dtype=object, na_filter=False
    )
    sheets = {name: rows for name, rows in sheets.items() if len(rows)}
    wanted = set(map(normal, names))
    fitting = [
        name
        for name, rows in sheets.items()
        if any(wanted <= set(map(normal, row)) for row in rows[:_TOP].to_numpy())
    ]
    if sheet is None and len(choices := fitting or list(sheets)) == 1:
        sheet = choices[0]
    if sheet not in sheets:
        raise InputError(f"{path} has data in the sheets {list(sheets)}; name one with `sheet`")
    rows = sheets[sheet]
    header = _header(enumerate(rows[:_TOP].to_numpy()), names)
    table = rows[header + 1 :].set_axis([str(name).strip() for name in rows.iloc[header]], axis=1)
    return table.set_axis((table.index + 1).rename("line"))


def _stata(path: Path) -> pd.DataFrame:
    """Codes, and not their value labels, which may be any words."""
    return pd.read_stata(path, convert_categoricals=False)


def read_table(
    path: str | Path,
    names: Sequence[str],
    *,
    sheet: str | None = None,
    encoding: str = "utf-8",
    others: bool = False,
) -> pd.DataFrame:
    """A Parquet, Stata or Excel file, by its suffix, or else delimited text.

    `names` are the columns wanted (all, if none), by which the header is found under any title.
    `others` asks for the remaining columns too.
    Text is kept as typed, since only a column's role says whether "NA" is missing or Namibia.
    """
    suffix = Path(path).suffix.lower()
    path = Path(path)
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_BYTES / 1e9:g} GB")
        if suffix in (".xlsx", ".xlsm", ".xls", ".ods"):
            return _spreadsheet(path, names, sheet)
        if sheet is not None:
            raise InputError(f"{path} is not a workbook, so it has no sheet {sheet!r}")
        if suffix not in (".parquet", ".pq", ".dta"):
            return _delimited(path, names, encoding, others or not names)
        table = _stata(path) if suffix == ".dta" else pd.read_parquet(path)
        table = table.reset_index(
            [name for name in table.index.names if name and name not in table]
        )
        return table.set_axis(range(1, len(table) + 1))
    except InputError:
        raise
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {encoding} text ({error}); set `encoding`, say to cp1252 or utf-16"
        ) from None
    except Exception as error:  # Each format's library has errors of its own for a damaged file.
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {path}: {reason}") from None
