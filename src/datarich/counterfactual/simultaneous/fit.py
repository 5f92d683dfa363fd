"""Counterfactuals from one trajectory a unit: the arguments, and which estimator runs."""

from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from datarich.core.alignment import align, axis_labels, first_labels
from datarich.core.arrays import as_columns, check_choice, check_count, check_positive
from datarich.core.errors import EstimationError, InputError
from datarich.core.seeds import Seed
from datarich.counterfactual.simultaneous.default import fit_conditional
from datarich.counterfactual.simultaneous.joint import fit_joint, on_unit_box
from datarich.counterfactual.simultaneous.patterns import (
    BLOCKS,
    check_touches,
    make_basis,
    make_pattern,
)
from datarich.counterfactual.simultaneous.result import CounterfactualFit
from datarich.counterfactual.simultaneous.time_order import TimeOrder, labelled_as_periods
from datarich.counterfactual.simultaneous.variables import Variables, outcome_ranges
from datarich.data.indexes import as_index, name_of
from datarich.data.panel import Panel

MAX_OUTCOMES = 500  # The search's time grows as their cube.
MAX_CELLS = 50_000_000  # A fit holds some tens of copies.
MIN_UNITS = 50  # Each outcome has about five parameters, which need ten units each.


def fit_counterfactuals(
    y: ArrayLike,
    a: ArrayLike,
    v: ArrayLike | None = None,
    *,
    basis: ArrayLike | None = None,
    sparsity: int | None = None,
    bounds: tuple[ArrayLike, ArrayLike] | None = None,
    levels: Any = None,
    intervention_pattern: int | ArrayLike | None = None,
    outcome_pattern: int | ArrayLike | None = None,
    covariate_pattern: int | ArrayLike | None = None,
    ordered: bool | None = None,
    ignore_checks: bool = False,
    order: Literal[2, 3] = 2,
    method: Literal["conditional", "joint", "pooled"] = "conditional",
    alpha: float = 6.0,
    beta: float = 4.0,
    tolerance: float = 0.01,
    seed: Seed = 0,
) -> CounterfactualFit:
    """Fit eq. 3.4, in which a unit's outcomes all influence each other.

    Where no pattern is given, the interactions are assumed sparse and are searched for. A failed
    check refuses the fit or, if the basis and the interventions' pattern are stated, its answers.

    Args:
        y: The (units, outcomes) outcomes.
        a: The (units, coordinates) interventions.
        v: Any (units, coordinates) covariates.
        basis: (outcomes, k). Hidden confounders tilt a unit's outcomes by a combination of its
            columns. By default it is a unit effect (Example 3.1), with any drift that a few learned
            vectors account for.
        sparsity: How many of those columns a unit uses (Example 3.2).
        bounds: The outcomes' (lower, upper), as numbers or one for each. By default there are none.
        levels: The values of discrete outcomes: one list for all, or a list or None for each. By
            default an outcome with at most 8 values is discrete.
        intervention_pattern: Which interventions touch each outcome: a number of lags, with 0 for
            the same period, or a mask with a row for each outcome.
        outcome_pattern: Likewise, for the other outcomes.
        covariate_pattern: Likewise, for the covariates.
        ordered: Whether the outcomes are periods in order of time, which allows checks for feedback
            and drift. By default their labels decide; with none, only what links between neighbours
            cannot explain counts.
        ignore_checks: Whether answers that a check contradicts are given and marked.
        order: 3 adds the third-order terms among the variables that touch (section 3.5.1).
        method: The default is consistent as units are added. "joint" is eq. 3.12, and "pooled" is
            that with one theta for all units.
        alpha: For the thesis's estimator, Assumption 3.1's bound on every parameter, with outcomes
            scaled to [-1, 1].
        beta: Its bound on the l1 norm of each outcome's interactions.
        tolerance: The most Monte Carlo error in expected outcomes, as a share of an outcome's
            standard deviation.
        seed: A whole number or a random generator.

    Returns:
        The fit, which answers `what_if`, `effects` and `sample`.
    """
    check_choice(method, "method", ["conditional", "joint", "pooled"])
    check_choice(order, "order", [2, 3])
    for name, value in (("alpha", alpha), ("beta", beta), ("tolerance", tolerance)):
        check_positive(value, name)
    frames = _frames(y, a, v)
    names = tuple(
        f"{frame.attrs['name']}[{' '.join(map(str, label)) if isinstance(label, tuple) else label}]"
        for frame in frames.values()
        for label in frame.columns
    )
    outcomes = frames["y"]
    interventions = frames["a"]
    columns = outcomes.columns
    limits: Any = (-np.inf, np.inf) if bounds is None else bounds
    if isinstance(limits, tuple | list):
        limits = [align(limit, "bounds", columns) for limit in limits]
    if isinstance(levels, pd.Series) and not levels.map(np.isscalar).all():
        levels = align(levels, "levels", columns)
    ranges = outcome_ranges(outcomes.to_numpy(), limits, levels, names, outcomes.index)
    x = np.hstack([frame.to_numpy() for frame in frames.values()])
    variables = Variables.natural(x, ranges, interventions.shape[1], names)
    variables = variables.standardized() if method == "conditional" else on_unit_box(variables)
    stated = {"y": outcome_pattern, "a": intervention_pattern, "v": covariate_pattern}
    refuse = not ignore_checks and (basis is None or intervention_pattern is None)
    time = _time_order(frames, stated, ordered) if method == "conditional" else None
    basis = None if basis is None else as_columns(align(basis, "basis", columns), "basis")
    learned = time.learn_basis() if time and basis is None else None
    basis = learned if basis is None else basis
    vectors = make_basis(variables, basis)
    if sparsity is not None:
        check_count(sparsity, "sparsity")
        sparsity *= len(set(variables.kinds))
        sparsity = sparsity if sparsity < vectors.shape[1] else None
    if any(isinstance(lags, Integral) and lags for lags in stated.values()):
        Panel(outcomes, outcomes).require_even_steps()
    masks = [
        align(mask, f"{block}_pattern", columns, axis_labels(frames.get(name), 1))
        for block, (name, mask) in zip(BLOCKS, stated.items(), strict=True)
    ]
    pattern = make_pattern(variables, masks)
    check_touches(variables, vectors, pattern.kept[:, variables.interventions])

    rng = np.random.default_rng(seed)
    if method == "conditional":
        fitted = fit_conditional(
            variables,
            vectors,
            pattern,
            order=order,
            sparsity=sparsity,
            guessed=basis is None,
            in_time=partial(time.checks, basis) if time else lambda *_: [],
            refuse=refuse,
            rng=rng,
        )
        if learned is not None:
            note = f"Chosen from the data: a basis with {learned.shape[1] - 1} for drift."
            fitted = replace(fitted, notes=(note, *fitted.notes))
    else:
        allowed = pattern.kept | pattern.open
        sparse = bool(sparsity)
        pooled = method == "pooled"
        fitted = fit_joint(
            variables,
            vectors,
            allowed,
            alpha=alpha,
            beta=beta,
            sparse=sparse,
            pooled=pooled,
            order=order,
        )
    chain_seed = int(rng.integers(2**63))
    return CounterfactualFit(
        outcomes, interventions, method, ignore_checks, fitted, pattern, tolerance, chain_seed
    )


def _time_order(
    frames: dict[str, pd.DataFrame], patterns: dict[str, Any], ordered: bool | None
) -> TimeOrder | None:
    """None unless each outcome has its own intervention, and they may be in order of time."""
    y, a, *v = (frame.to_numpy() for frame in frames.values())
    labels = frames["y"].columns
    links = patterns["y"]
    network = any(np.ndim(patterns[name]) for name in "ya")
    if ordered is False or y.shape != a.shape or (ordered is None and network):
        return None
    certain = labelled_as_periods(labels) if ordered is None else ordered
    stated_links = links if isinstance(links, Integral) else 0
    return TimeOrder(y, a, np.hstack([y[:, :0], *v]), certain, int(stated_links))


def _frames(y: Any, a: Any, v: Any) -> dict[str, pd.DataFrame]:
    """The tables with their labels, in the order of the outcomes' units."""
    frames: dict[str, pd.DataFrame] = {}
    units = first_labels((y, a, v), 0)
    for name, given in (("y", y), ("a", a), ("v", v))[: 2 + (v is not None)]:
        columns = axis_labels(given, 1)
        given = align(given, name, units)
        if frames and columns is not None and set(columns) == set(frames["y"].columns):
            given = align(given, name, None, frames["y"].columns)
            columns = frames["y"].columns
        values = as_columns(given, name)
        if frames and len(values) != len(frames["y"]):
            raise InputError(f"y has {len(frames['y'])} units, but {name} has {len(values)}")
        frames[name] = pd.DataFrame(
            values,
            as_index(units, len(values), "unit"),
            as_index(columns, values.shape[1], "measurement"),
        )
        frames[name].attrs["name"] = name_of(given, name)
    n, p = frames["y"].shape
    if p > MAX_OUTCOMES or sum(frame.size for frame in frames.values()) > MAX_CELLS:
        raise InputError(
            f"the limits are {MAX_OUTCOMES} outcomes a unit and {MAX_CELLS:,} values in all, but y "
            f"alone has shape {(n, p)}"
        )
    if n < MIN_UNITS:
        raise EstimationError(
            f"{n} units are too few: each outcome has parameters of its own, which need "
            f"{MIN_UNITS}; the dynamic panel model shares them among periods"
        )
    if not np.ptp(frames["a"].to_numpy(), axis=0).any():
        raise EstimationError("all units have the same interventions, so no effect is identified")
    return frames
