"""Each unit's own effect and slopes, and the shared coefficients in natural units."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from datarich.core.arrays import Array
from datarich.counterfactual.dynamic.design import Design
from datarich.counterfactual.dynamic.equations import Solved
from datarich.counterfactual.dynamic.mixed_logit import OwnTerms, fit_mixed
from datarich.panel_models.fixed_effects import unit_solver

_PRIOR_PERIODS = 4  # that the pooled noise counts for, to steady a short unit's own


@dataclass(frozen=True)
class Recovered:
    """`solver` regresses a unit's cells on its own regressors, and `span` projects onto the
    combinations of its terms that are known. `common_root` is for an error that all units share.
    """

    terms: OwnTerms
    solver: Array
    span: Array
    common_root: Array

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
            # A slope that is not known serves only the value observed.
            known &= design.slope_periods(j, solved.free) | (
                np.abs(x[j] - design.x[j, rows]) < 1e-9
            )
        return known & fitted

    def offsets(self, design: Design, change: Array, rows: Array | slice = slice(None)) -> Array:
        """How the units' terms make up for a change in the coefficients."""
        return -np.vecdot(self.solver[rows], design.predict(change, design.x[:, rows])[:, None])

    def natural(self, design: Design, beta: Array, root: Array) -> tuple[Array, Array]:
        """The (units, r) terms and their standard errors, with slopes less their mean."""
        last = design.index[:, np.flatnonzero(design.used.any(axis=0))[-1]]
        level = -design.centre / design.scale
        level[: int(design.spec.time_effects)] = 1

        def converted(terms: Array, beta: Array) -> Array:
            slopes = terms[:, 1:] / design.scale[design.own]
            effects = terms[:, :1] - slopes @ design.centre[design.own, None] + beta[last] @ level
            return np.hstack([effects, slopes])

        mean = converted(self.terms.mean, beta)
        variance = np.zeros_like(mean)
        for chance, node in zip(self.terms.chances, self.terms.nodes, strict=True):
            variance += chance[:, None] * (converted(node, beta) - mean) ** 2
        for change in root[:, : design.size]:
            variance += converted(self.offsets(design, change), change) ** 2
        mean[:, 1:] -= mean[self.complete, 1:].sum(axis=0) / max(self.complete.sum(), 1)
        hidden = np.where(self.complete, 0, np.nan)[:, None]
        return mean + hidden, np.sqrt(variance) + hidden


def recover(design: Design, solved: Solved, own: OwnTerms | None) -> Recovered:
    z = design.z
    used = design.used
    index = design.predict(solved.beta)
    n, _, r = z.shape
    if not r:
        terms = OwnTerms(np.zeros((1, n, 0)), np.ones((1, n)))
        return Recovered(terms, z.swapaxes(1, 2), np.zeros((n, 0, 0)), np.zeros((0, 0)))
    if design.spec.logit:
        terms = own or fit_mixed(design, solved.free, solved.beta)[1]
        chances = expit(index + np.vecdot(z, terms.mean[:, None]))
        weights = used * (chances * (1 - chances) + 1e-9)
        span = np.eye(r) * (used.sum(axis=1) > 0)[:, None, None]
        # Shrunk slopes do not follow the data fully, so only the effect makes up for a change.
        solver = np.zeros_like(z).swapaxes(1, 2)
        common = np.zeros((r, r))
        solver[:, :1] = unit_solver(z[..., :1], weights)
        common[0, 0] = weights.sum() ** -0.5
        return Recovered(terms, solver, span, common)

    solver = unit_solver(z, 1.0 * used)
    residuals = used * (design.y - index)
    mean = np.vecdot(solver, residuals[:, None])
    span = solver @ z
    squares = ((residuals - np.vecdot(z, mean[:, None])) ** 2).sum(axis=1)
    spare = used.sum(axis=1) - np.trace(span, axis1=1, axis2=2)
    variance = (squares + _PRIOR_PERIODS * squares.sum() / spare.sum()) / (spare + _PRIOR_PERIODS)
    vectors, values, _ = np.linalg.svd(solver, full_matrices=False)
    steps = (vectors * values[:, None] * np.sqrt(r * variance)[:, None, None]).transpose(2, 0, 1)
    terms = OwnTerms(mean + np.vstack([steps, -steps]), np.full((2 * r, n), 0.5 / r))
    return Recovered(terms, solver, span, np.zeros((r, r)))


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
