"""Matching a labelled argument to the data by its labels, never by position.

An array has no labels, and nor has a Series or a frame whose rows are merely numbered from 0 when
the other side's are not. Those go by position.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from datarich.core.errors import InputError, listing

if TYPE_CHECKING:  # Jobs that take only arrays start sooner without it.
    import pandas as pd


def axis_labels(values: Any, axis: int) -> "pd.Index | None":
    labelled = hasattr(values, "iloc") and axis < values.ndim
    return values.axes[axis] if labelled else None


def first_labels(arguments: Iterable[Any], axis: int) -> "pd.Index | None":
    """Of several arguments along one axis, the first that has labels lends them to all."""
    found = (axis_labels(values, axis) for values in arguments)
    return next((labels for labels in found if labels is not None), None)


def _numbered(labels: "pd.Index") -> bool:
    """Whether the labels are pandas' default, a range from 0."""
    return hasattr(labels, "step") and (labels.start, labels.step) == (0, 1)


def align(values: Any, name: str, *axes: "pd.Index | None", partial: bool = False) -> Any:
    """The values in the order of the data's labels, given for each axis that has any.

    If they may be `partial`, the labels that they lack get NaN.
    """
    for axis, ours in enumerate(axes):
        theirs = axis_labels(values, axis)
        if ours is None or theirs is None or theirs.equals(ours):
            continue
        if not theirs.is_unique:
            repeated = theirs[theirs.duplicated()].unique()
            raise InputError(f"{name} has repeated labels: {listing(repeated)}")
        given = set(theirs)
        wanted = set(ours)
        if given == wanted or (partial and given < wanted):
            values = values.reindex(ours, axis=axis)
        elif len(theirs) != len(ours) or not (_numbered(theirs) or _numbered(ours)):
            extra = [repr(label) for label in theirs if label not in wanted]
            lacking = [repr(label) for label in ours if label not in given]
            which = f"has {listing(extra, 4)}" if extra else f"lacks {listing(lacking, 4)}"
            raise InputError(f"{name} and the data have different labels: it {which}")
    return values
