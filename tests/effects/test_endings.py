"""Programmes that end, whose effect builds by 0.3 in each period that they last."""

import numpy as np
import pytest

import datarich as dr
from datarich.effects.staggered import endings
from datarich.panel_models.interactive import Regression

TIMES = np.arange(20)


def programme(seed, adopters=20, ending=20, length=8, lingering=0.0):
    """50 units with persistent noise. Returns the panel, and the effect in each cell."""
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=(50, 40))
    for t in range(1, 40):
        noise[:, t] += 0.8 * noise[:, t - 1]
    starts = np.where(np.arange(50) < adopters, rng.integers(4, 13, 50), 99)
    since = TIMES - starts[:, None]
    ended = (since >= length) & (np.arange(50) < ending)[:, None]
    treated = (since >= 0) & ~ended
    effects = 0.3 * (1 + since.clip(max=7)) * (treated + lingering * ended)
    return dr.Panel(noise[:, 20:] + effects, treated), effects


@pytest.mark.parametrize(
    "design",
    [{}, {"ending": 5, "length": 4}, {"lingering": 1}, {"adopters": 50, "ending": 50}],
    ids=["all end", "a quarter repeal", "the effect stays", "all take turns"],
)
def test_the_headline_is_the_mean_effect_while_it_lasts(design):
    errors = []
    for seed in range(12):
        panel, effects = programme(seed, **design)
        row = dr.treatment_effects(panel).table("overall").iloc[0]
        if row["treated_cells"] == panel.treatments.sum():
            errors.append([row["estimate"] - effects[panel.treatments == 1].mean(), row["se"]])
    assert len(errors) >= 10  # The others say which cells they leave out.
    error, se = np.sqrt(np.mean(np.square(errors), axis=0))
    assert error < 0.5
    assert 0.6 < se / error < 1.7


def test_the_report_says_what_became_of_the_later_cells():
    fit = dr.treatment_effects(programme(0)[0])
    assert "Units that leave treatment" in repr(fit)
    assert "we left out its later observations" in fit.methods()
    turns = dr.treatment_effects(programme(0, adopters=50, ending=50)[0])
    assert "cells after a treatment serve as controls" in repr(turns)
    assert "the effect ends when the treatment does" in turns.methods()
    study = turns.event_study(2).loc[:7]
    truth = 0.3 * (1 + study.index.to_numpy()).clip(min=0)
    assert (np.abs(study["estimate"] - truth) < 3 * study["se"]).all()


def test_cells_in_which_the_effect_lingers_do_not_serve_as_controls():
    panel, _ = programme(0, adopters=50, ending=50, lingering=1)
    fit = dr.treatment_effects(panel)
    assert "Units that leave treatment" in repr(fit)
    early = fit.table("event_time").loc[:2]
    truth = 0.3 * (1 + early.index.to_numpy())
    assert (np.abs(early["estimate"] - truth) < 3 * early["se"]).all()


def test_shocks_of_one_period_and_stated_lags_are_for_the_switching_estimator():
    assert dr.treatment_effects(programme(0, length=1)[0]).design == "switching"
    fit = dr.treatment_effects(programme(0)[0], method=dr.FactorAdjustment(lags=1))
    assert (fit.design, fit.lags) == ("switching", 1)


def test_no_average_is_extrapolated_far_from_the_effects_that_show():
    """Some units start treated, so it is switching. All that change have nearly one share."""
    for seed in range(12):
        panel, _ = programme(seed)
        treatments = panel.treatments.copy()
        treatments[:6, :2] = 1
        fit = dr.treatment_effects(dr.Panel(panel.outcomes, treatments))
        assert fit.design == "switching"
        assert 0 < fit.table("overall")["estimate"].item() < 2.4


def long_turns(length, seed=0):
    """All 50 units take a turn, whose effect builds to the end of it."""
    rng = np.random.default_rng(seed)
    since = np.arange(3 * length) - rng.integers(length // 2, 2 * length, (50, 1))
    treated = (since >= 0) & (since < length)
    return dr.Panel(rng.normal(size=since.shape) + 0.3 * since * treated, treated)


def test_an_effect_that_builds_for_long_is_still_seen_to_end():
    panels = [long_turns(40, seed) for seed in range(20)]
    serve = [endings.later_cells_serve(p.observations(), p.positions)[0] for p in panels]
    assert sum(serve) >= 17


def test_longer_treatments_add_no_terms_to_the_test_of_their_end(monkeypatch):
    terms = []

    def regression(absorbed, regressors):
        terms.append(regressors.values.shape[1])
        return Regression(absorbed, regressors)

    monkeypatch.setattr(endings, "Regression", regression)
    for panel in map(long_turns, (30, 90)):
        endings.later_cells_serve(panel.observations(), panel.positions)
    assert terms[0] == terms[1] < 30


@pytest.mark.parametrize(("again", "design"), [(4, "staggered"), (5, "switching")])
def test_a_fifth_of_the_adopters_may_be_treated_again(again, design):
    panel, _ = programme(0, length=4)
    treatments = panel.treatments.copy()
    treatments[:again, -1] = 1
    assert dr.treatment_effects(dr.Panel(panel.outcomes, treatments)).design == design
