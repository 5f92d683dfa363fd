"""Whatever a panel's shape and faults, every row has a number or a reason, and nothing crashes."""

import contextlib

import numpy as np
import pytest

import datarich as dr
from datarich.data import observations


def odd_panel(seed):
    rng = np.random.default_rng(seed)
    shape = n, m = rng.choice([1, 2, 5, 12, 70]), rng.choice([1, 2, 3, 5, 9, 24])
    draws = rng.random(shape) < rng.choice([0.02, 0.5, 0.97])
    a = (
        1.0
        * [
            draws,
            np.maximum.accumulate(rng.random(shape) < 0.1, axis=1),
            np.tile(draws[:1], (n, 1)),
            np.tile(draws[:, :1], m),
            np.outer(np.arange(n) % 2, np.arange(m) % 3 == 1),
            np.add.outer(np.arange(n), np.arange(m)) % 2,
        ][rng.choice(6, p=[0.4, 0.3, 0.05, 0.05, 0.1, 0.1])]
    )
    noise = rng.normal(size=shape)
    y = [noise + a, noise.cumsum(axis=1), 1.0 * (noise > 1.5), 0 * noise + 3, a.copy()][
        rng.choice(5)
    ]
    y[rng.random(shape) < rng.choice([0, 0.1, 0.7])] = np.nan
    a[rng.random(shape) < rng.choice([0, 0.1])] = np.nan
    x = [rng.normal(size=shape), a, np.ones(n)][rng.choice(3)]
    return dr.Panel(
        y,
        a,
        covariates={"x": x} if rng.random() < 0.3 else None,
        clusters=np.arange(n) % 7 if rng.random() < 0.3 else None,
        ordered=rng.random() < 0.9,
        weights=rng.integers(3, size=n) + (np.arange(n) == 0) if rng.random() < 0.3 else None,
    )


def every_table(panel):
    fit = dr.treatment_effects(panel)
    assert repr(fit)
    assert "Shah, A. (2025)" in fit.methods()
    for by in ("overall", "measurement", "unit", "event_time", "cohort", "lag", "sustained"):
        yield from (fit.table(by, estimand) for estimand in ("ate", "att"))
    yield fit.table("overall", units=panel.units[:3], measurements=panel.measurements[-2:])
    yield from (fit.placebo(), fit.by_rank(), fit.event_study(), fit.compare())
    yield fit.sensitivity().rename(columns={"lower": "se"})
    assert len(fit.checks()) == 2
    with contextlib.suppress(dr.EstimationError):
        yield fit.paths()
        assert fit.placebo_distribution()["p_value"].between(0, 1).all()
    if panel.ordered and panel.weights is None:
        yield dr.lagged_effects(panel).table()


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("seed", range(60))
def test_a_number_or_a_reason(seed, sparse, monkeypatch):
    if sparse:
        monkeypatch.setattr(observations, "is_sparse", lambda *_: True)
    try:
        tables = list(every_table(odd_panel(seed)))
    except dr.InputError as error:
        assert "every cell lacks" in str(error) or "never 0" in str(error) or "weight" in str(error)
    else:
        for table in tables:
            assert (np.isfinite(table["se"]) | (table["note"] != "")).all()


def answerable(panel):
    """Whether a plain regression has 20 units that change treatment, and noise to judge it by."""
    if panel.covariate_names or panel.clusters is not None or panel.shape[1] < 5:
        return False
    treatments = np.ma.array(panel.treatments, mask=panel.missing)
    changing = np.ma.ptp(treatments, axis=1).filled(0) > 0
    mixed = np.ma.ptp(treatments, axis=0).filled(0) > 0
    continuous = len(np.unique(panel.outcomes)) > 20
    return changing.sum() >= 20 and mixed.mean() > 0.5 and continuous and panel.missing.mean() < 0.3


def test_odd_panels_that_a_plain_regression_can_answer_get_a_number():
    panels = [panel for panel in map(odd_panel, range(2000)) if answerable(panel)]
    assert len(panels) >= 15
    for panel in panels:
        assert dr.treatment_effects(panel).table("overall")["se"].item() > 0
