"""Seeds derived from names, so that no result depends on the order of the work."""

import hashlib
import json
from typing import Any

import numpy as np

Seed = int | np.random.Generator | None


def digest(*parts: Any) -> str:
    """The SHA-256 of JSON values, whatever the order of their keys."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def derive_seed(*parts: Any) -> int:
    """A 63-bit seed, which fits a table's integer column."""
    return int(digest(*parts)[:16], 16) >> 1
