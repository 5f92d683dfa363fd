"""A study that ignores `rng` is noticed before it has any results."""

import random
import sys
from dataclasses import dataclass
from types import ModuleType

import numpy as np
import pytest

from datarich.core.errors import DatarichError
from datarich.studies.engine.batches import Part
from datarich.studies.engine.cell import Cell
from datarich.studies.engine.estimation import estimate
from datarich.studies.engine.samples import draws_of


@dataclass(frozen=True)
class Data:
    n: int = 3


@pytest.fixture
def trials(monkeypatch):
    def run(sample, noise=lambda rng: 0, **more):
        study = ModuleType("own_study")
        study.Data = Data
        study.generate = lambda data, truth, rng: {"x": sample(rng)}
        study.estimate = lambda sample, data, method, truth, rng: {"m": sample["x"] + noise(rng)}
        vars(study).update(more)
        monkeypatch.setitem(sys.modules, study.__name__, study)
        cell = Cell("own", study.__name__, {}, {}, 0, 0)
        draws = [draw for _, draw in draws_of([Part("", cell, range(3))])]
        return [trial.results for trial in estimate(cell, draws)]

    return run


@pytest.mark.parametrize(
    ("sample", "message"),
    [
        (lambda rng: np.random.default_rng(1).normal(), "ignores `rng`"),
        (lambda rng: np.random.normal(), "could not be replayed"),  # noqa: NPY002
        (lambda rng: rng.normal() + np.random.default_rng().normal(), "could not be replayed"),
        (lambda rng: random.random(), "could not be replayed"),
    ],
)
def test_samples_that_are_not_from_rng_stop_the_run(trials, sample, message):
    with pytest.raises(DatarichError, match=f"own_study.generate.*{message}"):
        trials(sample)


def test_so_does_such_a_truth(trials):
    with pytest.raises(DatarichError, match=r"own_study\.draw_truth.*`rng`"):
        trials(lambda rng: rng.normal(), draw_truth=lambda rng, n: {"t": random.random()})


def test_equal_samples_may_be_meant(trials):
    assert len(trials(lambda rng: 0 * rng.normal())) == 3
    assert len(trials(lambda rng: 0 * rng.spawn(1)[0].normal())) == 3
    assert len(trials(lambda rng: 1.0, FIXED_SAMPLE=True)) == 3
    assert len({float(r["m"]) for r in trials(lambda rng: 1.0, lambda rng: rng.normal())}) == 3


def test_a_method_that_draws_from_a_global_generator_gets_a_warning(trials):
    (results, *_) = trials(lambda rng: rng.normal(), lambda rng: random.random())
    assert "not from `rng`" in results["first_warning"]
    assert "first_warning" not in trials(lambda rng: rng.normal(), lambda rng: rng.normal())[0]
