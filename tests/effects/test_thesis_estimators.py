"""The thesis's estimators with nothing stated, and appendix 4.I as it is written."""

import numpy as np
import pytest
from scipy.special import expit

import datarich as dr
from datarich.cli import main


def factors(rng, units, periods, rank):
    return rng.normal(size=(units, rank)) @ rng.normal(size=(rank, periods))


def test_the_ranks_of_cross_fitted_svd_are_chosen():
    rng = np.random.default_rng(0)
    a = rng.random((300, 200)) < 0.5
    y = 2 * factors(rng, 300, 200, 2) + 2 * a + rng.normal(size=a.shape)
    fit = dr.treatment_effects(dr.Panel(y, a), method="cross-fitted-svd")
    assert fit.specification.completion_ranks == (1, 2, 3)
    assert "ranks 1, 2 and 3" in fit.methods()
    for method in (dr.CrossFittedSVD(), dr.CrossFittedSVD((1, 2, 3)), fit.specification):
        assert dr.treatment_effects(fit.panel, method=method).table().equals(fit.table())
    stated = dr.FactorAdjustment(2, estimator="cross-fitted-svd")
    assert list(dr.treatment_effects(fit.panel, method=stated).ranks.values()) == [1, 4, 2]


def test_the_rank_of_cross_fitted_regression_is_chosen_and_its_link_may_be_any():
    rng = np.random.default_rng(0)
    u = rng.normal(size=(600, 2))
    a = np.outer(rng.random(600) < expit(u[:, 0]), np.arange(50) >= 45)
    panel = dr.Panel(2 * u @ rng.normal(size=(2, 50)) + a + rng.normal(size=a.shape), a)
    fit = dr.treatment_effects(panel, method="cross-fitted-regression")
    assert fit.ranks == {"outcome": 2}
    own = dr.treatment_effects(
        panel, method=dr.CrossFittedRegression(link=lambda u, v: expit(u @ v))
    )
    assert np.abs(own.propensity[:, -1] - expit(u[:, 0])).mean() < 0.05
    for each in (fit, own):
        assert each.table("overall")["estimate"].item() == pytest.approx(1, abs=0.15)


@pytest.fixture(scope="module")
def carried():
    rng = np.random.default_rng(0)
    a = 1.0 * (rng.random((400, 45)) < 0.5)
    y = factors(rng, 400, 45, 1) + a + rng.normal(size=a.shape)
    theta = y - a
    for t in range(1, 45):
        y[:, t] += np.where(a[:, t], 0.5, 0.3) * y[:, t - 1]
    means = [
        (theta[:, ::-1] + arm).mean(axis=0) @ (0.3, 0.5)[arm] ** np.arange(45) for arm in (0, 1)
    ]
    return y, a, means[1] - means[0]


def test_eq_4_93_as_written(carried):
    y, a, _ = carried
    halves = dr.Partition(np.arange(400) < 200, np.arange(44) < 40)

    def complete(matrix):
        return dr.cross_fitted_mc(lambda m: dr.tall_wide(m, 2), matrix, halves)

    p = complete(a[:, 1:]).clip(0.05, 0.95)
    means = []
    for alpha, arm, chance in ((0.3, 1 - a[:, 1:], 1 - p), (0.5, a[:, 1:], p)):
        residuals = y[:, 1:] - alpha * y[:, :-1]
        theta = complete(residuals * arm) / chance
        robust = theta + (residuals - theta) * arm / chance
        means.append(
            np.mean(alpha**44 * y[:, 0] + sum(alpha**s * robust[:, -1 - s] for s in range(4)))
        )
    row = dr.lagged_doubly_robust(dr.Panel(y, a), alpha=(0.3, 0.5), terms=4, ranks=(2, 2, 2))
    assert row["estimate"].item() == pytest.approx(means[1] - means[0])
    assert "6% of the weight" in row["note"].item()


def test_eq_4_93_with_nothing_stated(carried):
    y, a, truth = carried
    row = dr.lagged_doubly_robust(dr.Panel(y, a)).iloc[0]
    assert row[["alpha_control", "alpha_treated"]].tolist() == pytest.approx([0.3, 0.5], abs=0.06)
    assert row["lower"] < truth < row["upper"] and row["se"] < 0.25


def adoption(effect):
    rng = np.random.default_rng(0)
    factors = 1 + rng.normal(size=(200, 2))
    a = (rng.random(200) < 0.4)[:, None] & (np.arange(50) >= 40)
    return dr.Panel(factors @ rng.normal(size=(2, 50)) + effect * a + rng.normal(size=a.shape), a)


def test_a_common_effect_does_not_widen_the_regressions_interval():
    fits = [dr.treatment_effects(adoption(e), method="cross-fitted-regression") for e in (0, 20)]
    small, large = (fit.table("overall")["se"].item() for fit in fits)
    assert large == pytest.approx(small)
    table = fits[0].subgroups(fits[0].panel.treatments.any(axis=1) | (np.arange(200) < 100))
    assert np.isnan(table["estimate"].iloc[0]) and table["se"].iloc[1] > 0


@pytest.mark.parametrize("method", ["cross-fitted-svd", "cross-fitted-regression"])
@pytest.mark.parametrize("option", ["--leads 2", "--window -1 1"])
def test_the_options_of_an_event_study_are_refused_where_there_is_none(
    tmp_path, capsys, method, option
):
    (tmp_path / "data.csv").write_text("s,t,a,y\n1,1,0,2\n")
    options = f"--unit s --measurement t --treatment a --outcome y --method {method} {option}"
    out = tmp_path / "out"
    assert main(["effects", str(tmp_path / "data.csv"), *options.split(), "--out", str(out)])
    assert f"has no event study, so leave out {option.split()[0]}" in capsys.readouterr().err


def test_they_are_refused_too_if_a_specification_names_the_method(tmp_path, capsys):
    (tmp_path / "data.csv").write_text("s,t,a,y\n1,1,0,2\n")
    (tmp_path / "s.yaml").write_text("estimator: cross-fitted-regression\n")
    options = "--unit s --measurement t --treatment a --outcome y --leads 2"
    paths = ["--specification", str(tmp_path / "s.yaml"), "--out", str(tmp_path / "out")]
    assert main(["effects", str(tmp_path / "data.csv"), *options.split(), *paths])
    assert "has no event study, so leave out --leads" in capsys.readouterr().err
