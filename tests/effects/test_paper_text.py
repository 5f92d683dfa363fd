"""What a paper takes from a fit: its paragraph, and figures that do not mislead."""

import numpy as np
import pandas as pd
import pytest

import datarich as dr
from datarich.commands import effects_answer
from datarich.plotting.estimates import intervals
from tests.effects.test_paper import adoption, long, spells

ROLES = {"unit": "i", "measurement": "t", "outcome": "y"}


def test_the_paragraph_names_the_users_columns_and_the_assumption():
    y, a = adoption()
    a[:3] = True
    units = np.arange(len(y))[:, None]
    frame = long(y, a, people=1 + units, county=units // 4, kind=np.array(list("xyz"))[units % 3])
    panel = dr.Panel.from_frame(
        frame, **ROLES, treatment="a", weights="people", cluster="county", covariates="kind"
    )
    text = dr.treatment_effects(panel).methods()
    for words in (
        "weighted by people",
        "clustered by county",
        "adjusted for kind.",
        "left out 3 units",
        "parallel trends",
    ):
        assert words in text


def test_one_adopter_is_not_said_to_be_clustered():
    y, a = adoption(40, starts=[12] + [99] * 39)
    text = dr.treatment_effects(dr.Panel(y, a)).methods()
    assert "own noise" in text
    assert "clustered" not in text


@pytest.mark.parametrize("share", [0, 0.4, 0.85])
def test_the_paragraph_states_any_share_of_the_weighted_controls(share):
    method = dr.FactorAdjustment(weighted_share=share)
    fit = dr.treatment_effects(dr.Panel(*adoption()), method=method)
    assert (f"with weight {share:.2f} on the second" in fit.methods()) == (share > 0)
    assert ("Arkhangelsky, D." in fit.methods()) == (share > 0)


def test_a_unit_that_is_its_cohort_has_one_interval():
    fit = dr.treatment_effects(dr.Panel(*adoption(40, starts=[12] + [10] * 9 + [99] * 30)))
    columns = ["estimate", "se", "lower", "upper"]
    np.testing.assert_allclose(
        fit.table("unit").loc[0, columns].astype(float),
        fit.table("cohort").loc[12, columns].astype(float),
    )


def test_the_comparison_has_our_att_beside_imputations():
    fit = dr.treatment_effects(dr.Panel(*spells()))
    ours = fit.compare().loc[["datarich, on the treated", "datarich"], "estimate"]
    expected = [fit.table("overall", estimand)["estimate"].item() for estimand in ("att", "ate")]
    assert list(ours) == expected


def test_the_mean_path_does_not_jump_as_cohorts_come_and_go():
    y, a = adoption(starts=(6, 13, 99, 99))
    y = y - np.sin(np.arange(18)) + 50 * a[:, 6:7]
    observed = dr.treatment_effects(dr.Panel(y, a)).plot("paths").axes[0].lines[0].get_ydata()
    assert np.ptp(observed) < 4


@pytest.mark.parametrize(("widths", "cut"), [([1, 1, 0.1, 0.01, 0.01], 0), ([1] * 9 + [30], 2)])
def test_an_interval_is_whole_or_ends_in_arrowheads(widths, cut):
    table = pd.DataFrame({"estimate": 0, "lower": np.negative(widths), "upper": widths})
    axes = intervals(table, "effect").axes[0]
    assert axes.get_ylim()[1] > 1
    assert sum(line.get_marker() in ("^", "v") for line in axes.lines) == cut


def test_dates_of_adoption_outside_the_periods():
    y, a = adoption(12)
    starts = np.resize([2010.0, 2013, np.nan, np.nan], (12, 1))
    starts[2] = 20007
    frame = long(y, a, start=starts).eval("t = t + 2000")
    notes = dr.Panel.from_frame(frame, **ROLES, adopted="start").notes
    assert any("are controls (1): 2 in 20007" in note for note in notes)
    with pytest.raises(dr.InputError, match="no date of adoption within the periods, 2000 to 2017"):
        dr.Panel.from_frame(frame.eval("start = start % 100"), **ROLES, adopted="start")


def test_more_leads_than_periods_is_an_error():
    with pytest.raises(dr.InputError, match="fewer than the 18 periods"):
        dr.treatment_effects(dr.Panel(*adoption())).event_study(leads=20)


def test_the_answer_names_the_arms_that_it_is_of():
    """All start under "old", which the overall effect leaves out, as the plain difference can't."""
    y, a = adoption(90, starts=(9, 11, 13))
    arms = np.where(a, np.resize(["A", "B"], (90, 1)), "old")
    fit = dr.treatment_effects(dr.Panel(y, arms, control="A"))
    tables = {"overall": fit.table("overall"), "scales": pd.DataFrame({"estimate": []})}
    assert "the arm B of" in effects_answer.answer(fit, tables, 0.95)
    assert "plain difference" not in fit.compare().index
