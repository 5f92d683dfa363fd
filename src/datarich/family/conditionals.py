"""Holding a fitted family to the data, one coordinate at a time, with no normalising integral."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from datarich.core.arrays import Array
from datarich.distributions.basis import Basis
from datarich.distributions.supports import Box, Region
from datarich.family.lattices import Lattices, alternatives, site_logits, sites, softmax
from datarich.family.rounding import dithered, rounding_steps

_ROWS = 3000  # in which any misfit that shows in a plot is significant
_POINTS = 48  # of a lattice, at the least
_VALUES = 4_000_000  # of statistics, held at a time
_DEGREE = 4  # of Neyman's smooth test, which then sees the first four moments
# Rows expected beyond one end of the data, or beyond each. Chance leaves none under 1% of the time,
# and limits that are then drawn in needlessly cost little.
_UNSEEN = 5
_UNSEEN_AT_BOTH = 2.5
_EDGE_ROWS = 20
_TAPERING = 2.5  # If the model expects so many times the rows at an edge, the data fade there.


class Conditional(NamedTuple):
    """A site's (alternatives, n) first coordinates and chances, and which one was `observed`."""

    at: slice
    continuous: bool
    values: Array
    chances: Array
    observed: Array


def some_rows(x: Array) -> Array:
    return x if len(x) <= _ROWS else x[np.random.default_rng(0).choice(len(x), _ROWS, False)]


def conditionals(basis: Basis, point: Array, x: Array, lattices: Lattices) -> Iterator[Conditional]:
    """Each site's distribution given the other coordinates, on a lattice through its own value."""
    lattices = lattices._replace(points=lattices.points.clip(min=_POINTS))
    for site in sites(basis.support):
        at = site[0]
        parts = []
        size = len(x) * basis.involving(at).sum() * lattices.points[at.start]
        for rows in np.array_split(x, 1 + size // _VALUES):
            values, inside = alternatives(rows, site, lattices)
            chances = softmax(site_logits(basis, point, rows, at, values, inside))[0]
            distance = np.where(inside, np.abs(values - rows[:, at]).sum(axis=2), np.inf)
            parts.append((values[..., 0], chances, distance.argmin(axis=0)))
        merged = (np.concatenate(part, axis=-1) for part in zip(*parts, strict=True))
        yield Conditional(at, isinstance(site[2], Region), *merged)


def log_scores(basis: Basis, point: Array, x: Array, lattices: Lattices) -> Array:
    """For each row, the sum over its coordinates of their log densities given the others."""
    total = np.zeros(len(x))
    for site in conditionals(basis, point, x, lattices):
        total += np.log(site.chances[site.observed, np.arange(len(x))].clip(min=1e-300))
        if site.continuous:
            total -= np.log(np.diff(site.values, axis=0).max(axis=0).clip(min=1e-300))
    return total


def misfit(basis: Basis, point: Array, data: Array) -> tuple[float, int]:
    """The p-value that the model is right, and the coordinate that departs the most.

    A coordinate's rank in its own distribution is uniform, whatever the others are. So Legendre's
    polynomials of it have mean zero (Neyman, 1937), alone and times another coordinate's square.
    Fitting only makes them smaller, so the test is conservative.
    """
    from scipy.special import ndtr

    x = dithered(basis.support, some_rows(data))
    rng = np.random.default_rng(0)
    rows = np.arange(len(x))
    squares = (x.argsort(axis=0).argsort(axis=0) / len(x) - 0.5) ** 2
    squares = (squares - squares.mean(axis=0)) / squares.std(axis=0)
    largest = np.zeros(x.shape[1])
    tests = 0
    for site in conditionals(basis, point, x, Lattices.around(x)):
        own = site.chances[site.observed, rows]
        rank = site.chances.cumsum(axis=0)[site.observed, rows] - rng.random(len(x)) * own
        terms = np.polynomial.legendre.legvander(2 * rank - 1, _DEGREE)[:, 1:]
        terms *= np.sqrt(2 * np.arange(1, _DEGREE + 1) + 1)
        sums = np.r_[terms.sum(axis=0), (terms[:, :2].T @ np.delete(squares, site.at, 1)).ravel()]
        largest[site.at.start] = np.abs(sums).max() / np.sqrt(len(x))
        tests += len(sums)
    return float(min(2 * tests * ndtr(-largest.max()), 1)), int(largest.argmax())


def abrupt_ends(basis: Basis, point: Array, data: Array) -> Array:
    """(2, dim): whether the data stop dead short of a box's lower and upper limits.

    They do if the model expects many rows beyond them, and about as many as there are just inside.
    """
    x = some_rows(data)
    half = rounding_steps(basis.support, x) / 2
    found = np.zeros((2, x.shape[1]), bool)
    boxed = {
        i
        for at, p in basis.support.blocks()
        if isinstance(p, Box)
        for i in range(at.start, at.stop)
    }
    if len(x) < 2 * _EDGE_ROWS or not boxed:
        return found
    for site in conditionals(basis, point, x, Lattices.around(x)):
        i = site.at.start
        if i not in boxed:
            continue
        unseen = np.zeros(2)
        for end, sign in enumerate((-1, 1)):
            ordered = np.sort(sign * x[:, i])
            beyond = sign * site.values > ordered[-1] + half[i]
            near = ~beyond & (sign * site.values >= ordered[-_EDGE_ROWS] - half[i])
            fading = site.chances[near].sum() > _TAPERING * (ordered >= ordered[-_EDGE_ROWS]).sum()
            unseen[end] = site.chances[beyond].sum() * (not fading)
        found[:, i] = (unseen > _UNSEEN) | (unseen > _UNSEEN_AT_BOTH).all()
    return found
