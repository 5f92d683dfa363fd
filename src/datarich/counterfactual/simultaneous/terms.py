"""The shared terms of the log density: products of up to three variables (eqs. 3.4 and 3.22)."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np

from datarich.core.arrays import Array
from datarich.panel_models.absorption import summing

ONE = -1  # the row of ones
Term = tuple[int, int, int]


def term(*rows: int) -> Term:
    """The product of these rows of the variables, in its one spelling."""
    first, second, third = [*sorted(int(row) for row in rows if row != ONE), ONE, ONE, ONE][:3]
    return first, second, third


def pairs(mask: Array) -> list[Term]:
    """The products of an outcome and a variable that a (p_y, rows) mask marks."""
    return list(dict.fromkeys(term(t, row) for t, row in np.argwhere(mask)))


def triples(linked: Iterable[Term], p_y: int) -> list[Term]:
    """The third-order terms whose every product of an outcome and another variable is linked."""
    near: dict[int, set[int]] = defaultdict(set, {t: {t} for t in range(p_y)})
    for first, second, _ in linked:
        near[first].add(second)
        near[second].add(first)
    found = {
        term(t, u, w)
        for t in range(p_y)
        for u, w in itertools.combinations_with_replacement(sorted(near[t]), 2)
        if u >= p_y or w in near[u]
    }
    return sorted(found)


def distinct(terms: Iterable[Term], highest_powers: Array) -> list[Term]:
    """Without powers that a variable has too few values for, such as the square of a flag."""
    return [
        rows
        for rows in terms
        if all(rows.count(row) <= highest_powers[row] for row in rows if row != ONE)
    ]


def orderings(rows: Term) -> int:
    """How many entries of the thesis's symmetric matrices and tensors stand for this term."""
    return len(set(itertools.permutations(row for row in rows if row != ONE)))


def natural_map(terms: list[Term], centre: Array, scale: Array) -> Array:
    """The matrix that takes coefficients of standardized variables to those of natural ones."""
    place = {rows: j for j, rows in enumerate(terms)}
    matrix = np.zeros((len(terms), len(terms)))
    for j, rows in enumerate(terms):
        factors = [row for row in rows if row != ONE]
        parts: Counter[Term] = Counter()
        for kept in itertools.product([True, False], repeat=len(factors)):
            constants = np.where(kept, 1, -centre[factors]) / scale[factors]
            parts[term(*itertools.compress(factors, kept))] += constants.prod()
        for lower, weight in parts.items():
            if lower in place:
                matrix[place[lower], j] = weight
    return matrix


class Derivatives:
    """The terms' derivatives in some outcomes, by the product rule, one entry for each factor.

    Entry e is the derivative of `term[e]` in `outcome[e]`: the product of rows `left[e]` and
    `right[e]`.
    """

    def __init__(self, terms: list[Term], outcomes: Array) -> None:
        rows = np.array(terms)
        self.term, place = np.nonzero(np.isin(rows, outcomes))
        self.outcome, self.left, self.right = (rows[self.term, (place + i) % 3] for i in range(3))
        self._third = np.flatnonzero((self.left != ONE) & (self.right != ONE))
        self._only = np.where(self.left == ONE, self.right, self.left)

    def at(self, values: Array) -> Array:
        entries = values[self._only]
        entries[self._third] *= values[self.right[self._third]]
        return entries

    def gradient(self, theta: Array, entries: Array, p_y: int) -> Array:
        """The (p_y, units) derivatives of the log density, from the entries' values."""
        return summing(self.outcome, p_y, theta[self.term]) @ entries
