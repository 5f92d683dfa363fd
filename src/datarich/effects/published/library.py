"""The package diff-diff, which is loaded only when one of its estimators runs."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from datarich.core.errors import EstimationError


def is_installed() -> bool:
    """It has no wheel for Intel Macs, so it is left out there."""
    return find_spec("diff_diff") is not None


@contextmanager
def diff_diff() -> Iterator[Any]:
    """Its warnings are of cells that it leaves out, which our tables count, or of its own API."""
    import diff_diff

    with warnings.catch_warnings(action="ignore"):
        try:
            yield diff_diff
        except ValueError as error:
            raise EstimationError(f"diff-diff has no estimate: {error}") from None
