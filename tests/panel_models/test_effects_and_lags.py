"""Fixed effects, factors and the correction for lags, against dense algebra."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import datarich as dr
from datarich.data import observations
from datarich.data.observations import Observations
from datarich.effects.switching.lagged_panel import LaggedPanel
from datarich.panel_models import factors, fixed_point
from datarich.panel_models.autoregression import OUTCOME, TREATMENT, Terms, responses
from datarich.panel_models.distributed_lag import DistributedLag
from datarich.panel_models.effects_and_factors import Absorbed
from datarich.panel_models.fixed_effects import orthonormal, unit_solver
from datarich.panel_models.interactive import Regression, Regressors, fit_interactive
from datarich.panel_models.proxies import Proxies
from datarich.panel_models.two_way import TwoWay

close = np.testing.assert_allclose


def dummies(rows):
    return np.hstack([np.eye(rows.shape[0])[rows.unit], np.eye(rows.shape[1])[rows.time]])


def table(units=30, periods=12, rank=0, missing=0.1, serial=0.0):
    rng = np.random.default_rng(0)
    y = rng.normal(size=(units, periods))
    for t in range(1, periods):
        y[:, t] += serial * y[:, t - 1]
    y += 2 * rng.normal(size=(units, rank)) @ rng.normal(size=(rank, periods))
    return np.where(rng.random(y.shape) < missing, np.nan, y)


def model_of(y, rank):
    return factors.fit_factors(np.nan_to_num(y).T, ~np.isnan(y).T[None], rank=rank)


def test_two_way_effects_are_weighted_least_squares_on_dummies():
    rows = Observations.of_table(table())
    every = Observations.of_table(np.zeros(rows.shape))
    weights = np.random.default_rng(1).uniform(1, 4, len(rows))
    root = np.sqrt(weights)
    effects = np.linalg.lstsq(dummies(rows) * root[:, None], rows.outcomes * root)[0]
    fit = TwoWay(rows, weights)
    close(fit.predict(rows.outcomes[:, None], every)[:, 0], dummies(every) @ effects, atol=1e-9)
    residuals = rows.outcomes - dummies(rows) @ effects
    close(fit.residuals(rows.outcomes[:, None])[:, 0], residuals, atol=1e-9)
    absorbed = Absorbed(replace(rows, weights=weights), np.arange(12))
    scaled = absorbed.residuals(rows.outcomes[:, None])[:, 0]
    close(scaled, residuals * root / np.sqrt(weights.mean()), atol=1e-6)


def test_held_out_residuals_and_variances_in_a_complete_table():
    y = table(missing=0)
    rows = Observations.of_table(y)
    absorbed = Absorbed(rows, np.arange(12))
    residuals = absorbed.residuals(rows.outcomes[:, None])[:, 0]
    others = np.linalg.lstsq(dummies(rows)[1:], rows.outcomes[1:])[0]
    close(absorbed.held_out(residuals)[0], y[0, 0] - dummies(rows)[0] @ others)
    squares = residuals.reshape(y.shape) ** 2
    product = np.outer(squares.sum(axis=1), squares.sum(axis=0)) / squares.sum()
    close(absorbed.variances(residuals), product.ravel() / (1 - 1 / 30) / (1 - 1 / 12))


def test_the_factors_posterior_is_gaussian_and_em_ends_at_its_fixed_point(monkeypatch):
    monkeypatch.setattr(factors, "_EM_STEPS", 300)
    monkeypatch.setattr(factors, "_SETTLED", 1e-9)
    y = table(60, rank=2)
    model = model_of(y, 2)
    standard = ((y - np.nanmean(y, axis=0)) / np.nanstd(y, axis=0)).T
    close(model.values, np.nan_to_num(standard), atol=1e-12)
    seen = ~np.isnan(y[0])
    loadings = model.loadings[seen]
    gain = loadings.T @ np.linalg.inv(loadings @ loadings.T + np.diag(model.noise[seen]))
    close(model.scores[0], gain @ (standard[:, 0] - model.intercepts)[seen])
    close(model.spread[0], np.eye(2) - gain @ loadings, atol=1e-12)

    centred = model.scores - model.scores.mean(axis=0)
    whiten = np.linalg.inv(np.linalg.cholesky(centred.T @ centred / 60 + model.spread.mean(axis=0)))
    squares = []
    for t, seen in enumerate(~np.isnan(standard)):
        design = np.column_stack([centred @ whiten.T, np.ones(60)])[seen]
        gram = design.T @ design + np.pad(whiten @ model.spread[seen].sum(0) @ whiten.T, (0, 1))
        values = standard[t, seen]
        b = np.linalg.solve(gram + 0.5 * model.noise[t] * np.eye(3), design.T @ values)
        close([*model.loadings[t], model.intercepts[t]], b, atol=3e-4)  # The factors may rotate.
        squares.append(values @ values - 2 * b @ design.T @ values + b @ gram @ b)
    df = model.mask.sum(axis=1) - 3
    close(model.noise, (squares + 4 * np.median(squares / df)) / (df + 4), rtol=1e-4)


@pytest.mark.parametrize(("rank", "serial"), [(0, 0), (2, 0), (2, 0.5), (4, 0)])
def test_the_number_of_factors_is_found_with_one_to_spare(rank, serial):
    y = table(150, 50, rank, serial=serial) * np.exp(np.linspace(-1, 1, 150))[:, None]
    chosen = model_of(y, None)
    assert chosen.rank == rank + 1
    close(model_of(y, rank + 1).loadings, chosen.loadings)


def test_the_autocorrelation_skips_missing_neighbours():
    series = np.array([[1.0], [2], [0], [4], [1]])
    close(factors.autocorrelation(series), (1 * 2 + 4 * 1) / (1 + 16))


@pytest.mark.parametrize("ordered", [False, True])
def test_the_proxies_errors_are_the_sandwich(ordered):
    y = table(60, 16, rank=2, serial=0.7)
    model = model_of(y, 2)
    proxies = Proxies(model, ordered)
    seen = ~np.isnan(y[0])
    loadings = model.loadings / np.sqrt(model.noise)[:, None] * seen[:, None]
    values = (model.values[:, 0] - model.intercepts) / np.sqrt(model.noise) * seen
    influence = np.linalg.solve(loadings.T @ loadings + 0.02 * np.eye(2), loadings.T)
    residuals = values - loadings @ influence @ values
    share = 1 - np.diag(loadings @ influence)
    noise = np.sum(residuals**2 / share) / seen.sum()
    covariance = np.diag(residuals**2 / share)
    if ordered:
        assert proxies.serial == factors.autocorrelation(proxies.residuals) > 0.1
        apart = np.abs(np.subtract.outer(range(16), range(16)))
        covariance += noise * proxies.serial**apart * (apart > 0)
    close(proxies.errors[0], (influence @ covariance @ influence.T).ravel())
    without, added = (part[..., 0] for part in proxies.without(slice(0, 16)))
    close(added, (influence * np.sqrt(noise / share)).T, atol=1e-12)
    close(without, (influence @ values)[None] - (influence * residuals / share).T)


def test_a_linear_shift_has_its_closed_form():
    matrix = np.array([[0.3, 0.1], [-0.2, 0.5]])
    start = np.array([1.0, 2])
    scale = np.array([0.5, 2])
    expected = np.linalg.inv(np.eye(2) - matrix)
    root = fixed_point.nearest_root(start, matrix.__matmul__, scale)
    close(root, expected @ start, atol=1e-3)
    close(fixed_point.amplification(root, matrix.__matmul__, scale, np.ones(2, bool)), expected)
    capped = fixed_point.amplification(root, np.positive, scale, np.ones(2, bool))
    close(capped, 5 * np.eye(2))


def response(slopes, error, horizon):
    """To one error, for the terms a_t, a_(t-1) and y_(t-1)."""
    path = np.zeros((2, horizon + 1))
    for t, equation in np.ndindex(horizon, 2):
        terms = [path[0, t], path[0, t - 1], path[1, t - 1]]
        path[equation, t] = slopes[equation] @ terms + ((t, equation) == (0, error))
    return path[:, :horizon]


def test_responses_follow_the_recursion_and_never_explode():
    terms = Terms(np.array([TREATMENT, TREATMENT, OUTCOME]), np.array([0, 1, 1]), np.zeros(3, int))
    slopes = np.array([[0, 0.4, 0.2], [-0.5, 0.3, 0.6]])
    close(responses(terms, slopes, 7), [response(slopes, error, 7) for error in (0, 1)])
    close(responses(terms, np.array([[0, 0, 0], [0, 0, 2.0]]), 7)[OUTCOME, OUTCOME], 1)


def feedback(units, periods, seed=0):
    rng = np.random.default_rng(seed)
    level = rng.normal(size=units)
    y, a = np.zeros((2, periods + 20, units))
    for t in range(1, periods + 20):
        a[t] = level / 2 + 0.3 * y[t - 1] + rng.normal(size=units)
        y[t] = level + 0.5 * y[t - 1] - 0.5 * a[t] + rng.normal(size=units)
    return dr.Panel(y[20:].T, a[20:].T)


def lagged_fit(panel):
    return LaggedPanel(panel.observations(), panel.positions, ordered=True).fit(1, rank=0)


def test_the_corrected_slopes_solve_their_stated_equations():
    fit = lagged_fit(feedback(40, 9))
    periods = 8
    sums = np.zeros((2, 3))
    for equation, residuals in enumerate(fit.residuals.T):
        variances = fit.absorbed.variances(residuals).reshape(40, periods).sum(axis=0)
        added = response(fit.slopes, equation, periods)
        for term, (source, lag) in enumerate([(TREATMENT, 0), (TREATMENT, 1), (OUTCOME, 1)]):
            for t, s in np.ndindex(periods, periods):
                if t - s >= max(lag, 1):
                    sums[equation, term] += variances[s] * added[source, t - s - lag] / periods
    products = fit.residuals.T @ fit.within
    assert np.abs(products[OUTCOME, 2]) > 20
    close(products.ravel()[1:], -sums.ravel()[1:], atol=0.3)


def test_both_corrections_for_lags_agree_with_each_other_and_with_the_jackknife():
    panel = feedback(60, 8)
    ours = lagged_fit(panel)
    stated = {
        "lags": 1,
        "treatment_lags": 1,
        "allow": "feedback",
        "unit_slopes": False,
        "basis": (),
    }
    other = dr.fit_dynamic_panel(panel, method=stated).table()
    se = np.linalg.norm(ours.influence, axis=0)
    close(other["estimate"], ours.slopes[OUTCOME], atol=0.01)
    close(other["se"], se, rtol=0.1)
    deleted = [
        lagged_fit(dr.Panel(panel.outcomes[kept], panel.treatments[kept])).slopes[OUTCOME]
        for kept in ~np.eye(60, dtype=bool)
    ]
    changes = np.mean(deleted, axis=0) - deleted
    close(se, np.linalg.norm(changes, axis=0), rtol=0.06)
    assert np.corrcoef(changes[:, 2], ours.influence[:, 2])[0, 1] > 0.98


def test_without_lags_the_influence_is_the_clustered_sandwich_and_the_test_is_walds():
    rows = Observations.of_table(table(missing=0))
    x = np.random.default_rng(1).normal(size=(len(rows), 2)) * [1, 100]
    fit = Regression(Absorbed(rows, np.arange(12)), Regressors.present(np.c_[x, x[:, 1] * 2]))
    solver = np.linalg.pinv(np.hstack([x, dummies(rows)]))
    residuals = rows.outcomes - np.hstack([x, dummies(rows)]) @ solver @ rows.outcomes
    scores = (solver[:2] * residuals).reshape(2, 30, 12).sum(axis=2).T / np.sqrt(1 - 1 / 30)
    slopes = solver[:2] @ rows.outcomes
    assert list(fit.free) == [True, True, False]
    close(fit.slopes[OUTCOME, :2], slopes)
    close(fit.influence[:, :2], scores, atol=1e-10)
    wald = slopes @ np.linalg.solve(scores.T @ scores, slopes)
    bounds = [stats.f.sf(wald * (n - 2) / (2 * (n - 1)), 2, n - 2) for n in (30, 24)]
    assert bounds[0] < fit.p_value(np.ones(3, bool)) < bounds[1]  # Hotelling's, for unequal units


@pytest.mark.parametrize("periods", [10, 30])
def test_a_slope_is_recovered_beside_factors_that_confound_it(periods):
    rng = np.random.default_rng(0)
    hidden = 2 * np.outer(rng.normal(size=200), rng.normal(size=periods))
    x = hidden + rng.normal(size=hidden.shape)
    rows = Observations.of_table(x + hidden + 0.1 * rng.normal(size=x.shape))
    fit = fit_interactive(rows, np.arange(periods), Regressors.present(x.reshape(-1, 1)), None)
    close(fit.slopes[OUTCOME], 1, atol=0.01)
    assert fit.absorbed.rank == (1 if periods == 10 else 2)
    assert fit.absorbed.loadings.shape[1] >= 1


def test_a_units_solver_is_weighted_least_squares():
    rng = np.random.default_rng(0)
    z = rng.normal(size=(1, 7, 2))
    weights = rng.uniform(1, 4, (1, 7))
    close(unit_solver(z, weights)[0], np.linalg.solve(z[0].T * weights @ z[0], z[0].T * weights))
    basis = orthonormal(np.dstack([z, z[..., 0]]))[0]
    close(basis @ basis.T, z[0] @ np.linalg.pinv(z[0]), atol=1e-12)


@pytest.mark.parametrize("sparse", [False, True])
def test_weighted_held_out_residuals_are_in_the_outcomes_units(sparse, monkeypatch):
    monkeypatch.setattr(observations, "is_sparse", lambda *_: sparse)
    rows = Observations.of_table(table(missing=0))
    weights = np.linspace(1, 5, 30)[rows.unit]
    absorbed = Absorbed(replace(rows, weights=weights), np.arange(12))
    held_out = absorbed.held_out(absorbed.residuals(rows.outcomes[:, None])[:, 0])
    root = np.sqrt(weights[1:])
    others = np.linalg.lstsq(dummies(rows)[1:] * root[:, None], rows.outcomes[1:] * root)[0]
    close(held_out[0], rows.outcomes[0] - dummies(rows)[0] @ others)


def test_a_unit_effect_and_a_spare_factor_add_no_loadings():
    rng = np.random.default_rng(0)
    loadings = rng.normal(size=20)
    y = 5 * rng.normal(size=(300, 1)) + np.outer(rng.normal(size=300), loadings)
    y += rng.normal(size=y.shape) * np.linspace(0.5, 1.5, 20)
    found = Absorbed(Observations.of_table(y), np.arange(20), model_of(y, 2)).loadings
    assert found.shape == (20, 1)
    assert abs(np.corrcoef(found[:, 0], loadings)[0, 1]) > 0.99


@pytest.mark.parametrize(("persistence", "answered"), [(0.69, True), (0.71, False)])
def test_a_sustained_effect_needs_its_memory_to_fit_twice_beyond_four_errors(persistence, answered):
    terms = Terms(np.array([TREATMENT, OUTCOME]), np.array([0, 1]), np.zeros(2, int))
    model = DistributedLag(terms, np.array([1, persistence]), np.array([[0, 0.05]]), 20)
    assert np.isfinite(model.sustained()[0]) == answered
