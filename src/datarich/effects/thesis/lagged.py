"""The doubly robust estimator for lagged effects, as appendix 4.I writes it."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from datarich.core.arrays import Array, as_rows, check_count
from datarich.core.errors import EstimationError, InputError
from datarich.core.inference import Estimates
from datarich.core.sandwich import cluster_sums
from datarich.data.panel import Panel, check_panel
from datarich.effects.fit import lagged_effects
from datarich.effects.thesis.crossfit import CrossFittedSVD, chosen_ranks
from datarich.effects.thesis.tall_wide import tall_wide

_LEAST_PERIODS = 12  # for a third that shows alpha, and a third that shows the factors


def _first_alpha(panel: Panel, periods: int) -> tuple[Array, Array]:
    """From so many periods, with the units' shares of its error."""
    early = panel.subset(np.ones(panel.shape[0], bool), np.arange(panel.shape[1]) < periods)
    estimator = lagged_effects(early)._estimator
    if estimator.sequences is None:
        raise EstimationError(
            f"the first {periods} periods cannot show alpha: {estimator.refusal}. State `alpha`, "
            "or use lagged_effects on the whole panel"
        )
    return estimator.sequences.carry_over.alpha, estimator.sequences.carry_over.influence


def _last_columns(matrix: Array, rank: int, terms: int) -> Array:
    """Cross-Fitted-MC's estimates in them, with each half of the units hidden there in turn."""
    estimate = np.empty((len(matrix), terms))
    half = len(matrix) // 2
    for rows in (slice(half), slice(half, None)):
        hidden = matrix.copy()
        hidden[rows, -terms:] = np.nan
        estimate[rows] = tall_wide(hidden, rank)[rows, -terms:]
    return estimate


def _check(panel: Panel) -> None:
    rows = check_panel(panel)
    panel.require_binary("treatment", rows, rows.treatments)
    panel.require_even_steps()
    given = panel.covariate_names, rows.weights is not None, rows.groupings, panel.arm_names
    if any(given) or rows.exposure is not None:
        raise InputError("eq. 4.93 takes no covariates, weights, groups, arms or exposure")
    if panel.missing.any() or panel.shape[1] < _LEAST_PERIODS:
        raise InputError(
            f"eq. 4.93 needs no missing cell and {_LEAST_PERIODS} periods; use lagged_effects"
        )


def lagged_doubly_robust(
    panel: Panel,
    *,
    alpha: ArrayLike | None = None,
    terms: int | None = None,
    ranks: tuple[int, int, int] | None = None,
    clip: float = 0.05,
    level: float = 0.95,
) -> pd.DataFrame:
    """Estimate the effect of always against never treating on the last outcome, by eq. 4.93.

    The first measurement is the initial outcome. The nuisances are those of Cross-Fitted-SVD. The
    thesis gives no interval; this one is Theorem 4.2's for each term, with the error of alpha.

    Args:
        panel: A complete one, whose treatment is 0 or 1.
        alpha: The share of an outcome that carries over: one number, or that for control and that
            for treatment. By default `lagged_effects` finds it in the first third of the periods.
        terms: J, the last periods that enter. By default it is log N / log(1 / alpha), within a
            third of the periods.
        ranks: As for `CrossFittedSVD`. By default they are chosen from the data.
        clip: Propensities are clipped to [clip, 1 - clip].
        level: That of the interval.

    Returns:
        One row, with the `terms` and the two alphas that were used.
    """
    _check(panel)
    settings = CrossFittedSVD(ranks, clip)
    n, m = panel.shape
    first = m // 3 if alpha is None else 1
    shares, influence = _first_alpha(panel, first) if alpha is None else (alpha, np.zeros((n, 2)))
    shares = as_rows(shares, "alpha").ravel()
    if len(shares) > 2 or np.abs(shares).max() >= 1:
        raise InputError(f"alpha must be one or two numbers between -1 and 1, not {shares}")
    shares = np.resize(shares, 2)
    slowest = max(np.abs(shares).max(), 1 / n)
    terms = min(int(np.ceil(np.log(n) / -np.log(slowest))), m // 3) if terms is None else terms
    check_count(terms, "terms")
    if terms > m - first - 2:
        raise InputError(f"terms must be at most {m - first - 2}, to leave periods for the factors")

    a = panel.treatments[:, first:]
    y, last = panel.outcomes[:, first:], panel.outcomes[:, first - 1 : -1]
    residuals = [(y - share * last) * arm for share, arm in zip(shares, (1 - a, a), strict=True)]
    used = settings.ranks or chosen_ranks([a, *residuals], m - first - terms)
    p = _last_columns(a, used[0], terms).clip(clip, 1 - clip)
    lags = np.arange(terms)[::-1]
    effect = 0.0
    scores = np.zeros(n)
    for arm, (sign, chance) in enumerate(((-1, 1 - p), (1, p))):
        fitted = _last_columns(residuals[arm], used[1 + arm], terms) / chance
        weights = (a[:, -terms:] == arm) / chance
        corrections = weights * (residuals[arm][:, -terms:] - fitted)
        means = (fitted + corrections).mean(axis=0)
        powers = shares[arm] ** lags
        initial = panel.outcomes[:, 0].mean()
        effect += sign * (shares[arm] ** (m - 1) * initial + powers @ means)
        slope = (lags * shares[arm] ** (lags - 1).clip(min=0)) @ means
        slope -= powers @ last[:, -terms:].mean(axis=0)
        scores += sign * (corrections @ powers / n + slope * influence[:, arm])
    totals = cluster_sums(scores[:, None], panel.clusters)
    columns = Estimates.from_scores(np.array([effect]), totals, small_sample=True).interval(level)
    left_out = slowest**terms
    note = f"the earlier periods, which are left out, have {left_out:.0%} of the weight"
    return pd.DataFrame(columns, pd.Index(["always - never"], name="contrast")).assign(
        terms=terms,
        alpha_control=shares[0],
        alpha_treated=shares[1],
        note=note if left_out >= 0.01 else "",
    )
