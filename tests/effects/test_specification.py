"""A fit's choices can be read, passed back, edited and stored, and its variance has named parts."""

import pickle
from dataclasses import FrozenInstanceError, replace

import numpy as np
import pandas as pd
import pytest
import yaml

import datarich as dr
from benchmarks.ablation.designs import DESIGNS
from datarich.cli import main
from datarich.effects.paragraph import WORDS
from tests.effects.test_paper import adoption, long

ROUTES = {
    "cohorts": "a trending factor",
    "imputation": "real outcomes, turns whose effect ends",
    "by-period": "strong factors",
    "pooled": "spells: novelty",
}


def drawn(design, seed=0):
    sample = DESIGNS[design](np.random.default_rng(seed))
    return dr.Panel(sample["outcomes"], sample["treatments"])


@pytest.fixture(scope="module", params=ROUTES)
def fit(request):
    found = dr.treatment_effects(drawn(ROUTES[request.param]))
    assert found.specification.estimator == request.param
    return found


def test_a_specification_gives_the_same_numbers_and_leaves_nothing_to_choose(fit):
    spec = pickle.loads(pickle.dumps(fit.specification))
    again = dr.treatment_effects(fit.panel, method=spec)
    assert again.specification == spec
    assert set(again.specification.reasons().values()) == {"stated"}
    for by in ("overall", "measurement", "unit", "event_time", "lag"):
        pd.testing.assert_frame_equal(again.table(by), fit.table(by), check_exact=True)
    for table in ("event_study", "placebo", "sensitivity"):
        pd.testing.assert_frame_equal(getattr(again, table)(), getattr(fit, table)())


def test_it_is_frozen_prints_its_reasons_and_holds_on_a_subsample(fit):
    spec = fit.specification
    with pytest.raises(FrozenInstanceError):
        spec.rank = 1
    assert "stated" not in spec.reasons().values()
    for name, reason in spec.reasons().items():
        assert f"{name}=" in str(spec)
        assert reason in str(spec)
    half = dr.Panel(fit.panel.outcomes[::2], fit.panel.treatments[::2])
    assert dr.treatment_effects(half, method=spec).specification == spec


def test_the_parts_of_the_variance_sum_to_it_and_are_in_the_paragraph(fit):
    parts = fit.variance("att")
    assert parts.sum() == pytest.approx(fit.table("overall", "att")["se"].item() ** 2)
    assert (parts >= 0).all()
    for name in parts.index[parts > 0].drop(
        ["variation between units", "units that never adopt", "units that adopt"], errors="ignore"
    ):
        assert (
            f"{parts[name] / parts.sum():.0%} of the variance comes from the {name}"
            in fit.methods("att")
        )


def test_every_choice_has_its_words():
    assert set(WORDS) == set(dr.FactorAdjustment.names()) - {"omitted"}


def test_an_edit_is_obeyed_and_loses_its_reason():
    fit = dr.treatment_effects(drawn("a trending factor"))
    edited = replace(fit.specification, rank=0, weighted_share=None)
    assert edited.reasons()["rank"] == "stated" != edited.reasons()["serial_correlation"]
    plain = dr.treatment_effects(fit.panel, method=edited)
    assert plain.specification.weighted_share == 0
    assert plain.table("overall")["estimate"].item() > fit.table("overall")["upper"].item()
    with pytest.raises(dr.InputError, match=r'"imputation" cannot .* no `serial_correlation`'):
        dr.treatment_effects(fit.panel, method=replace(edited, estimator="imputation"))


@pytest.mark.parametrize(
    ("design", "fields", "message"),
    [
        ("a trending factor", {"weighted_share": 2}, "from 0 to 1, not 2"),
        ("a trending factor", {"estimator": "cohort"}, "must be one of"),
        ("a trending factor", {"estimator": "cohorts", "later_cells": True}, "imputation"),
        ("a trending factor", {"anticipation": -1}, "anticipation must"),
        ("strong factors", {"estimator": "cohorts"}, "adoption is not staggered"),
        ("strong factors", {"anticipation": 1}, "takes no `anticipation`"),
        ("strong factors", {"modifiers": ["propensty"]}, "did you mean 'propensity'"),
        ("strong factors", {"modifiers": "propensity"}, "must be a list"),
        ("strong factors", {"estimator": "by-period", "lags": 1}, "takes no `lags`"),
    ],
)
def test_impossible_choices_are_named(design, fields, message):
    with pytest.raises(dr.InputError, match=message):
        dr.treatment_effects(drawn(design), method=dr.FactorAdjustment(**fields))


@pytest.mark.parametrize("estimator", ["cohorts", "imputation"])
def test_stated_anticipation_ignores_those_periods_and_shows_them_as_leads(estimator):
    y, a = adoption()
    early = np.pad(a, ((0, 0), (0, 2)), "edge")[:, 2:] & ~a
    method = dr.FactorAdjustment(estimator=estimator)
    clean, reacting = (
        dr.treatment_effects(dr.Panel(y + size * early, a), method=method, anticipation=2)
        for size in (0, 3)
    )
    pd.testing.assert_frame_equal(clean.table("overall"), reacting.table("overall"))
    pd.testing.assert_frame_equal(clean.checks(), reacting.checks())
    pd.testing.assert_frame_equal(clean.sensitivity(), reacting.sensitivity())
    change = reacting.event_study()["estimate"] - clean.event_study()["estimate"]
    np.testing.assert_allclose(change, 3 * change.index.isin([-2, -1]), atol=1e-9)
    assert "We left out 2 periods before each adoption" in reacting.methods()


@pytest.mark.parametrize(
    ("jump", "trend", "periods"), [(0, 0, 0), (-6, 0, 1), (6, 0, 1), (1, 0, 0), (0, 1.5, 0)]
)
def test_a_dip_or_a_jump_is_left_out_by_default_and_a_trend_is_not(jump, trend, periods):
    """Shocks last here, so a jump of their size is taken as one."""
    y, a = adoption(trend=trend)
    y += jump * np.diff(a, append=a[:, -1:])
    method = dr.FactorAdjustment(0, serial_correlation=1.0)
    fit = dr.treatment_effects(dr.Panel(y, a), method=method)
    assert fit.specification.anticipation == periods
    assert ("to allow for anticipation (the last period" in repr(fit)) == periods
    assert ("as in a trend" in fit.specification.reasons()["anticipation"]) == bool(trend)


def test_a_dynamic_fit_works_the_same_way():
    fit = dr.fit_dynamic_panel(drawn("doses: factor"))
    spec = fit.specification
    assert spec.learned
    assert "stated" not in spec.reasons().values()
    again = dr.fit_dynamic_panel(fit.panel, method=spec)
    pd.testing.assert_frame_equal(again.table(), fit.table(), check_exact=True)
    assert fit.variance().sum() == pytest.approx(fit.effects(1, 0, "overall")["se"].item() ** 2)
    assert dr.fit_dynamic_panel(fit.panel, method=spec, lags=2).specification == replace(
        spec, lags=2
    )
    with pytest.raises(dr.InputError, match="did you mean 'lags'"):
        dr.fit_dynamic_panel(fit.panel, method={"lag": 1})


@pytest.fixture
def command(tmp_path):
    def run(name, design, out, *options):
        panel = drawn(design)
        frame = long(panel.outcomes, panel.treatments)
        frame.to_csv(tmp_path / "data.csv", index=False)
        (tmp_path / "plan.csv").write_text("t,a\n7,1\n")
        roles = ["--unit=i", "--measurement=t", "--treatment=a", "--outcome=y"]
        roles += [f"--plan={tmp_path / 'plan.csv'}"] * (name == "counterfactuals")
        return main([name, str(tmp_path / "data.csv"), *roles, f"--out={tmp_path / out}", *options])

    return run


@pytest.mark.parametrize(
    ("name", "design"),
    [("effects", "real outcomes, a fake law"), ("counterfactuals", "doses: factor")],
)
def test_the_commands_write_it_and_take_it_back(name, design, command, tmp_path):
    file = tmp_path / "first" / "specification.yaml"
    assert command(name, design, "first") == 0
    assert command(name, design, "second", f"--specification={file}") == 0
    for table in (tmp_path / "first").glob("*.csv"):
        assert table.read_bytes() == (tmp_path / "second" / table.name).read_bytes()
    second = (tmp_path / "second" / file.name).read_text("utf-8")
    assert yaml.safe_load(second) == yaml.safe_load(file.read_bytes())
    assert "# stated" in second
    assert command(name, design, "first", f"--specification={file}") == 1  # It would be replaced.


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rnak: 2", "did you mean 'rank'"),
        ("rank: two", "mine.yaml: rank must be"),
        ("rank: 1\nrank: 2", "given twice"),
        ("- rank", "name: value"),
        ("rank: [", "is not YAML"),
    ],
)
def test_a_bad_file_is_named(text, message, command, tmp_path, capsys):
    (tmp_path / "mine.yaml").write_text(text)
    options = f"--specification={tmp_path / 'mine.yaml'}"
    assert command("effects", "real outcomes, a fake law", "out", options) == 1
    assert message in capsys.readouterr().err
