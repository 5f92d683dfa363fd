"""What a method of a sweep is shown, and what it may return."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from datarich.core.errors import DatarichError, EstimationError
from datarich.core.inference import Estimates
from datarich.studies.engine.cell import METHOD_COLUMNS, OF_THE_TRIAL, RESERVED, Cell, Draw
from datarich.studies.engine.protocol import Arrays

LEVEL = 0.95  # of the intervals that methods return, unless the sweep states another
PARTS = ("estimate", "se", "lower", "upper")


def visible(cell: Cell, draw: Draw) -> Arrays:
    """Copies, which a method may change."""
    hidden = getattr(cell.module, "HIDDEN", ())
    return {name: values.copy() for name, values in draw.sample.items() if name not in hidden}


def _parts(cell: Cell, returned: Any) -> dict[str, Any]:
    """Of a table, such as a fit's, the columns of numbers whose names are free."""
    who = cell.estimator_name
    taken = {*RESERVED, *METHOD_COLUMNS, *cell.data, *cell.method, *OF_THE_TRIAL} - {*PARTS}
    if hasattr(returned, "columns"):
        numeric = [name for name in returned.columns if np.asarray(returned[name]).dtype != object]
        names = [*(name for name in PARTS if name in returned.columns), *numeric]
        parts = {str(name): returned[name] for name in names if name not in taken}
    else:
        parts = dict(returned) if isinstance(returned, Mapping) else {"estimate": returned}
    clashing = taken & set(parts)
    if clashing:
        raise DatarichError(f"{who} returned {min(clashing)!r}, a name that is taken")
    if parts.get("estimate") is None:
        raise DatarichError(f"{who} returned no estimate")
    if ("lower" in parts) != ("upper" in parts):
        raise DatarichError(f"{who} must return both of lower and upper, or neither")
    return parts


def _shaped(who: str, name: str, value: Any, target: np.ndarray) -> np.ndarray:
    """Flat, as the target is. What is not one of the `PARTS` may also be one number."""
    try:
        values = np.asarray(value, float)
    except (TypeError, ValueError):
        raise DatarichError(f"{who}: {name} is not numbers, but {value!r:.60}") from None
    if values.squeeze().shape in (target.squeeze().shape, (target.size,)):
        return values.reshape(-1 if target.ndim else ())
    if name not in PARTS and values.size == 1:
        return values.reshape(())
    raise DatarichError(
        f"{who}: {name} has the shape {values.shape}, and the target {target.shape}"
    )


def _interval(cell: Cell, answer: Arrays, told: bool) -> Arrays:
    """Its own, if that is at the sweep's level. Otherwise it follows from `se`, and any `df`."""
    level = cell.entry.get("level", LEVEL)
    if "lower" in answer and (told or level == LEVEL):
        return {}
    if "se" in answer:
        margin = Estimates(answer["estimate"], answer["se"], answer.get("df")).margin(level)
        return {"lower": answer["estimate"] - margin, "upper": answer["estimate"] + margin}
    if "lower" in answer:
        raise DatarichError(
            f"{cell.estimator_name} returned an interval without knowing the sweep's level; give "
            "it a parameter `level`, or return se"
        )
    return {}


def read_answer(cell: Cell, returned: Any, target: Any, *, told: bool) -> Arrays:
    """What was returned, beside the target. An estimate that is not finite has been refused.

    The method was `told` the sweep's level, or was not. Of a study's own, only the `PARTS` stay.
    """
    who = cell.estimator_name
    target = np.asarray(target, float)
    parts = {"target": target} | _parts(cell, returned)
    answer = {name: _shaped(who, name, value, target) for name, value in parts.items()}
    if not np.isfinite(answer["estimate"]).any():
        notes = list(returned["note"]) if "note" in getattr(returned, "columns", ()) else []
        raise EstimationError(notes[-1] if notes else "the estimate is not a number")
    if np.count_nonzero(
        (answer.get("se", 0) < 0) | (answer.get("lower", 0) > answer.get("upper", 0))
    ):
        raise DatarichError(f"{who} returned a negative se, or lower above upper")
    answer |= _interval(cell, answer, told)
    return {n: v for n, v in answer.items() if cell.plugged_in or n in METHOD_COLUMNS}
