"""The choices for staggered adoption. docs/methods/staggered.md states each rule."""

from dataclasses import replace

import numpy as np

from datarich.core.arrays import Array, ratio
from datarich.core.choices import BY_DEFAULT, filled
from datarich.core.words import counted
from datarich.data.adoption import Adoption, unit_doses
from datarich.data.observations import Observations
from datarich.effects.cells import Cells
from datarich.effects.covariates import less_covariates
from datarich.effects.estimator import Problem
from datarich.effects.specification import FactorAdjustment
from datarich.effects.staggered.base import without_anticipation
from datarich.effects.staggered.cohorts import CellEffects
from datarich.effects.staggered.comparison import not_yet_treated, untreated_outcomes
from datarich.effects.staggered.endings import usable_rows
from datarich.effects.staggered.factor_model import SERIAL_GRID, likeliest
from datarich.effects.staggered.window import find_window

_FACTOR_PERIODS = 20
_MAX_SHARE = 0.75
_SELECTED = 3  # times what chance gives


def adjusted_cells(rows: Observations, clusters: Array | None) -> Cells:
    """With the covariates' pooled effect on the untreated outcomes taken out."""
    cells = Cells.of_rows(rows)
    outcomes = less_covariates(cells, cells.control)
    return replace(cells, outcomes=outcomes, clusters=clusters, doses=unit_doses(rows))


def given_anticipation(problem: Problem, stated: FactorAdjustment) -> FactorAdjustment:
    rows = usable_rows(problem.rows, later_cells=False)
    clusters = problem.clusters
    spec = filled(
        stated, BY_DEFAULT, factor_periods=_FACTOR_PERIODS, equalize_noise=True, correct_noise=True
    )
    adoption = Adoption(rows, problem.positions)
    cells = adjusted_cells(without_anticipation(rows, adoption, spec.anticipation or 0), clusters)
    if spec.rank is None or spec.serial_correlation is None:
        spec = _with_factor_model(cells, adoption, spec)
    if not spec.rank:
        return filled(spec, "there are no factors", weighted_share=0.0, drop_short_cohorts=False)
    if spec.weighted_share is None or spec.drop_short_cohorts is None:
        regression = CellEffects(cells, adoption, cells.treated, replace(spec, weighted_share=0.0))
        spec = _with_short_cohorts(regression, _with_share(regression, spec))
    return spec


def _with_factor_model(
    cells: Cells, adoption: Adoption, spec: FactorAdjustment
) -> FactorAdjustment:
    """From the history of the median adopter. Factors are added while the likelihood gains more
    than noise would give, and the autocorrelation is the likeliest at that rank.
    """
    too_short = filled(spec, "the history is too short to show it", rank=0, serial_correlation=1.0)
    adopters = cells.treated.any(axis=1) & cells.control.any(axis=1)
    if not adopters.any():
        return too_short
    start = int(np.quantile(adoption.starts[adopters], 0.5, method="higher"))
    end = adoption.history_end(start, spec.anticipation or 0)
    units = not_yet_treated(cells, adoption, start, end)
    if not len(units):
        return too_short
    outcomes = untreated_outcomes(cells, units)
    window = find_window(~np.isnan(outcomes), end, spec.factor_periods or 0)
    changes = window.changes(outcomes, bool(spec.equalize_noise))
    if not changes.informative:
        return too_short
    serials = SERIAL_GRID if spec.serial_correlation is None else np.r_[spec.serial_correlation]
    spectra = changes.spectra(serials)
    clusters = cells.clusters_of(units[window.units])
    limit = window.largest_rank
    for rank in range(limit + 1) if spec.rank is None else [min(spec.rank, limit)]:
        excess = changes.excess(spectra, rank, clusters)
        if excess < 1:
            break
    best = likeliest(spectra, rank)
    reason = f"one more would add {excess:.2f} times the likelihood that noise can"
    if excess >= 1:
        reason += ", but the periods and controls support no more"
    spec = filled(spec, reason, rank=rank)
    sample = f"{counted(len(window.periods), 'period')} of {counted(window.units.sum(), 'unit')}"
    return filled(spec, f"the likeliest in {sample}", serial_correlation=float(serials[best]))


def _with_share(effects: CellEffects, spec: FactorAdjustment) -> FactorAdjustment:
    """If the weighted controls' bias is x standard errors, their share is 0.75 / (1 + x^2).

    So the bias that they bring is at most three eighths of a standard error. The periods' biases
    can cancel in their sum, so x is that of the sum or their root mean square, whichever is more.
    """
    starts = [start for start, cohort in effects.cohorts.items() if cohort.rank]
    overall = ratio(effects.period_bias.sum(), effects.error_of(starts), empty=0)
    errors = effects.period_errors()
    squares = ratio(effects.period_bias, errors, empty=0) ** 2
    by_period = np.sqrt(ratio(squares.sum(), np.count_nonzero(errors), empty=0))
    bias = float(max(abs(overall), by_period))
    reason = f"weighted controls alone would be biased by {bias:.2f} standard errors"
    return filled(spec, reason, weighted_share=round(_MAX_SHARE / (1 + bias**2), 2))


def _with_short_cohorts(effects: CellEffects, spec: FactorAdjustment) -> FactorAdjustment:
    """Those that lack some factors are dropped if the histories show that adoption is selected."""
    selections = np.reshape([cohort.selection for cohort in effects.cohorts.values()], (-1, 2))
    bias, variance = selections.sum(axis=0)
    z = abs(float(ratio(bias, np.sqrt(variance), empty=0)))
    reason = f"z = {z:.1f} that adopters' histories predict other outcomes, against {_SELECTED}"
    return filled(spec, reason, drop_short_cohorts=z > _SELECTED)
