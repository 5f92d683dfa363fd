"""Programmes that end, planted in real outcomes, beside imputation from all untreated cells.

The folder in DATARICH_DATA must hold the panels. The effect grows by 0.3 of the outcome's spread
within units and periods in each period of treatment, and ends with it, as imputation assumes.
"""

import os
from collections.abc import Iterator

import numpy as np

import datarich as dr
from benchmarks.fake_laws import designs
from benchmarks.packaged import within_scaled
from datarich.effects import rivals

DRAWS = 200
MOST_UNITS = 50
MOST_PERIODS = 20
# The share of the units that adopt, and the share of those whose treatment ends.
PATTERNS = {"all end": (0.4, 1), "a quarter repeal": (0.4, 0.25), "all take turns": (1, 1)}


def effects(
    shape: tuple[int, ...], adopting: float, ending: float, seed: int | np.random.Generator
) -> np.ndarray:
    """Treatments that end last for two fifths of the periods."""
    units, periods = shape
    rng = np.random.default_rng(seed)
    length = max(2 * periods // 5, 2)
    ranks = rng.permutation(units)[:, None] / units
    starts = rng.integers(max(periods // 5, 2), periods - length + 1, (units, 1))
    since = np.arange(periods) - starts
    ended = (since >= length) & (ranks < adopting * ending)
    return 0.3 * (1 + since) * ((since >= 0) & (ranks < adopting) & ~ended)


def trial(y: np.ndarray, planted: np.ndarray) -> list[float]:
    """Our error, imputation's, and whether our interval covers.

    If we average only the cells that have controls, as we then say, the truth is theirs too.
    """
    panel = dr.Panel(y + planted, planted > 0)
    whole = truth = planted[planted > 0].mean()
    fit = dr.treatment_effects(panel)
    ours = fit.table("overall").iloc[0]
    if ours["note"].startswith("averages the"):
        cells = fit.paths().query("treated").dropna(subset="gap").index
        truth = planted[cells.get_level_values(0), cells.get_level_values(1)].mean()
    imputed = rivals.overall(panel, "imputation", "switching").estimates.estimate.item()
    return [ours["estimate"] - truth, imputed - whole, ours["lower"] <= truth <= ours["upper"]]


def run() -> Iterator[str]:
    folder = os.environ.get("DATARICH_DATA")
    if not folder:
        yield "programmes is skipped: DATARICH_DATA does not name the real panels"
        return
    for pattern, shares in PATTERNS.items():
        rows = []
        for name, y, _ in designs(folder):
            y = y[:MOST_UNITS, -MOST_PERIODS:]
            if name.endswith("selected"):
                continue
            y = within_scaled(y)
            found = np.array([trial(y, effects(y.shape, *shares, seed)) for seed in range(DRAWS)])
            answered = found[~np.isnan(found[:, 0])]
            ratio = np.linalg.norm(answered[:, 0]) / np.linalg.norm(answered[:, 1])
            rows.append([ratio, answered[:, 2].mean(), 1 - len(answered) / DRAWS])
            yield "{}, {}: ratio {:.2f}, coverage {:.3f}, refused {:.3f}".format(
                pattern, name, *rows[-1]
            )
        ratios, coverage, refused = np.transpose(rows)
        yield (
            f"{pattern}: our error over imputation's {np.exp(np.log(ratios).mean()):.2f} on "
            f"geometric average; coverage {coverage.mean():.3f}; refused {refused.mean():.3f}"
        )
