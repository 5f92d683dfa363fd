"""Each formula of the staggered estimators, with its branch forced through the specification."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import datarich as dr
from datarich.data.adoption import Adoption
from datarich.effects.cells import Cells
from datarich.effects.staggered import completion, jackknife
from datarich.effects.staggered.comparison import Comparison
from datarich.effects.staggered.factor_model import Changes, Spectrum
from datarich.effects.staggered.history import generalised_least_squares
from datarich.effects.staggered.window import find_window
from datarich.panel_models.rank import noise_edge
from datarich.panel_models.unit_noise import moderated

close = np.testing.assert_allclose
TIMES = np.arange(14)
PLAIN = dr.FactorAdjustment(0, anticipation=0, serial_correlation=0.0)


def outcomes(units=60, seed=0):
    """The first units have the steepest trends."""
    rng = np.random.default_rng(seed)
    trends = np.sort(rng.normal(size=(units, 1)), axis=0)[::-1]
    return trends * TIMES / 3 + rng.normal(size=(units, 14)) * rng.uniform(0.5, 2, (units, 1))


def fitted(y, starts, spec=PLAIN, **options):
    starts = np.r_[starts, np.full(len(y) - len(starts), 99)]
    return dr.staggered_effects(dr.Panel(y, starts[:, None] <= TIMES, **options), method=spec)


def comparison(y, adopters, spec):
    panel = dr.Panel(y, np.outer(np.arange(len(y)) < adopters, TIMES >= 10))
    rows = panel.observations()
    return Comparison(Cells.of_rows(rows), Adoption(rows, panel.positions), 10, spec)


@pytest.mark.parametrize("serial", [0, 0.6, 1])
@pytest.mark.parametrize("rank", [0, 2])
def test_the_deviance_is_that_of_the_likeliest_gaussian_with_so_many_factors(serial, rank):
    y = outcomes()[:, [0, 1, 2, 4, 5, 8, 9, 10]]
    times = np.array([0, 1, 2, 4, 5, 8, 9, 10])
    (spectrum,) = Changes(completion.complete(y), times, False).spectra(np.array([serial]))
    apart = np.abs(np.subtract.outer(times, times))
    levels = serial**apart / (1 - serial) if serial < 1 else -apart
    noise = spectrum.values[rank:].mean()
    factors = spectrum.root @ spectrum.vectors[:, :rank] * np.sqrt(spectrum.values[:rank] - noise)
    covariance = noise * np.diff(np.diff(levels), axis=0) + factors @ factors.T
    changes = np.diff(y - y.mean(axis=0))
    deviance = -2 * stats.multivariate_normal(cov=covariance).logpdf(changes).mean()
    close(spectrum.deviance(rank), deviance - 7 * (1 + np.log(2 * np.pi)))
    steps = np.diff(spectrum.loadings(rank, 5), axis=0)
    close(steps @ np.linalg.lstsq(steps, factors[:4, :1])[0], factors[:4, :1], atol=1e-9)


def test_noisy_units_count_for_less_and_clusters_raise_the_edge():
    y = outcomes(30) * np.linspace(1, 3, 30)[:, None]
    changes = np.diff(y - y.mean(axis=0))
    weights = 1 / moderated(np.mean(changes**2, axis=1), np.full(30, 13))[0]
    (spectrum,) = Changes(completion.complete(y), TIMES, True).spectra(np.array([1.0]))
    close(
        spectrum.values[::-1], np.linalg.eigvalsh(changes.T * weights @ changes / weights.sum() / 2)
    )

    copies = Changes(completion.complete(y.repeat(4, axis=0)), TIMES, False)
    (spectrum,) = copies.spectra(np.array([0.0]))
    scores = spectrum.scores(1) / np.sqrt(spectrum.values[1:])
    weights = spectrum.values[1:-1] * spectrum.values[2:]
    unequal = np.average(np.mean((scores[:, 1:] * scores[:, :-1]) ** 2, axis=0), weights=weights)
    top = spectrum.values[1] / spectrum.values[1:].mean()
    assert unequal > 1
    sizes = np.array([top, noise_edge(30 / unequal, 12)])
    gains = -np.log(sizes) - 11 * np.log((12 - sizes) / 11)
    close(copies.excess([spectrum], 1, np.arange(120) // 4), gains[0] / gains[1])


def test_completion_ends_at_the_conditional_means_of_its_own_gaussian(monkeypatch):
    monkeypatch.setattr(completion, "_EM_STEPS", 200)
    y = outcomes()[:, :5]
    y[np.random.default_rng(1).random(y.shape) < 0.15] = np.nan
    done = completion.complete(y)
    unit, time = np.nonzero(~np.isnan(y))
    design = np.hstack([np.eye(60)[unit], np.eye(5)[time]])
    noise = np.mean((y[unit, time] - design @ np.linalg.lstsq(design, y[unit, time])[0]) ** 2)
    covariance = np.cov(done.filled.T, ddof=0) + done.unseen + noise * 0.25 * 5 / 60 * np.eye(5)
    covariance += 1e4  # for a level that may be anything
    mean = done.filled.mean(axis=0)
    unseen = np.zeros((5, 5))
    for row, gaps in zip(done.filled, np.isnan(y), strict=True):
        gain = covariance[np.ix_(gaps, ~gaps)] @ np.linalg.inv(covariance[np.ix_(~gaps, ~gaps)])
        close(row[gaps], mean[gaps] + gain @ (row - mean)[~gaps], atol=1e-3)
        unseen[np.ix_(gaps, gaps)] += (covariance[gaps] - gain @ covariance[~gaps])[:, gaps] / 60
    close(done.unseen, unseen, atol=1e-4)
    close(done.known, np.mean(~np.isnan(y)))


def test_a_short_history_is_continued_while_most_controls_stay():
    known = np.arange(30) < np.r_[np.full(10, 4), np.full(60, 9), np.full(50, 30)][:, None]
    window = find_window(known, 4, 20)
    assert (list(window.times), list(window.periods)) == ([0, 1, 2, 3], list(range(9)))
    assert (window.units.sum(), window.largest_rank) == (110, 3)
    assert list(find_window(known, 4, 6).periods) == list(range(6))
    assert find_window(known[:30], 4, 20).largest_rank == 0
    assert find_window(known[-25:], 25, 20).largest_rank == 2


def test_a_deviation_is_from_the_other_clusters_at_its_event_time_or_else_at_all():
    effects, weights = np.array([[1.0, 2, 4, 8, 16], [1, 2, 3, 4, 5]])
    events, clusters = np.r_[0, 0, 0, 0, 1], np.r_[0, 0, 1, 2, 2]
    found = jackknife.deviations(effects, weights, events, clusters, np.ones(5))
    first = weights[:4] @ effects[:4] / 10
    whole = weights @ effects / 15
    expected = np.r_[(effects[:4] - first) / [0.7, 0.7, 0.7, 0.6], (16 - whole) / 0.4]
    close(found, expected * np.sqrt(2 / 3))


@pytest.mark.parametrize(("serial", "anticipation"), [(0, 0), (1, 0), (1, 2), (0, 1)])
def test_with_no_factor_it_is_difference_in_differences_and_a_jackknife(serial, anticipation):
    y = outcomes()
    starts = np.r_[np.full(6, 8), np.full(9, 11), np.full(45, 99)]
    spec = replace(PLAIN, serial_correlation=serial, anticipation=anticipation)
    fit = fitted(y, starts[:15], spec)
    effects = np.full(y.shape, np.nan)
    scores = np.zeros(60)
    for start, t in [(s, t) for s in (8, 11) for t in range(s, 14)]:
        history = y[:, : start - anticipation]
        change = y[:, t] - (history[:, -1] if serial else history.mean(axis=1))
        controls = starts - anticipation > t
        cohort = starts == start
        effects[cohort, t - start] = change[cohort] - change[controls].mean()
        deviations = controls * (change - change[controls].mean())
        scores -= cohort.sum() * deviations / (controls.sum() - 1)
    count = np.sum(~np.isnan(effects[:, :6]), axis=0)
    own = (effects[:, :6] - np.nanmean(effects[:, :6], axis=0)) * np.sqrt(count / (count - 1))
    scores = (scores + np.nansum(own, axis=1)) / count.sum()
    row = fit.table("overall").iloc[0]
    close(row["estimate"], np.nanmean(effects))
    close(fit.variance(), [scores[:15] @ scores[:15], scores[15:] @ scores[15:], 0])
    close(row["df"], 3 * (scores @ scores) ** 2 / np.sum(scores**4) - 2)
    close(fit.table("event_time")["estimate"], np.nanmean(effects[:, :6], axis=0))
    close(fit.table("unit")["estimate"][:15], np.nanmean(effects[:15], axis=1))


@pytest.mark.parametrize("adopters", [1, 3])
def test_few_adopters_are_judged_by_placebos_scaled_to_their_own_noise(adopters):
    y = outcomes()
    fit = fitted(y, [10] * adopters)
    centred = y - y.mean(axis=0)
    noise, df = moderated(centred[:, :10].var(axis=1, ddof=1), np.full(60, 9))
    changes = y[:, 10:] - y[:, :10].mean(axis=1, keepdims=True)
    count = 60 - adopters
    held_out = (changes - changes[adopters:].mean(axis=0))[adopters:] * count / (count - 1)
    placebo = np.mean(held_out.mean(axis=1) ** 2 / noise[adopters:])
    controls = np.sum(held_out.mean(axis=1) ** 2) / count**2
    close(fit.variance(), [0, controls, placebo * noise[:adopters].sum() / adopters**2])
    close(fit.table("overall")["df"], min(adopters * df[0], count - 1))
    if adopters > 1:
        close(fit.table("unit")["se"][:3] ** 2, placebo * noise[:3] * (1 + 1 / count))
    cells = fit.paths().loc[0]
    by_period = np.mean(held_out**2 / noise[adopters:, None], axis=0)
    close(cells["se"][10:] ** 2, noise[0] * by_period * (1 + 1 / count))
    earlier = y[:, :10] - y[:, :10].mean(axis=1, keepdims=True)
    earlier -= earlier[adopters:].mean(axis=0)
    close(cells["gap"][:10], earlier[0])
    close(cells["se"][:10] ** 2, noise[0] * np.mean(earlier**2 / noise[:, None], axis=0))
    if adopters == 1:
        table = fit.placebo_distribution()
        close(table["estimate"][1:], held_out.mean(axis=1))
        close(table["ratio"], table["estimate"] / np.sqrt(noise * placebo))


WEIGHTED = dr.FactorAdjustment(1, anticipation=0, serial_correlation=0.2, correct_noise=True)


def test_the_weighted_controls_scores_bias_and_share():
    y = outcomes()
    found = comparison(y, 8, replace(WEIGHTED, factor_periods=20, equalize_noise=True))
    weights = found.unit_weights
    history = found.history
    goal = found.goal(np.ones((4, 8)))
    close(found.scores(goal, 1), weights * found.held_out, atol=1e-12)
    close(found.scores(goal, 0.3), 0.7 * found.fit.scores(goal) + 0.3 * weights * found.held_out)
    close(found.leverage(0.3) - found.leverage(0), np.full((4, 8), 0.09 * weights[0] @ weights[0]))

    logs = np.log(weights[0, 8:])
    shapes = history.shapes[8:]
    tilt = np.linalg.lstsq(shapes - shapes.mean(axis=0), logs - logs.mean(), 1e-9)[0]
    unmatched = goal[0, 0] - weights[0] @ history.proxies[0]
    noise = weights[0] @ history.errors[:, 0] * (tilt @ history.loadings[:, 0])
    close(found.bias(), found.fit.slopes[:, 0] * (unmatched + noise))

    fit = fitted(y, [10] * 8, WEIGHTED)
    controls = found.fit.scores(goal).mean(axis=0)
    se = np.sqrt(controls @ controls + found.noise[:8].sum() / 64 * found.covariance.mean())
    share = fit.specification.weighted_share
    by_period = np.sum(found.fit.scores(goal) ** 2, axis=1)
    by_period += found.noise[:8].sum() / 64 * np.diag(found.covariance)
    squared = max((found.bias().mean() / se) ** 2, np.mean(found.bias() ** 2 / by_period))
    assert share == round(0.75 / (1 + squared), 2) > 0
    close(fit.table("overall")["estimate"], found.effects(share).mean())

    paths = history.paths
    synthetic = paths[:8].mean(axis=0) - weights[0] @ paths
    regression = found.earlier_residuals()[:8].mean(axis=0)
    gaps = fit.paths()["gap"].to_numpy().reshape(8, 14)[:, :10].mean(axis=0)
    mixed = (1 - share) * regression + share * synthetic
    close(gaps, mixed - mixed.mean())


def test_selection_is_the_difference_in_what_the_histories_predict():
    y = outcomes()
    found = comparison(y, 8, PLAIN)
    shapes = y[:, :10] - y[:, :10].mean(axis=0)
    shapes -= shapes.mean(axis=1, keepdims=True)
    design = np.column_stack([np.ones(60), np.linalg.svd(shapes).U[:, :2]])
    totals = 8 * (y[:, 10:] - y[:, :10].mean(axis=1, keepdims=True)).sum(axis=1)
    predicted = design @ np.linalg.lstsq(design[8:], totals[8:])[0]
    expected = predicted[:8].mean() - predicted[8:].mean(), predicted[8:].var() * (1 / 8 + 1 / 52)
    close(found.selection(2), expected)


def test_the_effect_on_all_is_the_difference_of_both_arms_regressions():
    y = outcomes()[np.random.default_rng(1).permutation(60)]
    change = y[:, 12] - y[:, :10].mean(axis=1)
    row = fitted(y, [10] * 25).table(estimand="ate").loc[12]
    arms = change[:25], change[25:]
    close(row["estimate"], arms[0].mean() - arms[1].mean())
    close(row["se"] ** 2, sum(arm.var(ddof=1) / (len(arm) - 1) for arm in arms))


@pytest.mark.parametrize("weighted", [False, True])
def test_imputation_is_least_squares_on_the_untreated_cells_with_its_sandwich(weighted):
    rng = np.random.default_rng(1)
    y = outcomes()
    x = rng.normal(size=y.shape)
    w = rng.uniform(1, 3, 60) if weighted else np.ones(60)
    starts = np.r_[np.full(6, 8), np.full(9, 11), np.full(45, 99)]
    spec = dr.FactorAdjustment(estimator="imputation", anticipation=0)
    fit = fitted(y, starts[:15], spec, covariates={"x": x}, weights=w if weighted else None)
    unit, time = np.indices(y.shape).reshape(2, -1)
    treated = time >= starts[unit]
    design = np.column_stack([x.ravel(), np.eye(60)[unit], np.eye(14)[time]])
    root = np.sqrt(w[unit] * ~treated)
    solver = np.linalg.pinv(design * root[:, None]) * root
    residuals = y.ravel() - design @ solver @ y.ravel()
    shares = w[unit] * treated / (w[unit] @ treated)
    scores = np.bincount(unit, -(shares @ design @ solver) * residuals)
    events = (time - starts[unit])[treated]
    adopters = unit[treated]
    own = jackknife.deviations(residuals[treated], w[adopters], events, adopters, 1 + 0 * events)
    scores += np.bincount(unit[treated], shares[treated] * own, 60)
    close(fit.table("overall")["estimate"], shares @ residuals)
    close(fit.variance(), [scores[:15] @ scores[:15], scores[15:] @ scores[15:]])

    table = np.where(treated, np.nan, residuals).reshape(y.shape)
    steps = np.diff(table) ** 2
    squares = np.nanmean(steps, axis=1)
    power = np.polyfit(np.log(w), np.log(squares), 1)[0].clip(-1, 0) if weighted else 0
    own = moderated(squares / w**power, np.sum(~np.isnan(steps), axis=1))[0] * w**power
    scaled = table / np.sqrt(own)[:, None]
    half = [np.nanmean((scaled[:, d:] - scaled[:, :-d]) ** 2) / 2 for d in range(1, 14)]
    variogram = own[0] * np.r_[0, half]
    contrast = np.where(TIMES >= 8, 1 / 6, -1 / 8)
    variance = -contrast @ variogram[np.abs(np.subtract.outer(TIMES, TIMES))] @ contrast
    controls = np.sum(~np.isnan(table), axis=0)
    close(fit.table("unit").loc[0, "se"] ** 2, variance * (1 + np.mean(1 / controls[8:])))
    noise = np.nansum(table**2) / (np.sum(~treated) - 60 - 14)
    close(fit.paths().loc[0, "se"] ** 2, noise * (1 + 1 / 8))


def test_a_baseline_holds_the_same_part_of_the_factors_whatever_a_unit_lacks():
    """With no noise, the baseline is the unit's level plus one multiple of its factor."""
    rng = np.random.default_rng(0)
    levels, scores = rng.normal(size=(2, 12, 1))
    loadings = rng.normal(size=(7, 1))
    y = levels + scores @ loadings.T
    y[rng.random(y.shape) < 0.2] = np.nan
    history = generalised_least_squares(y, y, loadings, 0.5, TIMES[:7], TIMES[7:9])
    assert history.usable.all()
    close(history.proxies, scores.T)
    multiples = (history.baseline - levels.T) / scores.T
    close(multiples, np.tile(multiples[:, :1], 12))
    close(np.nan_to_num(history.paths - scores @ history.loadings.T), 0, atol=1e-9)
    assert history.spare_periods == 7 - 2 - 1


def test_a_factor_that_has_no_trace_in_the_history_is_left_out():
    """The factors have the variances 8 and 3, and none of the second is early."""
    vectors = np.linalg.qr(np.array([[0.3, 0, 1, 0], [0, 0, 0, 1], *np.eye(4)[:2]]).T).Q
    spectrum = Spectrum(np.eye(4), 2 * np.array([9.0, 4, 1, 1]), vectors, np.zeros((0, 4)))
    close(np.abs(spectrum.loadings(2, 3)), np.sqrt(2) * np.array([[0], [1], [1]]), atol=1e-12)


def test_the_missing_cells_covariance_is_added_to_that_of_the_changes():
    y = outcomes()
    y[np.random.default_rng(1).random(y.shape) < 0.2] = np.nan
    done = completion.complete(y)
    (spectrum,) = Changes(done, TIMES, False).spectra(np.array([1.0]))
    levels = np.cov(done.filled.T, ddof=0) + done.unseen
    close(spectrum.values[::-1], np.linalg.eigvalsh(np.diff(np.diff(levels), axis=0)) / 2)


def test_a_periods_row_is_the_overall_effect_of_that_period():
    y = outcomes()
    for starts in ([8, 8, 11], [8] * 6 + [11] * 9):
        fit = fitted(y, starts, weights=np.linspace(1, 2, 60))
        alone = fit.table("overall", measurements=[12]).iloc[0]
        row = fit.table().loc[12]
        close(row["estimate"], alone["estimate"])
        if len(starts) == 3:  # The jackknife would measure from other cells' means.
            close([row["se"], row["df"]], [alone["se"], alone["df"]])


def test_placebos_for_unequal_weights_have_satterthwaites_degrees_of_freedom():
    y = outcomes()
    weights = np.r_[1, 3, np.ones(58)]
    df = fitted(y, [10]).table("overall")["df"].item()
    close(fitted(y, [10, 10], weights=weights).table("overall")["df"], df * 100 / 82, rtol=0.1)


@pytest.mark.parametrize(("anticipation", "leads"), [(0, 2), (1, 3), (3, 2)])
def test_leads_are_the_first_effects_had_all_adopted_sooner(anticipation, leads):
    y = outcomes()
    starts = np.r_[np.full(6, 8), np.full(9, 11)]
    spec = replace(PLAIN, anticipation=anticipation)
    sooner = fitted(y, starts - leads, replace(spec, anticipation=max(anticipation - leads, 0)))
    study = fitted(y, starts, spec).event_study(leads)
    close(study["estimate"][:leads], sooner.table("event_time")["estimate"][:leads])
    default = fitted(y, starts, spec).event_study()
    assert default.index[0] == -10  # all that the later cohort has
