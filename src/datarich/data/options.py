"""How a table is read. Each option is declared here for Python, the commands and configs alike.

This module imports nothing that is slow, so that --help is quick.
"""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import MISSING, dataclass, field, fields
from typing import Any, Literal


def option(meaning: str, default: Any = None, metavar: str | None = None, **more: Any) -> Any:
    """A field of a dataclass. `more` may have its `least` value, or a way to `parse` its text."""
    return field(default=default, metadata={"meaning": meaning, "metavar": metavar, **more})


def column(meaning: str, default: Any = None) -> Any:
    return option(meaning, default, "COLUMN")


@dataclass(frozen=True, kw_only=True)
class Reading:
    decimal: Literal[".", ","] | None = option(
        "The decimal mark, '.' or ',', where a number such as 1,234 is unclear.", metavar="MARK"
    )
    missing: Sequence[str] = option(
        "Codes for no record, such as age=-999 or, in Python, {'age': [-9, -999]}.",
        (),
        "COLUMN=VALUE",
    )
    as_is: Sequence[str] = column(
        "Columns to take as they are written, where a value only looks like such a code, or a "
        "unit like another or like a total.",
        (),
    )


@dataclass(frozen=True, kw_only=True)
class FileOptions(Reading):
    file: str = option("A table in CSV, TSV, Parquet, Stata or Excel.", MISSING)
    level: float = option("That of the intervals (default: 0.95).", 0.95, between=(0, 1))
    sheet: str | None = option("That of a workbook which has several.")
    encoding: str = option("That of a text file (default: utf-8).", "utf-8")


@dataclass(frozen=True, kw_only=True)
class Layout(Reading):
    """Of a long table. With neither `treatment` nor `adopted`, no cell is treated."""

    unit: Sequence[str] = column("The column, or columns, that name a unit.", MISSING)
    measurement: str = column(
        "The periods: numbers, dates, or labels such as 2021-03 and FY2003.", MISSING
    )
    outcome: str = column("The outcomes. An empty cell is missing.", MISSING)
    treatment: str | None = column("The treatments: 0/1, yes/no, a dose, or the names of arms.")
    adopted: str | None = column(
        "In place of the treatment, each unit's first treated period, or empty if it has none."
    )
    control: Any = option("If the treatments are named arms, that of the control.", metavar="NAME")
    covariates: Sequence[str] = column("Numbers or categories that treatment does not affect.", ())
    cluster: str | None = column(
        "Groups of units whose noise may be correlated or, with averaged rows, a survey's sampling "
        "units."
    )
    weights: str | None = column("Population or survey weights, which define the averages.")
    group: Sequence[str] = column(
        "Groups of units with their own period effects. Two columns give triple differences.",
        (),
    )
    exposure: str | None = column("For counts, the time or the population behind each.")
    average_rows: bool = option(
        "Whether a cell's rows are averaged. Their number, or their weights' sum, is then its "
        "weight.",
        False,
    )
    order: Sequence[str] = option(
        "If the periods' labels do not show it: 'rows' if each unit's rows run in order of time, "
        "the periods themselves, or 'none' if the measurements are not periods.",
        (),
        "PERIOD",
    )

    def __post_init__(self) -> None:
        for name in ("unit", "covariates", "as_is", "group"):
            names = getattr(self, name)
            names = () if names is None else names
            object.__setattr__(self, name, (names,) if isinstance(names, str | int) else (*names,))

    @property
    def distinct_columns(self) -> list[str]:
        """Those that can have no other role."""
        given = [name for name in (self.treatment, self.adopted) if name is not None]
        return [*self.unit, self.measurement, *given, self.outcome, *self.covariates]

    @property
    def used_columns(self) -> list[str]:
        optional = self.cluster, self.weights, *self.group, self.exposure
        return [*self.distinct_columns, *(name for name in optional if name is not None)]


def taking(options: type) -> Callable[[Any], Any]:
    """For a function whose `**options` are that class's: its signature and docstring show them."""

    def documented(function: Any) -> Any:
        own = list(inspect.signature(function).parameters.values())[:-1]
        declared = sorted(fields(options), key=lambda each: each.default is not MISSING)
        parameters = inspect.signature(options).parameters
        named = [parameters[each.name] for each in declared]
        function.__signature__ = inspect.signature(function).replace(parameters=own + named)
        lines = (f"{each.name}: {each.metadata['meaning']}" for each in declared)
        shown = "\n    ".join(lines)
        function.__doc__ = inspect.cleandoc(function.__doc__ or "").replace("**options:", shown)
        return function

    return documented
