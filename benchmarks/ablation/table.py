"""Print the manual's table: `./run python -m benchmarks.ablation.table TRIALS.parquet`."""

import sys
from collections.abc import Iterator

import numpy as np
import pandas as pd

_LEAST_PAIRS = 10


def error_ratio(on: pd.Series, off: pd.Series) -> str:
    """The root mean square error without over that with, and its paired Monte Carlo error."""
    squares = np.array([on, off])[:, on.notna() & off.notna()] ** 2
    if squares.shape[1] < _LEAST_PAIRS:
        return ""
    means = squares.mean(axis=1)
    ratio = np.sqrt(means[1] / means[0])
    se = ratio / 2 * np.std(squares[1] / means[1] - squares[0] / means[0], ddof=1)
    return f"{ratio:.2f} ({se / np.sqrt(squares.shape[1]):.2f})"


def rows(trials: pd.DataFrame) -> Iterator[str]:
    for (mechanism, design), cell in trials.groupby(["mechanism", "design"], sort=False):
        on, off = (cell[cell["enabled"] == flag].set_index("trial") for flag in (True, False))
        missed = f"{on['missed'].mean():.0%}, {off['missed'].mean():.0%}"
        refused = f"{on['error'].isna().mean():.0%}, {off['error'].isna().mean():.0%}"
        ratio = error_ratio(on["error"], off["error"])
        yield f"| {mechanism} | {design} | {ratio} | {missed} | {refused} |"


if __name__ == "__main__":
    print(*rows(pd.read_parquet(sys.argv[1])), sep="\n")
