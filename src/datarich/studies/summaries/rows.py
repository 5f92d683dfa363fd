"""The rows of a figure's table.

Besides the columns that identify it, a row has `quantity`, `statistic`, `value`, `mc_se`, and the
counts of `trials` used and `failed`. The statistic says how two runs may be compared:

mean, exponent, sd   estimates with a Monte Carlo standard error
bootstrap            any other function of a sweep's trials, with the error of a bootstrap
share                the share of trials in which something happened
exact                follows from the true parameters
descriptive          depends on the seed or the number of trials by its nature
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from datarich.core.arrays import Array
from datarich.core.errors import EstimationError, listing
from datarich.studies.engine.cell import Cell
from datarich.studies.engine.protocol import require

MEASURED = ["statistic", "value", "mc_se", "trials", "failed"]


@dataclass(frozen=True)
class CellTrials:
    """One cell's trials that converged, and how many did not."""

    labels: dict[str, Any]
    trials: pd.DataFrame
    failed: int

    def values(self, result: str) -> Array:
        """A result with a row for each trial."""
        if self.trials.empty:
            raise EstimationError(f"all {self.failed} trials failed in the cell {self.labels}")
        return np.stack(self.trials[result].tolist()).astype(float)

    def rows(
        self, quantity: str, statistic: str, value: Any, mc_se: Any = np.nan, **labels: Any
    ) -> pd.DataFrame:
        """One row, or one for each entry of `value`."""
        measured = statistic, np.atleast_1d(value), mc_se, len(self.trials), self.failed
        columns = dict(zip(MEASURED, measured, strict=True))
        return pd.DataFrame(self.labels | labels | {"quantity": quantity} | columns)

    def mean(self, quantity: str, values: Array | None = None, **labels: Any) -> pd.DataFrame:
        """The mean over trials of `values`, by default the result called `quantity`."""
        if self.trials.empty:
            return self.rows(quantity, "mean", np.nan, **labels)
        values = self.values(quantity) if values is None else values
        se = values.std(axis=0, ddof=1) / np.sqrt(len(values)) if len(values) > 1 else np.nan
        return self.rows(quantity, "mean", values.mean(axis=0), se, **labels)

    def share(self, quantity: str, events: Array, **labels: Any) -> pd.DataFrame:
        share = events.mean(axis=0)
        se = np.sqrt(share * (1 - share) / len(events))
        return self.rows(quantity, "share", share, se, **labels)

    def sd(self, quantity: str, values: Array, **labels: Any) -> pd.DataFrame:
        """With the delta method's standard error, which does not assume normality."""
        sd = values.std(axis=0, ddof=1)
        squares = (values - values.mean(axis=0)) ** 2
        se = squares.std(axis=0, ddof=1) / (2 * sd * np.sqrt(len(values)))
        return self.rows(quantity, "sd", sd, se, **labels)


def by_cell(trials: pd.DataFrame, labels: Iterable[str]) -> Iterator[CellTrials]:
    for _, cell in trials.groupby(["experiment", "cell"], sort=False):
        converged = cell["converged"].astype(bool)
        identity = {name: cell[name].iloc[0] for name in labels}
        yield CellTrials(identity, cell[converged], int((~converged).sum()))


def tidy(parts: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """The rows as one table, with labels first and measurements to six digits."""
    table = pd.concat(parts, ignore_index=True)
    labels = [name for name in table if name not in ("quantity", *MEASURED)]
    measured = table[["quantity", *MEASURED]].copy()
    for name in ("value", "mc_se"):
        measured[name] = measured[name].map(lambda value: float(f"{value:.6g}"))
    with np.errstate(invalid="ignore"):  # pandas tries an infinite label as a whole number
        return table[labels].convert_dtypes().join(measured)


def require_axes(cells: list[Cell], *axes: str) -> None:
    """A figure can tell its experiments' cells apart only by the settings that it draws."""
    first: dict[str, dict[str, Any]] = {}
    for cell in cells:
        settings = cell.data | cell.method
        lacking = [axis for axis in axes if axis not in settings]
        require(not lacking, "experiments", f"{cell.experiment} has no {listing(lacking)}")
        base = first.setdefault(cell.experiment, settings)
        varied = [name for name in settings if name not in axes and settings[name] != base[name]]
        require(
            not varied,
            "experiments",
            f"{cell.experiment} varies {listing(varied)}, which this figure cannot show; "
            "use a sweep for that",
        )
