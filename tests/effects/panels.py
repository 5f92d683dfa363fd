import importlib

import pandas as pd

from datarich.studies.engine.cell import Cell
from datarich.studies.engine.estimation import estimate


def cell(study, method=None, **data):
    module = importlib.import_module(f"datarich.studies.simulations.{study}")
    settings = vars(module.Data(**data)), vars(module.Method(**(method or {})))
    return Cell("test", module.__name__, *settings, seed=0, truth_seed=0)


def draw(study, **data):
    """One sample's outcomes and treatments, and the truth."""
    chosen = cell(study, **data)
    truth = chosen.draw_truth()
    sample = chosen.generate(0, truth)
    return sample["outcomes"], sample["treatments"].astype(float), truth


def repeat(trials, study, method=None, **data):
    """The mean of each of a study's results."""
    chosen = cell(study, method, **data)
    results = pd.DataFrame(trial.results for trial in estimate(chosen, chosen.draws(range(trials))))
    assert results["converged"].all()
    return results.drop(columns="note").astype(float).mean()


def given_in(rng, times, periods=10):
    """Each unit is treated so many `times`, and has two more periods for a second arm."""
    order = rng.random((len(times), periods)).argsort(axis=1)
    return order < times[:, None], order >= periods - 2


def errors(table, truth):
    return abs(table["estimate"] - truth) / table["se"]
