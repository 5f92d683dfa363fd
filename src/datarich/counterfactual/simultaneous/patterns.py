"""Which variables touch which outcomes, and the known vectors of the units' parameters."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from datarich.core.arrays import Array, as_columns, as_matrix, check_count
from datarich.core.errors import EstimationError, InputError, listing
from datarich.counterfactual.simultaneous.variables import Variables

BLOCKS = ("outcome", "intervention", "covariate")
_UNLIKE = 1.5  # the ratio of spreads past which outcomes are taken to be in different units
_UNBOUNDED_RANGE = 4  # standard deviations that stand for the range of an outcome with no bounds


@dataclass(frozen=True)
class Pattern:
    """Masks in the shape of Theta: entries that are `kept`, and those `open` to a search.

    Entries at the same lag of the same variable share a positive number in `bands`.
    """

    kept: Array
    open: Array
    bands: Array
    assumed: tuple[str, ...]  # the blocks that are taken to be sparse


def make_pattern(variables: Variables, stated: list[Any]) -> Pattern:
    """`stated` holds None, a number of lags or a mask for each of the `BLOCKS`."""
    p = variables.p_y
    widths = p, variables.p_a, len(variables.scale) - p - variables.p_a
    kept = []
    free = []
    bands = []
    assumed = []
    start = 0
    for block, width, given in zip(BLOCKS, widths, stated, strict=True):
        columns = np.arange(width)
        aligned = width % p == 0
        lags = np.arange(p)[:, None] - columns % p
        if block == "outcome":
            lags = np.abs(lags)
        mask = aligned & (lags == 0) if given is None else _mask(given, block, lags, aligned)
        kept.append(mask | mask.T | (lags == 0) if block == "outcome" else mask)
        free.append(~kept[-1] & (given is None))
        # In time, an intervention reaches back only through the outcome just before it.
        bands.append((aligned & (lags >= -1)) * (3 * (start + columns // p * p) + p + lags))
        assumed += [block] * bool(given is None and width)
        start += width
    return Pattern(np.hstack(kept), np.hstack(free), np.hstack(bands), tuple(assumed))


def _mask(given: Any, block: str, lags: Array, aligned: bool) -> Array:
    name = f"{block}_pattern"
    if isinstance(given, Integral):
        check_count(given, name, 0)
        if not aligned:
            raise InputError(
                f"{name} counts lags, so each {block} needs a column for each of the {len(lags)} "
                f"outcomes, but there are {lags.shape[1]}; give a mask"
            )
        return (lags >= 0) & (lags <= int(given))
    if np.shape(given) != lags.shape:
        raise InputError(f"{name} must be a number of lags or a mask of shape {lags.shape}")
    return as_matrix(given, name) != 0


def cosines(p: int, k: int) -> Array:
    """Make a basis for confounders that drift.

    Args:
        p: The number of periods.
        k: The number of vectors.

    Returns:
        A (p, k) matrix: a constant, and then ever faster cosines.
    """
    return np.cos(np.pi * np.outer(np.arange(p) + 0.5, np.arange(k)) / p)


def make_basis(variables: Variables, given: Any) -> Array:
    """The matrix D of Example 3.1 in the variables' units, with columns of size one.

    Each kind of outcome, continuous or with some set of levels, gets its own copy of the columns.
    """
    p = variables.p_y
    scale = variables.scale[: variables.p_y]
    if given is None:
        basis = _constant(variables)[:, None]
    else:
        basis = as_columns(given, "basis")
        if len(basis) != p:
            raise InputError(f"basis must have a row for each of {p} outcomes, not {len(basis)}")
        basis = basis * scale[:, None]
    parts = []
    for kind in np.unique(variables.kinds):
        rows = variables.kinds == kind
        part = (basis * rows[:, None])[:, basis[rows].any(axis=0)]
        part = part / np.abs(part).max(axis=0, initial=0)
        if part.shape[1] >= rows.sum():
            names = listing(variables.names[t] for t in np.flatnonzero(rows))
            raise EstimationError(
                f"each unit has {part.shape[1]} parameters of its own for the {rows.sum()} "
                f"outcomes {names}, so they explain any data and no effect is identified; use "
                "fewer vectors in the basis, or more outcomes of this kind"
            )
        if part.size and np.linalg.matrix_rank(part, rtol=1e-7) < part.shape[1]:
            raise InputError("a column of basis is a combination of the others")
        parts.append(part)
    if not basis.any():
        raise InputError("basis is all zero")
    return np.hstack(parts)


def unlike_units(variables: Variables) -> bool:
    """Whether unbounded outcomes differ so in spread that an equal tilt on all means nothing."""
    spreads = variables.scale[: variables.p_y][[not where.bounded for where in variables.ranges]]
    return bool(spreads.size and spreads.max() > _UNLIKE * spreads.min())


def _constant(variables: Variables) -> Array:
    """The same tilt on each outcome's range or, without bounds, in natural units if these agree."""
    scale = variables.scale[: variables.p_y]
    tilt = np.array([1 / (where.upper - where.lower) for where in variables.ranges])
    endless = tilt == 0
    if endless.any():
        tilt[endless] = (
            1 if unlike_units(variables) else scale[endless] / scale[endless].mean()
        ) / _UNBOUNDED_RANGE
    return tilt


def overlap(basis: Array, outcomes: Array) -> float:
    """The greatest share of a unit parameter's squared size that can lie on these outcomes."""
    return float(np.linalg.norm(np.linalg.qr(basis)[0][outcomes], 2) ** 2) if outcomes.any() else 0


def check_touches(variables: Variables, basis: Array, touches: Array) -> None:
    """Refuse if an intervention's outcomes, a column of `touches`, hold a whole unit parameter."""
    names = variables.names[variables.interventions]
    bad = [n for n, t in zip(names, touches.T, strict=True) if overlap(basis, t) > 1 - 1e-8]
    if bad:
        raise EstimationError(
            f"the effect of {listing(bad)} is not identified: it may move the outcomes exactly as "
            "a unit's own parameters do. State outcomes that it leaves alone in "
            "intervention_pattern, or use a smaller basis"
        )
