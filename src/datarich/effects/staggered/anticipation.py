"""Whether the last period before adoption is left out of the history."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from datarich.core.choices import explained
from datarich.effects.estimator import Problem
from datarich.effects.specification import FactorAdjustment
from datarich.effects.staggered.base import Staggered

_ANTICIPATION_LEVEL = 0.05
_LASTING = 0.5  # the autocorrelation from which a shock mostly stays
_MOST_SELECTION = 3  # standard deviations, which even units chosen for a bad period seldom pass


def with_anticipation(
    kind: type[Staggered],
    problem: Problem,
    stated: FactorAdjustment,
    completed: Callable[[FactorAdjustment], FactorAdjustment] = lambda spec: spec,
) -> FactorAdjustment:
    """The estimator's other choices are `completed` given that one."""
    spec = completed(stated)
    if stated.anticipation is not None:
        return spec
    periods, reason = _anticipation(kind.tried(problem, replace(spec, anticipation=0)))
    if not periods:
        return explained(spec, reason, anticipation=0)
    return completed(explained(stated, reason, anticipation=1))


def _anticipation(fit: Staggered) -> tuple[int, str]:
    """One period, if the last before adoption departs from its forecast and the one before that
    does not. If both do, it is a trend, which leaving out a period would make worse.

    Where shocks last, a departure of a shock's size is taken as one that led to adoption. It stays
    in the later outcomes, so leaving out its period would count it as an effect.
    """
    last = _p_value(fit, 1) if fit.evenly_spaced else np.nan
    if np.isnan(last):
        return 0, "the last period before adoption cannot be tested"
    if last >= _ANTICIPATION_LEVEL:
        return 0, f"the last period before adoption follows its forecast (p = {last:.2g})"
    departs = f"the last period before adoption departs from its forecast (p = {last:.2g})"
    before = _p_value(fit, 2)
    if np.isnan(before):
        return 0, f"{departs}, but the one before cannot be tested"
    if before < _ANTICIPATION_LEVEL:
        return 0, f"{departs}, but so does the one before (p = {before:.2g}), as in a trend"
    row = fit.held_out(1)[:1]
    spread = row.estimates.se * np.sqrt(row.counts["treated_cells"])
    serial = fit.spec.serial_correlation or 0
    if serial >= _LASTING and np.abs(row.estimates.estimate) < _MOST_SELECTION * spread:
        return 0, f"{departs}, but as a shock would that lasts, at an autocorrelation of {serial:g}"
    return 1, f"{departs}, and the one before does not (p = {before:.2g})"


def _p_value(fit: Staggered, lead: int) -> float:
    """Of no gap in that period before adoption, forecast from those before it."""
    row = fit.held_out(lead)[:1]
    return row.estimates.only(row.usable).columns()["p_value"].item()
