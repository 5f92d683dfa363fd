"""A small change to each estimator fails its golden trial."""

import importlib

import pytest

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
        ("staggered", "", "effects.staggered.factor_model._root"),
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
