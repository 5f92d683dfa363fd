"""No column's name, and no small odd panel, ends a command in a traceback."""

import numpy as np
import pandas as pd
import pytest

from datarich.cli import main

# The names of the tables' own columns and labels, and text that other programs would act on.
NAMES = [
    *("estimate", "se", "lower", "upper", "df", "note", "p_value", "band_lower", "oi", "cells"),
    *("unit", "measurement", "treatment", "outcome", "time", "index", "level_0", "line", "row"),
    *("treated", "observed", "untreated", "gap", "weight", "planned", "fitted", "effect", "term"),
    *("event_time", "cohort", "lag", "overall", "violation", "estimate_label", "treated_cells"),
    *("statistic", "variable", "neighbour", "0", "1", "a: b", "{x}", "%s", "$a_{$", "=1+1", "年"),
]
ROLES = ("unit", "measurement", "treatment", "outcome", "covariates", "weights", "cluster")


def seeds(quick, thorough):
    slow = (pytest.param(seed, marks=pytest.mark.long) for seed in range(quick, thorough))
    return [*range(quick), *slow]


def table(y, a, x, weights):
    unit, period = np.indices(y.shape).reshape(2, -1)
    values = [unit, 2000 + period, a.ravel(), y.ravel(), x.ravel(), weights[unit], unit % 12]
    return pd.DataFrame(dict(zip(ROLES, values, strict=True)))


def ordinary(rng, command):
    shape = 24, 9
    adopting = np.arange(9) >= rng.choice([5, 7, 99, 99], (24, 1))
    adopting[rng.choice([2, 24]) :] = False
    staggered = command == "effects" and rng.random() < 0.6
    a = 1.0 * (adopting if staggered else rng.random(shape) < 0.5)
    return table(a + rng.normal(size=shape), a, rng.normal(size=shape), 1 + rng.random(24))


def odd(rng):
    shape = n, m = rng.choice([1, 2, 3, 6, 12, 55]), rng.choice([1, 2, 3, 4, 5, 8, 13])
    since = np.arange(m) - rng.integers(2 * m, size=(n, 1))
    treatments = [
        rng.random(shape) < rng.choice([0.05, 0.5, 0.95]),
        since >= 0,
        (since >= 0) & (since < 2),
        np.outer(np.arange(n) % 2, np.arange(m) > 0),
        np.outer(np.arange(n) == 0, np.arange(m) == m - 1),
        np.tile(rng.random((n, 1)) < 0.5, m),
        np.tile(rng.random(m) < 0.5, (n, 1)),
    ]
    a = 1.0 * treatments[rng.integers(len(treatments))]
    noise = rng.normal(size=shape)
    counts = rng.poisson(np.exp(rng.normal(1, 1.5, (n, 1)) + noise / 2))
    outcomes = [noise + a, noise.cumsum(axis=1), noise > 1, counts, 0 * noise, a, 1e9 + noise]
    y = 1.0 * outcomes[rng.integers(len(outcomes))]
    y[rng.random(shape) < rng.choice([0, 0, 0.1, 0.6])] = np.nan
    x = [noise[::-1], a, 0 * a][rng.integers(3)]
    frame = table(y, a, x, rng.choice([0, 1, 1, 1000], n))
    return frame[rng.random(len(frame)) >= rng.choice([0, 0, 0.2])]


def run(command, frame, names, roles, folder, *options):
    """The exit status. `names` are the columns' in the file, by role."""
    frame.rename(columns=names).to_csv(folder / "data.csv", index=False)
    arguments = [command, str(folder / "data.csv"), "--out", str(folder / "out"), *options]
    if command == "family":
        columns = [f"--columns={names[role]}" for role in roles]
        return main([*arguments, *columns])
    if command == "counterfactuals":
        plan = {names["measurement"]: [frame["measurement"].max()], names["treatment"]: 0}
        pd.DataFrame(plan).to_csv(folder / "plan.csv", index=False)
        arguments += ["--plan", str(folder / "plan.csv")]
    return main([*arguments, *(f"--{role}={names[role]}" for role in roles)])


@pytest.mark.parametrize("seed", seeds(1, 8))
@pytest.mark.parametrize("command", ["effects", "counterfactuals", "family"])
def test_any_name_gives_a_result(command, seed, tmp_path, capsys):
    rng = np.random.default_rng(seed)
    names = dict(zip(ROLES, map(str, rng.choice(NAMES, len(ROLES), replace=False)), strict=True))
    names["unit"] = names["unit"] if seed else "estimate"
    frame = ordinary(rng, command)
    roles = ROLES
    options = []
    if command == "family":
        roles = ROLES[2:5]
        frame = (frame > 0.5).astype(int)
        options = ["--graph"] * (seed % 2)
    assert run(command, frame, names, roles, tmp_path, *options) == 0, capsys.readouterr().err
    for path in (tmp_path / "out").glob("*.csv"):
        assert pd.read_csv(path, header=None).iloc[0].is_unique, path.name


@pytest.mark.parametrize("seed", seeds(4, 30))
@pytest.mark.parametrize("command", ["effects", "counterfactuals", "family"])
def test_an_odd_panel_gives_a_report_or_one_line(command, seed, tmp_path, capsys):
    rng = np.random.default_rng(seed)
    frame = odd(rng)
    roles = [*ROLES[:4], *(role for role in ROLES[4:] if rng.random() < 0.25)]
    choices = {
        "effects": [[], [], ["--estimand", "ate"], ["--lags", "1"], ["--rank", "1"]],
        "counterfactuals": [[], [], [], ["--slopes", "unit"], ["--model", "simultaneous"]],
        "family": [["--skip-missing"], ["--graph", "--skip-missing"]],
    }[command]
    options = choices[rng.integers(len(choices))]
    roles = roles[2:] if command == "family" else roles
    status = run(command, frame, dict(zip(ROLES, ROLES, strict=True)), roles, tmp_path, *options)
    if status:
        assert len(capsys.readouterr().err.splitlines()) == 1
    else:
        assert (tmp_path / "out" / "report.html").stat().st_size
