"""Data-Rich Personalized Causal Inference (Shah, 2025) as a library.

Names are imported on first use, so that `import datarich` costs nothing.
"""

import importlib
from typing import Any

__version__ = "0.4.0"
_MODULES = {
    "core.errors": ("ConfigError", "DatarichError", "EstimationError", "InputError"),
    "distributions.gaussian": ("TruncatedGaussian",),
    "distributions.norms": (
        "ColumnSumBall",
        "FrobeniusBall",
        "GroupNormBall",
        "L1NormBall",
        "MaxNormBall",
        "NuclearNormBall",
        "RowSumBall",
        "SpectralNormBall",
    ),
    "distributions.statistics": (
        "Function",
        "Monomials",
        "Polynomial",
        "Quadratic",
        "Trigonometric",
    ),
    "distributions.supports": ("Box", "L1Ball", "L2Ball"),
    "distributions.discrete": ("FiniteSet", "Product", "discretize"),
    "counterfactual.simultaneous.fit": ("fit_counterfactuals",),
    "counterfactual.dynamic.fit": ("fit_dynamic_panel",),
    "counterfactual.simultaneous.patterns": ("cosines",),
    "counterfactual.covariates.fit": ("impute_covariates",),
    "data.panel": ("Panel",),
    "effects.fit": ("lagged_effects", "staggered_effects", "treatment_effects"),
    "effects.specification": ("FactorAdjustment",),
    "effects.thesis.cross_regression": ("CrossFittedRegression",),
    "effects.thesis.doubly_robust": ("Nuisances",),
    "effects.thesis.tall_wide": ("tall_wide",),
    "effects.thesis.crossfit": ("CrossFittedMC", "CrossFittedSVD", "Partition", "cross_fitted_mc"),
    "family.degree": ("compare_degrees",),
    "family.fit": ("fit_family",),
    "family.graph.fit": ("fit_graph",),
    "effects.thesis.lagged": ("lagged_doubly_robust",),
    "family.low_rank": ("Rank",),
    "family.penalty": ("Penalty",),
    "family.model": ("Family",),
    "studies.engine.protocol": ("Cost",),
    "studies.engine.replay": ("replay",),
}
HOMES = {name: f"datarich.{module}" for module, names in _MODULES.items() for name in names}
__all__ = sorted(HOMES)


def __getattr__(name: str) -> Any:
    if name not in HOMES:
        raise AttributeError(f"module 'datarich' has no attribute {name!r}")
    return getattr(importlib.import_module(HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
