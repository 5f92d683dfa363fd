"""The report of one analysis: treatment pattern, effects with bands, and diagnostics."""

from collections.abc import Mapping
from typing import Any

from datarich.effects.diagnostics import placebo_verdict
from datarich.effects.plots import overlap, pattern
from datarich.plotting.estimates import names
from datarich.plotting.page import figure_source, fill, section


def render(settings: Mapping[str, Any], results: Mapping[str, Any]) -> str:
    """`results` holds the fit and its tables, by the names of the analysis's steps."""
    fit = results["fit"]
    overall = results["overall"]
    panel = fit.panel
    estimand = overall.index[0].upper()
    label = f"{estimand} on {panel.outcome_name}"
    joint = ["band_lower", "band_upper", "p_adjusted"]  # which say nothing about a lone effect
    return fill(
        __package__,
        "effects.html",
        settings=settings,
        fit=fit,
        estimand=estimand,
        overall=overall.iloc[0],
        sustained=results["by_lag"].iloc[-1],
        answered=overall["estimate"].notna().all(),
        verdict=placebo_verdict(results["placebo"], fit.lags > 0),
        always=names(panel.units[fit.always_treated]),
        pattern=figure_source(pattern(panel)),
        overlap=None if fit.propensity is None else figure_source(overlap(panel, fit.propensity)),
        sections={
            "overall": section(overall.drop(columns=joint), label),
            "by_measurement": section(results["by_measurement"], label),
            "by_event_time": section(results["by_event_time"], label)
            if fit.design == "staggered"
            else None,
            "by_lag": section(results["by_lag"].drop(index="sustained"), label)
            if len(results["by_lag"]) > 1
            else None,
            "by_unit": section(results["by_unit"], label, ranked=True),
            "placebo": section(results["placebo"].drop(columns=joint), label),
            "by_rank": section(results["by_rank"].drop(columns=joint), label),
        },
    )
