"""Exact sampling by rejection."""

from collections.abc import Callable

import numpy as np

from datarich.core.arrays import Array
from datarich.core.errors import InputError

MIN_ACCEPTANCE = 1e-4
_ROUND = 16_384


def rejection_sample(
    propose: Callable[[int, np.random.Generator], Array],
    log_acceptance: Callable[[Array], Array],
    n: int,
    rng: np.random.Generator,
) -> Array:
    """n draws, keeping each proposal x with probability exp(log_acceptance(x))."""
    kept: list[Array] = []
    count = 0
    while count < n:
        proposals = propose(_ROUND, rng)
        accepted = log_acceptance(proposals) >= -rng.standard_exponential(_ROUND)
        kept.append(proposals.T.compress(accepted, axis=1)[:, : n - count])
        count += kept[-1].shape[1]
        if len(kept) >= 64 and count < min(n, MIN_ACCEPTANCE * _ROUND * len(kept)):
            raise InputError(
                f"the distribution is too concentrated to sample by rejection: {count} of "
                f"{_ROUND * len(kept):,} proposals were accepted"
            )
    return np.concatenate(kept, axis=1).T
