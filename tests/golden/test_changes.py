"""A small change to each estimator fails its golden trial."""

import importlib

import numpy as np
import pytest

from datarich.effects.staggered import factor_model
from datarich.studies import golden

pytestmark = pytest.mark.golden
CELLS = list(golden.golden_cells())


def larger(value):
    """A constant by a tenth, or a function's result by a hundredth."""
    if not callable(value):
        return 1.1 * value
    return lambda *arguments, **options: 1.01 * value(*arguments, **options)


@pytest.mark.parametrize(
    ("experiment", "word", "name"),
    [
        ("max", "", "distributions.basis.monomials"),
        ("efficiency", "star", "family.losses.stein.monomials"),
        ("efficiency_slow", "star", "family.lattices._MARGIN"),
        ("ising", "", "family.graph.fit._EXTENDED_BIC"),
        ("imputation", "", "counterfactual.covariates.two_stage.project_l1"),
        ("counterfactuals", "", "counterfactual.simultaneous.unit_posterior.power"),
        ("counterfactual_units", "joint", "counterfactual.simultaneous.joint.exponents"),
        ("dynamic", "", "counterfactual.dynamic.linear.responses_by_period"),
        ("assumptions", "feedback", "counterfactual.dynamic.linear.responses_by_period"),
        ("dynamic", "logit", "counterfactual.dynamic.logit._expected_residuals"),
        ("small_panel", "", "effects.thesis.crossfit.extend"),
        ("staggered_rivals", "regression", "effects.thesis.cross_regression.logistic"),
        ("switching", "units=200", "effects.switching.adjustment.logistic"),
        ("lagged", "periods=30", "panel_models.autoregression.responses"),
        ("over_time", "persistent", "panel_models.autoregression.responses"),
    ],
)
def test_a_small_change_is_caught(monkeypatch, experiment, word, name):
    cell = next(c for c in CELLS if c.experiment == experiment and word in c.label)
    path, _, attribute = f"datarich.{name}".rpartition(".")
    module = importlib.import_module(path)
    monkeypatch.setattr(module, attribute, larger(getattr(module, attribute)))
    assert golden.differences(cell)


def test_a_small_change_to_the_staggered_noise_is_caught(monkeypatch):
    """The root's scale cancels from every estimate, so only its diagonal is changed."""
    root = factor_model._root

    def changed(serial, times):
        return root(serial, times) * (1 + 0.01 * np.eye(len(times) - 1))

    monkeypatch.setattr(factor_model, "_root", changed)
    assert golden.differences(next(c for c in CELLS if c.experiment == "staggered"))
