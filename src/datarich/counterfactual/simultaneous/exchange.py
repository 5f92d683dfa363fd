"""A conditional likelihood for discrete outcomes: one moves up a level while another moves down.

If the two have the same row of D, the exchange leaves D'y as it is, and the odds of the observed
outcomes against the exchanged ones are free of the unit's own parameters.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from datarich.core.arrays import Array
from datarich.counterfactual.simultaneous.terms import Term
from datarich.counterfactual.simultaneous.variables import Variables

_PARTNERS = 4  # that each outcome chooses; about as many choose it


@dataclass(frozen=True)
class Drift:
    """For exchanges that change D'y: the units' expected coefficients, and their slope in D'y."""

    coefficients: Array
    slope: Array


def partners(variables: Variables, basis: Array) -> tuple[list[tuple[int, int]], bool]:
    """Ordered pairs of outcomes of one kind with close rows of D, and whether all are equal."""
    rows = basis / variables.scale[: len(basis), None]
    rng = np.random.default_rng(0)
    found: set[tuple[int, int]] = set()
    exact = True
    for t in np.flatnonzero(variables.kinds).tolist():
        # Breaking ties out of order links distant outcomes.
        others = rng.permutation(np.flatnonzero(variables.kinds == variables.kinds[t]))
        others = others[others != t]
        distance = (np.linalg.norm(rows[others] - rows[t], axis=1) / np.abs(rows).max()).round(9)
        nearest = np.argsort(distance, kind="stable")[:_PARTNERS]
        if distance[nearest[0]] == 0:
            nearest = nearest[distance[nearest] == 0]
        exact &= not distance[nearest].any()
        found |= {pair for u in others[nearest] for pair in ((t, u), (u, t))}
    return sorted(found), exact


@dataclass(frozen=True)
class _Moves:
    """What raising one outcome and lowering another changes, for the units that can."""

    outcomes: tuple[int, int]
    steps: Array
    units: Array
    terms: Array
    changes: Array
    offset: Array

    def chances(self, theta: Array) -> Array:
        return expit(theta[self.terms] @ self.changes + self.offset)


class Exchange:
    """The loss of a block of units: minus the log chance of the observed state, for each move."""

    def __init__(
        self, variables: Variables, block: slice, basis: Array, terms: list[Term], drift: Drift
    ) -> None:
        values = variables.values[:, block]
        rows = np.array(terms)
        self.shape = (variables.p_y, values.shape[1])
        self.count = len(terms)
        self.moves = []
        for up, down in partners(variables, basis)[0]:
            ladders = [np.array(variables.ranges[t].levels) for t in (up, down)]
            rungs = [
                np.searchsorted((ladder[1:] + ladder[:-1]) / 2, values[t])
                for t, ladder in zip((up, down), ladders, strict=True)
            ]
            rise = np.r_[np.diff(ladders[0]), np.nan][rungs[0]]
            fall = -np.r_[np.nan, np.diff(ladders[1])][rungs[1]]
            ratio = rise * variables.scale[up] / (fall * variables.scale[down])
            units = np.flatnonzero(np.abs(ratio + 1) < 1e-6)
            steps = np.array([rise[units], fall[units]])
            touched = np.flatnonzero(np.isin(rows, (up, down)).any(axis=1))
            used, places = np.unique(rows[touched], return_inverse=True)
            local = values[used][:, units]
            before = local[places[:, 0]] * local[places[:, 1]] * local[places[:, 2]]
            local[np.searchsorted(used, (up, down))] += steps
            changes = local[places[:, 0]] * local[places[:, 1]] * local[places[:, 2]] - before
            moved = steps.T @ basis[[up, down]]
            offset = np.vecdot(moved, drift.coefficients[block][units] + moved @ drift.slope / 2)
            self.moves.append(_Moves((up, down), steps, units, touched, changes, offset))

    def derivatives(self, theta: Array) -> tuple[Array, Array]:
        """The loss's Hessian and gradient."""
        hessian = np.zeros((self.count, self.count))
        gradient = np.zeros(self.count)
        for move in self.moves:
            chances = move.chances(theta)
            gradient[move.terms] += move.changes @ chances
            spread = move.changes * (chances * (1 - chances))
            hessian[np.ix_(move.terms, move.terms)] += spread @ move.changes.T
        return hessian / _PARTNERS, gradient / _PARTNERS

    def scores(self, theta: Array) -> tuple[Array, Array, Array]:
        """Each unit's gradient, (terms, units), and the residuals and sums of `Coefficients`."""
        scores = np.zeros((self.count, self.shape[1]))
        residuals = np.zeros(self.shape)
        cross = np.zeros((self.shape[0], self.shape[0]))
        for move in self.moves:
            chances = move.chances(theta) / _PARTNERS
            scores[np.ix_(move.terms, move.units)] += move.changes * chances
            residuals[np.ix_(np.array(move.outcomes), move.units)] += move.steps * chances
            cross[move.outcomes] += move.steps.prod(axis=0) @ chances
        return scores, residuals, cross + cross.T
