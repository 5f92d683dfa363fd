"""Checking a sample against its family."""

from typing import Any

import numpy as np

from datarich.core.alignment import align
from datarich.core.arrays import Array, as_columns, as_pandas
from datarich.core.errors import EstimationError, InputError, listing
from datarich.distributions.basis import Basis
from datarich.distributions.supports import Box
from datarich.family.model import Family

# A pile on a bound is ignored up to this many rows, or this share of them, or this many times the
# largest pile inside, which rounding made.
_CHANCE_PILE = 5
_SMALL_SHARE = 0.005
_ROUNDING_PILE = 3
ROWS_TO_SPAN = 20  # for each statistic, among which independent ones nearly always show as such


def read_sample(data: Any, family: Family) -> tuple[Array, list[str]]:
    """The (n, dim) points and their columns' names."""
    support = family.support
    data = as_pandas(data)
    if support.labels is not None:
        data = align(data, "x", None, support.labels)
    x = as_columns(data, "x")
    if x.shape[1] != support.dim:
        raise InputError(f"x has {x.shape[1]} columns, but the support has {support.dim}")
    variables = [str(name) for name in getattr(data, "columns", ())]
    variables = variables or [f"x{i}" for i in range(support.dim)]
    for at, part in support.blocks():
        outside = np.flatnonzero(~part.contains(x[:, at]))
        if outside.size:
            rows = data.index[outside] if hasattr(data, "iloc") else outside
            raise InputError(f"{listing(variables[at])}: outside {part!r} in rows {listing(rows)}")
        if isinstance(part, Box):
            for arguments in zip(variables[at], x[:, at].T, part.lower, part.upper, strict=True):
                _check_uncensored(*arguments)
    if len(x) <= len(family.basis):
        raise InputError(f"x has {len(x)} rows, too few for {len(family.basis)} parameters")
    return x, variables


def _check_uncensored(name: str, values: Array, lower: float, upper: float) -> None:
    """A density puts no mass on a bound, beyond what rounding puts on every value."""
    for bound in (lower, upper):
        piled = np.count_nonzero(values == bound)
        if piled > max(_CHANCE_PILE, _SMALL_SHARE * len(values)):
            inner = np.unique(values[(values > lower) & (values < upper)], return_counts=True)[1]
            if piled > _ROUNDING_PILE * inner.max(initial=0):
                raise InputError(
                    f"{name} is exactly {bound:g} in {piled:,} of {len(values):,} rows, so it is "
                    "censored or discrete there, which no density fits; leave those rows out, "
                    "or use a FiniteSet"
                )


def check_statistics(basis: Basis, x: Array, names: list[str]) -> None:
    """Refuse statistics that determine each other, whose parameters cannot be told apart."""
    # Independence in some of the rows implies it in all, and is quicker to see.
    for rows in (x[: ROWS_TO_SPAN * len(basis)], x):
        covariance = basis.moments(rows)[1]
        size = np.sqrt(np.diag(covariance).clip(min=1e-300))
        values, vectors = np.linalg.eigh(covariance / np.outer(size, size))
        if values[0] >= 1e-12:
            return
    involved = np.linalg.norm(vectors[:, values < 1e-12], axis=1) > 1e-5
    raise EstimationError(
        "these statistics are constant or redundant in the data, as when some combination of "
        f"values never occurs: {listing(np.array(names)[involved], 20)}"
    )
