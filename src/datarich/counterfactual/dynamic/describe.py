"""A dynamic model, and the choices that led to it, in words."""

from datarich.core.choices import BY_DEFAULT, STATED
from datarich.core.words import counted, number
from datarich.counterfactual.dynamic.estimation import Estimated
from datarich.counterfactual.dynamic.specification import Specification
from datarich.data.panel import Panel
from datarich.panel_models.autoregression import OUTCOME

_LINKS = {"linear": "Linear", "logit": "Logistic", "poisson": "Poisson"}
_STORIES = {
    "feedback": "It is taken as feedback.",
    "feedback-or-drift": "The estimates take it as feedback, and the intervals span both. If you "
    "know which holds, state it as `allow`.",
}


def describe(panel: Panel, spec: Specification) -> str:
    kinds = {"unit": spec.unit_effects, "time": spec.time_effects}
    effects = " and ".join(name for name, has in kinds.items() if has) or "no fixed"
    return (
        f"{_LINKS[spec.link]} model of {panel.outcome_name} on {panel.treatment_name}, with "
        f"{effects} effects. {panel}."
    )


def _lags(count: int, variable: str) -> str:
    return f"{count or 'no'} lag{'s' if count > 1 else ''} of the {variable}"


def _basis(spec: Specification) -> str:
    if spec.learned:
        return f"a basis of {len(spec.basis)} learned for a confounder that drifts"
    return "a trend for each unit" if spec.basis else "no drift"


def choices(fit: Estimated, covariates: bool) -> list[str]:
    """The settings that were chosen from the data, and what the units' effects have in common."""
    spec = fit.design.spec
    linear = spec.link == "linear"
    feedback = "feedback from outcomes to treatment"
    words = {
        "link": f"the {spec.link} link",
        "lags": _lags(spec.lags, "outcome") if spec.link != "poisson" else "",
        "treatment_lags": _lags(spec.treatment_lags, "treatment"),
        "covariate_lags": _lags(spec.covariate_lags, "covariates") if covariates else "",
        "allow": feedback if spec.reacts else f"no {feedback}",
        "serial_correlation": (
            f"noise with an autocorrelation of {spec.serial_correlation:g}"
            if spec.serial_correlation
            else ""
        ),
        "unit_slopes": "a slope for each unit" if spec.unit_slopes else "common slopes",
        "basis": _basis(spec) if linear and spec.unit_effects else "",
    }
    reasons = spec.reasons()
    unchosen = STATED, BY_DEFAULT
    made = [text for name, text in words.items() if reasons[name] not in unchosen and text]
    notes = [f"Chosen from the data: {'; '.join(made)}."] if made else []
    if spec.adoption:
        notes.append(
            "Units adopt the treatment, so its lags give the effect by time since then, which all "
            "cohorts are taken to share. It is taken as constant from "
            f"{counted(spec.treatment_lags, 'period')} after adoption."
        )
    if spec.allow == "drift":
        notes.append("Each unit's confounder is taken to drift as a random walk.")
    if fit.reaction:
        slope = fit.reaction.slopes[fit.reaction.terms.source == OUTCOME].sum()
        notes.append(
            f"The treatment moves by {number(slope, 2)} with earlier outcomes. That may be "
            "feedback, or a confounder that drifts, which would account for "
            f"{number(slope * fit.noise_ratio, 2)} of the treatment's slope. {_STORIES[spec.allow]}"
        )
    if not spec.unit_slopes:
        scale = {
            "linear": "",
            "logit": " on the log odds",
            "poisson": ", in proportion to their means",
        }
        notes.append(f"All units share one effect{scale[spec.link]}.")
    elif linear and fit.recovered.spread:
        spread = fit.recovered.spread
        notes.append(
            f"Units' slopes have a standard deviation of {number(spread.sd)}. Each is shrunk "
            "toward those of similar units, so intervals cover on average over units."
        )
    return notes
