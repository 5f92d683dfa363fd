"""Each command's options, from which its arguments and its section of a config both follow."""

from collections.abc import Iterator, Sequence
from dataclasses import MISSING, Field, dataclass, fields
from types import NoneType, UnionType
from typing import Any, ClassVar, Literal, Union, get_args, get_origin

from datarich.data.options import FileOptions, Layout, column, option
from datarich.effects.registry import METHODS


def _method() -> Any:
    return option("An estimator by name, in place of the default.", choices=METHODS)


def _specification() -> Any:
    meaning = "An earlier run's specification.yaml, whose choices are held fixed. You may edit it."
    return option(meaning, metavar="FILE")


def _count(meaning: str, least: int = 0) -> Any:
    return option(meaning, metavar="N", least=least)


def percentage(text: str) -> float:
    return float(text.removesuffix("%"))


def degree(text: str) -> int | str:
    return "auto" if text.lower() == "auto" else int(text)


@dataclass(frozen=True, kw_only=True)
class Effects(FileOptions, Layout):
    """Treatment effects under hidden confounding.

    Effects by measurement, by unit, by lag and overall, with a report. Staggered adoption is
    recognised, and gets its own estimator.
    """

    estimand: Literal["ate", "att", "switchers"] | None = option(
        "The cells to average over: all, the treated, or those of units whose treatment changes "
        "(default: the widest that the data show well)."
    )
    lags: int | None = _count("Earlier periods to allow for (default: chosen from the data).")
    anticipation: int | None = _count(
        "Periods before adoption in which units may already react (default: 1 if the last shows a "
        "dip or a jump)."
    )
    leads: int | None = _count(
        "Periods before treatment that are held out and checked (default: from the data).", 1
    )
    rank: int | None = _count("Hidden factors, or 0 for parallel trends (default: from the data).")
    by: str | None = column("Subgroups of the units, whose effects are compared.")
    link: Literal["identity", "log"] | None = option(
        "Whether effects add to the outcome or multiply it (default: log with an exposure, or if "
        "it predicts clearly better)."
    )
    method: str | None = _method()
    specification: str | None = _specification()
    backtest: bool = option(
        "Try every method on this design, in units or periods that are untreated.", False
    )
    label: Sequence[str] = option("A variable's name in figures and text.", (), "COLUMN=TEXT")
    window: tuple[int, int] | None = option("The event times to show.", metavar="FIRST LAST")

    @property
    def used_columns(self) -> list[str]:
        return [*super().used_columns, *filter(None, [self.by])]


@dataclass(frozen=True, kw_only=True)
class Power(FileOptions, Layout):
    """The lift that a planned test would detect.

    The power of a test in which some units are treated, from their earlier outcomes.
    """

    not_offered: ClassVar = "control"
    treatment: str | None = column(
        "A real one. Units that ever have it, or change it, are left out."
    )
    treated_units: Sequence[int] = option("How many are treated, chosen at random.", (), "N")
    units: Sequence[str] = option("Or those that are treated, by name.", (), "NAME")
    duration: Sequence[int] = option("The periods of treatment.", MISSING, "N")
    lift: Sequence[float] = option("The effect, such as 5.", MISSING, "PERCENT", parse=percentage)
    method: str | None = _method()
    draws: int = option(
        "Those of the treated units or, if they are named, of the dates (default: 100).", 100, "N"
    )


@dataclass(frozen=True, kw_only=True)
class Counterfactuals(FileOptions, Layout):
    """Each unit's outcomes under other treatments.

    Each unit's expected outcomes under a plan, with intervals and a report.
    """

    not_offered: ClassVar = "adopted control group"
    treatment: str = column("The treatments: numbers, true/false or yes/no.", MISSING)
    plan: str = option(
        "The new treatments, under the same column names. With no unit column, for all units.",
        MISSING,
        "FILE",
    )
    plan_sheet: str | None = option("If the plan's workbook has several.", metavar="SHEET")
    plan_encoding: str | None = option("If it is not that of the data.", metavar="ENCODING")
    model: Literal["dynamic", "simultaneous"] | None = option(
        "Dynamic: each period follows from earlier ones (the default). Simultaneous: a unit's "
        "outcomes all influence each other."
    )
    lags: int | None = _count("Earlier periods that act directly (default: chosen from the data).")
    outcome_lags: int | None = _count("In place of --lags.")
    treatment_lags: int | None = _count("In place of --lags.")
    covariate_lags: int | None = _count("In place of --lags.")
    link: Literal["linear", "logit", "poisson"] | None = option(
        "Dynamic: the outcome's model (default: chosen from the data)."
    )
    slopes: Literal["common", "unit", "time", "both"] | None = option(
        "Dynamic: what the coefficients vary by (default: chosen from the data)."
    )
    allow: (
        Literal["feedback", "drift", "feedback-or-drift", "serial-correlation", "neither"] | None
    ) = option(
        "Dynamic: treatment reacts to past outcomes, a confounder drifts, or the errors are "
        "correlated (default: chosen from the data)."
    )
    specification: str | None = _specification()
    ignore_checks: bool = option("Give answers that a check contradicts, marked.", False)
    bounds: tuple[float, float] | None = option(
        "Simultaneous: of the outcome.", None, "LOWER UPPER"
    )
    drift: int | None = _count(
        "Cosines in a unit's confounder. With no --model, this chooses the simultaneous one."
    )


@dataclass(frozen=True, kw_only=True)
class Family(FileOptions):
    """A distribution, or a graph, for bounded or discrete columns.

    Fit a log density that is a polynomial in the columns, or find their graph.
    """

    columns: Sequence[str] = column("Those to fit (default: all).", ())
    bounds: Sequence[str] = option("Those of each continuous column.", (), "NAME=LOWER:UPPER")
    degree: int | Literal["auto"] = option(
        "That of the polynomial (default: 2), or auto, for the best up to 4 on held-out rows.",
        2,
        parse=degree,
    )
    graph: bool = option("Find which columns depend on each other instead.", False)
    skip_missing: bool = option("Drop incomplete rows or, in a graph, use the mean.", False)


COMMANDS = {
    "effects": Effects,
    "power": Power,
    "counterfactuals": Counterfactuals,
    "family": Family,
}


@dataclass(frozen=True)
class Declared:
    """An option whose values are of one `kind`. It takes one, a `count` of them, or "+" for any."""

    field: Field
    kind: Any
    count: int | Literal["+"] | None
    choices: Sequence[str]

    @property
    def required(self) -> bool:
        return self.field.default is MISSING


def declared(options: Any) -> Iterator[Declared]:
    """With those that are required first."""
    hidden = getattr(options, "not_offered", "").split()
    for each in sorted(fields(options), key=lambda each: each.default is not MISSING):
        kind: Any = each.type
        if get_origin(kind) in (Union, UnionType):
            kind = next(part for part in get_args(kind) if part is not NoneType)
        parts = get_args(kind)
        if each.name in hidden:
            continue
        if get_origin(kind) is Literal:
            yield Declared(each, str, None, parts)
        elif parts:
            yield Declared(each, parts[0], len(parts) if get_origin(kind) is tuple else "+", ())
        else:
            yield Declared(each, kind, None, each.metadata.get("choices", ()))
