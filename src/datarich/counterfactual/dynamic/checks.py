"""A dynamic model's checks. One fails if its evidence is both significant and material."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from datarich.core.errors import EstimationError
from datarich.core.results import Check
from datarich.counterfactual.dynamic import evidence
from datarich.counterfactual.dynamic.evidence import Evidence
from datarich.counterfactual.dynamic.feedback_or_drift import drift
from datarich.counterfactual.dynamic.fitted_models import FittedModels
from datarich.counterfactual.dynamic.specification import AHEAD, Specification
from datarich.data.adoption import has_staggered_doses
from datarich.data.panel import Panel
from datarich.panel_models.autoregression import OUTCOME, TREATMENT


def judged(name: str, meaning: str, find: Callable[[], Evidence]) -> Check:
    try:
        result = find()
    except EstimationError as error:
        return Check(name, meaning, None, note=str(error))
    note = ""
    if result.visible:
        size = result.effect_scale.describe(result.change)
        note = f"it amounts to {size}"
        if not result.material:
            note += ", which is too little to matter"
    return Check(name, meaning, not result.material, result.p_value, note, result.term)


def is_adopted(panel: Panel) -> bool:
    return panel.ordered and has_staggered_doses(panel.observations())


def adoption(panel: Panel) -> Check:
    meaning = (
        "units adopt the treatment and keep it, so an effect that changes with time would pass for "
        "the outcome's own course; leave the lags unset, or use `datarich effects`"
    )
    return Check("pattern of treatment", meaning, not is_adopted(panel))


def _ahead(fits: FittedModels, spec: Specification) -> Check:
    meaning = "treatment reacts to past outcomes, or follows a confounder that changes over time"
    if spec.link == "linear":
        meaning += "; state allow='feedback' to allow for the first"
    else:
        meaning += f", which no {spec.link} model here allows for"
    check = judged(AHEAD, meaning, lambda: evidence.next_treatment(fits, spec))
    return replace(check, note="feedback is allowed for") if spec.reacts else check


def _lags(fits: FittedModels, spec: Specification) -> list[Check]:
    meaning = "the model has too few lags"
    if spec.link == "linear" and spec.allow != "serial-correlation":
        meaning += ", or its errors are correlated over time; leave the lags unset"
    if len(fits.panel.gaps()):
        meaning += "; lags need a row for each absent period, with an empty outcome"
    names = {
        OUTCOME: f"outcome lag {spec.lags + 1}",
        TREATMENT: f"treatment lag {spec.treatment_lags + 1}",
    }
    return [
        judged(name, meaning, partial(evidence.further_lag, fits, spec, source))
        for source, name in names.items()
        if source == TREATMENT or spec.link != "poisson"
    ]


def drift_check(fits: FittedModels, spec: Specification) -> Check:
    meaning = (
        "earlier outcomes predict the treatment as they do when a confounder drifts in each unit. "
        "If you know its shape, add vectors to the basis; if it is a random walk, `allow` for drift"
    )
    return judged("drift", meaning, lambda: drift(fits, spec))


def _basis(fits: FittedModels, spec: Specification) -> Check:
    meaning = "the effect changes when units get further terms of their own, such as trends"
    return judged("basis", meaning, lambda: evidence.wider_basis(fits, spec))


def _slopes(fits: FittedModels, spec: Specification) -> list[Check]:
    """Unequal slopes spoil units' answers, and the average too if it weighs them unequally."""
    meaning = "the effect differs between units, and this model has one for all"
    equal = judged("equal slopes", meaning, lambda: evidence.unequal_slopes(fits, spec))
    if equal.passed is not False or spec.link != "linear":
        return [equal]
    own = replace(spec, unit_effects=True, unit_slopes=True)
    average = judged(
        "average slope",
        "units whose treatment varies more have other effects, so one slope is not their average",
        lambda: evidence.hausman(fits.summary(spec), fits.summary(own)),
    )
    return [replace(equal, individual=True), average]


def run_checks(fits: FittedModels, spec: Specification) -> list[Check]:
    if spec.adoption and not spec.lags:  # It has every lag, and no dose that could react.
        return [_ahead(fits, spec), _basis(fits, spec)]
    checks = []
    if fits.panel.ordered:
        checks += [_ahead(fits, spec), *_lags(fits, spec)]
        if spec.allow == "drift":  # which stands for any further terms of the units
            return [*checks, adoption(fits.panel)]
        if spec.link == "linear":
            checks.append(drift_check(fits, spec))
    checks.append(_basis(fits, spec))
    checks += [] if spec.unit_slopes else _slopes(fits, spec)
    return [*checks, adoption(fits.panel)]
