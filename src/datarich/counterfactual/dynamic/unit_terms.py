"""Each unit's own effect and slopes, and the shared coefficients in natural units."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from datarich.core.arrays import Array, ratio
from datarich.counterfactual.dynamic.design import Design
from datarich.counterfactual.dynamic.mixed_logit import OwnTerms, fit_mixed
from datarich.counterfactual.dynamic.unit_slopes import Spread, fit_prior, spread
from datarich.panel_models.equations import Solved
from datarich.panel_models.fixed_effects import unit_solver
from datarich.panel_models.unit_noise import shrunk

STEP = 1e-3  # of a standard error, for derivatives by differences
_LEAST_SLOPES = 10  # to learn their spread from
_EXACT = 0.05  # One less a leverage, below which a residual says too little of its error.
_PRIOR_PERIODS = 4  # that the pooled noise counts for, to steady a short unit's own


@dataclass(frozen=True)
class Recovered:
    """Averages over units use the `terms`, and a single unit's answers use the `shrunk` ones.

    `solver` regresses a unit's cells on its own regressors, and `span` projects onto the
    combinations of its terms that are known. `common_root` is for an error that all units share.
    `spread` is that of the units' slopes of the treatment, if they were fitted freely.
    """

    terms: OwnTerms
    shrunk: OwnTerms
    solver: Array
    span: Array
    common_root: Array
    spread: Spread | None = None

    @property
    def complete(self) -> Array:
        """Whether all of each unit's terms are known."""
        return np.trace(self.span, axis1=1, axis2=2) > self.span.shape[1] - 0.5

    def answerable(self, design: Design, solved: Solved, x: Array, rows: Array) -> Array:
        """Whether the data fix each cell's index at the standardized regressors `x`."""
        z = np.nan_to_num(design.unit_regressors(x))
        known = np.abs(z @ self.span[rows] - z).sum(axis=2) < 1e-6
        fitted = design.used.any(axis=0) | (design.size == len(design.x))
        for j in range(design.spec.time_effects, design.lag_rows.start):
            # A slope that is not known serves only the value observed, or that which it repeats.
            served = x[j - 1] if j - 1 in design.unseen else design.x[j, rows]
            known &= design.slope_periods(j, solved.free) | (np.abs(x[j] - served) < 1e-9)
        return known & fitted

    def offsets(self, design: Design, change: Array, rows: Array | slice = slice(None)) -> Array:
        """How the units' terms make up for a change in the coefficients."""
        return -np.vecdot(self.solver[rows], design.predict(change, design.x[:, rows])[:, None])

    def natural(self, design: Design, beta: Array, root: Array) -> tuple[Array, Array]:
        """The (units, r) terms and their standard errors, with slopes less their mean."""
        last = design.index[:, np.flatnonzero(design.used.any(axis=0))[-1]]
        level = -design.centre / design.scale
        level[: int(design.spec.time_effects)] = 1

        own = slice(1, 1 + len(design.own))

        def converted(terms: Array, beta: Array) -> Array:
            if design.spec.link == "poisson":
                return terms * np.exp(beta[last] @ level)
            terms = terms.copy()
            terms[:, own] /= design.scale[design.own]
            terms[:, 0] += beta[last] @ level - terms[:, own] @ design.centre[design.own]
            return terms

        centre = self.shrunk.mean
        mean = converted(centre, beta)
        variance = np.zeros_like(mean)
        for chance, node in zip(self.shrunk.chances, self.shrunk.nodes, strict=True):
            variance += chance[:, None] * (converted(node, beta) - mean) ** 2
        for change in STEP * root[:, : design.size]:
            moved = converted(centre + self.offsets(design, change), beta + change)
            variance += ((moved - mean) / STEP) ** 2
        mean[:, 1:] -= mean[self.complete, 1:].sum(axis=0) / max(self.complete.sum(), 1)
        hidden = np.where(self.complete, 0, np.nan)[:, None]
        return mean + hidden, np.sqrt(variance) + hidden


def _nodes(mean: Array, covariance: Array) -> OwnTerms:
    """2r points with each unit's mean and covariance."""
    r = mean.shape[1]
    values, vectors = np.linalg.eigh(covariance)
    steps = (vectors * np.sqrt(r * values.clip(min=0))[:, None]).transpose(2, 0, 1)
    return OwnTerms(mean + np.vstack([steps, -steps]), np.full((2 * r, len(mean)), 0.5 / r))


def no_terms(design: Design) -> Recovered:
    n = len(design.used)
    terms = OwnTerms(np.zeros((1, n, 0)), np.ones((1, n)))
    return Recovered(terms, terms, design.z.mT, np.zeros((n, 0, 0)), np.zeros((0, 0)))


def logit_terms(design: Design, solved: Solved, own: OwnTerms | None) -> Recovered:
    z = design.z
    r = z.shape[2]
    terms = own or fit_mixed(design, solved.free, solved.beta)[1]
    chances = expit(design.predict(solved.beta) + np.vecdot(z, terms.mean[:, None]))
    weights = design.used * (chances * (1 - chances) + 1e-9)
    span = np.eye(r) * design.used.max(axis=1)[:, None, None]
    # Shrunk slopes do not follow the data fully, so only the effect makes up for a change.
    solver = np.zeros_like(z).mT
    solver[:, :1] = unit_solver(z[..., :1], weights)
    common = np.zeros((r, r))
    common[0, 0] = weights.sum() ** -0.5
    return Recovered(terms, terms, solver, span, common)


def poisson_terms(design: Design, solved: Solved) -> Recovered:
    """A unit's effect multiplies its mean, and is its total over its exposure.

    The total's variance is its dispersion times the total plus one, so that zero is not exact.
    """
    relative = design.table(design.poisson.relative(solved.beta))
    exposure = relative.sum(axis=1).clip(min=1e-100)
    totals = np.vecdot(design.y, design.used)
    fitted = design.table(design.poisson.means(solved.beta))
    pearson = (design.used * (design.y - fitted) ** 2 / fitted.clip(min=1e-100)).sum(axis=1)
    dispersion = _steadied(pearson, (design.used.sum(axis=1) - 1) * (totals > 0))
    variance = dispersion * (totals + 1) / exposure**2
    terms = _nodes((totals / exposure)[:, None], variance[:, None, None])
    span = 1.0 * design.used.max(axis=1)[:, None, None]
    return Recovered(terms, terms, (fitted / exposure[:, None])[:, None], span, np.zeros((1, 1)))


def _steadied(squares: Array, spare: Array) -> Array:
    """Each unit's noise variance, from its sum of squares and its degrees of freedom."""
    return shrunk(squares, spare, squares.sum() / spare.sum(), _PRIOR_PERIODS)


def linear_terms(design: Design, solved: Solved, offsets: Array | float) -> Recovered:
    """By each unit's least squares, on its outcomes plus the `offsets` that undo feedback."""
    z = design.z
    solver = unit_solver(z, 1.0 * design.used)
    rest = design.used * (design.y - design.predict(solved.beta))
    mean = np.vecdot(solver, (rest + offsets)[:, None])
    span = solver @ z
    residuals = rest - np.vecdot(z, np.vecdot(solver, rest[:, None])[:, None])
    spare = design.used.sum(axis=1) - np.trace(span, axis1=1, axis2=2)
    noise = _steadied(np.vecdot(residuals, residuals), spare)
    covariance = noise[:, None, None] * (solver @ solver.mT)
    terms = _nodes(mean, covariance)
    unshrunk = Recovered(terms, terms, solver, span, np.zeros(span.shape[1:]))
    rows = np.flatnonzero(unshrunk.complete & (spare > 0.5))
    if not design.own or len(rows) < _LEAST_SLOPES:
        return unshrunk

    # A cell's squared residual over one less its leverage, unless the cell is fitted exactly.
    share = (1 - np.vecdot(design.own_span, design.own_span))[rows]
    own_noise = np.vecdot(residuals, residuals)[rows, None] / spare[rows, None]
    by_cell = np.where(share > _EXACT, residuals[rows] ** 2 / share.clip(min=_EXACT), own_noise)
    weights = solver[rows, 1] ** 2
    variances = np.vecdot(weights, by_cell)
    typical = weights.sum(axis=1) * noise.mean() + 1e-100
    slopes = mean[rows, 1]
    levels = [
        (cells * design.used).sum(1) / design.used.sum(1).clip(min=1)
        for cells in (z[..., 1], design.y)
    ]
    summaries = np.column_stack([np.log(typical), *np.array(levels)[:, rows]])
    prior = fit_prior(slopes, variances, typical, summaries)

    # The unit's other terms follow its slope, by their covariance with it.
    column = covariance[rows, :, 1]

    # An average takes m_i + w_i (b_i - m_i), so a unit whose dose hardly moves borrows its slope.
    borrowed = ratio(column, column[:, 1:2], empty=0) * (1 - prior.weights)[:, None]
    averaged = mean.copy()
    averaged[rows] -= borrowed * (slopes - prior.mean)[:, None]
    terms = _nodes(averaged, covariance)
    solver[rows] -= borrowed[:, :, None] * solver[rows, 1:2]

    gain = ratio(column, (column[:, 1] + prior.variance)[:, None], empty=0)
    mean[rows] -= gain * (slopes - prior.mean)[:, None]
    covariance[rows] -= gain[:, :, None] * (column - gain * prior.error[:, None])[:, None]
    common = np.average(slopes, weights=1 / typical)
    unit = design.scale[design.own[0]]
    unequal = spread((slopes - common) / unit, variances / unit**2, typical / unit**2)
    return replace(
        unshrunk, terms=terms, solver=solver, shrunk=_nodes(mean, covariance), spread=unequal
    )


def coefficients(
    design: Design, solved: Solved, recovered: Recovered | None
) -> tuple[Array, Array, Array]:
    """The coefficients in natural units, each unit's share in their errors, and which are known.

    If the units' slopes are `recovered` by least squares, their mean is added to the shared ones.
    """
    beta = solved.beta.copy()
    scores = solved.influence.copy()
    known = solved.free.copy()
    index = design.index
    fitted = np.flatnonzero(design.used.any(axis=0))
    for place, j in enumerate(design.own if recovered else [], 1):
        assert recovered is not None
        share = recovered.complete / max(recovered.complete.sum(), 1)
        slopes = recovered.terms.mean[:, place]
        rows = np.unique(index[j])
        moved = share @ design.collect(design.x * recovered.solver[:, place])
        beta[rows] += share @ slopes
        scores[:, rows] += (share * (slopes - share @ slopes) - solved.influence @ moved)[:, None]
        known[index[j]] = design.slope_periods(j, solved.free) & (recovered.complete.sum() > 1)
    both = np.vstack([beta, scores])
    for j, row in enumerate(index):
        both[:, np.unique(row)] /= design.scale[j]
    if design.spec.time_effects:
        both[:, index[0]] -= np.einsum("ijt,j->it", both[:, index], design.centre)
        if design.spec.unit_effects:
            both[:, index[0]] -= both[:, [index[0, fitted[-1]]]]
            known[index[0, fitted[-1]]] = True
    return both[0], both[1:], known
