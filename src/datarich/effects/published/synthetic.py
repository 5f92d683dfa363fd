"""Synthetic control, and synthetic difference-in-differences.

Both compare adopters with the units that are never treated. With weights w on those controls, and
weights l on the periods before adoption, a cell's effect is

    g_it - sum_s l_s g_is,    where g_it = y_it - sum_j w_j y_jt.

Synthetic control (Abadie et al., 2010) has no l, and each adopter has the w that best matches all
of its earlier outcomes. In synthetic difference-in-differences each cohort has both kinds, with the
penalties of Arkhangelsky et al. (2021). Their slight one on l breaks ties in synthetic control too.
All weights are the exact minimisers. Errors are from that paper's placebos or jackknife.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from datarich.core.arrays import Array, ratio
from datarich.core.inference import Estimates, effective_size
from datarich.core.progress import tracked
from datarich.core.simplex import simplex_least_squares
from datarich.core.words import counted
from datarich.data.adoption import Adoption
from datarich.data.panel import Panel
from datarich.effects import variance
from datarich.effects.estimates import BY_PLACEBOS, Gaps, Placebos, Request, Rows, error_shares
from datarich.effects.estimator import Problem
from datarich.effects.specification import FactorAdjustment
from datarich.effects.staggered import jackknife
from datarich.effects.staggered.by_cells import ByCells, counting_cells_alike
from datarich.effects.staggered.comparison import MIN_GROUP
from datarich.effects.staggered.paths import stand_ins
from datarich.effects.staggered.treated import Averages

LEAST_CONTROLS = 2
_LEAST_HISTORY = 2  # periods, for one change, whose spread sizes the penalties
_SLIGHT = 1e-6  # of that spread, for the penalty that only breaks ties
_PLACEBOS = 200
# Many adopters get fewer placebos, since each takes a match for every one of them. Student's
# interval allows for their number, and is 4% wider at the fewest.
_MATCHES = 4000
_FEWEST_PLACEBOS = 30


def _matching(columns: Array, goal: Array, zeta: float, intercept: bool) -> Array:
    """The weights that minimise |w_0 + columns w - goal|^2 + zeta^2 rows |w|^2."""
    if intercept:
        columns = columns - columns.mean(axis=0)
        goal = goal - goal.mean()
    return simplex_least_squares(columns, goal, zeta**2 * len(columns))


def weights(
    controls: Array, adopters: Array, before: Array, after: Array, differenced: bool
) -> tuple[Array, Array]:
    """w, and l for the periods `before`, from (units, periods) outcomes."""
    noise = np.diff(controls[:, before]).std(ddof=1) or 1.0
    history = controls[:, before] / noise
    goal = adopters[:, before].mean(axis=0) / noise
    if not differenced:
        return _matching(history.T, goal, _SLIGHT, intercept=False), np.zeros(before.sum())
    zeta = (len(adopters) * after.sum()) ** 0.25
    later = controls[:, after].mean(axis=1) / noise
    return (
        _matching(history.T, goal, zeta, intercept=True),
        _matching(history, later, _SLIGHT, intercept=True),
    )


@dataclass(frozen=True)
class _Match:
    """Some of the adopters, by their `places` among them, beside their synthetic control.

    `gaps` are theirs, and `residuals` are the controls' own, in every period.
    """

    places: Array
    on_units: Array
    on_periods: Array
    gaps: Array
    residuals: Array


class _Synthetic(ByCells):
    takes = ("arms",)
    by_cohort = True
    _differenced: bool
    unknown = f"it needs {_LEAST_HISTORY} periods before adoption, and {LEAST_CONTROLS} controls"

    def __init__(self, problem: Problem, spec: FactorAdjustment) -> None:
        super().__init__(problem, spec)
        adoption = self.adoption
        assert adoption is not None
        rows = self.used.only(self.used.complete)
        self._observations = rows
        self._outcomes = rows.wide(rows.outcomes)
        self._adopters, self._place = np.unique(self.treated.unit, return_inverse=True)
        self._starts = adoption.starts[self._adopters]
        self._cohorts = self._starts
        if self.treated.arms is not None:  # Each arm has weights of its own.
            arms = self.treated.of_units(self.treated.arms)[self._adopters]
            self._cohorts = self._starts + rows.shape[1] * arms
        seen = np.bincount(self.controls.unit, minlength=rows.shape[0])
        seen *= adoption.starts == rows.shape[1]
        self._pool = np.flatnonzero((seen == seen.max()) & (seen > 0))
        self._matches = list(self._matched(self._adopters))
        self._gaps = self._gaps_of(self._matches)
        self._effects = self._gaps[self._place, self.treated.time]
        self.known = ~np.isnan(self._effects)

    @classmethod
    def prepared(cls, panel: Panel) -> Panel:
        return counting_cells_alike(panel)

    @classmethod
    def obstacle(cls, problem: Problem, stated: FactorAdjustment) -> str:
        rows = problem.rows
        starts = Adoption(rows, problem.positions).starts
        rows = rows.only(rows.complete)
        units = np.unique(rows.unit)
        lacking = len(units) * len(np.unique(rows.time)) - len(rows)
        if lacking:
            return f"it needs every cell, and lacks {counted(lacking, 'cell')}"
        controls = np.sum(starts[units] == rows.shape[1])
        if controls < LEAST_CONTROLS:
            return f"it needs {LEAST_CONTROLS} units that are never treated, and has {controls}"
        return super().obstacle(problem, stated)

    def _matched(self, units: Array) -> Iterator[_Match]:
        """With these units in the adopters' places, and the other controls as the donors."""
        donors = self._outcomes[np.setdiff1d(self._pool, units)]
        seen = ~np.isnan(self._outcomes[self._adopters] + donors.sum(axis=0))
        keys = self._cohorts if self._differenced else np.arange(len(units))
        for key in np.unique(keys):
            places = np.flatnonzero(keys == key)
            later = np.arange(seen.shape[1]) >= self._starts[places[0]]
            before = ~later & seen[places].all(axis=0)
            after = later & seen[places].any(axis=0)
            if before.sum() < _LEAST_HISTORY or len(donors) < LEAST_CONTROLS or not after.any():
                continue
            own = self._outcomes[units[places]]
            on_units, on_periods = weights(donors, own, before, after, self._differenced)
            gaps = np.vstack([own, donors]) - on_units @ donors
            gaps -= (gaps[:, before] @ on_periods)[:, None]
            yield _Match(places, on_units, on_periods, *np.split(gaps, [len(own)]))

    def _gaps_of(self, matches: list[_Match]) -> Array:
        """(adopters, periods)."""
        gaps = np.full((len(self._adopters), self._outcomes.shape[1]), np.nan)
        for match in matches:
            gaps[match.places] = match.gaps
        return gaps

    @property
    def _by_placebos(self) -> bool:
        """The jackknife needs several adopters, and is not valid for synthetic control."""
        return len(self._adopters) < MIN_GROUP or not self._differenced

    @property
    def _most_placebos(self) -> int:
        return int(np.clip(_MATCHES // max(len(self._adopters), 1), _FEWEST_PLACEBOS, _PLACEBOS))

    @cached_property
    def _placebos(self) -> tuple[Array, Array] | None:
        """The controls in the adopters' places, and their (draws, adopters, periods) gaps."""
        count = len(self._adopters)
        if not count or len(self._pool) < max(count + LEAST_CONTROLS, MIN_GROUP):
            return None
        draws = stand_ins(self._pool, count, np.ptp(self._cohorts) == 0, self._most_placebos)
        gaps = [self._gaps_of(list(self._matched(units))) for units in tracked(draws)]
        return draws, np.array(gaps)

    @property
    def _placebo_df(self) -> int:
        return min(len(self._pool), self._most_placebos) - 1

    def _rows(self, request: Request) -> Rows:
        averages = self.averages(request)
        effects = averages.of(self._effects)
        if not self._by_placebos:
            return self._with_jackknife(averages, effects, request)
        unknown = Estimates(effects, np.full(len(effects), np.nan))
        remarks = np.where(averages.remarks == "", BY_PLACEBOS, averages.remarks)
        if not request.placebos:
            return replace(averages.rows(unknown), remarks=BY_PLACEBOS)
        if self._placebos is None:
            return replace(averages.rows(unknown), remarks="too few controls are left for placebos")
        cells = self._placebos[1][:, self._place, self.treated.time]
        placebos = np.array(list(map(averages.of, cells)))
        shares = (placebos - placebos.mean(axis=0)) / np.sqrt(len(placebos))
        se = np.linalg.norm(shares, axis=0)
        rows = averages.rows(Estimates(effects, se, np.full(len(se), self._placebo_df)), shares)
        return replace(rows, remarks=remarks, parts={variance.STAND_INS: se**2})

    def _with_jackknife(self, averages: Averages, effects: Array, request: Request) -> Rows:
        """The weights are fixed, but without control j the others are scaled by 1 / (1 - w_j)."""
        treated = self.treated
        used = averages.weights > 0
        scores = np.zeros((2, treated.shape[0], len(averages)))
        deviations = jackknife.deviations(
            self._effects[used],
            np.ones(used.sum()),
            self.events[used],
            treated.unit[used],
            (treated.outcomes - self._effects)[used],
        )
        places = treated.unit[used], averages.groups[used]
        np.add.at(scores[0], places, averages.weights[used] * deviations)
        for match in self._matches:
            cells = np.isin(self._place, match.places)
            by_period = np.zeros((treated.shape[1], len(averages)))
            places = treated.time[cells], averages.groups[cells]
            np.add.at(by_period, places, averages.weights[cells])
            shifts = ratio(match.on_units, 1 - match.on_units, empty=0)
            scores[1, self._pool] -= shifts[:, None] * (np.nan_to_num(match.residuals) @ by_period)
        clusters = request.clusters
        estimates = Estimates.from_scores(effects, scores, clusters=clusters, small_sample=True)
        # A few controls may hold most of the weight, and then most of the variance is barely known.
        # Each period with a weight also fits away one control's residual.
        fitted = max((np.count_nonzero(match.on_periods) for match in self._matches), default=1)
        spare = len(self._pool) - fitted
        controls = min(effective_size(self.control_weights()) - 1, spare)
        # Their part is taken as what equal noise gives, since a chance low one would hide itself.
        share = 1 / (1 + effective_size(self.control_weights()) / len(self._adopters))
        df = np.full(len(effects), max(controls, 1) / share**2)
        estimates = replace(estimates, df=np.minimum(estimates.stacked()[2], df))
        no_other = np.zeros((len(effects), len(effects)))
        shares = error_shares(scores.sum(axis=0), clusters, no_other, estimates.se)
        parts = variance.by_adoption(scores, treated.by_unit(used) > 0, clusters)
        rows = replace(averages.rows(estimates, shares), parts=parts)
        return rows.without_errors(averages.thin(clusters) | (len(self._pool) < MIN_GROUP))

    def gaps(self) -> list[Gaps]:
        """A cell's error is the spread of the placebos in it, if there are any."""
        se = np.full(self._gaps.shape, np.nan)
        if self._by_placebos and self._placebos is not None:
            se = self._placebos[1].std(axis=0)
            se[np.arange(se.shape[1]) < self._starts[:, None]] = np.nan
        rows = self._observations.only(np.isin(self._observations.unit, self._adopters))
        cells = np.searchsorted(self._adopters, rows.unit), rows.time
        df = np.full(len(rows), self._placebo_df)
        return [Gaps(rows, Estimates(self._gaps[cells], se[cells], df), self.unknown)]

    def control_weights(self) -> Array:
        totals = np.zeros(len(self._outcomes))
        for match in self._matches:
            totals[self._pool] += match.on_units * np.isin(self._place, match.places).sum()
        return totals

    def _stand_ins(self) -> Placebos | str:
        """A ratio is an estimate over the root mean square of the gaps before adoption."""
        if self._placebos is None or not self.known.any():
            return "too few controls are left for placebos"
        draws, gaps = self._placebos
        gaps = np.ma.masked_invalid(np.vstack([self._gaps[None], gaps]))
        estimates = gaps[:, self._place, self.treated.time].mean(axis=1).filled(np.nan)
        earlier = np.arange(gaps.shape[2]) < self._starts[:, None]
        fit = np.sqrt((gaps[:, earlier] ** 2).mean(axis=1).filled(np.nan))
        first = gaps[:, self._starts == self._starts.min()].mean(axis=1).filled(np.nan)
        units = np.vstack([self._adopters, draws])
        return Placebos(units, estimates, ratio(estimates, fit, empty=0), first)


class SyntheticDifferences(_Synthetic):
    title = "synthetic difference-in-differences"
    words = (
        "Each cohort was compared with the units that are never treated, by the synthetic "
        "difference-in-differences of Arkhangelsky et al. (2021)."
    )
    assumption = "parallel trends with the weighted controls"
    errors = (
        "by a jackknife that holds the weights fixed, and leaves each adopter out of the mean at "
        "each time since adoption"
    )
    absorbs = ("unit",)  # Its penalty is sized by changes that include the periods' own.
    _differenced = True


class SyntheticControl(_Synthetic):
    title = "synthetic control"
    words = (
        "Each adopter was compared with the weighted mean of never treated units that best matches "
        "all of its earlier outcomes, as in Abadie et al. (2010)."
    )
    assumption = "that the match would have lasted"
    absorbs = ("period",)
    _differenced = False

    @classmethod
    def is_rival(cls, problem: Problem) -> bool:
        """It is for a few adopters."""
        adoption = Adoption(problem.rows, problem.positions)
        few = np.isin(adoption.starts, adoption.cohorts).sum() < MIN_GROUP
        return bool(few) and super().is_rival(problem)
