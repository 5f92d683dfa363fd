"""Tables for any number of units. The panels have heavy tails, unequal noise and some memory."""

import numpy as np
import pandas as pd

from datarich.core.arrays import Array


def _rng() -> np.random.Generator:
    return np.random.default_rng(4)


def _panel(rng: np.random.Generator, a: Array, factors: Array | None = None) -> pd.DataFrame:
    units, periods = a.shape
    noise = rng.standard_t(6, a.shape) * rng.uniform(0.5, 1.5, (units, 1))
    for period in range(1, periods):
        noise[:, period] += 0.2 * noise[:, period - 1]
    y = 50 + 3 * rng.normal(size=(units, 1)) + rng.normal(size=periods) + a + noise
    if factors is not None:
        y += factors @ rng.normal(size=(factors.shape[1], periods))
    unit, period = np.indices(a.shape).reshape(2, -1)
    columns = {"unit": unit, "period": period + 1, "a": a.ravel(), "y": y.ravel().round(4)}
    first = np.where(a.any(axis=1), a.argmax(axis=1) + 1, 0)
    return pd.DataFrame(columns).assign(first=first[unit])


def _adoption(starts: Array, periods: int) -> Array:
    return (np.arange(periods) >= starts[:, None]).astype(int)


def untreated(units: int) -> pd.DataFrame:
    return _panel(_rng(), np.zeros((units, 52), int))


def few_adopt(units: int) -> pd.DataFrame:
    """Three in ten, in five cohorts."""
    rng = _rng()
    starts = np.where(np.arange(units) % 10 < 3, rng.integers(8, 13, units), 99)
    return _panel(rng, _adoption(starts, 15))


def all_adopt(units: int) -> pd.DataFrame:
    rng = _rng()
    return _panel(rng, _adoption(rng.integers(10, 60, units), 60))


def confounded_adoption(units: int) -> pd.DataFrame:
    rng = _rng()
    factors = rng.normal(size=(units, 2))
    adopts = factors[:, 0] + rng.normal(size=units) > 0.3
    return _panel(rng, _adoption(np.where(adopts, rng.integers(14, 26, units), 99), 30), factors)


def switching(units: int) -> pd.DataFrame:
    rng = _rng()
    factors = rng.normal(size=(units, 2))
    a = factors @ rng.normal(size=(2, 48)) / 3 + rng.normal(size=(units, 48)) > 0.4
    return _panel(rng, a.astype(int), factors)


def doses(units: int) -> pd.DataFrame:
    rng = _rng()
    return _panel(rng, (rng.normal(size=(units, 1)) + rng.normal(size=(units, 24))).round(3))


def simultaneous(units: int) -> pd.DataFrame:
    rng = _rng()
    a = rng.uniform(-1, 1, (units, 12))
    frame = _panel(rng, a)
    return frame.assign(y=(a + rng.normal(size=(units, 1)) + rng.normal(size=a.shape)).ravel())


def bounded(units: int) -> pd.DataFrame:
    """Eight variables between -1 and 1, each of which follows the one before."""
    values = _rng().normal(size=(units, 8))
    for column in range(1, 8):
        values[:, column] += 0.4 * values[:, column - 1]
    return pd.DataFrame(np.tanh(values / 2).round(4)).add_prefix("x")
