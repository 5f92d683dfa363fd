"""Numbers and counts as people write them."""

import math
from collections.abc import Iterable

_SMALLEST = 1e-6  # Past these, zeros are harder to count than an exponent is to read.
_LARGEST = 1e15
_MOST_DIGITS = 7  # A narrower interval is the rounding error of an exact fit.


def number(value: float, digits: int = 3, *, zeros: bool = False) -> str:
    """To so many significant digits, as 18,900 or 0.0412, with any trailing `zeros` kept."""
    rounded = float(f"{value:.{digits}g}")
    if not _SMALLEST <= abs(rounded) < _LARGEST:
        return f"{value + 0.0:.{digits}g}"
    decimals = max(digits - 1 - math.floor(math.log10(abs(rounded))), 0)
    text = f"{rounded:,.{decimals}f}"
    return text if zeros or not decimals else text.rstrip("0").rstrip(".")


def digits_within(value: float, width: float, least: int) -> int:
    """Enough significant digits that the last one counts for at most half an interval's width."""
    if not (0 < width < math.inf and 0 < abs(value) < math.inf):
        return least
    needed = math.floor(math.log10(abs(value))) - math.floor(math.log10(width / 2)) + 1
    return max(least, min(needed, _MOST_DIGITS))


def table_number(value: float, digits: int = 4, *, zeros: bool = False) -> str:
    """As `number`, with every digit before the point."""
    whole = len(f"{abs(value):.0f}") if abs(value) < _LARGEST else 0
    return number(value, max(digits, whole), zeros=zeros)


def counted(count: int, noun: str) -> str:
    """Such as "1 period" and "1,200 periods"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def in_a_row(items: Iterable[str]) -> str:
    """Such as "a, b and c"."""
    *first, last = items
    return f"{', '.join(first)} and {last}" if first else last
