"""Reading a table from a file, with each row indexed by its line."""

import csv
import io
import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from datarich.core.errors import InputError
from datarich.data.columns import normal

MAX_BYTES = 4_000_000_000
_SEPARATORS = ",;\t|"
_TOP = 50  # lines in which to look for the header


def _header(candidates: Iterable[tuple[Any, Sequence[Any]]], names: Sequence[str]) -> Any:
    """The key of the first line with the most of the names, or failing that the most fields."""
    wanted = set(map(normal, names))

    def merit(candidate: tuple[Any, Sequence[Any]]) -> tuple[int, int]:
        found = {normal(field) for field in candidate[1] if pd.notna(field)} - {""}
        return (len(found & wanted), 0) if found & wanted else (0, len(found))

    return max(candidates, key=merit)[0]


def _body(rows: pd.DataFrame, header: int, first_line: int) -> pd.DataFrame:
    table = rows[header + 1 :].set_axis([str(name).strip() for name in rows.iloc[header]], axis=1)
    return table.set_axis((table.index + first_line).rename("line"))


def _delimited(path: Path, names: Sequence[str], encoding: str) -> pd.DataFrame:
    text = path.read_text(encoding)
    if not text.strip():
        raise InputError(f"{path} is empty")
    stream = io.StringIO(text.removeprefix("\ufeff"))
    top = list(itertools.islice(stream, _TOP))
    line, separator = _header(
        (
            (
                (number, separator),
                next(csv.reader([line], delimiter=separator, skipinitialspace=True)),
            )
            for number, line in enumerate(top)
            for separator in _SEPARATORS
        ),
        names,
    )
    # Blank lines stand in for the title, so that the parser's errors count lines as the file does.
    rows = pd.read_csv(
        io.BytesIO("".join(["\n" * line, *top[line:], stream.read()]).encode()),
        sep=separator,
        skiprows=line,
        header=None,
        dtype=str,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    )
    return _body(rows, 0, line + 1)


def _spreadsheet(path: Path, names: Sequence[str], sheet: str | None) -> pd.DataFrame:
    sheets = pd.read_excel(
        path, None, header=None, engine="calamine", dtype=object, na_filter=False
    )
    sheets = {name: rows for name, rows in sheets.items() if len(rows)}
    if sheet is None and len(sheets) == 1:
        sheet = next(iter(sheets))
    if sheet not in sheets:
        raise InputError(f"{path} has data in the sheets {list(sheets)}; name one with `sheet`")
    rows = sheets[sheet]
    return _body(rows, _header(enumerate(rows[:_TOP].to_numpy()), names), 1)


def _stata(path: Path) -> pd.DataFrame:
    """Codes, and not their value labels, which may be any words."""
    return pd.read_stata(path, convert_categoricals=False)


def read_table(
    path: str | Path, names: Sequence[str], *, sheet: str | None = None, encoding: str = "utf-8"
) -> pd.DataFrame:
    """A Parquet, Stata or Excel file, by its suffix, or else delimited text.

    `names` are the columns wanted, by which the header is found under any title. Text is kept as
    typed, since only a column's role says whether "NA" is a missing value or Namibia.
    """
    path, suffix = Path(path), Path(path).suffix.lower()
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_BYTES / 1e9:g} GB")
        if suffix in (".xlsx", ".xlsm", ".xls", ".ods"):
            return _spreadsheet(path, names, sheet)
        if suffix not in (".parquet", ".pq", ".dta"):
            return _delimited(path, names, encoding)
        table = _stata(path) if suffix == ".dta" else pd.read_parquet(path)
        table = table.reset_index(drop=not any(table.index.names))
        return table.set_axis(table.index + 1)
    except InputError:
        raise
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {encoding} text ({error}); set `encoding`, say to cp1252 or utf-16"
        ) from None
    except Exception as error:  # Each format's library has errors of its own for a damaged file.
        reason = getattr(error, "strerror", None) or str(error).strip().rpartition("C error: ")[2]
        raise InputError(f"cannot read {path}: {reason}") from None
