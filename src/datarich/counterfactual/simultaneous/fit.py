"""Counterfactuals from one trajectory a unit: the arguments, and which estimator runs."""

from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from datarich.core.arrays import as_matrix, check_choice, check_count, check_positive
from datarich.core.errors import EstimationError, InputError
from datarich.core.seeds import Seed
from datarich.counterfactual.simultaneous.default import fit_conditional
from datarich.counterfactual.simultaneous.joint import fit_joint, on_unit_box
from datarich.counterfactual.simultaneous.patterns import check_touches, make_basis, make_pattern
from datarich.counterfactual.simultaneous.result import CounterfactualFit
from datarich.counterfactual.simultaneous.variables import Variables, outcome_ranges
from datarich.data.labels import aligned, as_index

MAX_OUTCOMES, MAX_CELLS, MIN_UNITS = 500, 50_000_000, 50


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
    order: Literal[2, 3] = 2,
    method: Literal["conditional", "joint", "pooled"] = "conditional",
    alpha: float = 6.0,
    beta: float = 4.0,
    tolerance: float = 0.01,
    seed: Seed = 0,
) -> CounterfactualFit:
    """Fit eq. 3.4 to outcomes `y`, interventions `a` and covariates `v`, each (units, coordinates).

    Hidden confounders tilt a unit's outcomes by a combination of the columns of `basis`, which is
    (outcomes, k) and by default a unit effect (Example 3.1). `sparsity` is how many of the columns
    a unit uses (Example 3.2).

    Outcomes lie within `bounds`, a (lower, upper) of numbers or of one for each outcome, and are
    unbounded by default. One with at most 8 values is discrete. `levels` overrides that, with one
    list of values for all outcomes, or a list or None for each.

    The patterns say which interventions, other outcomes and covariates touch each outcome: a number
    of lags, with 0 for the same period, or a mask with a row for each outcome. Where none is given,
    the interactions are assumed sparse and are searched for. `order=3` adds the third-order terms
    among the variables that touch (section 3.5.1).

    The default method is consistent as units are added. "joint" is eq. 3.12, with `alpha` and
    `beta` the bounds of Assumption 3.1 for outcomes scaled to [-1, 1]; "pooled" is that with one
    theta for all units. `tolerance` bounds the Monte Carlo error of expected outcomes, as a share
    of an outcome's standard deviation.
    """
    check_choice(method, "method", ["conditional", "joint", "pooled"])
    check_choice(order, "order", [2, 3] if method == "conditional" else [2])
    for name, value in (("alpha", alpha), ("beta", beta), ("tolerance", tolerance)):
        check_positive(value, name)
    frames = _frames(y, a, v)
    names = tuple(
        f"{frame.attrs['name']}[{' '.join(map(str, label)) if isinstance(label, tuple) else label}]"
        for frame in frames.values()
        for label in frame.columns
    )
    outcomes, interventions = frames["y"], frames["a"]
    limits = (-np.inf, np.inf) if bounds is None else bounds
    ranges = outcome_ranges(outcomes.to_numpy(), limits, levels, names, outcomes.index)
    x = np.hstack([frame.to_numpy() for frame in frames.values()])
    variables = Variables.natural(x, ranges, interventions.shape[1], names)
    variables = variables.standardized() if method == "conditional" else on_unit_box(variables)
    vectors = make_basis(variables, basis)
    if sparsity is not None:
        check_count(sparsity, "sparsity")
        sparsity *= len(set(variables.kinds))
        sparsity = sparsity if sparsity < vectors.shape[1] else None
    pattern = make_pattern(variables, (outcome_pattern, intervention_pattern, covariate_pattern))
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
            rng=rng,
        )
    else:
        allowed, sparse, pooled = pattern.kept | pattern.open, bool(sparsity), method == "pooled"
        fitted = fit_joint(
            variables, vectors, allowed, alpha=alpha, beta=beta, sparse=sparse, pooled=pooled
        )
    chain_seed = int(rng.integers(2**63))
    return CounterfactualFit(
        outcomes, interventions, method, fitted, pattern, tolerance, chain_seed
    )


def _frames(y: Any, a: Any, v: Any) -> dict[str, pd.DataFrame]:
    """The tables with their labels, in the order of the outcomes' units."""
    frames: dict[str, pd.DataFrame] = {}
    for name, given in (("y", y), ("a", a), ("v", v))[: 2 + (v is not None)]:
        given = aligned(given, y, name, axes=1)
        values = as_matrix(np.reshape(given, (-1, 1)) if np.ndim(given) == 1 else given, name)
        if frames and len(values) != len(frames["y"]):
            raise InputError(f"y has {len(frames['y'])} units, but {name} has {len(values)}")
        rows, columns = given.axes if isinstance(given, pd.DataFrame) else (None, None)
        units = frames["y"].index if frames else as_index(rows, len(values), "unit")
        frames[name] = pd.DataFrame(
            values, units, as_index(columns, values.shape[1], "measurement")
        )
        frames[name].attrs["name"] = getattr(given, "attrs", {}).get("name", name)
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
