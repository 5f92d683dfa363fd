import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import optimize
from scipy.special import expit, logsumexp

import datarich as dr


def simulate(n, periods, link="linear", lags=(), slope=1.0, time=0.0, noise=1.0, seed=0):
    """The panel, and a function that gives the true expected outcomes under a plan."""
    rng = np.random.default_rng(seed)
    effects = rng.standard_normal((n, 1))
    a, v = effects + rng.standard_normal((2, n, periods))
    slopes = slope(effects) if callable(slope) else slope

    def paths(plan, start, copies):
        y = np.tile(start, (copies, 1, 1))
        index = effects + slopes * plan - 0.5 * v + time * np.sin(np.arange(periods))
        for t in range(len(lags), periods):
            now = index[:, t] + sum(rho * y[..., t - lag] for lag, rho in enumerate(lags, 1))
            errors = rng.logistic(size=now.shape) * np.broadcast_to(noise, periods)[t]
            y[..., t] = now + errors > 0 if link == "logit" else now + errors / 2
        return y.mean(axis=0)

    y = paths(a, 1.0 * (effects + rng.standard_normal((n, periods)) > 0), 1)
    return dr.Panel(y, a, covariates={"v": v}), lambda plan: paths(plan, y, 100), effects[:, 0]


STATIC = {
    "lags": 0,
    "treatment_lags": 0,
    "covariate_lags": 0,
    "slopes": "common",
    "allow": "neither",
}


def agrees(table, truth, spread=3.5):
    return (np.abs(table["estimate"] - truth) < spread * table["se"]).all()


@pytest.mark.peer
@pytest.mark.parametrize(("effects", "terms"), [("unit", "i"), ("time", "t"), ("both", "i + t")])
def test_static_linear_models_agree_with_pyfixest(effects, terms):
    import pyfixest

    panel, _, _ = simulate(200, 6, time=1)
    i, t = np.indices((200, 6)).reshape(2, -1)
    columns = {"y": panel.outcomes, "a": 50 + 3 * panel.treatments, "v": panel.covariates}
    table = pd.DataFrame({"i": i, "t": t} | {k: x.ravel() for k, x in columns.items()})
    table = table.sample(frac=0.85, random_state=0)
    roles = {"unit": "i", "measurement": "t", "treatment": "a", "outcome": "y", "covariates": "v"}
    panel = dr.Panel.from_frame(table, **roles)
    ours = dr.fit_dynamic_panel(panel, fixed_effects=effects, basis=np.ones(6), **STATIC).table()
    theirs = pyfixest.feols(
        f"y ~ a + v | {terms}",
        table,
        vcov={"CRV1": "i"},
        ssc=pyfixest.ssc(k_adj=False, G_adj=False),
        demeaner=pyfixest.MapDemeaner(fixef_tol=1e-12),
    )
    np.testing.assert_allclose(ours["estimate"], theirs.coef(), atol=1e-8, rtol=0)
    np.testing.assert_allclose(ours["se"], theirs.se(), atol=1e-8, rtol=0)


def test_the_static_logit_is_chamberlains_conditional_likelihood():
    panel, _, _ = simulate(300, 5, "logit")
    x = np.stack([panel.treatments, panel.covariates[0]], axis=2)
    every = np.array(list(itertools.product([0, 1], repeat=5)))
    alike = every.sum(axis=1) == panel.outcomes.sum(axis=1, keepdims=True)

    def loss(beta):
        index = x @ beta
        return logsumexp(index @ every.T, axis=1, b=alike).sum() - (index * panel.outcomes).sum()

    fit = dr.fit_dynamic_panel(panel, link="logit", fixed_effects="unit", **STATIC)
    found = fit.table()["estimate"]
    np.testing.assert_allclose(found, optimize.minimize(loss, [0, 0]).x, atol=1e-4)


@pytest.mark.parametrize(("link", "lags"), [("linear", (0.5, 0.2)), ("logit", (1.0, -0.5))])
@pytest.mark.long
def test_two_lags_and_both_effects_with_missing_cells(link, lags):
    noise = np.linspace(0.5, 2.5, 10) if link == "linear" else 1.0
    panel, truth, effects = simulate(3000, 10, link, lags, time=0.7, noise=noise)
    panel.outcomes[:600, 5] = np.nan
    fit = dr.fit_dynamic_panel(panel, link=link, fixed_effects="both", lags=2)
    assert agrees(fit.table(), [1, -0.5, *lags])
    assert agrees(fit.time_effects()[:-1], 0.7 * (np.sin(range(2, 9)) - np.sin(9)))
    units, effects = fit.unit_effects(), effects + 0.7 * np.sin(9)
    assert 0.91 < ((units["lower"] < effects) & (effects < units["upper"])).mean() < 0.98
    wanted = (truth(0.5) - truth(panel.treatments)).mean(axis=0)
    table = fit.effects(0.5, by="measurement")
    assert agrees(table[2:], wanted[2:])
    assert table["note"][:2].str.contains("taken as observed").all()
    assert fit.checks()["passed"].all()


@pytest.mark.parametrize("link", ["linear", "logit"])
def test_slopes_by_unit_and_by_time(link):
    by_time = 1 + 0.3 * np.cos(np.arange(10))
    panel, _, effects = simulate(1000, 10, link, (0.5,), lambda z: by_time + 0.3 * z, time=0.5)
    fit = dr.fit_dynamic_panel(panel, link=link, fixed_effects="both", lags=1, slopes="both")
    assert agrees(fit.table().loc["treatment"], by_time[1:] + 0.3 * effects.mean())
    assert agrees(fit.table().loc["outcome lag 1"], 0.5)
    own = fit.unit_effects().xs("treatment", level="term")
    assert ((own["lower"] < 0.3 * effects) & (0.3 * effects < own["upper"])).mean() > 0.9


@pytest.mark.parametrize(("link", "mean"), [("logit", expit), ("linear", np.positive)])
@pytest.mark.parametrize(("lags", "slopes"), [(0, "common"), (1, "time")])
def test_time_effects_alone_are_plain_regressions(link, mean, lags, slopes):
    panel, _, _ = simulate(400, 3, link, (0.5,))
    counts = {"lags": lags, "treatment_lags": lags, "covariate_lags": lags}
    fit = dr.fit_dynamic_panel(panel, link=link, fixed_effects="time", slopes=slopes, **counts)
    y, a, v = panel.outcomes, panel.treatments, panel.covariates[0]
    if lags:  # The last period on its own.
        x, y = np.column_stack([a[:, :0:-1], v[:, :0:-1], y[:, 1], np.ones(400)]), y[:, 2]
        found = [*fit.table().xs(2, level=1)["estimate"], fit.time_effects().loc[2, "estimate"]]
    else:
        x, y = np.column_stack([a.ravel(), v.ravel(), np.tile(np.eye(3), (400, 1))]), y.ravel()
        found = [*fit.table()["estimate"], *fit.time_effects()["estimate"]]
    beta = optimize.root(lambda beta: x.T @ (y - mean(x @ beta)), np.zeros(x.shape[1])).x
    np.testing.assert_allclose(found, beta, atol=1e-4)


@pytest.mark.parametrize("link", ["linear", "logit"])
def test_unit_effects_with_additive_slopes_and_lags_of_everything(link):
    rng, by_time = np.random.default_rng(0), 1 + 0.3 * np.cos(np.arange(9))
    effects = rng.standard_normal(1000)
    (a, v), y = effects + rng.standard_normal((2, 9, 1000)), np.zeros((9, 1000))
    for t in range(9):
        past = 0.4 * a[t - 1] + 0.3 * v[t - 1] + 0.5 * y[t - 1] if t else 0
        y[t] = effects + (by_time[t] + 0.3 * effects) * a[t] - v[t] + past + rng.logistic(size=1000)
        y[t] = y[t] > 0 if link == "logit" else y[t]
    panel = dr.Panel(y.T, a.T, covariates={"v": v.T})
    counts = {"lags": 1, "treatment_lags": 1, "covariate_lags": 1}
    stated = {"fixed_effects": "unit", "slopes": "both", "allow": "neither", "basis": np.ones(9)}
    table = dr.fit_dynamic_panel(panel, link=link, **stated, **counts).table()
    slopes = by_time[1:] + 0.3 * effects.mean(), 0.4, -1, 0.3, 0.5
    assert agrees(table, np.concatenate(np.broadcast_arrays(*slopes)))


def test_a_unit_whose_treatment_never_varies_has_no_slope_of_its_own():
    panel, _, _ = simulate(100, 6)
    panel.treatments[0] = 2.0
    fit = dr.fit_dynamic_panel(panel, slopes="unit")
    assert np.isnan(fit.expected_outcomes(1)[0]).all()
    assert np.isfinite(fit.expected_outcomes(1)[1:]).all()
    assert np.isfinite(fit.expected_outcomes()).all()


def test_a_period_with_no_treatment_costs_only_its_own_slope():
    panel, _, _ = simulate(1000, 6)
    treated = 1.0 * (panel.treatments > 0) * (np.arange(6) > 0)
    y = panel.outcomes - panel.treatments + np.arange(6) * treated
    panel = dr.Panel(y, treated, covariates={"v": panel.covariates[0]})
    fit = dr.fit_dynamic_panel(panel, fixed_effects="both", slopes="both")
    table = fit.effects(1, 0, "measurement")
    assert np.isnan(table.loc[0, "estimate"])
    assert agrees(table[1:], np.arange(1, 6))
    assert table["note"][1:].str.contains("leaves out").all()
    assert fit.checks()["passed"].all()


def test_a_period_with_no_event_is_left_out_of_a_logit():
    panel, _, _ = simulate(500, 6, "logit")
    panel.outcomes[:, 2] = 0
    fit = dr.fit_dynamic_panel(panel, link="logit", fixed_effects="both")
    assert agrees(fit.table(), [1, -0.5])
    assert "500 of 3,000 cells" in repr(fit)


def test_treatment_that_reacts_to_outcomes_fails_its_check():
    panel, _, _ = simulate(500, 8)
    for t in range(1, 8):
        reaction = 0.3 * panel.outcomes[:, t - 1]
        panel.treatments[:, t] += reaction
        panel.outcomes[:, t] += reaction
    assert not dr.fit_dynamic_panel(panel, allow="neither").checks().loc["next treatment", "passed"]
    assert dr.fit_dynamic_panel(panel).specification.allow == "feedback-or-drift"


@pytest.mark.parametrize(
    ("allow", "options"),
    [
        ("feedback", {"fixed_effects": "unit"}),
        ("feedback", {"fixed_effects": "both"}),
        ("feedback", {"slopes": "unit"}),
        ("serial-correlation", {"fixed_effects": "both", "treatment_lags": 1}),
        ("serial-correlation", {"slopes": "unit"}),
    ],
)
def test_what_is_allowed_for_brings_no_bias(allow, options):
    options = STATIC | {"link": "linear", "lags": 1, "basis": np.ones(8)} | options
    tables = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        effects, (a, errors) = rng.standard_normal(600), rng.standard_normal((2, 20, 600))
        y = np.zeros_like(a)
        for t in range(1, 20):
            a[t] += effects - 0.3 * y[t - 1] * (allow == "feedback")
            errors[t] += 0.5 * errors[t - 1] * (allow != "feedback")
            y[t] = effects + a[t] + 0.5 * y[t - 1] + errors[t]
        y[rng.random(y.shape) < 0.03] = np.nan
        panel = dr.Panel(y[12:].T, a[12:].T)
        fit = dr.fit_dynamic_panel(panel, **options | {"allow": allow})
        tables.append(fit.table().loc[["treatment", "outcome lag 1"], ["estimate", "se"]])
    estimates, se = np.array(tables).T
    assert (abs(estimates.mean(axis=1) - [1, 0.5]) < 3 * se.mean(axis=1) / 40**0.5).all()
    np.testing.assert_allclose(se.mean(axis=1) / estimates.std(axis=1), 1, atol=0.3)
    plain = dr.fit_dynamic_panel(panel, **options)
    assert not agrees(plain.table().loc[["treatment", "outcome lag 1"]], [1, 0.5])


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda y, a: (y, a), {"link": "logit"}, "must be 0 or 1, but is .* for unit 0 at 0"),
        (lambda y, a: (y, a[:, [0] * 5]), {}, "slope of treatment is not identified"),
        (lambda y, a: (y, a[[0] * 60]), {"fixed_effects": "time"}, "not identified"),
        (lambda y, a: (a > 0, a), {"link": "logit"}, "predict some outcomes perfectly"),
        (lambda y, a: (y[:1], a[:1]), {}, "units with enough complete periods number 1"),
        (
            lambda y, a: (y, a[::-1]),
            {"lags": 1, "allow": "serial-correlation"},
            r"too weak \(first-stage F = ",
        ),
        (lambda y, a: (y > 0, a), {"link": "logit", "allow": "feedback"}, "only a linear model"),
        (lambda y, a: (y, a), {"link": "poisson"}, "cannot be negative"),
        (lambda y, a: (y, a), {"basis": np.ones(4)}, "a row for each of 5 periods"),
        (lambda y, a: (y, a), {"lags": 4}, "needs 6 periods, and there are 5"),
    ],
)
def test_refusals(change, options, message):
    panel, _, _ = simulate(60, 5)
    with pytest.raises(dr.DatarichError, match=message):
        dr.fit_dynamic_panel(dr.Panel(*change(panel.outcomes, panel.treatments)), **options)


@pytest.mark.parametrize("clusters", [None, np.arange(200) % 10])
def test_one_effect_has_one_interval(clusters):
    rng = np.random.default_rng(0)
    a = rng.normal(size=(200, 1)) + rng.normal(size=(200, 6))
    panel = dr.Panel(a + rng.normal(size=a.shape), a, clusters=clusters)
    fit = dr.fit_dynamic_panel(panel, **STATIC)
    columns = ["estimate", "se", "lower", "upper"]
    np.testing.assert_allclose(fit.effects(1, 0, "overall")[columns], fit.table()[columns])


def test_what_a_model_lacks_or_cannot_check_is_said():
    y, a = np.random.default_rng(0).normal(size=(2, 50, 2))
    fit = dr.fit_dynamic_panel(dr.Panel(y, a), fixed_effects="time")
    assert "The check of the drift could not be run" in repr(fit)
    with pytest.raises(dr.InputError, match="no unit effects"):
        fit.unit_effects()


@pytest.mark.parametrize("by", ["overall", "cell"])
def test_no_interval_depends_on_the_signs_that_a_processor_gives_singular_vectors(monkeypatch, by):
    rng = np.random.default_rng(0)
    a = rng.normal(size=(2500, 40) if by == "cell" else (60, 8))
    panel = dr.Panel((a + rng.normal(size=a.shape)).cumsum(axis=1), a)
    stated = {"lags": 1, "treatment_lags": 0, "allow": "neither", "slopes": "common"}
    stated |= {"method": {"basis": ()}, "ignore_checks": True}
    fit = dr.fit_dynamic_panel(panel, **stated)
    before = fit.effects(1, by=by)["se"]
    svd = np.linalg.svd

    def turned(matrix, **options):
        left, sizes, right = svd(matrix, **options)
        signs = np.resize([1, -1, -1], len(sizes))
        return left * signs, sizes, signs[:, None] * right

    monkeypatch.setattr(np.linalg, "svd", turned)
    np.testing.assert_allclose(fit.effects(1, by=by)["se"], before, rtol=1e-9)
