import numpy as np
import pandas as pd
import pytest

import datarich as dr
from datarich.studies.simulations import counterfactuals as study


def gaussian(n=1500, p=10, k=1, seed=0):
    """Eq. 3.4 without bounds, whose means are a linear solve."""
    rng, basis = np.random.default_rng(seed), dr.cosines(p, k)
    fields = rng.uniform(-1, 1, (n, k)) @ basis.T
    a, v = np.tanh(fields + rng.standard_normal((n, p))), rng.standard_normal((n, p))
    covariance = np.linalg.inv(2 * np.eye(p) - 0.6 * (np.eye(p, k=1) + np.eye(p, k=-1)))

    def mean(plan):
        return (fields + plan + 0.5 * v) @ covariance

    return mean(a) + rng.multivariate_normal(np.zeros(p), covariance, n), a, v, mean


@pytest.fixture(scope="module")
def planted():
    y, a, v, mean = gaussian()
    return y, a, v, mean, dr.fit_counterfactuals(y, a, v)


def test_planted_counterfactuals_and_their_intervals(planted):
    _, a, _, mean, fit = planted
    assert "Sparsity is assumed" in repr(fit)
    assert np.count_nonzero(fit.interactions) == 10 + 18 + 10 + 10
    row = fit.table().loc["y[3] a[3]"]
    assert abs(row["estimate"] - 0.5) < 3 * row["se"]
    for table, truth in (
        (fit.what_if(0.5), mean(0.5)),
        (fit.what_if(0.5, "unit"), mean(0.5).mean(axis=1)),
    ):
        covered = (table["lower"] <= truth.ravel()) & (truth.ravel() <= table["upper"])
        assert 0.92 < covered.mean() < 0.98
    effects = fit.effects(0.5, by="measurement")
    assert (abs(effects["estimate"] - (mean(0.5) - mean(a)).mean(axis=0)) < 3 * effects["se"]).all()
    assert not fit.effects(a, by="unit")[["estimate", "se"]].to_numpy().any()


@pytest.mark.long
def test_standard_errors_of_averages_match_their_spread():
    rows = []
    for seed in range(30):
        y, a, v, _ = gaussian(200, 6, seed=seed)
        fit = dr.fit_counterfactuals(
            y,
            a,
            v,
            basis=np.ones(6),
            outcome_pattern=1,
            intervention_pattern=0,
            covariate_pattern=0,
            ignore_checks=True,
        )
        rows.append(
            [fit.effects(1, 0, "overall").iloc[0, :2], fit.what_if(1, "overall").iloc[0, :2]]
        )
    estimates, se = np.array(rows, float).T
    np.testing.assert_allclose(se.mean(axis=1) / estimates.std(axis=1, ddof=1), 1, atol=0.3)


def test_natural_units_and_labels(planted):
    y, a, v, _, fit = planted
    units = pd.Index([f"u{i}" for i in range(len(y))], name="id")
    frames = pd.DataFrame(300 + 40 * y, units), pd.DataFrame(a / 1000 - 7, units)
    other = dr.fit_counterfactuals(frames[0], frames[1][::-1], 1e6 * v)
    plan = pd.DataFrame(np.where(a > 0, 0.0, np.nan), units)
    np.testing.assert_allclose(
        other.expected_outcomes(plan[::-1] / 1000 - 7, units=["u5", "u2"]),
        300 + 40 * fit.expected_outcomes(plan.to_numpy(), units=[2, 5]),
        atol=0.1,
    )
    # The parameters in natural units give the same means by eq. 3.13.
    theta, x = other.interactions, np.hstack([frames[1], 1e6 * v])
    literal = np.linalg.solve(-2 * theta[:, :10], (other.fields + 2 * x @ theta[:, 10:].T).T).T
    np.testing.assert_allclose(other.expected_outcomes(), literal, atol=0.5)


def test_draws_have_the_expected_outcomes(planted):
    fit = planted[-1]
    draws = fit.sample(0.5, 2000, units=[0, 1], seed=1)
    assert draws.shape == (2000, 2, 10)
    np.testing.assert_allclose(draws.mean(0), fit.expected_outcomes(0.5, units=[0, 1]), atol=0.08)
    assert len(fit.plot(0.5).axes) == 6


@pytest.mark.parametrize(
    ("design", "k"),
    [("network", 1), ("binary", 2), ("mixed", 1), ("third-order", 1), ("sparse-basis", 5)],
)
def test_each_kind_of_model(design, k, monkeypatch):
    monkeypatch.setattr(study, "_SCORED", 100)
    data, rng = study.Data(design, 4000, 12, k), np.random.default_rng(0)
    found = study.estimate(study.generate(data, {}, rng), data, study.Method(), {}, rng)
    assert found["effect_ratio"] == pytest.approx(1, abs=0.15)
    assert found["cell_coverage"] > 0.88


@pytest.mark.parametrize("n", [500, 3000])
@pytest.mark.parametrize("seed", range(3))
def test_a_process_in_time_gets_its_own_unit_effect_at_the_ends(n, seed):
    rng = np.random.default_rng(seed)
    effects = rng.standard_normal(n)
    a, y = effects + rng.standard_normal((28, n)), np.zeros((28, n))
    for t in range(1, 28):
        y[t] = effects + a[t] + 0.5 * y[t - 1] + rng.standard_normal(n)
    fit = dr.fit_counterfactuals(y[20:].T, a[20:].T)
    table = fit.effects(1, 0, "measurement")
    assert (abs(table["estimate"] - (2 - 0.5 ** np.arange(8))) < 3 * table["se"]).all()


def test_units_that_do_not_differ():
    a, noise = np.random.default_rng(0).standard_normal((2, 300, 10))
    row = dr.fit_counterfactuals(a + noise, a).effects(1, 0, "overall").iloc[0]
    assert abs(row["estimate"] - 1) < 3 * row["se"] < 0.15


def test_outcomes_in_different_units_and_in_any_order():
    y, a, v, mean = gaussian(600)
    order, scale = np.random.default_rng(0).permutation(10), np.linspace(1, 2.5, 10)
    fit = dr.fit_counterfactuals(y[:, order] * scale, a[:, order], v[:, order])
    truth = (mean(1) - mean(0))[0, order] * scale
    assert fit.effects(1, 0, "overall")["estimate"].item() == pytest.approx(truth.mean(), rel=0.12)
    table, truth = fit.what_if(1), (mean(1)[:, order] * scale).ravel()
    assert ((table["lower"] < truth) & (truth < table["upper"])).mean() > 0.9


@pytest.mark.parametrize("seed", range(4))
def test_a_confounder_outside_the_basis_is_refused(seed):
    y, a, v, _ = gaussian(800, 16, k=3, seed=seed)
    with pytest.raises(dr.EstimationError, match="add vectors to the basis"):
        dr.fit_counterfactuals(y, a, v)
    stated = {"basis": np.ones(16), "intervention_pattern": 0, "outcome_pattern": 1}
    fit = dr.fit_counterfactuals(y, a, v, **stated)
    assert fit.table()["estimate"].notna().all()
    assert fit.effects(1, 0, "unit")["note"].str.startswith("Withheld").all()
    with pytest.raises(dr.EstimationError, match="ignore_checks"):
        fit.sample(1)
    assert "contradict" not in repr(dr.fit_counterfactuals(y, a, v, basis=dr.cosines(16, 3)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda y, a: {"intervention_pattern": np.ones((10, 10))}, "exactly as a unit's own"),
        (lambda y, a: {"outcome_pattern": 9}, "every outcome may touch every other"),
        (lambda y, a: {"a": a[:, [0] * 10]}, "never vary within a unit"),
        (lambda y, a: {"y": y[:, :3], "a": a[:, :3]}, "among 3 outcomes"),
        (lambda y, a: {"v": a}, "repeat a covariate"),
        (lambda y, a: {"basis": np.eye(10), "bounds": (-9, 9), "method": "joint"}, "any data"),
        (lambda y, a: {"a": a.mean(axis=1)}, "an equal effect on all"),
        (lambda y, a: {"a": a * (np.arange(10) > 0)}, r"a\[0\].*all units had the same value"),
        (lambda y, a: {"y": y[:20], "a": a[:20]}, "20 units are too few"),
        (lambda y, a: {"bounds": (-1, 1)}, r"y\[0\] lies outside the bounds \(-1, 1\) for units"),
        (lambda y, a: {"y": y.clip(-1, 1), "bounds": (-1, 1)}, "exactly on a bound"),
        (lambda y, a: {"y": np.where(y > 3, np.nan, y)}, r"y\[\d+, \d+\] is nan"),
        (lambda y, a: {"a": a[:, :3], "intervention_pattern": 1}, "give a mask"),
        (lambda y, a: {"method": "joint"}, "needs finite bounds"),
    ],
)
def test_refusals(change, message):
    y, a, _, _ = gaussian(400)
    with pytest.raises(dr.DatarichError, match=message):
        dr.fit_counterfactuals(**{"y": y, "a": a} | change(y, a)).expected_outcomes(1)


@pytest.mark.parametrize("ordered", [True, None])
def test_binary_outcomes_that_follow_their_past_are_sent_to_the_dynamic_model(ordered):
    rng = np.random.default_rng(0)
    levels = rng.normal(size=400)
    a = levels / 2 + rng.normal(size=(20, 400))
    static = 1.0 * (levels + a + rng.logistic(size=a.shape) > 0)
    y = static.copy()
    for t in range(1, 20):
        y[t] = levels + a[t] + y[t - 1] + rng.logistic(size=400) > 0
    with pytest.raises(dr.EstimationError, match=r"own past.*fit_dynamic_panel"):
        dr.fit_counterfactuals(y[10:].T, a[10:].T, ordered=ordered)
    checks = dr.fit_counterfactuals(static[10:].T, a[10:].T, ordered=ordered).checks()
    assert checks.loc["memory", "passed"]
