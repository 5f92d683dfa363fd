"""A method that ends its process, runs out of memory or hangs loses only that trial."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import Future
from pathlib import Path

import pytest

import datarich as dr
from datarich.studies.engine import costs
from datarich.studies.engine.batches import Part
from datarich.studies.engine.running import run_batch
from tests.studies.test_methods import cell, trials
from tests.studies.test_own_methods import command

FAULTS = {
    "segfault": lambda: ctypes.string_at(0),
    "exit": lambda: os._exit(0),
    "quit": lambda: sys.exit(3),
    "killed": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "greedy": lambda: bytearray(2**60),
    "sleeps": lambda: time.sleep(600),
    "spins": lambda: sum(range(10**13)),  # in C, where no signal handler of Python's runs
    "cancelled": lambda: os.kill(os.getpid(), signal.SIGTERM),
    "impatient": lambda: Future().result(0),
    "none": lambda: None,
}
CALLS = []


def faulty(sample, rng, fault, share=0.5):
    luck = rng.random()
    if luck < share:
        FAULTS[fault]()
    return luck


def leaky(sample):
    CALLS.append(1)
    return 1 if len(CALLS) < 3 else FAULTS["killed"]()


def leaves_a_child(sample, folder):
    Path(folder, "pid").write_text(str(subprocess.Popen(["sleep", "600"]).pid))
    time.sleep(600)


def run(fault, count=12, share=0.5, **options):
    method = {"call": f"{__name__}.faulty", "fault": fault, "share": share}
    chosen = cell("simpson", method, time_limit=0.1 if fault in ("sleeps", "spins") else 60)
    parts = [Part("a", chosen, range(5)), Part("a", chosen, range(5, count))]
    return [result for results, _ in run_batch(parts, **options) for result in results]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("segfault", "ProcessEnded: its process was ended by signal 11"),
        ("exit", "ProcessEnded: it ended its process, with exit status 0"),
        ("quit", "RuntimeError: it called sys.exit(3)"),
        ("impatient", "TimeoutError"),
        ("killed", "MemoryError: its process was killed"),
        ("greedy", "MemoryError"),
        ("sleeps", "TooSlow: it gave no result within the time_limit of 0.1 s"),
        ("spins", "TooSlow: it gave no result within the time_limit of 0.1 s"),
    ],
)
def test_a_bad_trial_fails_with_its_cause_and_the_rest_go_on(fault, cause):
    healthy = run("none")
    assert 1 < sum(result["estimate"] < 0.5 for result in healthy) < 11
    for found, expected in zip(run(fault), healthy, strict=True):
        if expected["estimate"] < 0.5:
            assert not found["converged"] and found["note"].startswith(cause)
        else:
            assert found == expected


@pytest.mark.parametrize("fault", ["killed", "greedy"])
def test_a_lack_of_memory_fails_a_job_that_will_be_retried_with_more(fault):
    with pytest.raises(dr.DatarichError, match="memory ran out in trial"):
        run(fault, will_be_retried=True)


def test_a_cancelled_job_and_a_broken_method_record_nothing():
    with pytest.raises(OSError, match="signal 15"):
        run("cancelled")
    with pytest.raises(dr.DatarichError, match="crashed in each of the first 10 trials"):
        run("segfault", share=1)


def test_a_trial_is_not_blamed_for_what_earlier_ones_left():
    ((results, _),) = run_batch(
        [Part("", cell("simpson", {"call": f"{__name__}.leaky"}), range(9))]
    )
    assert [result["converged"] for result in results] == [True] * 9


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the signal is ignored")
@pytest.mark.parametrize("kind", ["call", "command"])
def test_a_killed_job_leaves_no_worker_and_no_child_of_it(tmp_path, kind):
    chosen = cell("simpson", {"call": f"{__name__}.leaves_a_child", "folder": str(tmp_path)})
    if kind == "command":
        chosen = cell("simpson", {"command": f"sh -c 'sleep 600 & echo $! > {tmp_path}/pid; wait'"})
    job = os.fork()
    if not job:
        try:
            run_batch([Part("", chosen, range(2))])
        finally:
            os._exit(0)
    while not (tmp_path / "pid").exists() or not (child := (tmp_path / "pid").read_text()):
        time.sleep(0.01)
    os.kill(job, signal.SIGKILL)
    os.waitpid(job, 0)
    assert any(time.sleep(0.05) or not is_running(child.strip()) for _ in range(100))


def test_a_command_that_a_signal_ends_loses_only_that_trial(tmp_path):
    body = "answer('estimate\\n1'); trial.name == '1' and __import__('os').abort()"  # as it writes
    notes = [trial.results["note"][:12] for trial in trials(command(tmp_path, body), 3)]
    assert notes == ["", "ProcessEnded", ""]


@pytest.mark.long
def test_a_pilot_times_the_cells_after_one_that_crashes():
    methods = ({"call": f"{__name__}.faulty", "fault": f, "share": 1} for f in ("exit", "none"))
    assert costs.costs([cell("simpson", method) for method in methods])[1].guessed is False
