"""Regression beside unit effects, period effects and factors, with lags among the regressors.

    y_it = x_it' b + c_i + d_t + g_i' l_t + e_it

Fits of the factors alternate with `CorrectedEquations` for the slopes.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from datarich.core.arrays import Array, ratio
from datarich.core.inference import effective_size
from datarich.core.linear import independent_columns
from datarich.core.progress import tracked
from datarich.data.observations import Observations
from datarich.panel_models.autoregression import OTHER, OUTCOME, CorrectedEquations, Terms
from datarich.panel_models.distributed_lag import DistributedLag
from datarich.panel_models.effects_and_factors import Absorbed
from datarich.panel_models.factors import fit_factors, refit
from datarich.panel_models.rank import largest_rank, noise_edge
from datarich.panel_models.regression import shares
from datarich.panel_models.svd import leading_singular
from datarich.panel_models.two_way import TwoWay

_ROUNDS = 8  # Strong factors settle in three, and a spare one need not.
_SETTLED = 0.1  # the root mean square of a step in the slopes, in standard errors
_RECHOOSE = 3  # the length of such a step, after which the number of factors is chosen again
_LEAST_CELLS = 6  # of a unit, to show a factor beside its effect and its noise
_LONG = 14  # cells of a unit, with which a spare factor does no harm
_SHORT_PASSES = 3  # In a short panel, least squares distorts the periods' variances too.
_ABSORBED = 1e-10  # the share of a regressor's square that is left if the effects cover it
_MOST_LEVERAGE = 0.75  # Past it, a period has too few cells for a residual to be scaled up.


@dataclass(frozen=True)
class Regressors:
    """(rows, terms) `values`, and the (rows, modifiers) factors that some of them have.

    Each modifier has one of the `names`.
    """

    terms: Terms
    values: Array
    modifiers: Array
    names: tuple[str, ...] = ()

    @classmethod
    def present(cls, values: Array) -> "Regressors":
        """Terms that are no lags, and have no modifiers."""
        zeros = np.zeros(values.shape[1], int)
        return cls(Terms(zeros + OTHER, zeros, zeros), values, np.zeros((len(values), 0)))

    def times(
        self, modifier: Array, chosen: Array, values: Array | None = None, name: str = ""
    ) -> "Regressors":
        """With the `chosen` terms added again, or `values` in their place, times a modifier."""
        terms = self.terms
        known = np.flatnonzero((self.modifiers == modifier[:, None]).all(axis=0))
        modifiers = self.modifiers if len(known) else np.column_stack([self.modifiers, modifier])
        number = np.full(len(chosen), known[0] + 1 if len(known) else modifiers.shape[1])
        added = (self.values[:, chosen] if values is None else values) * modifier[:, None]
        return Regressors(
            Terms(
                np.r_[terms.source, terms.source[chosen]],
                np.r_[terms.lag, terms.lag[chosen]],
                np.r_[terms.modifier, number],
            ),
            np.hstack([self.values, added]),
            modifiers,
            self.names if len(known) else (*self.names, name),
        )

    def only(self, terms: Array) -> "Regressors":
        return Regressors(self.terms[terms], self.values[:, terms], self.modifiers, self.names)

    def centred(self, target: Array) -> "Regressors":
        """With the treatment's modifiers measured from their means, with the target's weights."""
        terms = self.terms
        means = np.r_[0, target @ self.modifiers / target.sum()]
        values = self.values.copy()
        for j in np.flatnonzero(terms.modifier):
            plain = terms.plain & (terms.source == terms.source[j]) & (terms.lag == terms.lag[j])
            values[:, j] -= means[terms.modifier[j]] * values[:, plain.argmax()]
        return Regressors(terms, values, self.modifiers - means[1:], self.names)


class Regression:
    """The corrected fit beside given effects and factors. A slope that is not `free` is zero.

    `slopes` is (2, terms), for the treatment's equation and the outcome's. `within` holds the
    regressors less what is `absorbed`, and `residuals` those of both equations. `last_step` is
    how far the last fit of the factors moved the slopes, in standard errors.
    """

    def __init__(self, absorbed: Absorbed, regressors: Regressors) -> None:
        self.absorbed = absorbed
        self.regressors = regressors
        self.last_step = 0.0
        self.rows = rows = absorbed.rows
        within = absorbed.residuals(
            np.column_stack([regressors.values, rows.treatments, rows.outcomes])
        )
        self.within = within[:, :-2]
        gram = within.T @ within
        size = np.linalg.norm(regressors.values, axis=0)
        # The first regressor comes last, so that one which repeats it does not go unnoticed.
        scaled = np.roll(ratio(gram[:-2, :-2], np.outer(size, size), empty=0), -1, axis=(0, 1))
        plain = np.roll(regressors.terms.modifier == 0, -1)
        order = np.argsort(~plain, kind="stable")
        free = np.zeros(len(order), bool)
        free[order] = independent_columns(scaled[np.ix_(order, order)], least=_ABSORBED)
        self.free = np.roll(free, 1)

        kept = np.r_[self.free, True, True]
        terms = regressors.terms[self.free]
        self.slopes = np.zeros((2, len(self.free)))
        self.residuals = within[:, -2:]
        # The correction needs the noise's variances, which each pass takes from the last one.
        passes = (1 if is_long(rows) else _SHORT_PASSES) * (terms.lag > 0).any()
        for corrected in range(1 + passes):
            lag_sums = self._lag_sums() if corrected else None
            self._equations = CorrectedEquations(terms, gram[np.ix_(kept, kept)], lag_sums)
            self.slopes[:, self.free] = self._equations.solve()
            self.residuals = within[:, -2:] - self.within @ self.slopes.T

    def on(self, regressors: Regressors) -> "Regression":
        """The same kind of regression, beside the same effects and factors."""
        return Regression(self.absorbed, regressors)

    def _lag_sums(self) -> Array:
        factors = [np.ones(len(self.rows)), *self.regressors.modifiers.T]
        scale = self.absorbed.scale  # A lag has its row's weight, and its own row's noise.
        sums = np.zeros((2, len(factors), self.rows.shape[1]))
        for equation, residuals in enumerate(self.residuals.T):
            variances = self.absorbed.variances(residuals)
            variances = ratio(variances, residuals @ residuals, empty=0)
            later = [each * scale for each in (factors if equation == OUTCOME else factors[:1])]
            sums[equation, : len(later)] = self.absorbed.lag_sums(later, variances / scale)
        return sums

    @property
    def _inflation(self) -> Array:
        """A residual is smaller than its error by the cell's leverage among its period's."""
        return (1 - self.absorbed.by_period.leverage.clip(max=_MOST_LEVERAGE)) ** -0.5

    @cached_property
    def influence(self) -> Array:
        """(units, terms) shares of the error in the outcome's slopes."""
        absorbed = self.absorbed
        slopes = self.slopes[:, self.free]
        within = self.within[:, self.free]
        inflation = self._inflation
        scores = np.zeros((self.rows.shape[0], *slopes.shape))
        for equation, correction in enumerate(self._equations.correction(slopes)):
            residuals = self.residuals[:, equation]
            scores[:, equation] = absorbed.unit_sums @ (within * (inflation * residuals)[:, None])
            noise = absorbed.unit_sums @ (absorbed.variances(residuals) * absorbed.by_unit.leverage)
            scores[:, equation] += np.outer(shares(noise), correction)
        influence = np.zeros((len(scores), len(self.free)))
        influence[:, self.free] = self._equations.influence(slopes, scores)
        return influence

    @cached_property
    def distributed_lag(self) -> DistributedLag:
        periods = self.rows.typical_periods
        return DistributedLag(self.regressors.terms, self.slopes[OUTCOME], self.influence, periods)

    @property
    def others(self) -> Array:
        """The places of this period's covariates, and then of any further terms beside them."""
        terms = self.regressors.terms
        return np.flatnonzero((terms.source == OTHER) & (terms.lag == 0) & (terms.modifier == 0))

    def covariates_used(self) -> Array:
        return self.free[self.others[: len(self.rows.covariates)]]

    @property
    def effect(self) -> tuple[float, float]:
        """The first slope, and its variance."""
        return self.slopes[OUTCOME, 0], float(self.influence[:, 0] @ self.influence[:, 0])

    @property
    def settled(self) -> bool:
        return self.last_step < _SETTLED

    @property
    def rank_reason(self) -> str:
        """For the number of factors, if `fit_interactive` chose it."""
        most = affordable_rank(self.rows)
        if self.absorbed.rank == most:
            return "the most that the panel supports"
        spare = ", and one to spare" if is_long(self.rows) else ""
        return f"those beyond the most that noise gives{spare}"

    def p_value(self, chosen: Array) -> float:
        """Wald's, that the chosen slopes of the outcome are all zero.

        It is referred to Hotelling's law, with the effective number of units that inform them.
        """
        from scipy.special import fdtrc

        chosen = chosen & self.free
        errors = np.linalg.norm(self.influence[:, chosen], axis=0)
        if not (chosen.any() and errors.all()):
            return 1.0
        z = self.slopes[OUTCOME, chosen] / errors
        scores = self.influence[:, chosen] / errors
        wald = z @ np.linalg.pinv(scores.T @ scores) @ z
        squares = (self.within[:, chosen] * self.absorbed.scale[:, None]) ** 2
        units = effective_size((self.absorbed.unit_sums @ squares).T).mean()
        count = chosen.sum()
        df = max(units - count, 1)
        return float(fdtrc(count, df, wald * df / (count * (df + count - 1))))


def _shorter_side(rows: Observations) -> float:
    """The cells in the typical row's unit, or in its period if they are fewer."""
    return min(rows.typical_periods, np.median(np.bincount(rows.time)[rows.time]))


def is_long(rows: Observations) -> bool:
    return _shorter_side(rows) >= _LONG


def affordable_rank(rows: Observations) -> int:
    """A sparse panel gets none, and nor does one whose groups have their own period effects."""
    side = _shorter_side(rows)
    if rows.sparse or rows.groups is not None or side < _LEAST_CELLS:
        return 0
    return largest_rank(side)


def shows_factor(fit: Regression) -> bool:
    """Whether the standardised residuals' top eigenvalue is beyond what noise gives."""
    rows = fit.rows
    residuals = fit.residuals[:, OUTCOME]
    table = rows.wide(ratio(residuals, np.sqrt(fit.absorbed.variances(residuals)), empty=0), 0)
    periods, units = (np.bincount(groups)[groups].mean() for groups in (rows.unit, rows.time))
    top = leading_singular(table, 1)[0].max(initial=0) ** 2 / units
    return bool(top > noise_edge(units, periods))


def alternate(fit: Regression, rank: int | None) -> Regression:
    """Fit factors and slopes in turn. With no `rank`, it is that which shows, and one to spare."""
    rows = fit.rows
    by_arm = fit.absorbed.by_arm
    layers = [rows.treatments == 0, rows.treatments == 1] if by_arm else [np.ones(len(rows))]
    observed = rows.wide(np.array(layers), 0).mT > 0
    two_way = TwoWay(rows)
    model = None
    moved: float = np.inf
    for _ in tracked(range(_ROUNDS)):
        previous = fit.slopes[OUTCOME]
        left = rows.outcomes - fit.regressors.values @ previous
        if not by_arm:  # The unit effects are fitted apart, so that no factor is spent on them.
            left = left - two_way.fit(left[:, None])[0][rows.unit, 0]
        values = rows.wide(left, 0).T
        if model is None or (rank is None and moved > _RECHOOSE):
            model = fit_factors(values, observed, rank=rank, most=affordable_rank(rows))
        elif model.rank:
            model = refit(model, values, observed)
        fit = Regression(Absorbed(rows, fit.absorbed.positions, model, by_arm), fit.regressors)
        change = fit.within @ (fit.slopes[OUTCOME] - previous)
        noise = np.mean(fit.residuals[:, OUTCOME] ** 2)
        moved = float(np.sqrt(ratio(change @ change, noise, empty=0)))
        fit.last_step = moved / len(previous) ** 0.5
        if fit.settled:
            break
    return fit


def fit_interactive(
    rows: Observations,
    positions: Array,
    regressors: Regressors,
    rank: int | None,
    by_arm: bool = False,
) -> Regression:
    """With `rank` factors, or as many as the data call for.

    A long panel gets a spare one, in case a weak one confounds. In a short one that would imitate
    a lag, so factors are added only while the regression's residuals show them.
    """
    fit = Regression(Absorbed(rows, positions, None, by_arm), regressors)
    most = affordable_rank(rows)
    if not most or rank == 0 or rows.factors is not None:
        return fit
    if rank is not None or is_long(rows):
        return alternate(fit, rank)
    for tried in range(1, most + 1):
        if not shows_factor(fit):
            break
        fit = alternate(fit, tried)
    return fit
