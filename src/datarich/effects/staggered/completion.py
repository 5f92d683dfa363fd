"""Filling in a history's missing outcomes, by EM for a Gaussian with any covariance."""

from dataclasses import dataclass

import numpy as np

from datarich.core.arrays import Array
from datarich.data.observations import Observations
from datarich.panel_models.two_way import TwoWay

# The result only serves to fit the loadings, for which these steps are enough.
_EM_STEPS = 12
_PRIOR_UNITS = 0.25  # with independent noise, for each period; they matter when units are few


@dataclass(frozen=True)
class Completed:
    """Outcomes that are `filled` with conditional means, the mean conditional covariance, which
    those leave `unseen`, and the share of the cells that were `known`.
    """

    filled: Array
    unseen: Array
    known: float


def _unit_and_period_effects(outcomes: Array) -> Array:
    """Their sum in every cell, from which EM starts."""
    every = Observations.of_table(np.zeros(outcomes.shape))
    known = Observations.of_table(outcomes)
    return TwoWay(known).predict(known.outcomes[:, None], every).reshape(outcomes.shape)


def complete(outcomes: Array) -> Completed:
    """From (units, periods) outcomes with NaN.

    With precision P, a unit's missing part m has covariance (P_mm)^-1, and its mean is reached by
    subtracting (P_mm)^-1 (P y)_m from any values. A unit's level has a flat prior, so P 1 = 0.
    """
    missing = np.isnan(outcomes)
    units, periods = outcomes.shape
    if not missing.any():
        return Completed(outcomes, np.zeros((periods, periods)), 1.0)
    additive = _unit_and_period_effects(outcomes)
    filled = np.where(missing, additive, outcomes)
    noise = np.mean((filled - additive)[~missing] ** 2) + 1e-10 * np.diff(filled).var() + 1e-100
    prior = noise * _PRIOR_UNITS * periods / units * np.eye(periods)

    # Each unit's missing periods, padded to one length so that all are solved at once.
    rows = np.flatnonzero(missing.any(axis=1))
    gaps = np.argsort(~missing[rows], axis=1, kind="stable")[:, : missing.sum(axis=1).max()]
    real = missing[rows[:, None], gaps]
    both = real[:, :, None] & real[:, None]
    pairs = gaps[:, :, None] * periods + gaps[:, None]
    padding = np.eye(gaps.shape[1]) / noise

    unseen = np.diag(noise * missing.mean(axis=0))
    for _ in range(_EM_STEPS):
        centred = filled - filled.mean(axis=0)
        centred -= centred.mean(axis=1, keepdims=True)
        precision = np.linalg.inv(centred.T @ centred / units + unseen + prior)
        of_level = precision.sum(axis=0)
        precision -= np.outer(of_level, of_level) / of_level.sum()
        covariance = np.linalg.inv(np.where(both, precision.ravel()[pairs], padding)) * both
        gradient = np.take_along_axis(centred[rows] @ precision, gaps, axis=1)
        filled[rows[:, None], gaps] -= (covariance @ gradient[..., None])[..., 0]
        unseen = np.bincount(pairs.ravel(), covariance.ravel(), periods**2) / units
        unseen = unseen.reshape(periods, periods)
    return Completed(filled, unseen, 1 - missing.mean())
