"""What every kind of fit offers."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

import datarich as dr
from tests.pipeline.harness import ROOT
from tests.release import HERE

STORES = pd.read_csv(ROOT / "examples" / "stores.csv")
PEOPLE = pd.read_csv(ROOT / "examples" / "people.csv")
VISITS = pd.read_csv(ROOT / "examples" / "patients.csv")


def stores():
    roles = {"unit": "store", "measurement": "week", "treatment": "promotion", "outcome": "sales"}
    return dr.Panel.from_frame(STORES, **roles)


def wide(name):
    frame = VISITS.pivot(index="patient", columns="visit", values=name)
    frame.attrs["name"] = name
    return frame


def imputation():
    y = wide("sugar")
    clean = np.arange(len(y)) < 150
    noise = 30 * np.random.default_rng(0).standard_normal(len(y)) * ~clean
    noisy = (y[1] + noise).to_frame("baseline")
    return dr.impute_covariates(y.iloc[:, 1:], wide("insulin"), noisy, clean=clean)


# Each fit, and a name of the user's that its summary and its plot show.
FITS = {
    "EffectsFit": (lambda: dr.treatment_effects(stores()), "sales"),
    "LaggedFit": (lambda: dr.lagged_effects(stores()), "sales"),
    "CounterfactualFit": (lambda: dr.fit_counterfactuals(wide("sugar"), wide("insulin")), "sugar"),
    "DynamicFit": (
        lambda: dr.fit_dynamic_panel(dr.Panel(wide("sugar"), wide("insulin")), lags=1),
        "sugar",
    ),
    "Imputation": (imputation, "baseline"),
    "FamilyFit": (
        lambda: dr.fit_family(PEOPLE[["age"]], dr.Family(dr.Box(18, 90), dr.Polynomial(2))),
        "age",
    ),
    "GraphFit": (lambda: dr.fit_graph(PEOPLE), "owner"),
}


@pytest.fixture(scope="module", params=FITS)
def fit(request):
    return FITS[request.param][0]()


def test_tables_have_the_same_columns_and_a_reason_for_each_gap(fit):
    table = fit.table()
    assert {"estimate", "se", "lower", "upper", "df", "note"} <= set(table)
    assert table["estimate"].notna().any()
    assert (table["df"].isna() == table["se"].isna()).all()
    assert (table.loc[table["se"].isna(), "note"] != "").all()


def test_checks_say_whether_they_passed_and_what_a_failure_means(fit):
    checks = fit.checks()
    assert checks["passed"].dtype == "boolean"
    assert checks["passed"].notna().any()
    assert checks["p_value"].dropna().between(0, 1).all()
    assert (checks["meaning"] != "").all()


def test_summaries_and_plots_use_the_users_names(fit):
    name = FITS[type(fit).__name__][1]
    assert name in fit.summary() == repr(fit)
    assert any(name in text.get_text() for text in fit.plot().findobj(Text))
    assert isinstance(fit.notes, tuple)


def test_a_used_fit_pickles(fit):
    fit.plot()
    copy = pickle.loads(pickle.dumps(fit))
    pd.testing.assert_frame_equal(copy.table(), fit.table())
    pd.testing.assert_frame_equal(copy.checks(), fit.checks())


def test_the_names_in_the_manual_of_release_0_1_remain(fit):
    names = dict(re.findall(r"(\w+): (.*)", (HERE / "names.txt").read_text()))
    assert all(hasattr(dr, name) for name in names["dr"].split())
    assert [name for name in names[type(fit).__name__].split() if not hasattr(fit, name)] == []
