"""Other people's methods: what they may return, what they cost, and commands that misbehave."""

import shlex
import sys
import time
import warnings

import numpy as np
import pytest
from scipy import stats

import datarich as dr
from datarich.commands.forecast import forecast
from datarich.studies.engine import costs
from datarich.studies.engine.batches import Part
from datarich.studies.engine.plan import Step
from datarich.studies.engine.running import run_batch
from tests.studies.test_methods import cell, trials


def with_p_value(sample):
    warnings.warn("nearly singular", stacklevel=1)
    return {"estimate": 1, "se": 1, "p_value": 0.3}


def with_own_interval(sample):
    return {"estimate": 1, "lower": 0, "upper": 2}


def with_level(sample, level):
    return {"estimate": 1, "lower": 1 - level, "upper": 1 + level}


def call(function, **sweep):
    return cell("simpson", {"call": f"{__name__}.{function}"}, **sweep)


def test_further_results_and_warnings_are_kept():
    (trial,) = trials(call("with_p_value"))
    assert trial.results["p_value"] == 0.3
    assert trial.results["warning_count"] == 1
    assert trial.results["first_warning"] == "UserWarning: nearly singular"


def test_intervals_are_at_the_sweeps_level():
    assert trials(call("with_p_value", level=0.8))[0].results["upper"] == pytest.approx(2.28155)
    assert trials(call("with_level", level=0.8))[0].results["upper"] == 1.8
    with pytest.raises(dr.DatarichError, match="without knowing the sweep's level"):
        trials(call("with_own_interval", level=0.8))
    (own,) = trials(cell("staggered", {}, level=0.8))
    table = dr.staggered_effects(dr.Panel(**own.sample)).table("overall", level=0.8)
    assert own.results["upper"] == pytest.approx(table["upper"].item())
    assert own.results["upper"] - own.results["estimate"] > stats.norm.ppf(0.9) * own.results["se"]


def command(tmp_path, body, method=None, **sweep):
    """A program that does the `body` for each `trial`, in order."""
    script = tmp_path / "method.py"
    script.write_text(
        "import pathlib, subprocess, sys, time\n"
        "folder = pathlib.Path(sys.argv[1])\n"
        "for trial in sorted(folder.glob('*/'), key=lambda path: path.name.zfill(9)):\n"
        "    if not trial.is_dir(): continue\n"
        "    answer = (trial / 'result.csv').write_text\n" + f"    {body}\n"
    )
    line = shlex.join([sys.executable, "-S", str(script)])
    return cell("simpson", {"command": line} | (method or {}), **sweep)


def test_a_command_gets_flags_and_may_write_as_r_does(tmp_path):
    body = (
        "(trial / 'warnings.txt').write_text((folder / 'settings.csv').read_text().split()[1]); "
        """answer('"","estimate","se","ok"\\n"insulin",2,NA,TRUE\\n')"""
    )
    (trial,) = trials(command(tmp_path, body, {"robust": True}, level=0.9))
    assert trial.results["first_warning"] == "m,TRUE,0.9"
    assert (trial.results["estimate"], trial.results["ok"]) == (2, 1)


def test_a_command_that_hangs_or_says_too_much_loses_only_those_trials(tmp_path):
    body = (
        "time.sleep(600) if trial.name == '1' else sys.exit('x' * 5_000_000) "
        "if trial.name == '3' else answer('estimate\\n1')"
    )
    notes = [t.results["note"] for t in trials(command(tmp_path, body, time_limit=1), 5)]
    assert [bool(note) for note in notes] == [False, True, False, True, False]
    assert "no result within the time_limit of 1 s" in notes[1]
    assert len(notes[3]) == 500


def test_a_command_is_not_kept_waiting_by_its_children(tmp_path):
    waiting = (
        f"import os, time\nwhile not os.path.exists({str(tmp_path / 'go')!r}): time.sleep(0.05)"
    )
    body = f"subprocess.Popen([sys.executable, '-c', {waiting!r}]); answer('estimate\\n1')"
    try:
        assert trials(command(tmp_path, body))[0].results["converged"]
    finally:
        (tmp_path / "go").touch()


STARTED = []


def slow_to_start(sample):
    """Its first call in a process takes a second of CPU time, and each later one a hundredth."""
    end = time.process_time() + (0.01 if STARTED else 1)
    STARTED.append(True)
    while time.process_time() < end:
        pass
    return 1


def never_done(sample):
    time.sleep(600)


@pytest.mark.long
def test_a_start_is_not_charged_to_each_trial(tmp_path):
    burn = "0 if 'up' in dir() else any(iter(lambda: time.process_time() > 0.6, True)); up = 1"
    program = command(tmp_path, f"{burn}; answer('estimate\\n1')")
    for chosen in (call("slow_to_start"), program):
        (cost,) = costs.costs([chosen])
        assert cost.seconds < 0.05 and cost.startup_seconds > 0.5 and not cost.guessed
        assert np.nanmean(run_batch([Part("", chosen, range(10))])[0][1]) < 0.05


def test_a_pilot_that_does_not_end_gives_a_guess_that_says_so(monkeypatch):
    monkeypatch.setattr(costs, "PILOT_SECONDS", 1)
    (cost,) = costs.costs([call("never_done")])
    step = Step("estimate/s/000-0", "", {}, seconds=cost.seconds, guessed=cost.guessed)
    assert "That is a guess: not every method of s could be timed" in forecast([step])
