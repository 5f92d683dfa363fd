"""What every estimator in the registry must do. One that is added there is held to it unasked."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

import datarich as dr
from datarich.effects import registry
from tests.conformance.planted import CASES, OPTIONS, declaration, fit, overall, plant, rows

each = pytest.mark.parametrize(("name", "design"), CASES)
COMPLETIONS = "cross-fitted-svd", "cross-fitted-mc"
WITH_INTERVALS = [case for case in CASES if case[0] not in COMPLETIONS]
_NEAR = 0.3  # An option that is ignored costs over twice this.


def relevant(design, *options):
    """A dose is no arm, and an adoption has no lags of its own."""
    unfit = {"staggered": {"lags"}, "switching": {"doses"}, "doses": {"arms", "doses"}}[design]
    return not unfit & set(options) and not {"arms", "doses"} <= set(options)


def honours_or_refuses(name, design, *options):
    planted = plant(name, design, options)
    try:
        row = overall(name, planted)
    except dr.InputError as error:
        assert "cannot do this" in str(error) or "complete" in str(error)
        return
    assert row["estimate"] == pytest.approx(planted.truth, abs=_NEAR), row["note"]


@pytest.mark.parametrize(
    ("name", "design", "option"),
    [(*case, option) for case in CASES for option in OPTIONS if relevant(case[1], option)],
)
def test_an_option(name, design, option):
    honours_or_refuses(name, design, option)


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "design", "options"),
    [
        (*case, "+".join(pair))
        for case in CASES
        for pair in combinations(OPTIONS, 2)
        if relevant(case[1], *pair)
    ],
)
def test_a_pair_of_options(name, design, options, request):
    if (name, options) == ("cross-fitted-svd", "arms+rank"):
        reason = "a factor too weak to show in an arm's propensities biases the thesis's estimator"
        request.applymarker(pytest.mark.xfail(strict=True, raises=AssertionError, reason=reason))
    honours_or_refuses(name, design, *options.split("+"))


@pytest.mark.parametrize("option", sorted({*OPTIONS} - {"clusters", "log link"}))
def test_each_option_matters(option):
    design = "switching" if option == "lags" else "staggered"
    planted = plant("two-way-fixed-effects", design, [option])
    ignored = replace(planted, roles={}, fields={})
    if option in ("arms", "doses"):
        ignored = ignored.changed(a=ignored.frame["a"] > 0)
    assert abs(overall("two-way-fixed-effects", ignored)["estimate"] - planted.truth) > 2 * _NEAR


@each
def test_clusters_widen_the_error(name, design):
    def widening(seed):
        planted = plant(name, design, ["clusters"], seed)
        both = (rows(fit(name, each)) for each in (planted, replace(planted, roles={})))
        return np.divide(*(np.linalg.norm(found.estimates.scores) for found in both))

    if "clusters" in declaration(name).takes:
        assert np.mean(list(map(widening, range(3)))) > 1.05


def shifted(planted, name, column):
    """By a constant for each of its values, which multiplies if the estimator's effects do."""
    frame = planted.frame
    constants = np.random.default_rng(0).uniform(1, 9, len(frame))[frame[column]]
    ratio = declaration(name).scale == "ratio"
    return planted.changed(y=frame["y"] * constants if ratio else frame["y"] + constants)


CHANGES = {
    "shuffled rows": lambda p, _: replace(p, frame=p.frame.sample(frac=1, random_state=0)),
    "new labels": lambda p, _: p.changed(i=p.frame["i"] * 7 % 401, t=1990 + 2 * p.frame["t"]),
    "unit constants": lambda p, name: shifted(p, name, "i"),
    "period constants": lambda p, name: shifted(p, name, "t"),
    "equal weights": lambda p, _: p.changed({"weights": "w"}, w=3.0),
    "own clusters": lambda p, _: p.changed({"cluster": "i"}),
}


def promised(name, change):
    """Cross-fitting splits the units by their order, and only some estimators absorb constants."""
    kind = declaration(name)
    if change.endswith("constants"):
        return change.split()[0] in kind.absorbs and kind.scale == "difference"
    return change != "new labels" or not name.startswith("cross-fitted")


@pytest.mark.parametrize(
    ("name", "design", "change"),
    [(*case, change) for case in CASES for change in CHANGES if promised(case[0], change)],
)
def test_nothing_moves(name, design, change):
    planted = plant(name, design)
    before, after = (overall(name, p) for p in (planted, CHANGES[change](planted, name)))
    assert after["estimate"] == pytest.approx(before["estimate"], abs=1e-5)
    assert after["se"] == pytest.approx(before["se"], rel=0.02, nan_ok=True)


@each
def test_a_constant_effect_moves_the_estimate_by_just_that(name, design):
    """It is exact where a model has a slope for it, and otherwise within the error."""
    planted = plant(name, design)
    frame = planted.frame
    kind = declaration(name)
    more = planted.changed(y=frame["y"] + 3 * frame["a"], m1=frame["m1"] + 3)
    column, change = "estimate", 3
    if kind.scale == "ratio":
        more = planted.changed(y=frame["y"] * np.exp(0.1 * frame["a"]))
        column, change = "log_ratio", 0.1
    before, after = (overall(name, each)[column] for each in (planted, more))
    assert after - before == pytest.approx(change, abs=1e-3 if kind.absorbs else _NEAR)


@pytest.mark.parametrize(("name", "design"), WITH_INTERVALS)
def test_the_error_comes_with_its_scores_or_its_placebos(name, design):
    planted = plant(name, design, ["clusters"] if "clusters" in declaration(name).takes else [])
    estimator = fit(name, planted)
    found = rows(estimator)
    scores = found.estimates.scores
    if scores is None:
        assert np.linalg.norm(found.shares) == pytest.approx(found.estimates.se.item())
        return
    panel = estimator.problem.panel
    assert len(scores) == (panel.shape[0] if panel.clusters is None else panel.clusters.max() + 1)
    assert 0.7 < np.linalg.norm(scores) / found.estimates.se.item() < 1 + 1e-9


@each
def test_its_specification_gives_the_same_numbers(name, design):
    estimator = fit(name, plant(name, design))
    again = type(estimator)(estimator.problem, estimator.specification)
    np.testing.assert_allclose(*(rows(e, False).estimates.stacked() for e in (estimator, again)))


@pytest.mark.parametrize(("name", "design"), [c for c in CASES if c[0] in registry.METHODS])
def test_its_paragraph_claims_no_covariate_that_it_cannot_have_used(name, design):
    if "covariates" in declaration(name).takes:
        planted = plant(name, design, ["covariate"])
        panel = planted.changed({"covariates": ["x", "season"]}, season=planted.frame["t"] % 4)
        found = dr.treatment_effects(panel.panel(), method=name)
        assert "season" not in found.methods()
        assert "No slope is fitted for season" in repr(found)
        assert " x" in found.methods()


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "design"), [c for c in WITH_INTERVALS if c[0] != registry.DEFAULT]
)
def test_the_standard_error_is_the_spread_of_refits(name, design):
    draws = [plant(name, design, seed=seed) for seed in range(80)]
    found = [
        overall(name, each, placebos=seed < 8 or name != "synthetic-control")
        for seed, each in enumerate(draws)
    ]
    errors = [row["estimate"] - each.truth for row, each in zip(found, draws, strict=True)]
    assert np.isnan(errors).mean() < 0.05
    assert 0.8 < np.sqrt(np.nanmean([row["se"] ** 2 for row in found])) / np.nanstd(errors) < 1.25


@pytest.mark.parametrize("name", COMPLETIONS)
def test_a_completion_has_no_overall_interval_and_says_why(name):
    row = overall(name, plant(name, "switching"))
    assert np.isnan(row["se"]) and "does not average away" in row["note"]


def test_a_refusal_names_a_method_that_can():
    panel = plant("imputation", "staggered", ["groups"]).panel()
    with pytest.raises(dr.InputError, match=r"takes no groups\. The method may be .*imputation"):
        dr.treatment_effects(panel, method="callaway-santanna")
    panel = plant("imputation", "switching").panel()
    with pytest.raises(dr.InputError, match=r"takes no `rank` or `lags`\. .* may be pooled\.$"):
        dr.treatment_effects(panel, method=dr.FactorAdjustment(1, 1, estimator="imputation"))
