"""The files of `datarich effects`, which the workflow must know without loading the library."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from datarich.core.errors import EstimationError

if TYPE_CHECKING:
    from datarich.commands.options import Effects
    from datarich.effects.result import EffectsFit

Maker = Callable[["EffectsFit", "Effects"], Any]  # whose `by` has each unit's label by then
PARTIAL = "partial total"  # if some treated cells have no estimate
_MOST_PATHS = 1_000_000  # cells, which is about what a spreadsheet holds


def _table(by: Any) -> Maker:
    return lambda fit, options: fit.table(by, options.estimand, level=options.level)


def _by_lag(fit: "EffectsFit", options: "Effects") -> Any:
    """A fit that has no lags has one row, with the reason."""
    import pandas as pd

    lags = _table("lag")(fit, options)
    return pd.concat([lags, _table("sustained")(fit, options)]) if len(lags) > 1 else lags


def _paths(fit: "EffectsFit", options: "Effects") -> Any:
    if len(fit.panel.observations()) > _MOST_PATHS:
        raise EstimationError("the panel is too large for this file; use fit.paths()")
    return fit.paths(level=options.level)


def _placebos(fit: "EffectsFit", options: "Effects") -> Any:
    if not fit.few_adopters:
        raise EstimationError("this is for staggered adoption by a few units")
    return fit.placebo_distribution()


def _sensitivity(restriction: Any) -> Maker:
    return lambda fit, options: fit.sensitivity(
        None, options.estimand, leads=options.leads, level=options.level, restriction=restriction
    )


def _scales(fit: "EffectsFit", options: "Effects") -> Any:
    import pandas as pd

    names: list[Any] = ["relative", "total"]
    estimand = (options.estimand or fit.estimand) if fit.link == "log" else None
    tables = {
        name: fit.table("overall", each, level=options.level, scale=name)
        for name, each in zip(names, (estimand, None), strict=True)
    }
    if tables["total"]["note"].item().startswith("sums the"):
        tables[PARTIAL] = tables.pop("total")
    return pd.concat(tables, names=["scale"]).droplevel(1)


def _subgroups(scale: Any) -> Maker:
    def table(fit: "EffectsFit", options: "Effects") -> Any:
        if options.by is None:
            raise EstimationError("pass --by to have this table")
        if scale == "relative" and fit.link != "log":
            raise EstimationError("this is for a log link")
        return fit.subgroups(options.by, options.estimand, scale=scale, level=options.level)

    return table


def _by_rank(fit: "EffectsFit", options: "Effects") -> Any:
    """Where the data give no answer, another rank's number would pass for one."""
    if fit.table("overall", options.estimand)["estimate"].isna().all():
        raise EstimationError("there is no estimate")
    return fit.by_rank(None, options.estimand, level=options.level)


def _backtest(fit: "EffectsFit", options: "Effects") -> Any:
    if not options.backtest:
        raise EstimationError("pass --backtest to have this table")
    return fit.backtest(level=options.level)


# Each is written as NAME.csv.
EFFECTS_TABLES: dict[str, Maker] = {
    "overall": _table("overall"),
    "by_measurement": _table("measurement"),
    "by_unit": _table("unit"),
    "by_event_time": _table("event_time"),
    "by_cohort": _table("cohort"),
    "by_lag": _by_lag,
    "by_arm": _table("arm"),
    "by_subgroup": _subgroups("absolute"),
    "by_subgroup_relative": _subgroups("relative"),
    "running_total": lambda fit, options: fit.running_total(level=options.level),
    "event_study": lambda fit, options: fit.event_study(options.leads, level=options.level),
    "paths": _paths,
    "placebos": _placebos,
    "checks": lambda fit, options: fit.checks(level=options.level, leads=options.leads),
    "sensitivity": _sensitivity("smoothness"),
    "relative_magnitudes": _sensitivity("relative-magnitudes"),
    "comparison": lambda fit, options: fit.compare(options.estimand, level=options.level),
    "scales": _scales,
    "control_weights": lambda fit, options: fit.control_weights(),
    "backtest": _backtest,
}
# These are only in the report.
REPORTED_TABLES: dict[str, Maker] = {
    "by_rank": _by_rank,
}
EFFECTS_FILES = (
    *(f"{name}.csv" for name in EFFECTS_TABLES),
    "report.html",
    "figure.pdf",
    "figures.pdf",
    "table.tex",
    "specification.yaml",
)
