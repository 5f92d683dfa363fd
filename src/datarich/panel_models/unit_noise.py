"""Each unit's own noise, from a short history, steadied by that of the others (Smyth, 2004).

If true variances are v d / chi2(d), and a unit's estimate s has n degrees of freedom, then its
errors over the root of (d v + n s) / (d + n) are Student's, with d + n.
"""

import numpy as np

from datarich.core.arrays import Array, varies

_FLOOR = 0.05  # of the mean variance, so that units whose outcome never moves do not set d
_PRIOR_DF = np.geomspace(1, 200, 60)


def shrunk(squares: Array, df: Array, typical: float, prior_df: float) -> Array:
    """(d v + n s) / (d + n), from each unit's sum of `squares`, n s."""
    return (prior_df * typical + squares) / (prior_df + df)


def moderated_by_size(variances: Array, df: Array, sizes: Array) -> tuple[Array, Array]:
    """Toward a power of their `sizes` from -1 to 0, as a larger population has less noise."""
    seen = (df > 0) & (variances > 0) & (sizes > 0)
    if seen.sum() < 3 or not varies(sizes[seen]):
        return moderated(variances, df)
    power = np.polyfit(np.log(sizes[seen]), np.log(variances[seen]), 1)[0]
    trend = np.where(sizes > 0, sizes / sizes[seen].mean(), 1) ** np.clip(power, -1, 0)
    steadied, df = moderated(variances / trend, df)
    return steadied * trend, df


def moderated(variances: Array, df: Array) -> tuple[Array, Array]:
    """The variances up to a factor, and their df. The logs' moments give d and v."""
    from scipy.special import digamma, polygamma

    seen = df > 0
    if seen.sum() < 3 or not variances[seen].any():
        return np.ones(len(df)), np.full(len(df), _PRIOR_DF[-1])
    variances = variances / variances[seen].mean() + _FLOOR
    half, which = np.unique(df[seen] / 2, return_inverse=True)
    logs = np.log(variances[seen]) + (np.log(half) - digamma(half))[which]
    beyond_chance = logs.var(ddof=1) - polygamma(1, half)[which].mean()
    d = _PRIOR_DF[np.abs(polygamma(1, _PRIOR_DF / 2) - beyond_chance).argmin()]
    typical = np.exp(logs.mean() + digamma(d / 2) - np.log(d / 2))
    return shrunk(df * variances, df, typical, d), d + df
