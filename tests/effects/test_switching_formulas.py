"""Each formula of the switching estimators, with its branch forced through the specification."""

from dataclasses import replace

import numpy as np
import pytest

import datarich as dr
from datarich.effects.cells import Cells
from datarich.effects.switching.adjustment import outcome_variables
from datarich.panel_models.factors import fit_factors
from datarich.panel_models.proxies import Proxies

close = np.testing.assert_allclose
UNITS = 40
PERIODS = 12
UNIT, TIME = np.indices((UNITS, PERIODS)).reshape(2, -1)
SINGLE = dr.FactorAdjustment(
    0, 0, estimator="pooled", varying_effect=False, modifiers=(), average_cells=False
)


def spells(seed=0, change=0.25):
    rng = np.random.default_rng(seed)
    a = (np.cumsum(rng.random((UNITS, PERIODS)) < change, axis=1) + np.arange(UNITS)[:, None]) % 2
    return a + rng.normal(size=a.shape), 1.0 * a, rng.normal(size=a.shape)


def two_way(y, *regressors, used=slice(None)):
    """Slopes beside both sets of dummies, the units' scores, and the residuals."""
    x = np.column_stack([np.ravel(values) for values in regressors])
    design = np.hstack([x, np.eye(UNITS)[UNIT], np.eye(PERIODS)[TIME]])[used]
    solver = np.linalg.pinv(design)
    residuals = y.ravel()[used] - design @ solver @ y.ravel()[used]
    scores = np.eye(UNITS)[UNIT[used]].T @ (solver[: x.shape[1]] * residuals).T
    return solver[: x.shape[1]] @ y.ravel()[used], scores / np.sqrt(1 - 1 / UNITS), residuals


def clustered(scores, *regressors, used=slice(None)):
    """A unit's leverage is its share of what the other terms leave of the first regressor."""
    first, *others = regressors
    information = np.bincount(UNIT[used], two_way(first, *others, 0 * first, used=used)[2] ** 2)
    return np.sqrt(np.sum(scores**2 / (1 - information / information.sum())))


def within(values):
    return values - values.mean(axis=0) - values.mean(axis=1, keepdims=True) + values.mean()


def test_one_slope_has_the_clustered_error_the_riesz_scale_and_held_out_gaps():
    y, a, _ = spells()
    fit = dr.treatment_effects(dr.Panel(y, a), method=SINGLE)
    (slope,), scores, residuals = two_way(y, a)
    close(fit.table("overall")[["estimate", "se"]].iloc[0], [slope, clustered(scores[:, 0], a)])
    close(fit.variance(), clustered(scores[:, 0], a) ** 2)
    bias = np.linalg.norm(residuals) / np.linalg.norm(within(a)) * 0.1 / np.sqrt(0.9)
    close(np.diff(fit.sensitivity([0, 0.1]).loc[[0, 0.1], "upper"]), bias)
    held_out = residuals / (1 - 1 / UNITS) / (1 - 1 / PERIODS)
    gaps = held_out + a.ravel() * (slope - held_out[a.ravel() == 1].mean())
    paths = fit.paths()
    close(paths["gap"], gaps[a.any(axis=1)[UNIT]], atol=1e-9)
    close(paths["observed"], y[a.any(axis=1)].ravel())
    close(np.mean(paths["se"] ** 2), np.mean(held_out**2), rtol=0.05)


def test_the_weighted_difference_and_its_counts():
    y, a, _ = spells()
    fit = dr.treatment_effects(dr.Panel(y, a), method=SINGLE)
    held_out = a - within(a) / (1 - 1 / UNITS) / (1 - 1 / PERIODS)
    p = held_out.clip(0.1 * a.mean(), 1 - 0.1 * (1 - a.mean()))
    close(fit.propensity, p)
    for estimand, tilt in (("ate", 1), ("att", p)):
        row = fit.table("overall", estimand).iloc[0]
        treated, control = a * tilt / p, (1 - a) * tilt / (1 - p)
        close(row["ipw"], np.average(y, weights=treated) - np.average(y, weights=control))
        close(row["effective_control"], control.sum() ** 2 / np.sum(control**2))
    close(fit.table("overall")["share_clipped"], np.mean(p != held_out))


@pytest.mark.parametrize("estimand", ["ate", "att"])
def test_a_modifier_and_a_subset_are_measured_from_the_cells_wanted(estimand):
    y, a, x = spells()
    panel = dr.Panel(y, a, covariates={"x": x})
    fit = dr.treatment_effects(panel, method=replace(SINGLE, modifiers=["x"]))
    subset = (UNIT < 25).reshape(a.shape)
    wanted = subset & ((a == 1) | (estimand == "ate"))
    slopes, scores, _ = two_way(y, a, x, a * ~subset, a * (x - x[wanted].mean()))
    row = fit.table("overall", estimand, units=range(25)).iloc[0]
    information = np.bincount(UNIT, two_way(a, x)[2] ** 2 * subset.ravel())
    se = np.sqrt(np.sum(scores[:, 0] ** 2 / (1 - information / information.sum())))
    close([row["estimate"], row["se"]], [slopes[0], se])


def test_a_varying_effect_follows_a_cubic_and_the_units_mean():
    y, a, _ = spells()
    fit = dr.treatment_effects(dr.Panel(y, a), method=replace(SINGLE, varying_effect=True))
    plain, _, residuals = two_way(y, a)
    residuals = residuals.reshape(y.shape)
    within = np.eye(y.shape[1]) - 1 / y.shape[1]
    arms = np.array([1 - a, 1 * a])
    moments = np.einsum("ait,ts,bis->ab", arms, within**2, arms)
    weights = 1 / np.linalg.solve(moments, (arms * residuals**2).sum(axis=(1, 2)))[1 * (a == 1)]
    own = residuals + plain[0] * a
    level = y.mean(axis=1) + np.average(own, 1, weights) - own.mean(axis=1)
    level, share = (v[UNIT] - v.mean() for v in (level, np.average(a, 1, weights)))
    modifiers = [level, level * share, TIME, TIME**2, TIME**3]
    slopes = two_way(y, a, *(a.ravel() * (h - h.mean()) for h in modifiers))[0]
    close(fit.table("overall", "ate")["estimate"], slopes[0], rtol=1e-6)


@pytest.mark.parametrize(("always", "kept"), [(0, True), (12, False)])
def test_modifiers_are_left_out_if_they_would_double_the_error(always, kept):
    """The units that switch have nearly one treated share, and the rest have another."""
    y, a, _ = spells(change=0.9)
    a[:always] = 1
    fit = dr.treatment_effects(dr.Panel(y, a), method=replace(SINGLE, average_cells=True))
    shares = a.mean(axis=1)[UNIT], a.mean(axis=0)[TIME]
    by_unit, by_period = (a.ravel() * (share - share[a.ravel() == 1].mean()) for share in shares)
    inflation = np.linalg.norm(within(a)) / np.linalg.norm(two_way(a, by_unit)[2])
    assert (inflation < 2) == kept
    slopes = two_way(y, a, by_period, *[by_unit] * kept)[0]
    close(fit.table("overall", "att")["estimate"], slopes[0])


@pytest.mark.parametrize("by", ["measurement", "unit"])
def test_one_groups_effect_adds_its_own_residuals(by):
    y, a, _ = spells(change=0.9)
    fit = dr.treatment_effects(dr.Panel(y, a), method=SINGLE)
    (slope,), scores, residuals = two_way(y, a)
    turn = np.transpose if by == "unit" else np.asarray
    a, residuals = turn(a), turn(residuals.reshape(y.shape))
    members, groups = a.shape
    z = a - a.mean(axis=0)
    weights = z / np.sum(z * a * (1 - 1 / groups), axis=0)
    added = np.sum(weights * residuals, axis=0)
    direct = weights * (residuals - added * z * (1 - 1 / groups)) / (1 - 1 / members)
    shared = scores * (1 - np.sum(weights * within(a), axis=0))
    variance = np.sum((direct + shared) ** 2, axis=0) if by == "measurement" else 0
    variance += (by == "unit") * (np.sum(direct**2, axis=0) + np.sum(shared**2, axis=0))
    table = fit.table(by)
    known = table["se"].notna().to_numpy()
    assert known.sum() >= 12
    close(table["estimate"][known], (slope + added)[known])
    close(table["se"][known] ** 2, variance[known])


def test_the_placebo_and_the_event_study_are_regressions_on_their_indicators():
    y, a, _ = spells(change=0.15)
    fit = dr.treatment_effects(dr.Panel(y, a), method=SINGLE)
    ahead = np.roll(a, -1, axis=1)
    slopes, scores, _ = two_way(y, a, ahead, used=TIME < PERIODS - 1)
    se = clustered(scores[:, 1], a, ahead, used=TIME < PERIODS - 1)
    close(fit.placebo()[["estimate", "se"]].iloc[0], [slopes[1], se])

    study = fit.event_study(leads=1)
    after = len(study.loc["on"]) - 1
    text = ["".join(map(str, row.astype(int))) for row in a]
    marks = []
    for old, new in ("01", "10"):
        marks.append([text[i][t : t + 2] == old + new for i, t in zip(UNIT, TIME, strict=True)])
        for count in range(1, after + 1):
            run = old + new * count
            marks.append([text[i][: t + 1].endswith(run) for i, t in zip(UNIT, TIME, strict=True)])
    slopes = two_way(y, a, *marks)[0]
    slopes[2 : 2 + after] += slopes[0]
    close(study["estimate"], slopes[1:], atol=1e-6)


@pytest.mark.parametrize("estimand", ["ate", "att"])
@pytest.mark.parametrize("corrected", [False, True])
def test_a_periods_effect_is_the_difference_of_two_weighted_regressions(estimand, corrected):
    rng = np.random.default_rng(0)
    hidden = np.outer(rng.normal(size=100), rng.normal(size=20))
    a = rng.random(hidden.shape) < 1 / (1 + np.exp(-hidden / 2))
    y = 2 * hidden + a + rng.normal(size=a.shape)
    w = rng.uniform(1, 2, 100)
    spec = dr.FactorAdjustment(1, estimator="by-period", assignment_rank=1, correct_noise=corrected)
    fit = dr.treatment_effects(dr.Panel(y, a, weights=w, ordered=False), method=spec)
    outcome = Proxies(fit_factors(*outcome_variables(Cells.of(y, a)), rank=1), ordered=True)
    assignment = Proxies(fit_factors(a.T, np.ones((1, 20, 100), bool), rank=1))
    assert not outcome.serial
    (proxy,), (added,) = (part[0] for part in outcome.without(slice(7, 8)))
    x = np.column_stack([proxy, assignment.without(slice(7, 8))[0][0, 0]])
    p = fit.propensity[:, 7]
    target = w * (a[:, 7] if estimand == "att" else 1)
    means = []
    for members, chance in ((~a[:, 7], 1 - p), (a[:, 7], p)):
        weights = w * members * (p if estimand == "att" else 1) / chance
        weights /= weights.sum()
        centred = x - weights @ x
        noise = np.diag([corrected * weights @ (outcome.errors[:, 0] + added**2), 0])
        slopes = np.linalg.solve(
            centred.T * weights @ centred - noise, centred.T * weights @ y[:, 7]
        )
        means.append(weights @ y[:, 7] + np.average(centred, 0, target) @ slopes)
    table = fit.table("measurement", estimand)
    close(table.loc[7, "estimate"], means[1] - means[0])
    overall = fit.table("overall", estimand).iloc[0]
    cells = w @ (a if estimand == "att" else np.ones(a.shape))
    close(overall["estimate"], np.average(table["estimate"], weights=cells))
    close(fit.variance(estimand).iloc[-1], (overall["estimate"] - overall["oi"]) ** 2)


def test_with_no_factor_a_periods_effect_is_a_difference_of_means_with_its_jackknife():
    rng = np.random.default_rng(0)
    a = rng.random((100, 20)) < 0.4
    y = a + rng.normal(size=a.shape)
    spec = dr.FactorAdjustment(0, estimator="by-period", assignment_rank=0, ranks_by_unit=(0, 0))
    fit = dr.treatment_effects(dr.Panel(y, a), method=spec)
    arms = [np.ma.array(y, mask=mask) for mask in (~a, a)]
    scores = [((arm - arm.mean(axis=0)) / (arm.count(axis=0) - 1)).filled(0) for arm in arms]
    table = fit.table()
    close(table["estimate"], arms[0].mean(axis=0) - arms[1].mean(axis=0))
    close(table["se"], np.linalg.norm(scores[0] - scores[1], axis=0))
    overall = np.sum((scores[0] - scores[1]).mean(axis=1) ** 2)
    close(fit.variance(), [overall, 0, 0], atol=1e-15)
    p = fit.propensity
    close(p, np.tile(a.mean(axis=0), (100, 1)), atol=1e-4)
    noise = sum(np.sum(arm.count(axis=0) * arm.var(axis=0)) for arm in arms)
    scale = np.sqrt(noise) * np.linalg.norm(a / p - ~a / (1 - p)) / a.size
    close(np.diff(fit.sensitivity([0, 0.1]).loc[[0, 0.1], "upper"]), scale * 0.1 / np.sqrt(0.9))


def test_the_last_treatment_as_a_modifier_is_measured_from_the_cells_wanted():
    """With many periods the correction for lags is slight, and least squares is near."""
    rng = np.random.default_rng(0)
    a = 1.0 * (np.cumsum(rng.random((40, 200)) < 0.2, axis=1) % 2)
    effects = 1 + 2 * np.roll(a, 1, axis=1)
    panel = dr.Panel(effects * a + 0.01 * rng.normal(size=a.shape), a)
    fit = dr.treatment_effects(panel, method=replace(SINGLE, lags=1, modifiers=["last treatment"]))
    treated = a[:, 1:] == 1
    close(fit.table("overall", "att")["estimate"], effects[:, 1:][treated].mean(), atol=0.005)
    close(fit.table("overall", "ate")["estimate"], effects[:, 1:].mean(), atol=0.005)
    paths = fit.paths().query("treated")
    close(paths["gap"], effects[:, 1:][treated], atol=0.1)
    by_unit = np.average(effects[:, 1:], axis=1, weights=treated)
    close(fit.table("unit", "att")["estimate"], by_unit, atol=0.02)


@pytest.mark.parametrize(("never", "answered"), [(16, True), (32, False)])
def test_the_ate_needs_half_of_its_cells_in_units_that_switch(never, answered):
    y, a, _ = spells(change=0.5)
    a[:never] = 0
    fit = dr.treatment_effects(dr.Panel(y, a), method=SINGLE)
    assert fit.table("overall", "ate")["se"].notna().item() == answered
    assert fit.table("overall", "att")["se"].notna().item()


def test_units_that_lack_a_rare_treatment_only_by_chance_do_not_count_against_it():
    rng = np.random.default_rng(0)
    a = rng.random((600, 8)) < 0.06
    assert (~a.any(axis=1)).mean() > 0.55
    fit = dr.treatment_effects(dr.Panel(a + rng.normal(size=a.shape), a), method=SINGLE)
    assert fit.table("overall", "ate")["se"].notna().item()


def test_propensities_are_clipped_at_a_tenth_of_each_arms_share():
    rng = np.random.default_rng(0)
    hidden = np.outer(rng.normal(size=200), 1 + rng.random(20))
    a = rng.random(hidden.shape) < 1 / (1 + np.exp(1 - 1.5 * hidden))
    y = hidden * (1 + a) + rng.normal(size=a.shape)
    spec = dr.FactorAdjustment(1, estimator="by-period", assignment_rank=1)
    fit = dr.treatment_effects(dr.Panel(y, a), method=spec)
    share = a.mean(axis=0)
    low, high = 0.1 * share, 1 - 0.1 * (1 - share)
    assert (low <= fit.propensity).all()
    assert (fit.propensity <= high).all()
    at_limit = [np.isclose(fit.propensity, limit, rtol=1e-12) for limit in (low, high)]
    assert min(map(np.sum, at_limit)) > 0
    close(fit.table()["share_clipped"], np.mean(at_limit[0] | at_limit[1], axis=0))
    close(fit.table(estimand="att")["share_clipped"], np.average(at_limit[1], 0, a))


def test_the_error_in_the_factors_mean_counts_by_the_arms_difference_in_slopes():
    rng = np.random.default_rng(0)
    hidden = np.outer(rng.normal(size=200), 1 + rng.random(20))
    a = rng.random(hidden.shape) < 0.5
    y = hidden * (1 + a) + rng.normal(size=a.shape)
    spec = dr.FactorAdjustment(1, estimator="by-period", assignment_rank=0)
    fit = dr.treatment_effects(dr.Panel(y, a), method=spec)
    # The effect is the factor itself, which each unit's 20 cells measure with this information.
    information = np.sum(hidden**2 * (1 + a) ** 2) / np.sum(hidden.mean(axis=1) ** 2)
    close(fit.variance()["error in the factors' mean"], 1 / information / 200, rtol=0.25)
