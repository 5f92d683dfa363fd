"""Panels in which nearly every cell is absent, and adoption that a few units undo."""

import tracemalloc

import numpy as np
import pandas as pd
import pyfixest
import pytest

import datarich as dr
from datarich.core.progress import listening

ROLES = {"unit": "unit", "measurement": "period", "treatment": "a", "outcome": "y"}


def windows(seed, units=1500, periods=120, rows=6, staggered=True):
    """The effect is 1 plus the event time, or 1 if treatment switches."""
    rng = np.random.default_rng(seed)
    times = rng.integers(periods - rows + 1, size=(units, 1)) + np.arange(rows)
    since = np.arange(rows) - rng.integers(2, 2 * rows, (units, 1))
    a = since >= 0 if staggered else rng.random(times.shape) < 0.4
    x = rng.normal(size=a.shape) + a
    noise = rng.normal(size=a.shape).cumsum(axis=1)
    y = rng.normal(size=periods)[times] + a * (1 + since * staggered) + x + noise
    columns = {"unit": np.arange(units).repeat(rows), "period": times, "a": a, "x": x, "y": y}
    return pd.DataFrame({name: np.ravel(v) for name, v in (columns | {"since": since}).items()})


def fit(frame):
    return dr.treatment_effects(dr.Panel.from_frame(frame, **ROLES, covariates="x"))


def test_imputation_is_that_of_a_peers_fixed_effects():
    frame = windows(0, 3000, 80)
    peer = pyfixest.feols("y ~ x | unit + period", frame[~frame["a"]], fixef_rm="none")
    treated = frame[frame["a"]]
    found = fit(frame)
    expected = np.nanmean(treated["y"] - peer.predict(treated, atol=1e-12, btol=1e-12))
    assert found.table("overall")["estimate"].item() == pytest.approx(expected, abs=1e-4)
    assert "No hidden factor is fitted" in repr(found)


def test_intervals_cover_by_event_time_and_by_unit():
    events, units = [], []
    for seed in range(15):
        frame = windows(seed)
        found = fit(frame)
        table = found.table("event_time")
        events += list((table["estimate"] - 1 - table.index) / table["se"])
        table = found.table("unit").dropna()
        truth = 1 + frame[frame["a"]].groupby("unit")["since"].mean()
        units += list(((table["estimate"] - truth) / table["se"]).dropna())
    assert 0.7 < np.std(events) < 1.3
    assert 0.9 < np.std(units) < 1.1


@pytest.mark.parametrize("staggered", [True, False])
def test_memory_follows_the_rows(staggered):
    frame = windows(0, 30_000, 500, 4, staggered)
    tracemalloc.start()
    overall = fit(frame).table("overall").iloc[0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert overall["se"] < 0.05
    assert peak < 8 * 30_000 * 500  # which is one table of all the cells


def test_a_few_units_that_leave_treatment_lose_only_their_later_cells():
    rng = np.random.default_rng(0)
    a = 1.0 * (np.arange(16) >= rng.integers(8, 24, (80, 1)))
    y = 2 * a + rng.normal(size=a.shape)
    unit = a.sum(axis=1).argmax()
    leaving, cut = a.copy(), a.copy()
    leaving[unit, 13], cut[unit, 13:] = 0, np.nan
    heard = []
    with listening(heard.append):
        found = dr.treatment_effects(dr.Panel(y, leaving))
    assert f"left out (3), since the effect may outlast it: {unit} from 13" in repr(found)
    pd.testing.assert_frame_equal(found.table(), dr.treatment_effects(dr.Panel(y, cut)).table())
    assert heard[0] < heard[-1] == 1
