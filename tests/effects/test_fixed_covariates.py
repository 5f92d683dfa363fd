"""A covariate that is fixed for a unit has a slope in each period."""

import numpy as np
import pytest

import datarich as dr


def overall(y, a, trait, method=None):
    panel = dr.Panel(y, a, covariates={"z": np.outer(trait, np.ones(a.shape[1]))})
    return dr.treatment_effects(panel, method=method).table("overall").iloc[0]


@pytest.mark.parametrize("method", [None, "imputation"])
def test_the_adopters_inform_the_slopes_where_controls_are_few(method):
    rng = np.random.default_rng(0)
    a = np.outer(np.arange(40) >= 2, np.arange(10) >= 6)
    trait = rng.normal(size=40) + 2 * a[:, -1]
    y = np.outer(trait, np.arange(10)) + a + rng.normal(0, 0.2, a.shape)
    assert overall(y, a, trait, method)["estimate"] == pytest.approx(1, abs=0.3)


def test_with_very_many_cohorts_the_controls_alone_give_the_slopes():
    rng = np.random.default_rng(0)
    trait = rng.normal(size=150)
    a = np.arange(50) >= 5 + np.argsort(np.argsort(-trait))[:, None] // 2
    y = np.outer(trait, np.arange(50) / 10) + a + rng.normal(0, 0.2, a.shape)
    assert overall(y, a, trait)["estimate"] == pytest.approx(1, abs=0.15)


def test_adopters_of_a_kind_that_no_control_has_get_no_effect():
    a = np.outer(np.arange(40) < 12, np.arange(10) >= 6)
    trait = np.arange(40) < 3
    y = np.outer(trait, np.arange(10)) + a + np.random.default_rng(0).normal(0, 0.2, a.shape)
    row = overall(y, a, trait, "imputation")
    assert row["estimate"] == pytest.approx(1, abs=0.15)
    assert "the 36 of the 48 treated cells" in row["note"]
