"""Every estimator of effects, by name. Each is loaded when it is first asked for.

To add a published one, write a subclass of `estimator.Estimator` and give it a line here.
"""

import importlib
from typing import TYPE_CHECKING

from datarich.core.errors import InputError, listing

if TYPE_CHECKING:
    from datarich.effects.estimator import Estimator

DEFAULT = "default"
# The default chooses among these, and imputation.
OURS = {
    "cohorts": "staggered.estimator.Cohorts",
    "pooled": "switching.estimator.PooledOverPeriods",
    "by-period": "switching.by_period.ByPeriod",
    "dose-response": "doses.adopted.DoseResponse",
    "distributed-lag": "doses.estimator.Doses",
}
PUBLISHED = {
    "two-way-fixed-effects": "published.fixed_effects.TwoWayFixedEffects",
    "imputation": "staggered.imputation.Imputation",
    "callaway-santanna": "published.callaway.CallawaySantAnna",
    "synthetic-did": "published.synthetic.SyntheticDifferences",
    "synthetic-control": "published.synthetic.SyntheticControl",
    "poisson-fixed-effects": "published.poisson.PoissonFixedEffects",
}
# These only stand beside another in a comparison.
BASELINES = {
    "difference": "published.difference.Difference",
    "first-differences": "doses.estimator.FirstDifferences",
}
# These take an object of their settings, or have a function of their own.
THESIS = {
    "cross-fitted-svd": "thesis.estimators.BySVD",
    "cross-fitted-mc": "thesis.estimators.ByCompletion",
    "cross-fitted-regression": "thesis.estimators.ByRegression",
    "nuisances": "thesis.estimators.ByNuisances",
    "lagged": "lagged.estimator.Lagged",
}
ESTIMATORS = OURS | PUBLISHED | BASELINES | THESIS
OTHERS = (*PUBLISHED, "cross-fitted-svd", "cross-fitted-regression")  # which are not ours
METHODS = (DEFAULT, *OTHERS, *OURS)  # as `method` takes them


def estimator(name: str) -> type["Estimator"]:
    if name not in ESTIMATORS:
        raise InputError(f"method must be one of {listing(METHODS, len(METHODS))}, not {name!r}")
    module, _, kind = ESTIMATORS[name].rpartition(".")
    return getattr(importlib.import_module(f"datarich.effects.{module}"), kind)


def title(name: str) -> str:
    """As tables and text show it."""
    return "datarich" if name == DEFAULT else estimator(name).title
