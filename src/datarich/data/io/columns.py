"""A table's columns as numbers and flags, however they were typed.

Errors name rows by the table's index, which for a file is the line number.
"""

import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_numeric_dtype, is_scalar

from datarich.core.arrays import Array, as_pandas, check_choice
from datarich.core.errors import InputError, listing, sentence, suggestion

SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!")
MISSING = ("", "na", "n/a", "nan", "null", "none", ".", "..", "...", "-", *SPREADSHEET_ERRORS)
_LEAST_WIDE = 3  # columns whose names differ only in their numbers
_SYMBOL = "[%$¢-¥\u20a0-\u20c0]"  # per cent, or any currency
_ALIKE = str.maketrans(
    dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2212", "-")
    | dict.fromkeys("\u2018\u2019\u02bc\u00b4", "'")
    | dict.fromkeys("\u034f\ufe0e\ufe0f", "")
)
FLAGS = dict.fromkeys(("1", "true", "yes", "t", "y"), 1.0) | dict.fromkeys(
    ("0", "false", "no", "f", "n"), 0.0
)


def looks(name: Any) -> str:
    """What the eye sees: with plain letters, dashes and spaces, and nothing that is invisible."""
    typed = str(name)
    if not typed.isascii():
        plain = unicodedata.normalize("NFKC", typed.translate(_ALIKE))
        typed = "".join(c for c in plain if unicodedata.category(c) != "Cf")
    return " ".join(typed.split())


def normal(name: Any) -> str:
    """What the eye sees of a name, without its letter case."""
    return looks(name).casefold()


class Shown(float):
    """A workbook's number whose format adds a sign or a %, which its text then has."""

    text: str

    def __str__(self) -> str:
        return self.text


def places(column: pd.Series, where: Any) -> str:
    """Such as "lines 4, 9"."""
    lines = column.index[np.asarray(where)]
    word = "line" if column.index.name == "line" else "row"
    return f"{word}{'s' if len(lines) > 1 else ''} {listing(lines)}"


def reject(column: pd.Series, where: Any, problem: str) -> None:
    """Raise an error if any row is marked."""
    if np.any(where):
        example = column[np.asarray(where)].iloc[0]
        shown = "" if pd.isna(example) or example == "" else f", such as {str(example)[:40]!r}"
        raise InputError(f"column {column.name!r} {problem} in {places(column, where)}{shown}")


def text(column: pd.Series) -> pd.Series:
    if column.dtype == object:  # Otherwise a number that is `Shown` would lose its format.
        column = column.map(str, na_action="ignore")
    return column.astype("string").fillna("").str.strip()


def _advice(name: str, header: pd.Index) -> str:
    """For a column that the table lacks, as it does if that of the periods is spread across it."""
    patterns = header.astype(str).str.replace(r"\d+", "#", regex=True)
    counts = patterns[patterns.str.contains("#")].value_counts()
    advice = suggestion(name, header)
    if not len(counts) or counts.iloc[0] < _LEAST_WIDE:
        return advice
    return (
        f"{sentence(advice)} If {listing(header[patterns == counts.index[0]], 3)} are periods, "
        "the table is wide. Make it long, with a row for each unit and period: by melt in pandas, "
        "pivot_longer in R, or reshape long in Stata"
    )


def select(frame: pd.DataFrame, names: Iterable[str]) -> dict[str, pd.Series]:
    """The named columns, whatever their letter case, without the rows that are empty in all."""
    frame = as_pandas(frame)
    if not isinstance(frame, pd.DataFrame):
        raise InputError(
            f"the table must be a pandas, polars or Arrow frame, not {type(frame).__name__}"
        )
    found = {}
    levels = [name for name in frame.index.names if name and name not in frame]
    if levels and frame.index.name != "line":
        frame = frame.reset_index(levels)
    for name in names:
        matches = [i for i, have in enumerate(frame.columns) if have == name]
        matches = matches or [
            i for i, have in enumerate(frame.columns) if normal(have) == normal(name)
        ]
        if not matches:
            raise InputError(f"there is no column {name!r}; {_advice(name, frame.columns)}")
        if len(matches) > 1:
            raise InputError(f"there are {len(matches)} columns called {name!r}")
        found[name] = frame.iloc[:, matches[0]]
        if infer_dtype(found[name]) == "bytes" or not all(map(is_scalar, found[name].dropna()[:1])):
            raise InputError(f"column {name!r} holds bytes or lists, and not text or numbers")
    blank = [c.isna() if is_numeric_dtype(c) else text(c) == "" for c in found.values()]
    filled = ~np.logical_and.reduce([marks.to_numpy(bool) for marks in blank])
    if not filled.any():
        raise InputError("the table has no rows")
    return {name: column[filled] for name, column in found.items()}


def _plain(typed: pd.Series, decimal: str) -> pd.Series:
    """Floats from text with this decimal mark and any other between thousands; NaN if it is not."""
    group, point = (",", r"\.") if decimal == "." else (r"\.", ",")
    group = f"[{group} '\u00a0\u202f\u2019]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d{{3}})+)"
    valid = typed.str.fullmatch(rf"[-+]?({whole}({point}\d*)?|{point}\d+)(e[-+]?\d+)?")
    cleaned = typed.where(valid).str.replace(group, "", regex=True).str.replace(",", ".")
    return cleaned.astype(float)


def _without_symbol(column: pd.Series, typed: pd.Series, present: Array) -> pd.Series:
    """$1,200 is 1200, ($5) is -5 and 7.8% is 7.8, if the whole column is in one unit."""
    if not typed.str.contains(_SYMBOL).any():
        return typed
    symbols = typed.str.extract(f"({_SYMBOL})", expand=False).fillna("")
    usual = symbols[symbols != ""].mode()[0]
    other = (symbols != usual) & ((symbols != "") | (usual == "%"))
    other &= ~typed.str.fullmatch(r"0([.,]0*)?")  # which is the same in any unit
    reject(column, other.to_numpy(bool) & present, f"is in {usual}, but not")
    return _bare(typed)


def _bare(typed: pd.Series) -> pd.Series:
    bare = typed.str.replace(rf"^([-+(]?)\s*{_SYMBOL}\s*|\s*{_SYMBOL}(\)?)$", r"\1\2", regex=True)
    return bare.str.replace(r"^\((.*)\)$", r"-\1", regex=True)


def _typed_numbers(column: pd.Series, decimal: str | None) -> Array:
    typed = text(column).str.lower().str.replace("\u2212", "-")
    typed = typed.replace({"true": "1", "yes": "1", "false": "0", "no": "0"})
    present = ~typed.isin(MISSING).to_numpy()
    typed = _without_symbol(column, typed, present)
    # Semicolons between fields go with decimal commas, so there 1.234 may be a whole number.
    either = column.attrs.get("separator") == ";" or typed.str.contains(r",|\..*\.").any()
    readings = [
        _plain(typed, mark).to_numpy(copy=True) for mark in decimal or (".," if either else ".")
    ]
    readings.sort(key=lambda reading: np.isnan(reading).sum())
    reject(column, present & np.isnan(readings[0]), "has text that is not a number")
    if not np.isnan(readings[-1][present]).any():
        problem = "can be read with a decimal point or a decimal comma (set `decimal`)"
        reject(column, present & (readings[0] != readings[-1]), problem)
    return readings[0]


def numbers(column: pd.Series, decimal: str | None = None) -> Array:
    """Floats, with NaN for missing values."""
    check_choice(decimal, "decimal", [None, ".", ","])
    if is_numeric_dtype(column):
        values = column.to_numpy(float, na_value=np.nan)
    else:
        # A spreadsheet's column may hold true numbers among those typed as text.
        exact = (
            column.map(lambda value: isinstance(value, int | float))
            if column.dtype == object
            else None
        )
        values = _typed_numbers(column if exact is None else column.mask(exact, ""), decimal)
        if exact is not None:
            values[exact.to_numpy(bool)] = column[exact].astype(float)
            in_per_cent = text(column).str.endswith("%").to_numpy(bool)
            if in_per_cent.any():
                reject(column, exact & ~in_per_cent & (np.abs(values) > 0), "is in %, but not")
    reject(column, np.abs(values) > 1e100, "has an infinite or absurdly large number")
    return values


def is_number(words: pd.Series) -> Array:
    """Whether each is one, with either decimal mark and any symbol."""
    bare = _bare(words.str.replace("\u2212", "-"))
    return (_plain(bare, ".").notna() | _plain(bare, ",").notna()).to_numpy()


def symbol(column: pd.Series) -> str:
    """The % or the currency that most of its numbers have, if they have any."""
    if is_numeric_dtype(column):
        return ""
    found = text(column).drop_duplicates().str.extract(f"({_SYMBOL})", expand=False).dropna()
    return found.mode()[0] if len(found) else ""
