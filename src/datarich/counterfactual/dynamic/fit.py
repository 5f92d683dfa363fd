"""Dynamic panel models: the arguments, what the data identify, and which estimator runs."""

from typing import Literal

import numpy as np

from datarich.core.arrays import Array, check_choice, check_count
from datarich.core.errors import EstimationError, InputError, listing
from datarich.core.linear import independent_columns
from datarich.counterfactual.dynamic.design import Design, Specification
from datarich.counterfactual.dynamic.linear import fit_linear
from datarich.counterfactual.dynamic.logit import fit_logit, informative
from datarich.counterfactual.dynamic.mixed_logit import NODES, fit_mixed
from datarich.counterfactual.dynamic.result import DynamicFit
from datarich.data.panel import Panel, check_panel

Varying = Literal["unit", "time", "both"]
MAX_COEFFICIENTS, MAX_PERIODS, MAX_LOGIT_LAGS, MIN_UNITS = 3000, 2000, 4, 10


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
    return _fit(panel, spec)


def _check_limits(panel: Panel, spec: Specification) -> None:
    if spec.unit_slopes and not spec.unit_effects:
        raise InputError('slopes that vary by unit need unit effects; use fixed_effects="both"')
    periods, covariates = len(panel.measurements), len(panel.covariates)
    slopes = 1 + spec.lags + spec.treatment_lags + covariates * (1 + spec.covariate_lags)
    count = slopes * periods**spec.time_slopes + periods * spec.time_effects
    if count > MAX_COEFFICIENTS or periods > MAX_PERIODS:
        raise InputError(
            f"{periods:,} periods and {count:,} coefficients pass the limits of {MAX_PERIODS:,} "
            f"and {MAX_COEFFICIENTS:,}"
        )
    if spec.logit:
        panel.require_binary("outcome of a logit", panel.outcomes)
        if spec.lags > MAX_LOGIT_LAGS or 1 + len(spec.own(covariates)) > max(NODES):
            raise InputError(
                f"a logit takes at most {MAX_LOGIT_LAGS} lags of the outcome, and unit slopes for "
                f"at most {max(NODES) - 2} covariates"
            )


def _fit(panel: Panel, spec: Specification) -> DynamicFit:
    design = Design.of(panel, spec)
    telling = informative(design) if spec.logit else design.used.sum(axis=1) > design.z.shape[2]
    groups = np.arange(len(telling)) if panel.clusters is None else panel.clusters
    if (count := len(np.unique(groups[telling & design.used.any(axis=1)]))) < MIN_UNITS:
        raise EstimationError(
            f"the {'units' if panel.clusters is None else 'clusters'} with enough complete periods"
            f"{' and a change of outcome' * spec.logit} number {count}; errors need {MIN_UNITS}"
        )
    free, absorbed = _identified(design, telling)
    own, notes = None, panel.notes
    if spec.logit and spec.unit_slopes:
        solved, own = fit_mixed(design, free, None)
        notes += ("Unit effects and slopes are taken as Gaussian, given the units' regressors.",)
    else:
        solved = (fit_logit if spec.logit else fit_linear)(design, free)
        if spec.logit and (still := np.count_nonzero(~telling)):
            notes += (f"{still:,} units never change outcome, and do not inform the slopes.",)
    if spec.allow == "serial-correlation":
        notes += ("Intervals for a unit's own level still take its errors as uncorrelated.",)
    if absorbed:
        notes += (f"No slope for {listing(absorbed)}: the effects and other terms cover it.",)
    start = max(spec.lags, spec.treatment_lags, spec.covariate_lags * bool(panel.covariate_names))
    if lost := np.count_nonzero(~design.used[:, start:]):
        notes += (
            f"{lost:,} of {design.used[:, start:].size:,} cells lack a value or a lag"
            f"{', or are in a period of one outcome' * (spec.logit and spec.time_effects)}.",
        )
    return DynamicFit(panel, design, solved, own, notes, _fit)


def _identified(design: Design, telling: Array) -> tuple[Array, list[str]]:
    """Which coefficients are free, and the covariates that have none."""
    spec, index = design.spec, design.index
    pooled = spec.logit and spec.unit_slopes  # Units then differ by a prior, and not freely.
    gram = design.gram(1.0 * design.used * (telling[:, None] | pooled))
    treatment = range(spec.time_effects, spec.time_effects + spec.treatment_lags + 1)
    # The treatment comes last, so that a covariate which repeats it does not go unnoticed.
    order = np.argsort(np.isin(range(design.size), index[treatment]), kind="stable")
    free = np.zeros(design.size, bool)
    free[order] = independent_columns(gram[np.ix_(order, order)], 1e-11 * design.used.sum())
    varies = np.count_nonzero(design.x, axis=(1, 2)) > 0
    if pooled:
        free[index[design.own]] |= design.x[design.own].any(axis=1)
    lost = [j for j, row in enumerate(index) if not free[row].any()]
    lost = [j for j in lost if j >= spec.time_effects and not (j in design.own and varies[j])]
    if needed := [design.names[j] for j in lost if j in (*treatment, *design.lag_rows)]:
        raise EstimationError(
            f"the slope of {listing(needed)} is not identified: it does not vary once the fixed "
            "effects and the covariates are taken out"
        )
    return free, [design.names[j] for j in lost]
