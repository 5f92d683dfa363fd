"""Every decision that looks at the data, from a stated specification to a complete one."""

from dataclasses import replace
from typing import Any, cast

import numpy as np

from datarich.core.arrays import check_choice, check_share
from datarich.core.choices import BY_DEFAULT, as_stated, explained, filled
from datarich.core.errors import InputError, listing, suggestion
from datarich.core.words import counted
from datarich.data.adoption import after_leaving, has_one_dose_each, is_adopted_once, is_staggered
from datarich.data.long_table import MAX_SPARSE_MEASUREMENTS
from datarich.data.observations import Observations
from datarich.data.panel import Panel
from datarich.effects.doses.choose import choose_doses
from datarich.effects.published.names import TITLES, obstacle
from datarich.effects.specification import (
    DESIGNS,
    FIELDS,
    PUBLISHED,
    Design,
    FactorAdjustment,
    Published,
    Route,
)
from datarich.effects.staggered.choose import choose_staggered
from datarich.effects.staggered.endings import later_cells_serve, usable_rows
from datarich.effects.staggered.imputation import has_one_control
from datarich.effects.switching.choose import choose_switching
from datarich.effects.switching.models import Models
from datarich.effects.switching.pooled import PAST_MODIFIERS, PROPENSITY
from datarich.panel_models.generalised import MAX_SERIAL
from datarich.panel_models.rank import largest_rank

_ADVICE = "this method needs adoption, so use treatment_effects with its default method"
_ANY_DESIGN = "two-way-fixed-effects"


def named(name: str) -> FactorAdjustment:
    """A published estimator as its authors define it, with no anticipation."""
    check_choice(name, "method", PUBLISHED)
    return FactorAdjustment(estimator=cast(Published, name))


def design_of(panel: Panel, rows: Observations, stated: FactorAdjustment) -> Design:
    """It follows from the pattern of treatment. Stated lags ask for spells to count as switches."""
    if stated.estimator not in (None, _ANY_DESIGN):
        return DESIGNS[cast(Route, stated.estimator)]
    other: Design = "switching" if rows.on_off else "doses"
    if not (panel.ordered and has_one_dose_each(rows)):
        return other
    adopted = is_adopted_once(rows) if stated.lags is None else is_staggered(rows)
    return "staggered" if adopted and (rows.on_off or _has_controls(rows)) else other


def _has_controls(rows: Observations) -> bool:
    """Whether some period has both cells with a dose and cells with none."""
    return bool((rows.by_time(rows.treated) * rows.by_time(rows.treatments == 0)).any())


def require_adoption(panel: Panel, rows: Observations) -> None:
    if not has_one_dose_each(rows):
        raise InputError(f"adoption is not staggered: a dose is negative, or changes; {_ADVICE}")
    left = after_leaving(rows)
    if left.any() and not is_adopted_once(rows):
        leavers = listing(panel.units[np.unique(rows.unit[left])])
        raise InputError(
            f"adoption is not staggered: {leavers} left treatment, and too many of them had it "
            f"from the start, again, or for only one period; {_ADVICE}"
        )


def check_rank(rank: int | None, panel: Panel) -> None:
    limit = largest_rank(min(panel.shape))
    if rank is not None and rank > limit:
        raise InputError(f"rank {rank} is above {limit}, the most that this panel supports")


def choose(
    panel: Panel, models: Models, design: Design, stated: FactorAdjustment
) -> FactorAdjustment:
    """With every field that its estimator uses, and no other."""
    span = int(panel.positions[-1]) + 1
    for name in ("anticipation", "lags"):
        if (getattr(stated, name) or 0) >= span:
            raise InputError(f"{name} must be fewer than the {counted(span, 'period')}")
    if stated.estimator == _ANY_DESIGN and design != "staggered":
        return named(_ANY_DESIGN)
    if stated.estimator is not None and DESIGNS[stated.estimator] != design:
        raise InputError(f'the estimator "{stated.estimator}" is not for {design} treatments')
    if models.rows.sparse and stated.estimator in ("cohorts", "by-period"):
        raise InputError(f'the panel is too sparse for the estimator "{stated.estimator}"')
    if panel.groups is not None:
        _check_groups(panel, stated)
    if design == "doses":
        spec = _doses(panel, models, as_stated(stated))
    elif design == "staggered":
        spec = _staggered(panel, models.rows, as_stated(stated))
    else:
        spec = _switching(panel, models, as_stated(stated))
    assert spec.estimator is not None
    unused = set(spec.values()) - {"estimator", *FIELDS[spec.estimator]}
    cleared: dict[str, Any] = dict.fromkeys(unused)
    return replace(spec, **cleared)


def _check_groups(panel: Panel, stated: FactorAdjustment) -> None:
    count = panel.observations().by_group().shape[1]
    if count > MAX_SPARSE_MEASUREMENTS:
        raise InputError(
            f"{count:,} effects for each {panel.group_name} and period are above the limit of "
            f"{MAX_SPARSE_MEASUREMENTS:,}"
        )
    if stated.estimator in ("cohorts", "by-period") or stated.rank:
        raise InputError(
            f"effects for each {panel.group_name} and period take the place of hidden factors, so "
            'the rank must be 0, and the estimator neither "cohorts" nor "by-period"'
        )


def _doses(panel: Panel, models: Models, spec: FactorAdjustment) -> FactorAdjustment:
    _check_not_staggered(panel, spec)
    check_share(spec.serial_correlation or 0, "serial_correlation", MAX_SERIAL)
    spec = filled(spec, "the treatment is a number that changes", estimator="distributed-lag")
    return choose_doses(models.lagged, spec)


def _check_not_staggered(panel: Panel, spec: FactorAdjustment) -> None:
    if spec.anticipation:
        raise InputError("anticipation is for staggered adoption, and this treatment switches")
    for rank in (spec.rank, spec.assignment_rank, *(spec.ranks_by_unit or ())):
        check_rank(rank, panel)
    if spec.lags:
        panel.gaps()  # which is an error if the periods have no order


def _staggered(panel: Panel, rows: Observations, spec: FactorAdjustment) -> FactorAdjustment:
    require_adoption(panel, rows)
    if spec.estimator in TITLES:
        reason = obstacle(spec.estimator, rows, panel.positions, panel.clusters)
        if reason:
            raise InputError(f"{TITLES[spec.estimator]} cannot take this panel: {reason}")
        spec = filled(spec, BY_DEFAULT, anticipation=0)
    if spec.estimator == "two-way-fixed-effects":
        spec = filled(spec, BY_DEFAULT, later_cells=bool(after_leaving(rows).any()))
    elif spec.estimator not in (None, "imputation"):
        if spec.later_cells:
            raise InputError('later_cells needs the estimator "imputation"')
        spec = filled(spec, BY_DEFAULT, later_cells=False)
    if spec.later_cells is None:
        serve, reason = later_cells_serve(rows, panel.positions)
        spec = explained(spec, reason, later_cells=serve)
    if spec.later_cells:
        spec = filled(spec, "cells after a treatment serve as controls", estimator="imputation")
    rows = usable_rows(rows, bool(spec.later_cells))
    if rows.sparse:
        spec = filled(spec, "units share too few periods to show factors", estimator="imputation")
    if rows.groups is not None:
        spec = filled(spec, "groups have their own period effects", estimator="imputation")
    if has_one_control(rows):
        spec = filled(spec, "there is one control", estimator="imputation")
    spec = filled(spec, "units adopt the treatment at most once", estimator="cohorts")
    return choose_staggered(rows, panel.positions, panel.clusters, spec)


def _switching(panel: Panel, models: Models, spec: FactorAdjustment) -> FactorAdjustment:
    _check_not_staggered(panel, spec)
    rows = models.rows
    panel.require_binary("treatment", rows, rows.treatments)
    if rows.groups is not None:
        spec = filled(spec, "groups have their own period effects", estimator="pooled")
    known = [PROPENSITY, *PAST_MODIFIERS, *models.covariate_names]
    for name in spec.modifiers or ():
        if name not in known:
            raise InputError(f"the modifier {name!r} is unknown; {suggestion(name, known)}")
    return choose_switching(models, spec)
