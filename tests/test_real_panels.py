"""Public panels, beside published estimates. They are read from the folder in DATARICH_DATA."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import datarich as dr

FOLDER = os.environ.get("DATARICH_DATA")
pytestmark = pytest.mark.skipif(not FOLDER, reason="DATARICH_DATA does not name the real panels")


def read(name, unit, measurement, treatment, outcome, *covariates):
    frame = pd.read_csv(Path(FOLDER, f"{name}.csv"))
    roles = {"unit": unit, "measurement": measurement, "treatment": treatment, "outcome": outcome}
    return dr.Panel.from_frame(frame, **roles, covariates=covariates)


def fit(*columns):
    return dr.treatment_effects(read(*columns))


def stated(panel, **options):
    plain = {
        "link": "linear",
        "lags": 0,
        "treatment_lags": 0,
        "slopes": "common",
        "allow": "neither",
    }
    return dr.fit_dynamic_panel(panel, basis=np.ones(panel.shape[1]), **plain | options)


def test_persistent_outcomes_have_a_slope_and_no_long_run():
    countries = dr.fit_dynamic_panel(read("democracy", "wbcode2", "year", "dem", "y"), lags=4)
    firms = dr.fit_dynamic_panel(
        read("empluk", "firm", "year", "w", "n", "k", "ys"), allow="feedback"
    )
    for found, published in ((countries, 0.787), (firms, -0.513)):  # Arellano and Bond's table 4b
        assert found.table()["lower"].iloc[0] < published < found.table()["upper"].iloc[0]
        assert found.long_run()["estimate"].isna().all()
    assert "cannot show that the effect settles" in countries.long_run()["note"].item()


def test_dynamic_panels_match_published_estimates():
    women = read("psid_lfp", "ID", "TIME", "KID1", "LFP")
    women = women.with_treatments(1.0 * (women.treatments > 0))
    row = stated(women).table().iloc[0]
    assert (row["estimate"], row["se"]) == pytest.approx((-0.109, 0.011), abs=5e-4)
    logit = stated(women, link="logit").effects(1, 0, "overall", ignore_checks=True)
    assert logit["lower"].item() < -0.109 < logit["upper"].item()

    countries = read("democracy", "wbcode2", "year", "dem", "y")
    static, dynamic = (stated(countries, lags=lags).table().iloc[0] for lags in (0, 4))
    assert (static["estimate"], static["se"]) == pytest.approx((-10.1, 4.3), abs=0.05)
    assert dynamic["lower"] < 0.787 < dynamic["upper"]  # which has the bias of least squares


# Callaway and Sant'Anna's estimator, with its standard error.
@pytest.mark.parametrize(
    ("columns", "peer", "se"),
    [
        (("hh2019", "bfs", "year", "indirect", "nat_rate_ord"), 1.331, 0.302),
        (("mpdta", "countyreal", "year", "d", "lemp"), -0.0400, 0.0120),
    ],
)
def test_staggered_estimates_are_near_a_peers(columns, peer, se):
    overall = fit(*columns).table("overall").iloc[0]
    assert overall["estimate"] == pytest.approx(peer, abs=se)
    assert overall["se"] == pytest.approx(se, rel=0.4)


@pytest.mark.long
def test_promotions_shared_by_all_stores_have_no_overlap():
    overall = fit("orange_juice", ["store", "brand"], "week", "deal", "logmove").table("overall")
    assert overall["estimate"].isna().all()
    assert "no overlap" in overall["note"].item()


def test_an_effect_planted_on_real_wages_is_recovered():
    wages = pd.read_csv(Path(FOLDER, "cps.csv")).pivot(
        index="state", columns="year", values="log_wage"
    )
    level = (wages - wages.mean()).mean(axis=1).to_numpy()[:, None]
    tables = []
    for seed in range(15):
        a = np.random.default_rng(seed).random(wages.shape) < 1 / (1 + np.exp(-level / level.std()))
        tables.append(dr.treatment_effects(dr.Panel(wages + 0.1 * a, a)).table().dropna())
    table = pd.concat(tables)
    assert len(table) > 0.9 * 15 * 34  # The first six years may serve only as lags.
    assert table["estimate"].mean() == pytest.approx(0.1, abs=0.005)
    assert 0.92 < ((table["lower"] < 0.1) & (table["upper"] > 0.1)).mean() < 0.98


def test_firms_degrees_of_freedom_are_not_those_of_a_handful():
    firms = stated(read("empluk", "firm", "year", "wage", "emp"), ignore_checks=True)
    slope, effect = firms.table().iloc[0], firms.effects(1, 0, "overall").iloc[0]
    assert (slope["lower"], slope["upper"]) == pytest.approx((effect["lower"], effect["upper"]))
    assert 1.96 < (slope["upper"] - slope["estimate"]) / slope["se"] < 2.1


def test_democracy_is_conditioned_on_several_years():
    found = fit("democracy", "wbcode2", "year", "dem", "y")
    assert found.lags >= 2
    assert 0 < found.table("overall")["estimate"].item() < 3


def test_a_fake_law_in_a_noisy_state_is_not_significant():
    states = read("castle", "state", "year", "post", "l_homicide")
    noisy = states.units == "South Dakota"
    kept = (states.treatments.max(axis=1) == 0) | noisy
    for start in range(6, 10):
        law = np.outer(noisy, np.arange(11) >= start)
        fake = dr.treatment_effects(dr.Panel(states.outcomes[kept], law[kept]))
        assert fake.table("overall")["p_value"].item() > 0.01
