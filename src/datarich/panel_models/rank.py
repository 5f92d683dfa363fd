"""The one test of rank: whether an eigenvalue is larger than noise alone would give."""

import numpy as np

_MAX_FACTORS = 40  # Time grows as the square of their number.


def noise_edge(units: float, variables: float) -> float:
    """The limit for the top eigenvalue of the sample covariance of noise with variance one.

    It is the edge of the Marchenko-Pastur law, plus two of the Tracy-Widom scales by which that
    eigenvalue varies (Johnstone, 2001). With n units and d variables,

        (1 + sqrt(d / n))^2 (1 + 2 (1 / sqrt(n) + 1 / sqrt(d))^(1/3) / (sqrt(n) + sqrt(d))).
    """
    root_n, root_d = np.sqrt([units, variables])
    marchenko_pastur = (1 + root_d / root_n) ** 2
    tracy_widom = (1 / root_n + 1 / root_d) ** (1 / 3) / (root_n + root_d)
    return float(marchenko_pastur * (1 + 2 * tracy_widom))


def largest_rank(side: float) -> int:
    """For a table with this shorter side: two cells a factor, beyond a unit's effect and noise."""
    return int(max(min((side - 2) // 2, 2 * np.sqrt(side), _MAX_FACTORS), 0))


def rank_obstacle(shape: tuple[int, int], *ranks: int | None) -> str:
    """Why a table of this shape cannot have the ranks that are stated, if it cannot."""
    limit = largest_rank(min(shape))
    most = max(rank or 0 for rank in ranks)
    return f"rank {most} is above {limit}, the most that this panel supports" * (most > limit)


def nearby_ranks(used: int, limit: int) -> list[int]:
    """Zero, and those within two of the one used."""
    return sorted({0, *range(max(used - 2, 0), min(used + 2, limit) + 1)})
