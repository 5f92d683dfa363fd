"""Treatment effects from a panel."""

import numpy as np

from datarich.core.errors import InputError
from datarich.data.panel import Panel
from datarich.effects.crossfit import CrossFittedSVD
from datarich.effects.result import EffectsFit
from datarich.effects.scores import average_effects


def treatment_effects(panel: Panel, *, method: CrossFittedSVD) -> EffectsFit:
    """Each measurement's average treatment effect, by the doubly robust estimator of eq. 4.11."""
    y, a = panel.outcomes, panel.treatments
    if missing := np.isnan(y + a).sum():
        raise InputError(
            f"Cross-Fitted-SVD needs a complete panel, but {missing} cells are missing"
        )
    return EffectsFit(average_effects(y, a, method.nuisances(y, a)), a.sum(axis=0), len(a))
