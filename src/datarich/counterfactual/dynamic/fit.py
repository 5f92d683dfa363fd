"""Dynamic panel models: the arguments and their limits."""

from typing import Literal

from datarich.core.arrays import check_choice, check_count
from datarich.core.errors import InputError
from datarich.counterfactual.dynamic.design import Specification
from datarich.counterfactual.dynamic.estimation import estimate
from datarich.counterfactual.dynamic.mixed_logit import NODES
from datarich.counterfactual.dynamic.result import DynamicFit
from datarich.data.panel import Panel, check_panel

Varying = Literal["unit", "time", "both"]
# Time grows as the cube of the first two, and doubles with each lag of a logit.
MAX_COEFFICIENTS = 3000
MAX_PERIODS = 2000
MAX_LOGIT_LAGS = 4


def fit_dynamic_panel(
    panel: Panel,
    *,
    link: Literal["linear", "logit"] = "linear",
    fixed_effects: Varying = "unit",
    lags: int = 0,
    treatment_lags: int = 0,
    covariate_lags: int = 0,
    slopes: Varying | Literal["common"] = "common",
    allow: Literal["serial-correlation", "feedback"] | None = None,
) -> DynamicFit:
    """Fit one of Examples 3.3 to 3.10, in which each outcome follows from what came before.

    `lags` counts earlier outcomes. `slopes` says whether coefficients vary by period, by unit (for
    this period's treatment and covariates), or both. Treatments may be continuous, and cells may be
    missing.

    Treatments and covariates must not react to past outcomes, and with `lags` the errors must be
    serially uncorrelated. The result checks both. A linear model can `allow` for either, by
    instruments: "feedback" with common slopes, or "serial-correlation" (Assumption 3.5a).
    """
    check_panel(panel)
    check_choice(link, "link", ["linear", "logit"])
    check_choice(fixed_effects, "fixed_effects", ["unit", "time", "both"])
    check_choice(slopes, "slopes", ["common", "unit", "time", "both"])
    check_choice(allow, "allow", [None, "serial-correlation", "feedback"])
    if allow and (link == "logit" or (allow == "feedback" and slopes != "common")):
        kind = "a linear model" + " with common slopes" * (allow == "feedback")
        raise InputError(f"only {kind} can allow for {allow}")
    counts = {"lags": lags, "treatment_lags": treatment_lags, "covariate_lags": covariate_lags}
    for name, count in counts.items():
        check_count(count, name, 0)
    if len(panel.measurements) < (least := max(counts.values()) + 1 + (fixed_effects != "time")):
        raise InputError(
            f"this model needs {least} periods, and there are {len(panel.measurements)}"
        )
    spec = Specification(
        logit=link == "logit",
        unit_effects=fixed_effects != "time",
        time_effects=fixed_effects != "unit",
        unit_slopes=slopes in ("unit", "both"),
        time_slopes=slopes in ("time", "both"),
        lags=lags,
        treatment_lags=treatment_lags,
        covariate_lags=covariate_lags,
        allow=allow or "",
    )
    _check_limits(panel, spec)
    if any(counts.values()):
        panel.require_even_steps()
    return DynamicFit(panel, estimate(panel, spec))


def _check_limits(panel: Panel, spec: Specification) -> None:
    if spec.unit_slopes and not spec.unit_effects:
        raise InputError('slopes that vary by unit need unit effects; use fixed_effects="both"')
    periods = len(panel.measurements)
    covariates = len(panel.covariates)
    slopes = 1 + spec.lags + spec.treatment_lags + covariates * (1 + spec.covariate_lags)
    count = slopes * periods**spec.time_slopes + periods * spec.time_effects
    if count > MAX_COEFFICIENTS or periods > MAX_PERIODS:
        raise InputError(
            f"{periods:,} periods and {count:,} coefficients pass the limits of {MAX_PERIODS:,} "
            f"and {MAX_COEFFICIENTS:,}"
        )
    if spec.logit:
        rows = panel.observations()
        panel.require_binary("outcome of a logit", rows, rows.outcomes)
        if spec.lags > MAX_LOGIT_LAGS or 1 + len(spec.own(covariates)) > max(NODES):
            raise InputError(
                f"a logit takes at most {MAX_LOGIT_LAGS} lags of the outcome, and unit slopes for "
                f"at most {max(NODES) - 2} covariates"
            )
