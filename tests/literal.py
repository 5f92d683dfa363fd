"""The thesis's equations, transcribed with no thought for speed. Benchmarks use them too."""

import numpy as np


def tall_wide(s, rank):
    """Section 4.5.2.1, with full singular value decompositions."""
    rows, columns = ~np.isnan(s).any(axis=1), ~np.isnan(s).any(axis=0)
    u_tall, sigma_tall, v_tall = np.linalg.svd(s[:, columns], full_matrices=False)
    v_wide = np.linalg.svd(s[rows], full_matrices=False)[2][:rank].T
    shared = v_wide[columns]
    rotation = v_tall[:rank] @ shared @ np.linalg.inv(shared.T @ shared)
    return u_tall[:, :rank] @ np.diag(sigma_tall[:rank]) @ rotation @ v_wide.T


def cross_fitted(s, rank):
    n, m = s.shape
    estimate = np.empty((n, m))
    for rows in (slice(0, n // 2), slice(n // 2, n)):
        for columns in (slice(0, m // 2), slice(m // 2, m)):
            masked = s.astype(float)
            masked[rows, columns] = np.nan
            estimate[rows, columns] = tall_wide(masked, rank)[rows, columns]
    return estimate


def effects(y, a, ranks, clip):
    """Section 4.5.2.2, then eqs. 4.9 to 4.12 and 4.25."""
    p = np.clip(cross_fitted(a, ranks[0]), clip, 1 - clip)
    theta0 = cross_fitted(y * (1 - a), ranks[1]) / (1 - p)
    theta1 = cross_fitted(y * a, ranks[2]) / p
    dr1, dr0 = theta1 + (y - theta1) * a / p, theta0 + (y - theta0) * (1 - a) / (1 - p)
    variance = (y - theta1) ** 2 * a / p**2 + (y - theta0) ** 2 * (1 - a) / (1 - p) ** 2
    return {
        "oi": (theta1 - theta0).mean(axis=0),
        "ipw": (y * a / p - y * (1 - a) / (1 - p)).mean(axis=0),
        "estimate": (dr1 - dr0).mean(axis=0),
        "se": np.sqrt(variance.mean(axis=0) / len(y)),
    }


def screening_by_cvxpy(centred, norm, radius, symmetric):
    """Eq. 2.4 for (n, k1, k2) centred statistics, by a general conic solver."""
    import cvxpy as cp

    theta = cp.Variable(centred.shape[1:], symmetric=symmetric)
    size = {
        "frobenius": cp.norm(theta, "fro"),
        "max": cp.max(cp.abs(theta)),
        "nuclear": cp.normNuc(theta),
    }[norm]
    terms = cp.exp(-centred.reshape(len(centred), -1) @ cp.vec(theta, order="C"))
    cp.Problem(cp.Minimize(cp.sum(terms) / len(centred)), [size <= radius]).solve("CLARABEL")
    return theta.value


def screening_loss(centred, theta):
    return np.exp(-np.tensordot(centred, theta)).mean()


def unit_term(x, t, field, row):
    """The exponent of outcome t in eq. 3.11 with x_max = 1, for every unit."""
    others = np.arange(x.shape[1]) != t
    linear = (2 * x[:, others] * x[:, [t]]) @ row[np.flatnonzero(others)]
    return -(field * x[:, t] + linear) - row[t] * (x[:, t] ** 2 - 1 / 3)
