"""The estimator of Callaway and Sant'Anna (2021), with the units not yet treated as controls.

For a cohort and a period, let dy be a unit's change since the period before adoption, D mark the
cohort, and x be the covariates in that earlier period. With m(x) the controls' least squares fit
of dy, and p(x) a logit's chance of D, the doubly robust effect of Sant'Anna and Zhao (2020) is

    the cohort's mean of (dy - m)  -  the controls' mean of (dy - m), weighted by p / (1 - p).

With no covariates it is the difference of the mean changes. Averages count each treated cell
alike, or by its unit's weight. Errors are from the influence function, which counts those of m, of
p and of the cohorts' shares. No propensity is trimmed.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from datarich.core.arrays import Array
from datarich.core.inference import Estimates
from datarich.core.linear import whitened
from datarich.core.newton import Local, newton
from datarich.core.sandwich import cluster_sums
from datarich.data.observations import Observations
from datarich.data.panel import Panel
from datarich.effects.cells import Cells, Estimand
from datarich.effects.estimates import Gaps, Request, Rows, count_clusters
from datarich.effects.estimator import Problem, Record
from datarich.effects.specification import FactorAdjustment
from datarich.effects.staggered.by_cells import ByCells, counting_cells_alike

_CERTAIN = 999  # odds of adoption at which the authors' package did gives no estimate
_RIDGE = 1e-10  # keeps the logit finite where a kind of unit has no adopter
_NO_CONTROLS = "they lack controls, or the period before adoption"
_NO_OVERLAP = "there is no overlap: some of their cohort have covariates like no control's"


def _propensities(x: Array, adopts: Array, weights: Array) -> tuple[Array, Array]:
    """The logit's chances by maximum likelihood, and its information."""
    ridge = _RIDGE * np.eye(x.shape[1])

    def local(points: Array, _: Array) -> Local:
        index = x @ points[0]
        chances = expit(index)
        gradient = weights * (chances - adopts) @ x + points @ ridge
        information = x.T * (weights * chances * (1 - chances)) @ x + ridge
        value = weights @ (np.logaddexp(0, index) - adopts * index) + points @ ridge @ points[0] / 2
        return Local(gradient, information[None], value)

    fitted = newton(local, np.zeros((1, x.shape[1])), tolerance=1e-14, max_iterations=200).point
    return expit(x @ fitted[0]), local(fitted, fitted).hessian[0]


def doubly_robust(
    changes: Array, covariates: Array, adopts: Array, weights: Array
) -> tuple[Array, Array] | None:
    """From (units, periods) changes: each unit's gap, and its share in the error of what the
    cohort's mean change is compared with. It is None if some adopter has no like controls.
    """
    own = weights * adopts / (weights @ adopts)
    plain = weights * ~adopts / (weights @ ~adopts)
    covariates = covariates[:, np.ptp(covariates, axis=0) > 0]
    if not covariates.size:
        gaps = changes - plain @ changes
        return gaps, plain[:, None] * gaps
    x = np.column_stack([np.ones(len(adopts)), whitened(covariates / covariates.std(axis=0))])
    weights = weights / weights.sum()
    chances, information = _propensities(x, adopts, weights)
    usual = max((weights @ adopts) / (weights @ ~adopts), 1)
    if (chances >= _CERTAIN * usual * (1 - chances)).any():
        return None
    gram = x.T * plain @ x
    if np.linalg.matrix_rank(gram, 1e-10) < len(gram):
        return None
    solver = np.linalg.solve(gram, x.T * plain)
    residuals = changes - x @ (solver @ changes)
    odds = plain * chances / (1 - chances)
    odds /= odds.sum()
    gaps = residuals - odds @ residuals
    from_regression = ((own - odds) @ x @ solver)[:, None] * residuals
    slopes = np.linalg.solve(information, x.T * odds @ gaps)
    from_logit = (weights * (adopts - chances))[:, None] * (x @ slopes)
    return gaps, odds[:, None] * gaps + from_regression + from_logit


def _weights_change(rows: Observations) -> bool:
    used = rows.only(rows.complete)
    return bool(((np.diff(used.weighted(used.complete)) != 0) & (np.diff(used.unit) == 0)).any())


@dataclass(frozen=True)
class _Comparison:
    """Of a cohort with its controls, in some `periods` in which the same `units` are seen."""

    start: int
    units: Array
    periods: Array
    found: tuple[Array, Array] | None


class CallawaySantAnna(ByCells):
    """Under anticipation, changes are from the period before it."""

    title = "Callaway-Sant'Anna"
    words = (
        "Each cohort's change since the period before adoption was compared with that of the units "
        "not yet treated, as in Callaway and Sant'Anna (2021)."
    )
    errors = "from the estimator's influence function"
    takes = "covariates", "weights", "clusters", "arms"
    reads_covariates_once = True
    by_cohort = True

    def __init__(self, problem: Problem, spec: FactorAdjustment) -> None:
        super().__init__(problem, spec)
        assert self.adoption is not None
        self._adoption = self.adoption
        rows = self.used.only(self.used.complete)
        self._observations = rows.only(np.isin(rows.unit, self.controls.unit))
        self._whole = list(self._comparisons(np.ones(rows.shape, bool), later=True))
        self.known = ~np.isnan(self._gaps(self._whole)[self.treated.unit, self.treated.time])
        apart = any(comparison.found is None for comparison in self._whole)
        self.unknown = _NO_OVERLAP if apart else _NO_CONTROLS

    @classmethod
    def prepared(cls, panel: Panel) -> Panel:
        return counting_cells_alike(panel) if _weights_change(panel.observations()) else panel

    @classmethod
    def obstacle(cls, problem: Problem, stated: FactorAdjustment) -> str:
        if _weights_change(problem.rows):
            return "it needs one weight for each unit"
        return super().obstacle(problem, stated)

    @property
    def covariates_used(self) -> tuple[bool, ...]:
        return Cells.of_rows(self._observations).varying_covariates()

    def record(self, estimand: Estimand) -> Record:
        adjustment = (
            "Each comparison is the doubly robust one of Sant'Anna and Zhao (2020), given {} in "
            "the last period before adoption that was used, with no trimming. Later values were "
            "not used."
        )
        return replace(super().record(estimand), adjustment=adjustment)

    def _comparisons(self, wanted: Array, later: bool) -> Iterator[_Comparison]:
        """For the cohorts' `wanted` cells, from adoption on if `later`, and otherwise before it."""
        rows = self._observations
        starts = self._adoption.starts
        outcomes = rows.wide(rows.outcomes)
        covariates = rows.wide(rows.covariates)
        weights = rows.wide(rows.weighted(rows.complete), 0).max(axis=1)
        untreated = rows.wide(rows.treatments) == 0
        times = np.arange(rows.shape[1])
        for start in self._adoption.cohorts:
            end = self._adoption.history_end(start, self.anticipation)
            base = np.max(rows.time[rows.time < end], initial=-1)
            if base < 0:
                continue
            cohort = starts == start
            members = np.where(cohort[:, None], wanted, untreated & (starts > start)[:, None])
            members &= ~np.isnan(outcomes) & untreated[:, base, None]
            able = members[cohort].any(axis=0) & members[~cohort].any(axis=0)
            alike: dict[bytes, list[int]] = {}
            for time in times[able & (times >= start if later else times <= base)]:
                alike.setdefault(members[:, time].tobytes(), []).append(time)
            for periods in map(np.array, alike.values()):
                units = np.flatnonzero(members[:, periods[0]])
                changes = outcomes[np.ix_(units, periods)] - outcomes[units, base, None]
                given = covariates[:, units, base].T, cohort[units], weights[units]
                yield _Comparison(start, units, periods, doubly_robust(changes, *given))

    def _gaps(self, comparisons: list[_Comparison]) -> Array:
        """(units, periods), and NaN but in the cohorts' cells that have an estimate."""
        gaps = np.full(self._observations.shape, np.nan)
        for each in comparisons:
            if each.found is not None:
                cohort = self._adoption.starts[each.units] == each.start
                gaps[np.ix_(each.units[cohort], each.periods)] = each.found[0][cohort]
        return gaps

    def gaps(self) -> list[Gaps]:
        rows = self._observations
        earlier = self._comparisons(np.ones(rows.shape, bool), later=False)
        gaps = self._gaps([*earlier, *self._whole])[rows.unit, rows.time]
        return [Gaps(rows, Estimates(gaps, np.full(len(rows), np.nan)), self.unknown)]

    def _rows(self, request: Request) -> Rows:
        treated = self.treated
        averages = self.averages(request)
        count = len(averages)
        if request.by == "unit":
            return Rows.refused(count, "Callaway and Sant'Anna's effects are for cohorts")
        comparisons = self._whole
        if len(treated.covariates) and not request.subset(treated).all():  # A logit for these.
            wanted = treated.wide(averages.weights, 0) > 0
            comparisons = list(self._comparisons(wanted, later=True))
        gaps = self._gaps(comparisons)[treated.unit, treated.time]
        effects = averages.of(gaps)
        scores = np.zeros((treated.shape[0], count))
        deviations = averages.weights * np.nan_to_num(gaps - effects[averages.groups])
        np.add.at(scores, (treated.unit, averages.groups), deviations)
        # Each cohort's cells of one period are in one row of the table.
        cells = np.searchsorted(self._adoption.cohorts, self._adoption.starts[treated.unit])
        shape = len(self._adoption.cohorts), treated.shape[1]
        totals = np.zeros(shape)
        np.add.at(totals, (cells, treated.time), averages.weights)
        places = np.zeros(shape, int)
        places[cells, treated.time] = averages.groups
        for each in comparisons:
            cohort = np.searchsorted(self._adoption.cohorts, each.start)
            for column, time in enumerate(each.periods if each.found is not None else ()):
                error = each.found[1][:, column]  # type: ignore[index]
                scores[each.units, places[cohort, time]] -= totals[cohort, time] * error
        shares = cluster_sums(scores, request.clusters)
        df = np.inf
        if request.clusters is not None and len(shares) < len(scores):
            seen = self._observations.by_unit(self._observations.complete)[:, None] > 0
            df = max(count_clusters(seen, request.clusters).item() - 1, 1)
            shares = shares * np.sqrt((df + 1) / df)
        estimates = Estimates(effects, np.linalg.norm(shares, axis=0), np.full(count, df), shares)
        lost = averages.of(1.0 * np.isnan(gaps)) > 0
        table = averages.rows(estimates, shares)
        table = replace(table, refusals=np.where(lost, _NO_OVERLAP, table.refusals))
        return table.without_errors(self.thin(averages, request.clusters))
