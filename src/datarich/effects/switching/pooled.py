"""Effects from one regression over all periods, where they are too thin to stand alone.

A single slope would weight each cell by its treatment's variance. So the slope also varies with the
treated shares of the cell's unit and period, on which that variance depends, and with the
specification's modifiers. With each measured from its mean over the cells
wanted, the treatment's own slope is their plain average (as in Lin, 2013).
"""

from collections.abc import Container
from functools import cached_property
from typing import get_args

import numpy as np
from scipy import sparse

from datarich.core.arrays import Array, ratio, varies
from datarich.core.inference import Estimates
from datarich.effects.cells import Estimand
from datarich.effects.estimates import (
    MIN_CLUSTERS,
    NO_WEIGHT,
    Request,
    Rows,
    count_clusters,
    few_clusters,
)
from datarich.effects.estimator import Problem
from datarich.effects.specification import FactorAdjustment
from datarich.effects.switching.named_arms import indicators, of_arms, with_mix, with_terms
from datarich.effects.switching.overlap import Overlap
from datarich.effects.switching.treated_shares import arm_terms, treated_shares, with_inverses
from datarich.panel_models.absorption import summing
from datarich.panel_models.autoregression import OUTCOME, TREATMENT
from datarich.panel_models.interactive import Regression, Regressors, is_long
from datarich.panel_models.regression import shares

PAST_MODIFIERS = {"last treatment": TREATMENT, "last outcome": OUTCOME}
PROPENSITY = "propensity"
THE_PAST = "the last period"
_MAX_INFLATION = 2
_MOST_EXTRAPOLATED = 0.1  # of the cells behind the effect that a fit leads with
_NO_CELLS = "no cell of this kind has all of its values and lags"
_CONFINED = "many units or periods never have this arm, and its effect is taken from the others"
_MIN_SWITCHES = 5  # effective ones, behind one period's or one unit's effect


def past_modifiers(fit: Regression) -> dict[str, int]:
    """The number of the term that holds each of the `PAST_MODIFIERS`, if there are lags."""
    places = {name: fit.regressors.terms.places(source) for name, source in PAST_MODIFIERS.items()}
    return {name: by_lag[1] for name, by_lag in places.items() if 1 in by_lag}


def present_modifiers(
    fit: Regression, overlap: Overlap, covariate_names: list[str]
) -> dict[str, Array]:
    """What the effect may vary with in its own period, standardised.

    The propensity is fitted on the factors, which a short panel shows too poorly.
    """
    candidates = dict(zip(covariate_names, fit.rows.covariates, strict=True))
    if fit.absorbed.rank and is_long(fit.rows):
        candidates[PROPENSITY] = overlap.propensity
    return {name: (x - x.mean()) / x.std() for name, x in candidates.items() if varies(x)}


def with_modifiers(
    fit: Regression,
    regressors: Regressors,
    present: dict[str, Array],
    names: Container[str],
    target: Array,
) -> Regressors:
    """With a term for each of the named modifiers: the `present` ones, and then the last period's.

    All modifiers are measured from their means with the `target` weights, whose average effect is
    then the treatment's own slope.
    """
    for name, values in present.items():
        if name in names:
            regressors = regressors.times(values, np.array([0]), name=name)
    regressors = regressors.centred(target)
    # The correction for lags takes these as lags whose slopes differ by arm.
    last = np.array([term for name, term in past_modifiers(fit).items() if name in names], int)
    if not len(last):
        return regressors
    values = fit.regressors.values[:, last]
    arm = fit.rows.treatments - fit.rows.treatments.mean()
    return regressors.times(arm, last, values - shares(target) @ values, THE_PAST)


class Pooled:
    def __init__(self, fit: Regression, spec: FactorAdjustment, problem: Problem) -> None:
        self.fit = fit
        self.overlap = Overlap(fit)
        self._spec = spec
        self._covariate_names = problem.models.covariate_names
        self._emphasis = problem.emphasis
        self._averaging: dict[Estimand, Regression] = {}
        self._omitted: dict[Estimand, tuple[str, ...]] = {}

    @cached_property
    def switches(self) -> Array:
        """Whether each unit is seen under more than one treatment."""
        return self.fit.rows.changing

    def _target(self, request: Request) -> Array:
        rows = self.fit.rows
        target = (rows.treatments == 1) | (request.estimand != "att")
        if request.estimand == "switchers":
            target &= self.switches[rows.unit]
        return target & request.subset(rows)

    def _weights(self, request: Request, arm: int = 0) -> Array:
        """Of each row in the request's average, for all arms as one or for a named `arm`.

        That arm's ATT is over its own cells, and its ATE over the units and periods that have it.
        """
        rows = self.fit.rows
        given = (rows.treatments if rows.arms is None else rows.arms).astype(int)
        weights = rows.weighted(self._target(request))
        if arm:
            own = given == arm
            seen = (rows.by_unit(own)[rows.unit] > 0) & (rows.by_time(own)[rows.time] > 0)
            weights = weights * (own if request.estimand == "att" else seen)
        return weights if self._emphasis is None else weights * self._emphasis[arm, given]

    def _share_terms(self) -> dict[str, Array]:
        """With the inverses of any share that is among the modifiers."""
        terms: dict[str, Array] = {}
        for name, share in treated_shares(self.fit.rows, self.fit.rows.treatments).items():
            if name in (self._spec.modifiers or ()):
                terms |= with_inverses(name, share)
            elif self._spec.average_cells is not False:
                terms[name] = share
        return terms

    def _arm_terms(self, request: Request) -> list[Array]:
        """With which each of several arms follows its own shares, as the treatment does."""
        count = 1 + len(of_arms(self.fit))
        if count == 1 or self._spec.average_cells is False:
            return []
        rows = self.fit.rows
        terms: list[Array] = []
        for arm, cells in enumerate(indicators(rows, count), 1):
            target = self._weights(request, arm)
            terms += arm_terms(rows, cells, target, self._spec.modifiers or ()).values()
        return terms

    def averaging(self, request: Request) -> Regression:
        """The regression whose slopes of the treatment and its lags are the request's averages."""
        whole = request.units is None and request.measurements is None
        if whole and request.estimand in self._averaging:
            return self._averaging[request.estimand]
        rows = self.fit.rows
        target = self._weights(request)
        regressors = with_mix(self.fit, target)
        treatments = np.flatnonzero(regressors.terms.plain & (regressors.terms.source == TREATMENT))
        first = len(regressors.terms.lag)
        subset = 1.0 * request.subset(rows)
        if varies(subset):
            regressors = regressors.times(subset / subset.std(), treatments)
            arms = of_arms(self.fit)
            regressors = regressors.times(1 - subset, arms) if len(arms) else regressors
        of_subset = slice(first, len(regressors.terms.lag))
        for name, term in self._share_terms().items():
            regressors = regressors.times(term / term.std(), treatments, name=name)
        names = self._spec.modifiers or ()
        present = present_modifiers(self.fit, self.overlap, self._covariate_names) if names else {}
        regressors = with_modifiers(self.fit, regressors, present, names, target)
        needed = regressors.terms.modifier == 0
        needed[of_subset] = True
        fit = self.fit.on(regressors)
        omitted = self._spec.omitted if whole and request.estimand == self.estimand else None
        if omitted is None:
            omitted = _extrapolating(fit, needed)
        kept = needed | ~np.isin(["", *regressors.names], omitted)[regressors.terms.modifier]
        own = self._arm_terms(request)
        if own or not kept.all():
            fit = fit.on(with_terms(regressors.only(kept), own))
        if whole:
            self._averaging[request.estimand] = fit
            self._omitted[request.estimand] = omitted
        return fit

    @cached_property
    def estimand(self) -> Estimand:
        """The widest that can be learnt with little extrapolation to units that never change."""
        estimands: tuple[Estimand, ...] = get_args(Estimand)
        for estimand in estimands:
            request = Request("overall", estimand)
            units = self.fit.rows.unit[self._target(request)]
            if not self.refusal(request) and np.mean(~self.switches[units]) <= _MOST_EXTRAPOLATED:
                return estimand
        return "ate"

    def omitted(self) -> tuple[str, ...]:
        """The modifiers that the overall effect's regression does without."""
        request = Request("overall", self.estimand)
        if self.refusal(request):
            return ()
        self.averaging(request)
        return self._omitted[self.estimand]

    def modifiers_used(self, estimand: Estimand) -> list[str]:
        """Those that have a slope in the overall effect's regression."""
        request = Request("overall", estimand)
        fit = self.fit if self.refusal(request) else self.averaging(request)
        regressors = fit.regressors
        numbers = np.unique(regressors.terms.modifier[fit.free])
        return [regressors.names[number - 1] for number in numbers if number]

    def refusal(self, request: Request) -> str:
        target = self._target(request)
        if not self.fit.rows.weighted(target).any():
            return NO_WEIGHT if target.any() else _NO_CELLS
        return self.overlap.refusal(target, request)

    def rows(self, request: Request) -> Rows:
        if request.by != "overall":
            return self._each(request)
        rows = self.fit.rows
        everything = np.zeros(len(rows), int)
        counts, details = self.overlap.describe(request, everything, 1)
        reason = self.refusal(request)
        if reason:
            return Rows.refused(1, reason, counts, details)
        fit = self.averaging(request)
        estimates = self.overlap.estimates(fit.slopes[OUTCOME, :1], fit.influence[:, :1], request)
        details["oi"] = self.fit.slopes[OUTCOME, :1]
        table = Rows(estimates, np.array([""], object), counts, details)
        return self.overlap.without_thin_errors(table, request)

    def by_arm(self, request: Request, count: int) -> Rows:
        """An arm's effect is the treatment's in its cells, and its own term's less the mix's."""
        reason = self.refusal(request)
        if reason:
            return Rows.refused(count, reason)
        fit = self.averaging(request)
        rows = fit.rows
        arms = indicators(rows, count)
        target = self._weights(request)
        targets = np.array([self._weights(request, arm) for arm in range(1, count + 1)])
        contrasts = ratio(targets @ effect_gradient(fit), targets.sum(axis=1)[:, None], empty=0)
        contrasts[:, of_arms(fit)] = 0
        mix = ratio(arms @ target, rows.treated @ target, empty=0)
        contrasts[:, fit.others[len(rows.covariates) :]] = (np.eye(count) - mix)[:, 1:]
        influence = fit.influence @ contrasts.T
        estimates = self.overlap.estimates(contrasts @ fit.slopes[OUTCOME], influence, request)
        cells = arms & request.subset(rows)
        members = np.column_stack([rows.by_unit(arm) > 0 for arm in cells]) & self.switches[:, None]
        lost = (fit.regressors.terms.modifier == 0) & ~fit.free
        lacking = ~np.isclose(np.abs(contrasts) @ lost, 0) | ~cells.any(axis=1)
        refusals = np.where(lacking, "the arms cannot be told apart in these cells", "")
        beyond = (targets == 0) @ shares(target) * (request.estimand != "att")
        remarks = np.where((beyond > _MOST_EXTRAPOLATED) & ~lacking, _CONFINED, "")
        counts = {"treated_cells": cells.sum(axis=1)}
        table = Rows(estimates, refusals.astype(object), counts, remarks=remarks)
        return table.without_errors(count_clusters(members, request.clusters) < MIN_CLUSTERS)

    def _each(self, request: Request) -> Rows:
        """A group's effect is the model's, plus what its residuals r add: sum z r / sum z a.

        The instrument z is the part of the treatment that the past and the group's own terms leave.
        """
        by_unit = request.by == "unit"
        rows = self.fit.rows
        absorbed = self.fit.absorbed
        groups, members = (rows.unit, rows.time) if by_unit else (rows.time, rows.unit)
        count, size = rows.shape if by_unit else rows.shape[::-1]
        own, other = (absorbed.by_unit, absorbed.by_period)[:: 1 if by_unit else -1]
        counts, details = self.overlap.describe(request, groups, count)
        reason = self.overlap.unidentified
        if reason:
            return Rows.refused(count, reason, counts, details)
        fit = self.averaging(Request("overall", request.estimand))
        regressors = fit.regressors
        chosen = request.subset(rows)
        unexpected = rows.treatments - regressors.values @ fit.slopes[TREATMENT]
        z = chosen * own.residuals(absorbed.scale * unexpected)
        sums = summing(groups, count)
        strength = sums @ (z * absorbed.scale * rows.treatments * (1 - other.leverage))
        switches = np.minimum(*(_effective(sums, z * (sign * z > 0)) for sign in (1, -1)))
        least = np.minimum(counts["treated_cells"], counts["control_cells"])
        known = (np.minimum(switches, least) >= _MIN_SWITCHES) & (strength > 0)
        weights = z / np.where(known, strength, np.inf)[groups]

        target = self._weights(request)
        gradient = effect_gradient(fit)
        totals = summing(groups, count, target) @ gradient
        by_slope = ratio(totals, (sums @ target)[:, None], empty=0)
        arms = of_arms(fit)  # An untreated cell is given the mix of its group's treated ones.
        by_slope[:, arms] = ratio(totals[:, arms], (sums @ (target * rows.treated))[:, None], 0)
        details["oi"] = by_slope @ fit.slopes[OUTCOME]
        residuals = fit.residuals[:, OUTCOME]
        added = sums @ (weights * residuals)
        by_slope -= summing(groups, count, weights) @ fit.within
        left = residuals - added[groups] * z * (1 - other.leverage)
        noise = weights * left / (1 - own.leverage).clip(min=0.25)
        scores = sparse.csc_array((noise, (members, groups)), shape=(size, count))

        def block(some: Array) -> Estimates:
            direct = scores[:, some].toarray()
            shared = fit.influence @ by_slope[some].T if not by_unit else 0 * direct
            beyond = np.vecdot(by_slope[some] @ (fit.influence.T @ fit.influence), by_slope[some])
            return Estimates.from_scores(
                (details["oi"] + added)[some],
                np.array([direct, shared]),
                clusters=None if by_unit else request.clusters,
                small_sample=True,
                other_variance=beyond * by_unit,
            )

        estimates = Estimates.in_blocks(known, size, block)
        reason = f"too few changes of treatment: {_MIN_SWITCHES} in each direction are needed"
        refusals = np.select(
            [counts["treated_cells"] == 0, counts["control_cells"] == 0, ~known],
            ["no treated cells", "no control cells", reason],
            "",
        )
        table = Rows(estimates, refusals.astype(object), counts, details)
        if by_unit or request.clusters is None:
            return table
        members_by_arm = [
            sparse.csr_array((chosen & (rows.treatments == arm), (members, groups)), (size, count))
            for arm in (0, 1)
        ]
        return table.without_errors(
            np.logical_or(*(few_clusters(a, request.clusters) for a in members_by_arm))
        )


def _extrapolating(fit: Regression, needed: Array) -> tuple[str, ...]:
    """Each modifier that would more than double the standard error of the treatment's slope.

    That error grows with the distance of the cells wanted from those whose treatment changes. If
    these all have nearly the same value of a modifier, a line through them could reach any effect
    at another value. The error is taken as for equal noise, of the size that each model leaves, so
    a modifier that explains much can earn its place. The `needed` terms stay.
    """
    regressors = fit.regressors
    modifiers = regressors.terms.modifier
    columns = np.column_stack([fit.within, fit.absorbed.residuals(fit.rows.outcomes[:, None])])
    gram = columns.T @ columns

    def left(column: int, others: Array) -> float:
        """What the others leave of its sum of squares."""
        slopes = np.linalg.solve(gram[np.ix_(others, others)], gram[others, column])
        return float(gram[column, column] - gram[column, others] @ slopes)

    def precision(terms: Array) -> float:
        used = np.flatnonzero(terms & fit.free)
        spare = fit.absorbed.residual_share.sum() - len(used)
        return left(0, used[1:]) * spare / (left(-1, used) + 1e-12 * gram[-1, -1] + 1e-100)

    if not fit.free[0]:
        return ()
    least = precision(needed) / _MAX_INFLATION**2
    kept = needed
    for number in np.unique(modifiers[~needed]):
        wider = kept | (modifiers == number)
        if precision(wider) >= least:
            kept = wider
    return tuple(regressors.names[number - 1] for number in np.unique(modifiers[~kept]))


def _effective(sums: sparse.csr_array, values: Array) -> Array:
    """How many equal values would have the same spread of squares, in each group."""
    return ratio((sums @ values**2) ** 2, sums @ values**4, empty=0)


def effect_gradient(fit: Regression) -> Array:
    """(rows, terms): what this period's treatment adds to each regressor."""
    regressors = fit.regressors
    terms = regressors.terms
    factors = np.column_stack([np.ones(len(fit.rows)), regressors.modifiers])[:, terms.modifier]
    present = (terms.source == TREATMENT) & (terms.lag == 0)
    arm = fit.rows.treatments - fit.rows.treatments.mean()
    by_arm = (factors == arm[:, None]).all(axis=0)
    gradient = np.where(by_arm, regressors.values / arm[:, None], factors * present)
    gradient[:, of_arms(fit)] = regressors.values[:, of_arms(fit)]
    return gradient
