"""Reading a sheet of a workbook."""

import itertools
import re
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from datarich.core.errors import InputError
from datarich.data.io.codes import looks_like_code
from datarich.data.io.columns import Shown
from datarich.data.io.headers import TOP, find_header, has_all, wanted_columns
from datarich.data.io.limits import check_size

Sheets = dict[str, Callable[[], Iterable[Sequence[Any]]]]  # each gives its rows from the first
_RESAVE = "save it again as an ordinary Excel workbook, or as CSV"


@cache
def _marks(number_format: str) -> tuple[bool, bool, bool]:
    """Whether it shows a plus sign, whether it shows a %, and whether that % multiplies by 100."""
    positive = re.sub(r"\[.*?\]|[_*].", "", number_format.partition(";")[0])
    unquoted = re.sub(r'".*?"|\\.', "", positive)
    return positive.lstrip('"\\ ').startswith("+"), "%" in positive, "%" in unquoted


def _shown(cell: Any) -> Any:
    """The value that its user sees: 0.1 in the format +0% is +10%. A code stays as it is."""
    value = cell.value
    if type(value) not in (int, float):
        return value
    plus, per_cent, scaled = _marks(cell.number_format or "")
    if not (plus or per_cent) or (abs(value) > 9 and looks_like_code(np.array(float(value)))):
        return value
    shown = Shown(f"{value * (100 if scaled else 1):.15g}")
    shown.text = f"{'+' * (plus and value > 0)}{shown:.15g}{'%' * per_cent}"
    return shown


@contextmanager
def _xlsx(path: Path) -> Iterator[Sheets]:
    """Row by row, so that a stray cell far below a table takes no memory."""
    import openpyxl

    def rows(sheet: Any) -> Iterator[list[Any]]:
        return (list(map(_shown, row)) for row in sheet.iter_rows())

    with zipfile.ZipFile(path) as archive:
        check_size(path, sum(part.file_size for part in archive.infolist()))
    with warnings.catch_warnings(action="ignore"), ExitStack() as stack:  # of styles and the like
        try:
            book = openpyxl.load_workbook(path, read_only=True, data_only=True)
        except (TypeError, ValueError) as error:
            raise InputError(f"cannot read {path}: {error}; {_RESAVE}") from None
        stack.callback(book.close)
        for sheet in book.worksheets:
            sheet.reset_dimensions()
        yield {sheet.title: partial(rows, sheet) for sheet in book.worksheets}


@contextmanager
def _other_workbook(path: Path) -> Iterator[Sheets]:
    """This library gives a cell with an error, such as #VALUE!, as an empty one, and no formats."""
    from python_calamine import CalamineWorkbook

    def rows(name: str) -> Iterator[list[Any]]:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        for row in sheet.to_python(skip_empty_area=False):
            yield [int(x) if isinstance(x, float) and x.is_integer() else x for x in row]

    with closing(CalamineWorkbook.from_path(str(path))) as book:
        yield {name: partial(rows, name) for name in book.sheet_names}


def _filled(rows: Iterable[Sequence[Any]]) -> Iterator[tuple[int, list[Any]]]:
    """The rows that hold anything, by their numbers, with "" in the empty cells."""
    for number, row in enumerate(rows, 1):
        cells = ["" if value is None else value for value in row]
        if any(value != "" for value in cells):
            yield number, cells


def _choose(
    path: Path, sheets: Sheets, names: Sequence[str], sheet: str | None
) -> tuple[str, dict[int, list[Any]]]:
    """The sheet that is named, or the only one with the columns, and its first rows."""
    candidates = [sheet] if sheet in sheets else list(sheets)
    tops = {name: dict(itertools.islice(_filled(sheets[name]()), TOP)) for name in candidates}
    filled = [name for name, top in tops.items() if top]
    fitting = [name for name in filled if any(has_all(row, names) for row in tops[name].values())]
    choices = fitting or filled
    if not choices:
        raise InputError(f"{path}: its sheets are empty, or in a form that is not read; {_RESAVE}")
    if len(choices) > 1 or sheet not in (None, choices[0]):
        raise InputError(f"{path} has data in the sheets {filled}; name one with `sheet`")
    return choices[0], tops[choices[0]]


def read_workbook(
    path: Path, names: Sequence[str], sheet: str | None, others: bool
) -> pd.DataFrame:
    shows_errors = path.suffix.lower() in (".xlsx", ".xlsm")
    with (_xlsx if shows_errors else _other_workbook)(path) as sheets:
        sheet, top = _choose(path, sheets, names, sheet)
        line = find_header(top, names)
        header = [str(name).strip() for name in top[line]]
        if not has_all(header, names):
            return pd.DataFrame(columns=header)  # which is enough to say what is lacking
        rows = {number: row for number, row in _filled(sheets[sheet]()) if number > line}
    unnamed = {i for row in rows.values() for i, value in enumerate(row) if others and value != ""}
    header += [""] * (max(unnamed, default=0) + 1 - len(header))
    kept = [i for i in wanted_columns(header, names, others) if header[i] or i in unnamed]
    cells = [[row[i] if i < len(row) else "" for i in kept] for row in rows.values()]
    lines = pd.Index(list(rows), name="line")
    table = pd.DataFrame(cells, lines, [header[i] for i in kept], dtype=object)
    table.attrs["hides_formats"] = not shows_errors
    return table
