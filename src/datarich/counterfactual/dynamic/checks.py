"""Checks of a dynamic model: terms that should be zero, each added in a fit of its own."""

from dataclasses import dataclass, replace

import numpy as np

from datarich.core.errors import DatarichError
from datarich.core.inference import Estimates
from datarich.core.results import Check
from datarich.counterfactual.dynamic.design import AHEAD, Specification
from datarich.counterfactual.dynamic.estimation import estimate
from datarich.data.panel import Panel

FALSE_ALARMS = 0.01  # of each check, since every summary reports both


@dataclass(frozen=True)
class AddedTerm:
    """Its one estimate, or NaN and the `reason`."""

    name: str
    meaning: str
    found: Estimates
    reason: str = "other terms already cover it"

    def check(self, level: float) -> Check:
        row = {name: values.item() for name, values in self.found.columns(level).items()}
        note = self.reason if np.isnan(row["se"]) else ""
        return Check.of_zero(self.name, self.meaning, row | {"note": note}, FALSE_ALARMS)


def added_terms(panel: Panel, spec: Specification) -> list[AddedTerm]:
    """The next treatment, unless feedback is allowed, and one more lag of the outcome."""
    ahead = (
        "treatment is anticipated, follows a confounder that changes over time, or reacts to "
        f"past outcomes{' (then allow for feedback)' * (not spec.logit)}, so effects may not be "
        "causal"
    )
    behind = "the model has too few lags"
    if spec.lags and not (spec.logit or spec.allow):
        behind += ", or its errors are correlated (then allow for serial-correlation)"
    lags = spec.lags + 1
    terms = [] if spec.allow == "feedback" else [_added(panel, replace(spec, probe=AHEAD), ahead)]
    return [*terms, _added(panel, replace(spec, lags=lags, probe=f"outcome lag {lags}"), behind)]


def _added(panel: Panel, spec: Specification, meaning: str) -> AddedTerm:
    try:
        panel.require_even_steps()
        fit = estimate(panel, spec)
    except DatarichError as error:
        return AddedTerm(spec.probe, meaning, Estimates(*np.full((2, 1), np.nan)), str(error))
    place = fit.design.index[fit.design.names.index(spec.probe), 0]
    return AddedTerm(spec.probe, meaning, fit.coefficients([place]))
