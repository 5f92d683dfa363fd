"""What a method of a sweep is shown, and what it may return."""

from collections.abc import Mapping
from statistics import NormalDist
from typing import Any

import numpy as np

from datarich.core.errors import DatarichError, EstimationError, suggestion
from datarich.studies.engine.cell import Cell, Draw
from datarich.studies.engine.protocol import Arrays

LEVEL = 0.95  # of the intervals that methods return
PARTS = ("estimate", "se", "lower", "upper")


def visible(cell: Cell, draw: Draw) -> Arrays:
    """Copies, which a method may change."""
    hidden = getattr(cell.module, "HIDDEN", ())
    return {name: values.copy() for name, values in draw.sample.items() if name not in hidden}


def _parts(who: str, returned: Any) -> dict[str, Any]:
    if hasattr(returned, "columns"):  # a table, such as a fit's
        parts = {name: returned[name] for name in PARTS if name in returned.columns}
    else:
        parts = dict(returned) if isinstance(returned, Mapping) else {"estimate": returned}
    for name in parts:
        if name not in PARTS:
            raise DatarichError(f"{who} returned {name!r}; {suggestion(name, PARTS)}")
    if parts.get("estimate") is None:
        raise DatarichError(f"{who} returned no estimate")
    if ("lower" in parts) != ("upper" in parts):
        raise DatarichError(f"{who} must return both of lower and upper, or neither")
    return parts


def read_answer(who: str, returned: Any, target: Any) -> Arrays:
    """The `PARTS` that were returned, beside the target: as numbers, or flat as vectors.

    An se alone gives the normal interval. An entry that is not finite has been refused.
    """
    target = np.asarray(target, float)
    answer = {"target": target}
    for name, value in _parts(who, returned).items():
        try:
            answer[name] = np.asarray(value, float)
        except (TypeError, ValueError):
            raise DatarichError(f"{who}: {name} is not numbers, but {value!r:.60}") from None
        if answer[name].squeeze().shape not in (target.squeeze().shape, (target.size,)):
            raise DatarichError(
                f"{who}: {name} has the shape {answer[name].shape}, and the target {target.shape}"
            )
    answer = {name: part.reshape(-1 if target.ndim else ()) for name, part in answer.items()}
    if not np.isfinite(answer["estimate"]).any():
        notes = list(returned["note"]) if "note" in getattr(returned, "columns", ()) else []
        raise EstimationError(notes[-1] if notes else "the estimate is not a number")
    if np.any(answer.get("se", 0) < 0) or np.any(answer.get("lower", 0) > answer.get("upper", 0)):
        raise DatarichError(f"{who} returned a negative se, or lower above upper")
    if "se" in answer and "lower" not in answer:
        margin = NormalDist().inv_cdf((1 + LEVEL) / 2) * answer["se"]
        answer |= {"lower": answer["estimate"] - margin, "upper": answer["estimate"] + margin}
    return answer
