"""Seeds derived from names, so that no result depends on the order of the work."""

from typing import Any

import numpy as np

from datarich.core.hashes import digest

Seed = int | np.random.Generator | None


def derive_seed(*parts: Any) -> int:
    """A 63-bit seed, which fits a table's integer column."""
    return int(digest(*parts)[:16], 16) >> 1
