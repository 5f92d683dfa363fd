import numpy as np
import pytest

import datarich as dr
from datarich.effects.cells import Cells
from datarich.effects.switching.adjustment import outcome_variables
from datarich.panel_models.corrected import CorrectedRegression
from datarich.panel_models.factors import fit_factors
from datarich.panel_models.proxies import Proxies
from tests.effects.panels import draw, repeat

SMALL = {"units": 200, "measurements": 100}


@pytest.mark.parametrize(
    "design",
    [
        {"design": "thesis"},
        {"outcome": "heavy-tailed", "missing": 0.1},
        {"outcome": "binary"},
        {"serial": 0.6},
        {"units": 1500, "measurements": 40},
    ],
    ids=str,
)
def test_intervals_cover_with_nearly_the_oracles_error(design):
    results = repeat(8, "switching", **SMALL | design)
    assert 0.92 < results["ate_coverage"] < 0.98
    assert 0.92 < results["att_coverage"] < 0.985
    assert results["ate_mse"] < 1.25**2 * results["oracle_variance"]


def test_single_units_are_covered():
    assert 0.92 < repeat(3, "switching", {"by_unit": True}, serial=0.6)["unit_coverage"] < 0.98


@pytest.mark.parametrize("rank", [1, 3, 8])
def test_the_rank_is_found_with_one_to_spare(rank):
    y, a, _ = draw("switching", rank=rank)
    assert dr.treatment_effects(dr.Panel(y, a)).ranks["outcome"] == rank + 1


def test_a_unit_effect_is_not_mistaken_for_serial_correlation():
    rng = np.random.default_rng(0)
    level = 10 * rng.normal(size=(150, 1))
    a = rng.random((150, 30)) < 1 / (1 + np.exp(-level / 10))
    y = level + rng.normal(size=(150, 30)).cumsum(axis=1) + a
    overall = dr.treatment_effects(dr.Panel(y, a)).table("overall").iloc[0]
    assert overall["lower"] < 1 < overall["upper"] < 1.3


def test_proxies_are_least_squares_without_their_column():
    y, a, _ = draw("switching", units=60, measurements=30, missing=0.1)
    model = fit_factors(*outcome_variables(Cells.of(y, a)), rank=2)
    ours = Proxies(model).without(slice(7, 8))[0][0]
    for unit in (0, 31):
        used = (model.mask[:, unit] > 0) & (np.arange(60) % 30 != 7)
        weighted = model.loadings[used].T / model.noise[used]
        precision = weighted @ model.loadings[used] + 0.02 * np.eye(2)
        expected = np.linalg.solve(
            precision, weighted @ (model.values[:, unit] - model.intercepts)[used]
        )
        np.testing.assert_allclose(ours[:, unit], expected)


def test_the_corrected_regression_undoes_attenuation():
    rng, n = np.random.default_rng(0), 40_000
    factor, other = rng.normal(size=(2, n))
    features = np.array([[factor + rng.normal(size=n), other]])
    y, weights = 1 + 2 * factor - other + rng.normal(size=(1, n)), np.ones((1, n))
    naive, fit = (CorrectedRegression(features, y, weights, np.full((n, 1), s)) for s in (0, 1))
    np.testing.assert_allclose(
        naive.slopes[0], np.linalg.lstsq(np.c_[features[0].T, weights.T], y[0])[0][:2]
    )
    np.testing.assert_allclose(fit.slopes[0], [2, -1], atol=0.06)


def test_covariates_remove_the_confounding_that_they_carry():
    y, _, truth = draw("switching", **SMALL, confounded=False)
    rng = np.random.default_rng(0)
    price = rng.normal(size=y.shape)
    a = rng.random(y.shape) < 1 / (1 + np.exp(-price))
    y = truth["control"] + a + 3 * price + rng.normal(size=y.shape)
    covariates = {"price": 1e4 * price + 1e6, "size": rng.normal(size=200), "same": np.ones(200)}
    adjusted, naive = (
        dr.treatment_effects(dr.Panel(y, a, covariates=given)).table("overall").iloc[0]
        for given in (covariates, None)
    )
    assert abs(adjusted["estimate"] - 1) < 3 * adjusted["se"] < 0.1
    assert naive["estimate"] > 2


def test_clusters_widen_intervals_when_noise_is_shared():
    y, a, _ = draw("switching", units=60, measurements=60)
    copies = np.repeat(np.arange(60), 4)
    plain, clustered, few = (
        dr.treatment_effects(
            dr.Panel(y[copies], a[copies], clusters=c), method=dr.FactorAdjustment(3)
        ).table()
        for c in (None, copies, copies % 3)
    )
    assert (clustered["se"] / plain["se"]).median() == pytest.approx(2, abs=0.1)
    assert few["se"].isna().all()
    np.testing.assert_allclose(few["estimate"], plain["estimate"])


def test_a_subset_gets_its_own_effect():
    y, a, truth = draw("switching", confounded=False)
    y[:40] += 3 * a[:40]
    effects = (truth["treated"] - truth["control"] + 3)[:40]
    fit = dr.treatment_effects(dr.Panel(y, a), method=dr.FactorAdjustment(3))
    row = fit.table("overall", units=range(40), measurements=range(100)).iloc[0]
    assert abs(row["estimate"] - effects[:, :100].mean()) < 3 * row["se"] < 0.6
    assert list(fit.table(measurements=[5, 2]).index) == [2, 5]
    with pytest.raises(dr.InputError, match="no units 300"):
        fit.table(units=[1, 300])


def test_what_cannot_be_answered_keeps_its_row_and_gives_the_reason():
    y, a, truth = draw("switching", **SMALL)
    a[:, 0], a[:, 1], y[:, 3] = 0, np.arange(200) < 3, np.nan
    strongest = np.abs(truth["propensity"] - 0.5).mean(axis=0).argmax()
    a[:, 2] = truth["propensity"][:, strongest] > 0.5
    a[7] = np.where(np.arange(100) > 3, 1, np.nan)
    fit = dr.treatment_effects(dr.Panel(y, a))
    table = fit.table()
    assert table["estimate"].isna().tolist() == [True] * 4 + [False] * 96
    assert table[["se", "lower", "oi", "p_value"]][:4].isna().all(axis=None)
    reasons = ["no treated cells", "too few treated cells", "no overlap", "no treated cells"]
    assert table["note"][:4].str.partition(":")[0].tolist() == reasons
    assert "averages the 19,200 of" in fit.table("overall")["note"].item()
    assert fit.table("unit").loc[7, "note"] == "no control cells"
    assert "Units always treated (1): 7." in repr(fit)


@pytest.mark.parametrize("method", [dr.treatment_effects, dr.lagged_effects])
@pytest.mark.parametrize("kind", ["small", "constant", "untreated"])
def test_a_panel_with_nothing_to_learn_from_gets_no_number(method, kind):
    y, a, _ = draw("switching", units=60, measurements=30)
    y, a = {"small": (y[:, :1], a[:, :1]), "constant": (0 * y + 4, a), "untreated": (y, 0 * a)}[
        kind
    ]
    table = method(dr.Panel(y, a)).table()
    assert table["estimate"].isna().all()
    assert (table["note"] != "").all()


def test_the_placebo_tells_anticipation_from_none():
    y, a, _ = draw("switching")
    clean = dr.treatment_effects(dr.Panel(y, a))
    y = y + np.roll(a, -1, axis=1)
    assert clean.placebo()["p_value"].item() > 0.01
    assert dr.treatment_effects(dr.Panel(y, a)).placebo()["p_value"].item() < 1e-6
    sensitivity = clean.by_rank([0, 3, 4])["estimate"]
    assert abs(sensitivity[3] - sensitivity[4]) < 0.02 < abs(sensitivity[0] - sensitivity[4])


def test_own_nuisances_give_the_textbook_formulas():
    y, a, truth = draw("switching", **SMALL)
    p, m0, m1 = truth["propensity"], truth["control"], truth["treated"]
    fit = dr.treatment_effects(dr.Panel(y, a), method=dr.Nuisances(p, m0, m1))
    cells = m1 - m0 + a * (y - m1) / p - (1 - a) * (y - m0) / (1 - p)
    for by, axis in (("measurement", 0), ("unit", 1), ("overall", None)):
        np.testing.assert_allclose(fit.table(by)["estimate"], cells.mean(axis=axis))
    att = ((a - (1 - a) * p / (1 - p)) * (y - m0)).sum(axis=0) / a.sum(axis=0)
    np.testing.assert_allclose(fit.table(estimand="att")["estimate"], att)


def test_own_completion_gives_intervals_that_cover():
    y, a, truth = draw("switching", **SMALL, confounded=False)

    def column_means(matrix):
        return np.tile(np.nanmean(matrix, axis=0), (len(matrix), 1))

    table = dr.treatment_effects(dr.Panel(y, a), method=dr.CrossFittedMC(column_means)).table()
    effects = (truth["treated"] - truth["control"]).mean(axis=0)
    assert ((table["lower"] < effects) & (effects < table["upper"])).mean() > 0.9
