"""Dynamic panel models: the arguments and their limits."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from datarich.core.alignment import align
from datarich.core.arrays import as_columns, check_choice, check_count
from datarich.core.errors import InputError
from datarich.counterfactual.dynamic.candidates import Candidates
from datarich.counterfactual.dynamic.drift import beyond_constant
from datarich.counterfactual.dynamic.estimation import estimate
from datarich.counterfactual.dynamic.mixed_logit import NODES
from datarich.counterfactual.dynamic.result import DynamicFit
from datarich.counterfactual.dynamic.selection import Search
from datarich.counterfactual.dynamic.specification import Allowed, Basis, Link, Specification
from datarich.data.panel import Panel, check_panel

Varying = Literal["unit", "time", "both"]
# Time grows as the cube of the first two, and doubles with each lag of a logit.
MAX_COEFFICIENTS = 3000
MAX_PERIODS = 2000
MAX_LOGIT_LAGS = 4


def fit_dynamic_panel(
    panel: Panel,
    *,
    link: Link | None = None,
    fixed_effects: Varying = "both",
    lags: int | None = None,
    treatment_lags: int | None = None,
    covariate_lags: int | None = None,
    slopes: Varying | Literal["common"] | None = None,
    allow: Allowed | None = None,
    basis: ArrayLike | None = None,
    ignore_checks: bool = False,
) -> DynamicFit:
    """Fit one of Examples 3.3 to 3.10, in which each outcome follows from what came before.

    What is stated is obeyed. What is None is chosen from the data, and reported in `notes`.

    `lags` counts earlier outcomes. `slopes` says whether coefficients vary by period, by unit (for
    this period's treatment and covariates), or both. A linear model can `allow` for "feedback" from
    outcomes to later treatments, or for "serial-correlation" by instruments (Assumption 3.5a). It
    can give each unit its own slopes on a (periods, k) `basis`, for a confounder that drifts.
    Treatments may be continuous, and cells may be missing.

    Answers that the checks contradict are withheld. With `ignore_checks` they are given and marked.
    """
    check_panel(panel)
    check_choice(link, "link", [None, "linear", "logit", "poisson"])
    check_choice(fixed_effects, "fixed_effects", ["unit", "time", "both"])
    check_choice(slopes, "slopes", [None, "common", "unit", "time", "both"])
    check_choice(allow, "allow", [None, "feedback", "serial-correlation", "neither"])
    counts = {"lags": lags, "treatment_lags": treatment_lags, "covariate_lags": covariate_lags}
    for name, count in counts.items():
        check_count(count or 0, name, 0)
    own = None if slopes is None else slopes in ("unit", "both")
    settings: dict[str, Any] = counts | {
        "link": link,
        "unit_slopes": own,
        "allow": allow,
        "basis": None if basis is None else _stated_basis(panel, basis),
    }
    stated = Specification(
        unit_effects=fixed_effects != "time",
        time_effects=fixed_effects != "unit",
        time_slopes=slopes in ("time", "both"),
        own_covariates=bool(own),
        **{name: value for name, value in settings.items() if value is not None},
    )
    _check_combination(panel, stated)
    _check_limits(panel, stated)
    unset = frozenset(name for name, value in settings.items() if value is None)
    fits = Candidates(panel)
    spec = Search(fits, unset).choose(stated)
    _check_limits(panel, spec)
    return DynamicFit(panel, ignore_checks, estimate(panel, spec), fits, unset)


def _stated_basis(panel: Panel, basis: ArrayLike) -> Basis:
    columns = as_columns(align(basis, "basis", panel.measurements), "basis")
    if len(columns) != panel.shape[1]:
        raise InputError(
            f"basis must have a row for each of {panel.shape[1]} periods, not {len(columns)}"
        )
    return beyond_constant(columns)


def _check_combination(panel: Panel, spec: Specification) -> None:
    if spec.link != "linear" and (spec.allow != "neither" or spec.basis):
        asked = "take a basis" if spec.basis else f"allow for {spec.allow}"
        raise InputError(f"only a linear model can {asked}")
    if spec.link == "poisson" and (spec.lags or spec.unit_slopes):
        raise InputError(
            "a Poisson model takes no lags of the outcome and no slopes by unit; use "
            "treatment_lags, or the linear link"
        )
    if (spec.unit_slopes or spec.basis) and not spec.unit_effects:
        raise InputError('slopes that vary by unit need unit effects; use fixed_effects="both"')
    if panel.shape[1] < (least := spec.longest_lag + 1 + spec.unit_effects):
        raise InputError(f"this model needs {least} periods, and there are {panel.shape[1]}")
    if spec.longest_lag or spec.allow == "feedback":
        panel.require_even_steps()


def _check_limits(panel: Panel, spec: Specification) -> None:
    periods = len(panel.measurements)
    covariates = len(panel.covariates)
    slopes = 1 + spec.lags + spec.treatment_lags + covariates * (1 + spec.covariate_lags)
    count = slopes * periods**spec.time_slopes + periods * spec.time_effects
    if count > MAX_COEFFICIENTS or periods > MAX_PERIODS:
        raise InputError(
            f"{periods:,} periods and {count:,} coefficients pass the limits of {MAX_PERIODS:,} "
            f"and {MAX_COEFFICIENTS:,}"
        )
    if spec.link == "poisson" and (panel.outcomes < 0).any():
        unit, period = np.argwhere(panel.outcomes < 0)[0]
        raise InputError(
            f"the outcome of a Poisson model cannot be negative, but is for unit "
            f"{panel.units[unit]} at {panel.measurements[period]}"
        )
    if spec.logit:
        rows = panel.observations()
        panel.require_binary("outcome of a logit", rows, rows.outcomes)
        if spec.lags > MAX_LOGIT_LAGS or 1 + len(spec.own(covariates)) > max(NODES):
            raise InputError(
                f"a logit takes at most {MAX_LOGIT_LAGS} lags of the outcome, and unit slopes for "
                f"at most {max(NODES) - 2} covariates"
            )
