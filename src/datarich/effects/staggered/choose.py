"""The choices for staggered adoption. docs/methods/staggered.md states each rule."""

from dataclasses import replace
from functools import cache

import numpy as np

from datarich.core.arrays import Array, ratio
from datarich.core.choices import BY_DEFAULT, explained, filled
from datarich.core.words import counted
from datarich.data.adoption import Adoption, unit_doses
from datarich.data.observations import Observations
from datarich.effects.cells import Cells
from datarich.effects.covariates import less_covariates, trait_effects
from datarich.effects.estimator import Problem
from datarich.effects.price import too_dear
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


def adjusted_cells(rows: Observations, adoption: Adoption, clusters: Array | None) -> Cells:
    """With the covariates' pooled effect on the untreated outcomes taken out."""
    cells = Cells.of_rows(rows)
    unadjusted = cells.outcomes
    if rows.traits is not None:
        cells = replace(
            cells, outcomes=cells.outcomes - rows.wide(trait_effects(rows, adoption), 0)
        )
    return replace(
        cells,
        outcomes=less_covariates(cells, cells.control),
        clusters=clusters,
        doses=unit_doses(rows),
        arms=None if rows.arms is None else rows.wide(rows.arms),
        unadjusted=unadjusted,
    )


def given_anticipation(problem: Problem, stated: FactorAdjustment) -> FactorAdjustment:
    rows = usable_rows(problem.rows, later_cells=False)
    adoption = Adoption(rows, problem.positions)
    rows = without_anticipation(rows, adoption, stated.anticipation or 0)
    cells = adjusted_cells(rows, adoption, problem.clusters)

    def completed(spec: FactorAdjustment) -> FactorAdjustment:
        spec = filled(
            spec,
            BY_DEFAULT,
            factor_periods=_FACTOR_PERIODS,
            equalize_noise=True,
            correct_noise=True,
        )
        known = spec.rank is not None and spec.serial_correlation is not None
        return spec if known else _with_factor_model(cells, adoption, spec)

    @cache
    def regression(spec: FactorAdjustment) -> CellEffects:
        spec = replace(spec, weighted_share=0.0)
        return CellEffects(cells, adoption, cells.treated, spec, with_biases=True)

    spec = completed(stated)
    while spec.rank and stated.rank is None:
        plain = regression(completed(replace(stated, rank=0)))
        reason = too_dear(regression(spec).overall(), plain.overall())
        if not reason:
            break
        if spec.correct_noise and stated.correct_noise is None:
            spec = explained(spec, f"it {reason}", correct_noise=False)
        else:
            fewer = (spec.rank or 1) - 1
            spec = completed(explained(stated, f"one more {reason}", rank=fewer))
    if not spec.rank:
        return filled(spec, "there are no factors", weighted_share=0.0, drop_short_cohorts=False)
    if spec.weighted_share is None or spec.drop_short_cohorts is None:
        spec = _with_short_cohorts(regression(spec), _with_share(regression(spec), spec))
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
    bias, variance = effects.selection
    z = abs(float(ratio(bias, np.sqrt(variance), empty=0)))
    reason = f"z = {z:.1f} that adopters' histories predict other outcomes, against {_SELECTED}"
    return filled(spec, reason, drop_short_cohorts=z > _SELECTED)
