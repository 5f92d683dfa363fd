"""Dynamic panel models: the arguments and their limits."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from datarich.core.alignment import align
from datarich.core.arrays import as_columns, as_matrix, check_choice
from datarich.core.choices import BY_DEFAULT, explained
from datarich.core.errors import InputError, suggestion
from datarich.counterfactual.dynamic.choose import Chooser
from datarich.counterfactual.dynamic.drift import beyond_constant
from datarich.counterfactual.dynamic.estimation import estimate
from datarich.counterfactual.dynamic.fitted_models import FittedModels
from datarich.counterfactual.dynamic.mixed_logit import NODES
from datarich.counterfactual.dynamic.result import DynamicFit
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
    fixed_effects: Varying | None = None,
    lags: int | None = None,
    treatment_lags: int | None = None,
    covariate_lags: int | None = None,
    slopes: Varying | Literal["common"] | None = None,
    allow: Allowed | None = None,
    basis: ArrayLike | None = None,
    method: Specification | Mapping[str, Any] | None = None,
    ignore_checks: bool = False,
) -> DynamicFit:
    """Fit one of Examples 3.3 to 3.10, in which each outcome follows from what came before.

    What is stated is obeyed. What is None is chosen from the data, and the fit's `specification`
    gives each choice with its reason. Treatments may be continuous, and cells may be missing.

    Args:
        panel: The outcomes, treatments and any covariates.
        link: The outcome's model.
        fixed_effects: What has a level of its own. By default units and periods both do.
        lags: The number of earlier outcomes.
        treatment_lags: That of earlier treatments.
        covariate_lags: That of earlier covariates.
        slopes: Whether coefficients vary by period, by unit (for this period's treatment and
            covariates), by both, or are common to all.
        allow: For a linear model: "feedback" from outcomes to later treatments, the "drift" of a
            confounder as a random walk, or "serial-correlation" of the errors (Assumption 3.5a).
            If treatment follows earlier outcomes and this is not stated, intervals span the first
            two.
        basis: For a linear model: (periods, k) vectors on which each unit has its own slopes, for a
            confounder that drifts.
        method: An earlier fit's `specification`, or some of its fields by name. The other arguments
            take precedence.
        ignore_checks: Whether answers that the checks contradict are given and marked. By default
            they are withheld.

    Returns:
        The fit, whose `table` has the slopes, and which answers `what_if` and `effects`.
    """
    panel = _without_weightless(panel)
    check_choice(fixed_effects, "fixed_effects", [None, "unit", "time", "both"])
    check_choice(slopes, "slopes", [None, "common", "unit", "time", "both"])
    arguments = {
        "link": link,
        "lags": lags,
        "treatment_lags": treatment_lags,
        "covariate_lags": covariate_lags,
        "allow": allow,
        "basis": None if basis is None else _stated_basis(panel, basis),
    }
    settings = _fields(method)
    settings |= {name: value for name, value in arguments.items() if value is not None}
    if fixed_effects is not None:
        settings |= {
            "unit_effects": fixed_effects != "time",
            "time_effects": fixed_effects != "unit",
        }
    if slopes is not None:
        own = slopes in ("unit", "both")
        settings |= {"unit_slopes": own, "own_covariates": own}
        settings["time_slopes"] = slopes in ("time", "both")
    defaults = {n: v for n, v in Specification().values().items() if n not in settings}
    stated = explained(Specification(**settings), BY_DEFAULT, **defaults)
    if panel.exposure is not None and "link" in defaults:
        stated = explained(stated, "the outcomes have an exposure", link="poisson")
    if "drift" in stated.allow:
        closed = ["unit_slopes", "basis"] if stated.allow == "drift" else ["unit_slopes"]
        unset = {name: defaults.pop(name) for name in closed if name in defaults}
        stated = explained(stated, "drift is allowed for", **unset)
    _check_combination(panel, stated)
    _check_limits(panel, stated)
    fits = FittedModels(panel)
    spec = Chooser(fits, frozenset(defaults)).choose(stated)
    _check_limits(panel, spec)
    return DynamicFit(panel, ignore_checks, estimate(panel, spec), fits)


def _without_weightless(panel: Panel) -> Panel:
    """Cells of weight 0 are missing, so that neither the fit nor a lag reads them."""
    rows = check_panel(panel)
    count = np.count_nonzero(rows.recorded & ~rows.complete)
    if not count:
        return panel
    panel = panel.with_observations(rows.without_weightless())
    panel.notes += (f"Cells of weight 0 ({count:,}) are left out.",)
    return panel


def _fields(method: Specification | Mapping[str, Any] | None) -> dict[str, Any]:
    if isinstance(method, Specification):
        return method.values()
    if not isinstance(method, Mapping | None):
        raise InputError(f"method must be a dynamic fit's specification, not {method!r}")
    known = Specification.names()
    for name in method or ():
        if name not in known:
            raise InputError(f"method has no field {name!r}; {suggestion(name, known)}")
    fields = {name: value for name, value in (method or {}).items() if value is not None}
    if "basis" in fields:
        vectors = (
            [] if fields["basis"] in ((), []) else as_matrix(fields["basis"], "basis").tolist()
        )
        fields["basis"] = tuple(map(tuple, vectors))
    return fields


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
    if "drift" in spec.allow and not spec.can_drift:
        raise InputError('drift needs unit effects and common slopes; allow for "feedback" instead')
    if spec.allow == "drift" and spec.basis:
        raise InputError("a random drift takes the place of a basis; state only one of them")
    if panel.arm_names or panel.groups is not None:
        raise InputError("named arms and groups are for treatment_effects")
    if panel.sampling is not None and panel.sampling.spans_units:
        raise InputError("sampling units that several units share are for treatment_effects")
    if any(len(vector) != panel.shape[1] for vector in spec.basis):
        raise InputError(f"each vector of the basis must have a value for {panel.shape[1]} periods")
    if spec.link == "poisson" and (spec.lags or spec.unit_slopes):
        raise InputError(
            "a Poisson model takes no lags of the outcome and no slopes by unit; use "
            "treatment_lags, or the linear link"
        )
    if (spec.unit_slopes or spec.basis) and not spec.unit_effects:
        raise InputError('slopes that vary by unit need unit effects; use fixed_effects="both"')
    least = spec.longest_lag + 1 + spec.unit_effects
    if panel.shape[1] < least:
        raise InputError(f"this model needs {least} periods, and there are {panel.shape[1]}")
    if spec.longest_lag or spec.treatment_lags or spec.reacts:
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
    if panel.exposure is not None and spec.link != "poisson":
        raise InputError(f"an exposure needs the Poisson link, not the {spec.link} one")
    if spec.logit:
        rows = panel.observations()
        panel.require_binary("outcome of a logit", rows, rows.outcomes)
        if spec.lags > MAX_LOGIT_LAGS or 1 + len(spec.own(covariates)) > max(NODES):
            raise InputError(
                f"a logit takes at most {MAX_LOGIT_LAGS} lags of the outcome, and unit slopes for "
                f"at most {max(NODES) - 2} covariates"
            )
