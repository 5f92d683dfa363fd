"""The same checks, where they fit, for `fit_dynamic_panel`."""

from itertools import combinations

import numpy as np
import pytest

import datarich as dr
from tests.conformance.planted import plant
from tests.conformance.test_estimators import CHANGES

OPTIONS = "covariate", "fixed covariate", "weights", "weight zero", "clusters", "groups", "lags"
LIKE = "pooled"  # whose panels suit it
each = pytest.mark.parametrize("design", ["switching", "doses"])


def effect(planted):
    """Of one more unit of treatment in the last period."""
    panel = planted.panel()
    last = np.where(np.arange(panel.shape[1]) == panel.shape[1] - 1, 1, np.nan)
    fit = dr.fit_dynamic_panel(panel)
    return fit.effects(last, 0 * last, "overall", measurements=last == 1).iloc[0]


@each
@pytest.mark.parametrize(
    "options",
    [
        *OPTIONS,
        *(pytest.param("+".join(p), marks=pytest.mark.long) for p in combinations(OPTIONS, 2)),
    ],
)
def test_an_option_is_honoured_or_refused(design, options):
    planted = plant(LIKE, design, options.split("+"))
    try:
        row = effect(planted)
    except dr.InputError as error:
        assert "groups" in str(error)
        return
    assert row["estimate"] == pytest.approx(planted.truth, abs=0.3), row["note"]


@each
@pytest.mark.parametrize("change", CHANGES)
def test_nothing_moves(design, change):
    planted = plant(LIKE, design)
    before, after = effect(planted), effect(CHANGES[change](planted, LIKE))
    assert after["estimate"] == pytest.approx(before["estimate"], abs=1e-5)
    assert after["se"] == pytest.approx(before["se"], rel=0.02)


@each
def test_a_constant_effect_moves_the_estimate_by_just_that(design):
    planted = plant(LIKE, design)
    more = planted.changed(y=planted.frame["y"] + 3 * planted.frame["a"])
    assert effect(more)["estimate"] - effect(planted)["estimate"] == pytest.approx(3, abs=1e-3)


@pytest.mark.long
def test_the_standard_error_is_the_spread_of_refits():
    found = [effect(plant(LIKE, "switching", seed=seed)) for seed in range(60)]
    estimates, errors = (np.array([row[column] for row in found]) for column in ("estimate", "se"))
    assert 0.8 < np.nanmean(errors) / np.nanstd(estimates, ddof=1) < 1.25
