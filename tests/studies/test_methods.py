import re
import shlex
import sys

import numpy as np
import pandas as pd
import pytest

import datarich as dr
from datarich.studies.engine.estimation import estimate
from datarich.studies.engine.grids import expand
from datarich.studies.simulations import planted
from tests.pipeline.harness import ROOT

STORES = {"file": str(ROOT / "examples/stores.csv"), "unit": "store", "measurement": "week"}
STORES["outcome"] = "sales"
SMALL = {
    "effects": {"units": 200, "measurements": 60},
    "switching": {"units": 100, "measurements": 40},
    "over_time": {"units": 100, "periods": 20},
    "planted": STORES,
    "staggered": {"units": 100},
    "lagged": {"units": 100, "periods": 20},
    "dynamic": {"units": 200},
    "assumptions": {},
    "counterfactuals": {"n": 1000, "outcomes": 16},
    "imputation": {},
    "family": {},
    "efficiency": {"dim": 2},
    "ising": {},
    "simpson": {},
}
SEEN = []


def spy(sample):
    SEEN[:] = sample
    raise dr.EstimationError("only looking")


def constant(sample, kind):
    return RETURNS[kind]


RETURNS = {
    "long": [1, 2],
    "taken": {"estimate": 1, "trial": 1},
    "half": {"estimate": 1, "lower": 0},
    "nothing": None,
    "words": {"estimate": "large"},
    "negative": {"estimate": 1, "se": -1},
}


def cell(study, method, data=None, **entry):
    entry |= {"study": f"datarich.studies.simulations.{study}", "methods": {"m": method}}
    return expand("s", entry | {"data": data or SMALL[study]}, "sweeps.s", 0, 0)[0]


def trials(chosen, count=1):
    return list(estimate(chosen, chosen.draws(range(count))))


@pytest.mark.parametrize("study", SMALL)
def test_each_design_answers_its_own_target_and_shows_only_the_manuals_keys(study):
    own = cell(study, {})
    truth = {} if study == "efficiency" else None  # which its answer does not need
    (draw,) = own.draws([0], truth)
    (trial,) = estimate(own, [draw])
    errors = trial.results["estimate"] - trial.results["target"]
    allowed = np.fmax.reduce(trial.results.get("se", np.nan), axis=None, initial=0.1)
    # The thesis's imputation is further off than no correction; see docs/departures.md.
    assert np.sqrt(np.nanmean(errors**2)) < (5 if study == "imputation" else 4 * allowed)
    (trial,) = estimate(cell(study, {"call": f"{__name__}.spy"}), [draw])
    assert trial.results["note"] == "only looking"
    table = (ROOT / "docs/comparing.md").read_text("utf-8").partition("The sample's keys")[2]
    row = next(line for line in table.splitlines() if f"`{study}`" in line)
    assert set(SEEN) == set(re.findall(r"`(\w+)`", row.split("|")[2])) - {"absent"}


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ({"call": "spy"}, "m.call: must be written as module.function"),
        ({"call": f"{__name__}.spyy"}, "has no function 'spyy'; did you mean 'spy'"),
        ({"call": f"{__name__}.constant", "knd": 1}, "unexpected keyword argument 'knd'"),
        ({"call": f"{__name__}.constant", "patients": 1}, "names are taken: patients"),
        ({"call": f"{__name__}.constant", "kind": [[1]]}, "m.kind: a setting is a number"),
        ({"command": "no-such-program x"}, "m.command: no program 'no-such-program'"),
        ({"command": "true", "call": "a.b"}, "both a call and a command"),
        ({"estimator": "x"}, "sweeps.s.methods.m.estimator: unknown setting"),
    ],
)
def test_a_bad_method_names_its_key(method, message):
    with pytest.raises(dr.ConfigError, match=message):
        cell("simpson", method)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("long", r"estimate has the shape \(2,\), and the target \(\)"),
        ("taken", "returned 'trial', a name that is taken"),
        ("half", "both of lower and upper"),
        ("nothing", "returned no estimate"),
        ("words", "estimate is not numbers"),
        ("negative", "negative se"),
    ],
)
def test_a_malformed_answer_stops_the_run(value, message):
    with pytest.raises(dr.DatarichError, match=message):
        trials(cell("simpson", {"call": f"{__name__}.constant", "kind": value}))


def test_a_command_that_stops_loses_only_that_trial(tmp_path):
    script = tmp_path / "it's $HOME.py"
    script.write_text(
        "import sys, pathlib\n"
        "for trial in sorted(pathlib.Path(sys.argv[1]).glob('*/seed.csv'), reverse=True):\n"
        "    trial = trial.parent\n"
        "    if trial.name == '2': sys.exit('singular')\n"
        "    if trial.name == '3': (trial / 'refused.txt').write_text('too few'); continue\n"
        "    first = (trial / 'sugar.csv').read_text().split()[0]\n"
        "    (trial / 'result.csv').write_text(f'estimate,se\\n{first},NA\\n')\n"
    )
    chosen = cell("simpson", {"command": shlex.join([sys.executable, "-S", str(script)])})
    assert str(script) in chosen.entry["files"]
    found = trials(chosen, 5)
    notes = [trial.results["note"] for trial in found]
    assert notes == ["", "", "CommandError: exit status 1: singular", "too few", ""]
    assert all(found[n].results["estimate"] == found[n].sample["sugar"][0] for n in (0, 1, 4))


def test_a_truth_that_trials_share_cannot_be_changed():
    with pytest.raises(ValueError, match="read-only"):
        cell("effects", {}).draw_truth()["effect"][0] = 0


def test_truths_may_be_drawn_anew_in_each_trial():
    for seeds, distinct in (("each", 3), ([5], 1)):
        found = trials(cell("effects", {"estimator": "oracle"}, truth_seed=seeds), 3)
        assert len({trial.results["target"][0] for trial in found}) == distinct


@pytest.mark.parametrize("pattern", ["cells", "spells", "staggered", "block"])
def test_a_planted_effect_is_all_that_changes_the_outcomes(pattern):
    data = planted.Data(**STORES, pattern=pattern, confounding=3 * (pattern == "cells"))
    sample = planted.generate(data, {}, np.random.default_rng(0))
    table = pd.read_csv(data.file).assign(store=lambda t: t["store"].str[1:].astype(int))
    sales = table.pivot(index="store", columns="week", values="sales").to_numpy()
    y = (sales - np.nanmean(sales)) / np.nanstd(sales)
    treated = sample["treatments"]
    np.testing.assert_allclose(sample["outcomes"] - 0.2 * treated, y, atol=1e-12)
    assert treated[:, -1].mean() == pytest.approx(0.4, abs=0.15)
    if pattern == "cells":
        assert np.nanmean(y[treated]) > np.nanmean(y[~treated]) + 0.5
    else:
        assert (np.diff(treated) != 0).mean() < 0.07


def test_planted_reads_a_file_as_the_commands_do(tmp_path):
    months = ["Januar", "Februar", "März", "April", "Mai"]
    sales = np.random.default_rng(0).integers(990, 1030, (8, 5))
    sales[0, 0] = -500
    unit, period = np.indices(sales.shape).reshape(2, -1)
    typed = [f"{value:,}".replace(",", ".") for value in sales.ravel()]
    frame = pd.DataFrame({"i": unit, "t": np.take(months, period), "y": typed})
    frame.to_csv(tmp_path / "a.csv", sep=";", index=False)
    settings = {"file": str(tmp_path / "a.csv"), "unit": "i", "measurement": "t", "outcome": "y"}
    for known, request in (({}, "set `decimal`"), ({"decimal": ","}, 'set order to "rows"')):
        with pytest.raises(dr.ConfigError, match=request):
            planted.check(planted.Data(**settings, **known), planted.Method())
    data = planted.Data(**settings, decimal=",", order="rows")
    np.testing.assert_allclose(planted.outcomes(data), (sales - sales.mean()) / sales.std())
    assert "y is -500 in 1 cell" in planted.notes(data)[0]
