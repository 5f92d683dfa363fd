"""A dynamic model, and the choices that led to it, in words."""

from datarich.core.choices import STATED
from datarich.core.words import number
from datarich.counterfactual.dynamic.estimation import Estimated
from datarich.counterfactual.dynamic.specification import Specification
from datarich.data.panel import Panel
from datarich.panel_models.autoregression import OUTCOME

_LINKS = {"linear": "Linear", "logit": "Logistic", "poisson": "Poisson"}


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
        "allow": feedback if spec.allow == "feedback" else f"no {feedback}",
        "serial_correlation": (
            f"noise with an autocorrelation of {spec.serial_correlation:g}"
            if spec.serial_correlation
            else ""
        ),
        "unit_slopes": "a slope for each unit" if spec.unit_slopes else "common slopes",
        "basis": _basis(spec) if linear and spec.unit_effects else "",
    }
    reasons = spec.reasons()
    made = [text for name, text in words.items() if reasons[name] != STATED and text]
    notes = [f"Chosen from the data: {'; '.join(made)}."] if made else []
    if fit.reaction:
        slope = fit.reaction.slopes[fit.reaction.terms.source == OUTCOME].sum()
        notes.append(
            f"The treatment moves by {number(slope, 2)} with earlier outcomes, which is taken "
            "as feedback. A confounder that lasts as long as the outcome does would look the same, "
            f"and would account for about {number(slope * fit.noise_ratio, 2)} of the "
            "treatment's slope."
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
