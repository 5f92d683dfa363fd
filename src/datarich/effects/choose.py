"""From a panel and what the user stated to a fit. This is the one place that refuses an option."""

from typing import Any

import numpy as np

from datarich.core.choices import BY_DEFAULT, explained, filled
from datarich.core.errors import InputError, listing
from datarich.core.seeds import Seed
from datarich.core.words import counted, in_a_row
from datarich.data.long_table import MAX_SPARSE_MEASUREMENTS
from datarich.data.panel import Panel
from datarich.effects import registry
from datarich.effects.default import with_estimator
from datarich.effects.design import Design, misfit, recognise
from datarich.effects.estimator import Estimator, Option, Problem
from datarich.effects.ratios import choose as ratios
from datarich.effects.ratios.estimator import LogLink
from datarich.effects.specification import FactorAdjustment


def options_of(problem: Problem) -> list[Option]:
    """Those that would change a fit. Equal weights do not, nor do clusters of one unit."""
    panel = problem.panel
    rows = problem.rows
    present: dict[Option, Any] = {
        "covariates": panel.covariate_names,
        "weights": rows.weights is not None and np.ptp(rows.weights[rows.complete]),
        "clusters": panel.clusters is not None and len(set(panel.clusters)) < panel.shape[0],
        "groups": panel.groups is not None,
        "exposure": rows.exposure is not None,
        "doses": not rows.on_off,
        "arms": panel.arm_names,
        "sampling units": panel.sampling is not None and panel.sampling.spans_units,
    }
    return [name for name, value in present.items() if value]


def _lacking(kind: type[Estimator], options: list[Option], stated: dict[str, Any]) -> list[str]:
    """A field of 0 or False asks for nothing, so any estimator that lacks it honours it."""
    asked = [name for name, value in stated.items() if value and name not in ("estimator", "link")]
    link = stated.get("link", kind.links[-1])
    return [
        *(name for name in options if name not in kind.options()),
        *([f"{link} link"] if link not in kind.links else []),
        *(f"`{name}`" for name in asked if name not in kind.fields or name in kind.fixed),
    ]


def _link(kind: type[Estimator], problem: Problem, stated: str | None) -> str:
    """That of an estimator which is asked for by name."""
    return stated or kind.links[0 if problem.rows.exposure is None else -1]


def _problem(panel: Panel, design: Design | None, seed: Seed, lags: bool = False) -> Problem:
    """Stated `lags` ask for spells to count as switches."""
    found, change = recognise(panel, lags)
    return Problem(panel, design or found, seed, change if design in (None, found) else None)


def problem_for(name: str, problem: Problem) -> Problem:
    """As that estimator reads the panel and its design."""
    kind = registry.estimator(name)
    panel = kind.prepared(problem.panel)
    if panel is problem.panel and problem.design in kind.designs:
        return problem
    design = problem.design if problem.design in kind.designs else kind.designs[0]
    return _problem(panel, design, problem.seed)


def refusal(name: str, problem: Problem, stated: Any, **more: Any) -> str:
    """Why the estimator cannot honour the panel, the `stated` fields and any `more`."""
    kind = registry.estimator(name)
    problem = problem_for(name, problem)
    lacking = _lacking(kind, options_of(problem), stated.values() | more)
    reason = misfit(problem.panel, problem.rows, problem.design)
    if lacking and not reason:
        reason = f"it takes no {in_a_row(lacking).replace(' and ', ' or ')}"
    link = stated.values().get("link")
    if _link(kind, problem, link) == "log":
        reason = reason or ratios.obstacle(problem)
    return reason or kind.obstacle(problem, stated)


def require(name: str, problem: Problem, stated: Any, **more: Any) -> None:
    """Raise an error that says why not, and which methods would take the same."""
    reason = refusal(name, problem, stated, **more)
    if not reason:
        return
    known = FactorAdjustment.names()
    asked: Any = {n: value for n, value in (stated.values() | more).items() if n in known}
    alike = FactorAdjustment(**asked | {"estimator": None})
    others = [other for other in registry.METHODS[1:] if not refusal(other, problem, alike)]
    suited = [other for other in others if problem.design in registry.estimator(other).designs]
    advice = f" The method may be {listing(suited or others)}." if others else ""
    who = f'"{name}"' if name in registry.METHODS else registry.title(name)
    if stated.estimator is None:
        who = f"the default for this design, {who},"
    raise InputError(f"{who} cannot do this: {reason}.{advice}")


def _check_limits(panel: Panel, stated: dict[str, Any]) -> None:
    span = int(panel.positions[-1]) + 1
    for name in ("anticipation", "lags"):
        if stated.get(name, 0) >= span:
            raise InputError(f"{name} must be fewer than the {counted(span, 'period')}")
    if stated.get("link") == "identity" and panel.observations().exposure is not None:
        raise InputError(
            "an exposure needs the log link. For the identity, divide the outcome by the exposure, "
            "and give that as the weights"
        )
    count = panel.shape[1] * sum(each.max() + 1 for each in panel.observations().groupings)
    if count > MAX_SPARSE_MEASUREMENTS:
        raise InputError(
            f"{count:,} effects for each {panel.group_name} and period are above the limit of "
            f"{MAX_SPARSE_MEASUREMENTS:,}"
        )


def _able(stated: FactorAdjustment, **more: Any) -> list[str]:
    """The estimators that honour all of the stated fields."""
    values = stated.values() | more
    return [n for n in registry.METHODS[1:] if not _lacking(registry.estimator(n), [], values)]


def fit(
    panel: Panel, stated: Any, design: Design | None = None, seed: Seed = 0, **more: Any
) -> Estimator:
    """`more` are options that the `stated` method has no field for."""
    values = stated.values()
    _check_limits(panel, values)
    problem = _problem(panel, design, seed, "lags" in values and not design)
    spec = stated
    linear = None
    if stated.estimator is None:
        spec = ratios.with_link(problem, spec, _able(spec))
        if spec.link == "log" and not ratios.obstacle(problem):
            spec, linear = ratios.with_factors(problem, spec)
        spec = with_estimator(linear or problem, spec, _able(stated, link=spec.link))
    require(spec.estimator, problem, stated, **more)
    kind = registry.estimator(spec.estimator)
    problem = problem_for(spec.estimator, problem)
    if len(kind.links) > 1:
        reason = BY_DEFAULT if problem.rows.exposure is None else "there is an exposure"
        spec = filled(spec, reason, link=_link(kind, problem, None))
    logarithmic = len(kind.links) > 1 and spec.link == "log"
    if logarithmic and linear is None:
        spec, linear = ratios.with_factors(problem, spec)
    spec = kind.choose(linear or problem, spec)
    unused = set(spec.values()) - {"estimator", "link", *kind.fields}
    if unused:
        spec = explained(spec, "", **dict.fromkeys(unused))
    return (LogLink if logarithmic else kind).final(problem, spec)
