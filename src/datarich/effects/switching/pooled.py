"""Effects from one regression over all periods, where they are too thin to stand alone.

A single slope would weight each cell by its treatment's variance. So the slope also varies with the
treated shares of the cell's unit and period, on which that variance depends, and with the
propensity and the covariates where it clearly does. With each measured from its mean over the cells
wanted, the treatment's own slope is their plain average (as in Lin, 2013).
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse

from datarich.core.arrays import Array, varies
from datarich.core.inference import Estimates
from datarich.effects.cells import Estimand
from datarich.effects.estimates import NO_WEIGHT, Request, Rows, few_clusters
from datarich.effects.switching.history import effect_varies, with_past_modifiers
from datarich.effects.switching.overlap import Overlap
from datarich.panel_models.absorption import summing
from datarich.panel_models.autoregression import OUTCOME, TREATMENT
from datarich.panel_models.interactive import Regression, is_long

_MODIFIER_LEVEL = 0.05
_MOST_INFLATION = 2
_NO_CELLS = "no cell of this kind has all of its values and lags"
_MIN_SWITCHES = 5  # effective ones, behind one period's or one unit's effect


class Pooled:
    def __init__(self, fit: Regression) -> None:
        self.fit = fit
        self.overlap = Overlap(fit)
        self._averaging: dict[Estimand, Regression] = {}

    def _target(self, request: Request) -> Array:
        rows = self.fit.rows
        target = (rows.treatments == 1) | (request.estimand == "ate")
        return target & request.subset(rows)

    def _modify(self, candidates: list[Array]) -> list[Array]:
        """Those of the variables with which the effect clearly varies, standardised."""
        candidates = [(x - x.mean()) / x.std() for x in filter(varies, candidates)]
        regressors = self.fit.regressors
        for candidate in candidates:
            regressors = regressors.times(candidate, np.array([0]))
        trial = Regression(self.fit.absorbed, regressors) if candidates else self.fit
        places = np.arange(len(trial.free)) - len(self.fit.free)
        return [x for j, x in enumerate(candidates) if trial.p_value(places == j) < _MODIFIER_LEVEL]

    @cached_property
    def follows_propensity(self) -> bool:
        """Whether the effect clearly varies with the propensity, in a panel that can show one."""
        shown = self.fit.absorbed.rank and is_long(self.fit.rows)
        return bool(shown and self._modify([self.overlap.propensity]))

    @cached_property
    def _covariates(self) -> list[Array]:
        return self._modify(list(self.fit.rows.covariates))

    @cached_property
    def _modifiers(self) -> list[Array]:
        rows = self.fit.rows
        shares = [
            (np.bincount(groups, rows.treatments) / np.bincount(groups).clip(min=1))[groups]
            for groups in (rows.unit, rows.time)
        ]
        return [*shares, self.overlap.propensity] if self.follows_propensity else shares

    def averaging(self, request: Request) -> Regression:
        """The regression whose slopes of the treatment and its lags are the request's averages."""
        whole = request.units is None and request.measurements is None
        if whole and request.estimand in self._averaging:
            return self._averaging[request.estimand]
        rows = self.fit.rows
        target = rows.weighted(self._target(request))
        regressors = self.fit.regressors
        treatments = np.flatnonzero(regressors.terms.plain & (regressors.terms.source == TREATMENT))
        first = len(regressors.terms.lag)
        if varies(subset := 1.0 * request.subset(rows)):
            regressors = regressors.times(subset / subset.std(), treatments)
        of_subset = slice(first, len(regressors.terms.lag))
        for modifier in filter(varies, self._modifiers):
            regressors = regressors.times(modifier / modifier.std(), treatments)
        for covariate in self._covariates:
            regressors = regressors.times(covariate, treatments[:1])
        regressors = regressors.centred(target)
        found = Regression(self.fit.absorbed, with_past_modifiers(self.fit, regressors, target))
        needed = found.regressors.terms.modifier == 0
        needed[of_subset] = True
        found = _without_extrapolation(found, needed, self.fit)
        if whole:
            self._averaging[request.estimand] = found
        return found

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
        if reason := self.refusal(request):
            return Rows.refused(1, reason, counts, details)
        fit = self.averaging(request)
        estimates = self.overlap.estimates(fit.slopes[OUTCOME, :1], fit.influence[:, :1], request)
        details["oi"] = self.fit.slopes[OUTCOME, :1]
        found = Rows(estimates, np.array([""], object), counts, details)
        return self.overlap.without_thin_errors(found, request)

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
        if reason := self.overlap.unidentified:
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

        target = rows.weighted(self._target(request))
        by_slope = summing(groups, count, target) @ effect_gradient(fit)
        by_slope /= (sums @ target).clip(min=1e-300)[:, None]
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
        found = Rows(estimates, refusals.astype(object), counts, details)
        if by_unit or request.clusters is None:
            return found
        arms = [
            sparse.csr_array((chosen & (rows.treatments == arm), (members, groups)), (size, count))
            for arm in (0, 1)
        ]
        return found.without_errors(
            np.logical_or(*(few_clusters(a, request.clusters) for a in arms))
        )


def _without_extrapolation(fit: Regression, needed: Array, plain: Regression) -> Regression:
    """Less each modifier that would more than double the standard error of the treatment's slope.

    That error grows with the distance of the cells wanted from those whose treatment changes. If
    these all have nearly the same value of a modifier, a line through them could reach any effect
    at another value. The `needed` terms stay; `plain` may be their regression already.
    """
    regressors = fit.regressors
    modifiers = regressors.terms.modifier

    def using(terms: Array) -> Regression:
        values = regressors.values[:, terms]
        some = replace(regressors, terms=regressors.terms[terms], values=values)
        return Regression(fit.absorbed, some)

    def error(candidate: Regression) -> float:
        return float(np.linalg.norm(candidate.influence[:, 0]))

    same = not effect_varies(plain) and not modifiers[needed].any()
    best = plain if same else using(needed)
    limit = _MOST_INFLATION * error(best)
    if error(fit) <= limit:
        return fit
    kept = needed
    for number in np.unique(modifiers[~needed]):
        wider = kept | (modifiers == number)
        candidate = using(wider)
        if error(candidate) <= limit:
            best = candidate
            kept = wider
    return best


def _effective(sums: sparse.csr_array, values: Array) -> Array:
    """How many equal values would have the same spread of squares, in each group."""
    return (sums @ values**2) ** 2 / (sums @ values**4).clip(min=1e-300)


def effect_gradient(fit: Regression) -> Array:
    """(rows, terms): what this period's treatment adds to each regressor."""
    regressors = fit.regressors
    terms = regressors.terms
    factors = np.column_stack([np.ones(len(fit.rows)), regressors.modifiers])[:, terms.modifier]
    present = (terms.source == TREATMENT) & (terms.lag == 0)
    arm = fit.rows.treatments - fit.rows.treatments.mean()
    by_arm = (factors == arm[:, None]).all(axis=0)
    return np.where(by_arm, regressors.values / arm[:, None], factors * present)
