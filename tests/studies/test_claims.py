import numpy as np
import pandas as pd
import pytest

from datarich.studies.summaries import histogram
from datarich.studies.summaries.claims import Claim, Measure, claims_table, jackknife
from datarich.studies.summaries.readings import COLUMNS, OURS, sensitivity
from datarich.studies.summaries.scaling import exponent


def claim(*measures):
    found = [Measure(f"cell {i}", value, se, 99) for i, (value, se) in enumerate(measures)]
    return Claim("id", "Statement.", "0.5", "the mean", found, 0, 1)


@pytest.mark.parametrize(
    ("measures", "verdict"),
    [
        ([(0.5, 0.1), (0.8, 0.1)], "reproduced"),
        ([(0.5, 1.0)], "inconclusive"),
        ([(0.95, 0.1)], "inconclusive"),
        ([(1.21, 0.1)], "differs"),
        ([(1.21, 0.1), *[(0.5, 0.1)] * 9], "inconclusive"),
        ([(0.5, 0.1), (np.nan, np.nan)], "inconclusive"),
        ([], "inconclusive"),
    ],
)
def test_verdicts(measures, verdict):
    assert claims_table("figure", [claim(*measures)])["verdict"].item() == verdict


def test_the_least_favourable_measure_is_shown():
    row = claims_table("figure", [claim((0.5, 0.1), (-0.4, 0.1), (0.9, 0.1))]).iloc[0]
    assert (row["measured"], row["mc_se"]) == (-0.4, 0.1)
    assert "cell 1" in row["claim"]


def test_standard_errors_match_the_spread_of_repeated_runs():
    rng, n = np.random.default_rng(0), np.array([10, 100, 1000])
    slopes, spreads = [], []
    for _ in range(400):
        errors = rng.rayleigh(size=(60, 3)) / np.sqrt(n)
        means = {"n": n, "value": errors.mean(0), "mc_se": errors.std(0, ddof=1) / 60**0.5}
        slopes.append(exponent("", pd.DataFrame(means).assign(trials=60), "n"))
        spreads.append(jackknife("", np.std, errors[:, 0]))
    assert np.mean([m.value for m in slopes]) == pytest.approx(-0.5, abs=0.005)
    for measures in (slopes, spreads):
        actual = np.std([m.value for m in measures])
        assert np.mean([m.se for m in measures]) == pytest.approx(actual, rel=0.12)


@pytest.mark.parametrize(
    ("verdicts", "overall"),
    [
        ("reproduced reproduced reproduced", "holds under all"),
        ("differs differs differs", "fails under all"),
        ("differs differs reproduced", "depends on the solver"),
        ("reproduced differs differs", "depends on the grid; the solver"),
        ("inconclusive reproduced differs", "depends on the grid"),
        ("differs inconclusive differs", "holds under none"),
        ("reproduced inconclusive reproduced", "fails under none"),
    ],
)
def test_a_verdict_over_readings_names_the_choice_that_turns_it(verdicts, overall):
    choices = {"a": "the grid", "b": "the solver"}
    claims = {
        name: pd.DataFrame([dict.fromkeys(COLUMNS, "x") | {"verdict": verdict}])
        for name, verdict in zip([OURS, *choices], verdicts.split(), strict=True)
    }
    assert set(sensitivity(claims, choices)["overall"]) == {overall}


def test_the_histogram_shows_the_column_of_median_bias():
    rng = np.random.default_rng(0)
    bias = np.array([0, 3, -1, 0.2, 2])
    design = dict.fromkeys(["units", "measurements", "rank_propensity", "rank_outcome"], 5)
    trials = pd.DataFrame(
        design
        | {"experiment": "e", "cell": 0, "converged": True, "true_se": np.ones(5)}
        | {f"errors_{name}": rng.normal(bias * (name != "dr")) for name in ("dr", "oi", "ipw")}
        for _ in range(200)
    )
    assert set(histogram.table(trials)["column"].dropna()) == {3}
    assert set(histogram.table(trials, column=1)["column"].dropna()) == {1}
