"""Values that may stand for no record, such as -999 or NA, and what the user says of them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from datarich.core.arrays import Array
from datarich.core.errors import InputError, suggestion
from datarich.data.io.columns import normal, places, text
from datarich.data.options import Reading

_SIZES = [
    *(float(digit * length) for digit in "6789" for length in range(2, 11)),
    *(float("9" * length + last) for length in range(10) for last in "78"),
    *(float("9" * length + last) for length in range(1, 6) for last in (".9", ".99")),
    9.0,
]
_CODES = [-1.0, *_SIZES, *np.negative(_SIZES)]
_NO_RECORD = re.compile(
    r"missing|refus|declin|prefer not|not (apply|sure)|can't (say|choose)|"
    r"unknown|(n't|not) know|^dk\b|no (answer|response|data)|in universe|^niu$|^n/?a$"
    r"|inapplicable|not (applicable|available|ascertained|asked|answered|reported|stated)"
)


@dataclass(frozen=True)
class Stated:
    """The values that are `missing` in each column, and the columns to take `as_is`."""

    missing: Mapping[str, Any] = field(default_factory=dict)
    as_is: Sequence[str] = ()

    @classmethod
    def of(cls, options: Reading) -> "Stated":
        if isinstance(options.missing, Mapping):
            return cls(options.missing, options.as_is)
        values: dict[str, list[str]] = {}
        for option in np.ravel(options.missing or ()):
            column, _, value = str(option).rpartition("=")
            if not (column and value):
                raise InputError(f"a missing value is stated as COLUMN=VALUE, not '{option}'")
            values.setdefault(column, []).append(value)
        return cls(values, options.as_is)

    def only(self, name: str) -> "Stated":
        return Stated(
            {column: v for column, v in self.missing.items() if normal(column) == normal(name)},
            [column for column in self.as_is if normal(column) == normal(name)],
        )

    def applied(self, table: Mapping[Any, pd.Series]) -> dict[Any, pd.Series]:
        """The columns, with those values empty, and with `as_is` among their `attrs`."""
        for name in (*self.missing, *self.as_is):
            if normal(name) not in map(normal, table):
                raise InputError(
                    f"`missing` or `as_is` names {name!r}, which this analysis does not use; "
                    f"{suggestion(name, table)}"
                )
        found = {}
        for name, column in table.items():
            own = self.only(name)
            attrs = column.attrs | {"as_is": bool(own.as_is)}
            for values in own.missing.values():
                column = column.mask(_holds(column, values if is_list_like(values) else [values]))
            found[name] = column.copy(deep=False)
            found[name].attrs = attrs
        return found


def _holds(column: pd.Series, values: Sequence[Any]) -> Array:
    """Whether each row has one of them, as text, as a number or as its label in Stata."""

    def key(value: Any) -> str:
        typed = normal(value).removesuffix("%")
        try:
            return f"{float(typed.replace(',', '.')):.7g}"
        except ValueError:
            return typed

    wanted = set(map(key, values))
    wanted |= {key(code) for code, label in labels_of(column).items() if key(label) in wanted}
    codes, distinct = pd.factorize(text(column))
    return np.array([key(value) in wanted for value in distinct])[codes]


def as_is(column: pd.Series) -> bool:
    return bool(column.attrs.get("as_is"))


def labels_of(column: pd.Series) -> dict[Any, str]:
    """Stata's label for each code that has one, unless the column is to be taken as it is."""
    return {} if as_is(column) else column.attrs.get("value_labels", {}).get(column.name, {})


def looks_like_code(values: Array) -> Array:
    return np.isin(values.round(2), _CODES) & np.isclose(values, values.round(2), 1e-7, 0)


def suspects(values: Array) -> Array:
    """The distinct values that look like codes, and stand apart from all others.

    One stands apart if it is over twice their size, or far below zero where they are not. Small
    whole numbers are common values too, so 7, 8, 9 and -1 are suspect mainly beside a yes and a no.
    """
    levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    shaped = looks_like_code(levels)
    others = levels[~shaped]
    if not shaped.any() or not others.any():
        return levels[:0]
    yes_or_no = others.tolist() in ([0, 1], [1, 2])
    large = (np.abs(levels) > 2 * np.abs(others).max()) & (np.abs(levels) > 9) & (len(others) > 1)
    negative = (levels < 0) & (others[0] >= 0) & (others[0] - levels > 1) & (len(others) > 1)
    negative |= (levels <= -99) & (levels < 2 * others[0]) & (len(others) > 1)
    third = yes_or_no & ((levels != -1) | (2 * counts < counts[~shaped].min()))
    return levels[shaped & (large | negative | third)]


def refuse(column: pd.Series, where: Array, value: str, doubt: str, otherwise: str) -> None:
    """Raise an error if any row is marked, unless the column is to be taken as it is."""
    if where.any() and not as_is(column):
        name = column.name
        raise InputError(
            f"column {name!r} is {value} in {places(column, where)}, {doubt}. If that stands for "
            f"no record, pass --missing '{name}={value}'. If it is "
            f"{otherwise}, pass --as-is '{name}'"
        )


def refuse_codes(
    column: pd.Series, values: Array, used: Array | bool = True, beside: Array | tuple[()] = ()
) -> None:
    """Among the `used` rows. Other values of the same variable may stand `beside` these."""
    values = np.where(used, values, np.nan)
    doubts = dict.fromkeys(suspects(np.r_[values, beside]), "apart from all of its other values")
    labels = labels_of(column)
    plain = np.setdiff1d(values[~np.isnan(values)] if labels else [], list(labels))
    for code, label in labels.items():
        # Words on a number that is set apart from the plain ones, in any language.
        apart = len(plain) > 1 and code and not plain[0] - 1 <= code <= plain[-1] + 1
        odd = apart and len(labels) <= len(plain) and not re.search(r"\d", label)
        if odd or _NO_RECORD.search(normal(label)):
            doubts[code] = f"which is labelled {label!r}"
    for code, doubt in doubts.items():
        refuse(column, values == code, f"{round(code, 2):.12g}", doubt, "a value")
