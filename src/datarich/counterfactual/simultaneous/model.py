"""The distribution of a unit's outcomes given its interventions, covariates and own parameters."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from datarich.core.arrays import Array
from datarich.counterfactual.simultaneous.full_conditional import Field, Site, site
from datarich.counterfactual.simultaneous.terms import ONE, Term, pairs, term
from datarich.counterfactual.simultaneous.variables import Variables
from datarich.panel_models.absorption import summing

_BLOCK = 8192  # units at a time, to stay in the processor's cache
_SPARSE_ROW = 0.25  # With fewer neighbours than this share, picking them out is faster.


@dataclass(frozen=True)
class Model:
    """The log density is theta'terms + c'D'y, in the units of `variables`, with D the `basis`.

    A state is an array like the variables' `values`, with a column for each unit or chain.
    """

    variables: Variables
    terms: list[Term]
    theta: Array
    basis: Array

    @classmethod
    def from_matrix(
        cls, variables: Variables, interactions: Array, field: Array, basis: Array
    ) -> "Model":
        """From the Theta of eq. 3.4, and the part of theta that all units share."""
        linked = pairs(interactions != 0)
        theta = [interactions[t, u] * (1 + (t != u)) for t, u, _ in linked]
        return cls(variables, [*map(term, range(len(field))), *linked], np.r_[field, theta], basis)

    @cached_property
    def _rows(self) -> tuple[Array, Array]:
        """The terms, and how many outcomes each has among its factors."""
        rows = np.array(self.terms)
        return rows, ((rows != ONE) & (rows < self.variables.p_y)).sum(axis=1)

    @cached_property
    def quadratic(self) -> Array:
        """The matrix Phi(y, y)."""
        (rows, degree) = self._rows
        p = self.variables.p_y
        both = (degree == 2) & (rows[:, 2] == ONE)
        matrix = np.zeros((p, p))
        matrix[rows[both, 0], rows[both, 1]] = self.theta[both]
        return (matrix + matrix.T) / 2

    @property
    def proper(self) -> bool:
        """Whether the density falls off in every direction that has no bound."""
        endless = [not where.bounded for where in self.variables.ranges]
        return np.linalg.eigvalsh(self.quadratic[np.ix_(endless, endless)]).max(initial=-1) < 0

    @cached_property
    def coupling(self) -> Array:
        """How each outcome moves the others' linear fields, by the second-order terms."""
        return 2 * (self.quadratic - np.diag(np.diag(self.quadratic)))

    @cached_property
    def _sites(self) -> list[tuple[Array | slice, list[tuple[int, float, int, int]]]]:
        """Each outcome's neighbours, and its other terms as (power, coefficient, row, row)."""
        rows, degree = self._rows
        higher: list[list[tuple[int, float, int, int]]] = [[] for _ in self.coupling]
        for j in np.flatnonzero((degree > 1) & (rows[:, 2] != ONE)):
            for t in set(self.terms[j][: degree[j]]):
                u, w, _ = term(*(row for row in self.terms[j] if row != t))
                higher[t].append((self.terms[j].count(t), self.theta[j], u, w))
        p = len(higher)
        near = (
            np.flatnonzero(r) if np.count_nonzero(r) < _SPARSE_ROW * p else slice(p)
            for r in self.coupling
        )
        return list(zip(near, higher, strict=True))

    def fields(self, state: Array, coefficients: Array) -> Array:
        """The (p_y, units) part of the linear fields that no outcome enters."""
        (rows, degree) = self._rows
        p = self.variables.p_y
        weights = np.zeros((p, len(state)))
        plain = (degree == 1) & (rows[:, 2] == ONE)
        weights[rows[plain, 0], rows[plain, 1]] = self.theta[plain]
        rest = (degree == 1) & ~plain
        t, u, w = rows[rest].T
        third = summing(t, p, self.theta[rest]) @ (state[u] * state[w])
        return weights[:, p:] @ state[p:] + third + self.basis @ coefficients.T

    def sweep(
        self, state: Array, fields: Array, uniform: Array | None = None, *, smooth: bool = False
    ) -> Iterator[tuple[Array, Site]]:
        """For each outcome in turn, its neighbours' field and its conditional distribution.

        With (p_y, units) `uniform` numbers it is a Gibbs sweep, which changes the state.
        """
        for t, (near, higher) in enumerate(self._sites):
            local_field = self.coupling[t, near] @ state[near]
            powers: list[Field] = [0.0, self.quadratic[t, t], 0.0]
            for power, coefficient, u, w in higher:
                powers[power - 1] += coefficient * (1 if u == ONE else state[u] * state[w])
            chance = None if uniform is None else uniform[t]
            linear = fields[t] + local_field + powers[0]
            one = site(
                self.variables.ranges[t], linear, powers[1], powers[2], chance, smooth=smooth
            )
            if uniform is not None:
                state[t] = one.draw
            yield local_field, one

    def conditionals(self, state: Array, fields: Array) -> tuple[Array, Array]:
        """Each outcome's mean and variance given the others, both (p_y, units)."""
        means = np.empty_like(fields)
        variances = np.empty_like(fields)
        for start in range(0, fields.shape[1], _BLOCK):
            block = slice(start, start + _BLOCK)
            for t, (_, one) in enumerate(self.sweep(state[:, block], fields[:, block])):
                means[t, block] = one.mean
                variances[t, block] = one.variance
        return means, variances

    def run(self, state: Array, fields: Array, uniform: Array, *, smooth: bool = False) -> None:
        """A Gibbs sweep."""
        for _ in self.sweep(state, fields, uniform, smooth=smooth):
            pass
