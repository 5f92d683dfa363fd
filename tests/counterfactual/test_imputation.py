import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

import datarich as dr
from datarich.counterfactual.covariates import rubin, two_stage
from datarich.counterfactual.loss import exponents
from datarich.studies.simulations import imputation as study
from tests import literal

P_Y, P_V = 6, 2


def simulate(n, dim=2 * P_Y + P_V, covariates=P_V, kappa=0.15, row_norm=4.0, seed=0):
    rng = np.random.default_rng(seed)
    truth = study.draw_truth(rng, dim, covariates, kappa, row_norm)
    sample = study.generate(study.Data(dim, covariates, n), truth, rng)
    return sample["x"], sample["errors"], -truth["quadratic"][: (dim - covariates) // 2]


def test_the_loss_is_eq_3_11():
    x, _, interactions = simulate(50)
    fields = np.linspace(-1, 1, P_Y)
    terms = [literal.unit_term(x, t, fields[t], interactions[t]) for t in range(P_Y)]
    assert exponents(x, fields, interactions, 0, 1 / 3) == pytest.approx(np.transpose(terms))


@pytest.mark.parametrize(("alpha", "beta"), [(6, 4), (0.6, 2), (6, 100)])
def test_stage_one_matches_a_general_convex_solver(alpha, beta):
    x = simulate(800)[0][400:]
    solution = two_stage.fit_shared(x, P_Y, 1, alpha, beta, 1e-8)
    assert solution.converged.all()
    for t in (0, P_Y - 1):
        field, row = cp.Variable(), cp.Variable(x.shape[1])
        limits = [cp.norm1(row) <= beta, cp.abs(row) <= alpha, cp.abs(field) <= alpha]
        objective = cp.sum(cp.exp(literal.unit_term(x, t, field, row))) / len(x)
        cp.Problem(cp.Minimize(objective), limits).solve("CLARABEL")
        np.testing.assert_allclose(solution.point[t], np.r_[row.value, field.value], atol=2e-3)


@pytest.mark.parametrize("alpha", [6, 1.0])
def test_stage_two_matches_a_general_convex_solver(alpha):
    x, _, interactions = simulate(40)
    directions, field = -2 * interactions[:, -P_V:], np.ones(P_Y)
    solution = two_stage.fit_units(x[:8], field, directions, interactions, 1, alpha, 1e-8, alpha)
    assert solution.converged.all()
    for unit, ours in zip(x[:8, None], solution.point, strict=True):
        error = cp.Variable(P_V)
        fields = field + directions @ error
        terms = [literal.unit_term(unit, t, fields[t], interactions[t]) for t in range(P_Y)]
        limits = [cp.abs(error) <= alpha, cp.abs(fields) <= alpha]
        least = cp.Problem(cp.Minimize(sum(map(cp.exp, terms))), limits).solve("CLARABEL")
        reached = np.exp(exponents(unit, field + directions @ ours, interactions, 0, 1 / 3)).sum()
        assert reached == pytest.approx(least, rel=1e-5)
        assert max(np.abs(ours).max(), np.abs(field + directions @ ours).max()) <= alpha + 1e-7


def impute(x, p_y, shift=0, **options):
    y, a, v = np.split(x, [p_y, 2 * p_y], axis=1)
    options = {
        "clean": np.arange(len(x)) >= len(x) // 2,
        "bounds": (shift - 1, shift + 1),
    } | options
    return dr.impute_covariates(y + shift, a, v, method="two-stage", **options)


def test_errors_are_recovered_with_their_sign():
    """Eq. 3.35 as printed would give -0.95."""
    x, errors, interactions = simulate(12_000, dim=81, covariates=1, kappa=0.5, row_norm=2.0)
    fit = impute(x, 40)
    assert fit.converged
    assert np.median(fit.errors[:6000]) == pytest.approx(errors[:6000].mean(), abs=0.2)
    assert np.abs(fit.interactions - interactions).max() < 0.3
    assert not fit.errors[6000:].any()
    np.testing.assert_allclose(fit.covariates + fit.errors, x[:, -1:])


def test_the_result_does_not_depend_on_where_the_bounds_are_centred():
    x = simulate(400)[0]
    fit, shifted = impute(x, P_Y), impute(x, P_Y, shift=10)
    np.testing.assert_allclose(shifted.errors, fit.errors, atol=0.02)
    np.testing.assert_array_equal(fit.table()["estimate"].unstack(), fit.covariates)
    assert len(fit.plot().axes) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounds": (0, 1)}, "outside the bounds"),
        ({"clean": np.ones(40, bool)}, "neither all nor none"),
        ({"clean": np.arange(40)}, "True or False"),
        ({"alpha": -1}, "alpha must be a positive number"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(dr.InputError, match=message):
        impute(simulate(40)[0], P_Y, **options)


@pytest.mark.parametrize("kind", ["the thesis's", "centred", "small", "missing"])
def test_the_default_beats_the_raw_values_and_the_clean_units_mean(kind):
    x, errors, _ = simulate(4000, dim=32, covariates=4)
    rng, clean = np.random.default_rng(1), np.arange(4000) >= 2000
    true = x[:, -4:] - errors
    noise = {
        "the thesis's": errors,
        "centred": rng.normal(0, 0.5, true.shape),
        "small": rng.normal(0, 0.15, true.shape),
        "missing": np.where(rng.random(true.shape) < 0.5, np.nan, 0),
    }[kind]
    v, mean = np.where(clean[:, None], true, true + noise), true[clean].mean(axis=0)
    fit = dr.impute_covariates(x[:, :14], x[:, 14:28], v, clean=clean, bounds=(-1, 1))
    rivals = np.where(np.isnan(v), mean, v), np.where(clean[:, None], v, mean)
    ours, *theirs = (np.mean((values - true) ** 2) for values in (fit.covariates, *rivals))
    assert ours < min(theirs)
    np.testing.assert_array_equal(fit.covariates[clean], true[clean])


def test_calibrated_intervals_cover_the_true_covariates():
    rng = np.random.default_rng(0)
    v, a = rng.normal(size=(2, 3000, 2))
    y = v @ rng.normal(size=(2, 3)) + rng.normal(size=(3000, 3))
    clean = np.arange(3000) < 1000
    noisy = v + rng.normal(size=v.shape) * ~clean[:, None]
    noisy[2500:, 0] = np.nan
    table = dr.impute_covariates(y, a, noisy, clean=clean).table()
    covered = (table["lower"] <= v.ravel()) & (v.ravel() <= table["upper"])
    assert 0.93 < covered[~table["clean"]].mean() < 0.97


def regression(y, a):
    def analysis(v):
        x = np.column_stack([a, v, np.ones(len(y))])
        slopes, squares = np.linalg.lstsq(x, y)[:2]
        se = np.sqrt(np.diag(np.linalg.inv(x.T @ x)) * squares / (len(y) - 3))
        return pd.DataFrame({"estimate": slopes, "se": se})[:2]

    return analysis


@pytest.mark.parametrize("error", [np.nan, 1.0])
def test_pooled_imputations_leave_a_regression_unbiased(error):
    tables = []
    for seed in range(60):
        v, dose, noise, slip = np.random.default_rng(seed).normal(size=(4, 400, 1))
        a, clean = v / 2 + dose, np.arange(400) < 160
        y, seen = a + v + noise, np.where(clean[:, None], v, v + error * slip)
        fit = dr.impute_covariates(y, a, seen, clean=clean, ignore_checks=True)
        tables.append(fit.pool(regression(y[:, 0], a), seed=seed)[["estimate", "se"]])
    estimates, se = np.array(tables).T
    np.testing.assert_allclose(estimates.mean(axis=1), 1, atol=0.03)
    np.testing.assert_allclose(se.mean(axis=1) / estimates.std(axis=1), 1, atol=0.25)
    assert regression(y[:, 0], a)(fit.covariates)["estimate"][1] > 1.15


def test_rubins_rules_by_hand():
    tables = [pd.DataFrame({"estimate": [x], "se": [2.0]}) for x in (1.0, 2.0, 6.0)]
    row = rubin.pool(tables, 0.95).iloc[0]
    between = 4 / 3 * 7
    assert (row["estimate"], row["se"] ** 2) == pytest.approx((3, 4 + between))
    assert row["df"] == pytest.approx(2 * (1 + 4 / between) ** 2)


def test_clean_units_that_were_chosen_by_their_value_are_refused():
    v, a, noise = np.random.default_rng(0).normal(size=(3, 400, 1))
    arguments = v + a + noise, a, v + (v < 0) * noise[::-1]
    with pytest.raises(dr.EstimationError, match="differ from the rest"):
        dr.impute_covariates(*arguments, clean=v[:, 0] > 0)
    fit = dr.impute_covariates(*arguments, clean=v[:, 0] > 0, ignore_checks=True)
    assert fit.table()["note"].str.contains("differ from the rest").all()


def test_a_bound_of_their_own_holds_the_errors_and_helps():
    x, errors, _ = simulate(2000)
    free, bounded = impute(x, P_Y), impute(x, P_Y, error_bound=1)
    assert np.abs(bounded.errors).max() <= 1 + 1e-6 < np.abs(free.errors).max()
    assert np.mean((bounded.errors - errors) ** 2) < np.mean((free.errors - errors) ** 2) / 2


def misclassified(seed, units=3000):
    """A binary cause of y, whose record is wrong for 15%. The first 500 units have the truth."""
    rng = np.random.default_rng(seed)
    age = rng.normal(size=(units, 1))
    truth = 1.0 * (age + rng.logistic(size=(units, 1)) > 1)
    record = np.where(rng.random((units, 1)) < 0.15, 1 - truth, truth)
    y = 2 * truth + age + rng.normal(size=(units, 1))
    return y, age, truth, record, np.arange(units) < 500


def test_a_misclassified_binary_covariate_is_refused_with_the_remedy():
    y, age, truth, record, clean = misclassified(0)
    with pytest.raises(dr.EstimationError, match=r"is binary.*as a column of a"):
        dr.impute_covariates(y, age, np.where(clean[:, None], truth, record), clean=clean)


@pytest.mark.parametrize("with_continuous", [False, True])
def test_a_binary_covariate_is_imputed_from_its_record(with_continuous):
    errors = []
    for seed in range(15):
        y, age, truth, record, clean = misclassified(seed)
        v = np.where(clean[:, None], truth, np.nan)
        a = np.hstack([record, age])
        if with_continuous:
            noise = ~clean[:, None] * np.random.default_rng(seed + 99).normal(0, 0.5, age.shape)
            v = np.hstack([v, age + noise])
            a = record

        def analysis(covariates, y=y, age=age):
            given = covariates if with_continuous else np.hstack([covariates, age])
            x = np.column_stack([given, np.ones(len(y))])
            slopes, squares = np.linalg.lstsq(x, y[:, 0])[:2]
            se = np.sqrt(np.diag(np.linalg.inv(x.T @ x)) * squares / (len(y) - 3))
            return pd.DataFrame({"estimate": slopes, "se": se})

        found = dr.impute_covariates(y, a, v, clean=clean, ignore_checks=True)
        row = found.pool(analysis, 10).iloc[0]
        errors.append([row["estimate"] - 2, row["se"]])
    error, se = np.transpose(errors)
    assert abs(error.mean()) < 0.06
    assert 0.6 < se.mean() / error.std() < 1.8
    assert set(found.draws(2)[..., 0].ravel()) == {0, 1}
    guesses = found.table().xs(0, level=1)
    assert set(guesses["lower"]) | set(guesses["upper"]) == {0, 1}
    assert ((guesses["lower"] <= truth[:, 0]) & (truth[:, 0] <= guesses["upper"])).mean() > 0.95
