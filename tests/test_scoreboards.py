"""A seeded part of each scoreboard. A design or a study that was right must stay so."""

import pytest

from benchmarks.scoreboards import ordinary, studies

pytestmark = pytest.mark.long
# docs/benchmarks.md says why the peer's error is smaller in each.
EXPLAINED = dict.fromkeys(["texas", "democracy", "geo_ads", "empluk", "castle"], "wide")
EXPLAINED |= {"gonorrhea_ddd": "wide", "uk_seatbelts": "no interval", "tx_clinics": "apart"}


@pytest.mark.parametrize("number", range(56))
def test_an_ordinary_design(number):
    score = ordinary.score(number)
    assert score.verdict == "right", score


@pytest.mark.parametrize("name", studies.studies().index)
def test_a_real_study(name):
    score = studies.score(studies.studies().loc[name])
    assert score["verdict"] == EXPLAINED.get(name, "right"), score
