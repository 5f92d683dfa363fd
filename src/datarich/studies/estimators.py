"""The library's estimators of an average effect, by name, for any study's sample."""

from typing import TYPE_CHECKING, Literal

import pandas as pd

from datarich.core.errors import DatarichError
from datarich.data.panel import Panel
from datarich.effects import registry, rivals
from datarich.effects.fit import treatment_effects
from datarich.effects.tables import tabulate
from datarich.studies.engine.protocol import Arrays

ESTIMATORS = (*registry.METHODS, *registry.BASELINES)
if TYPE_CHECKING:
    Name = str
else:
    Name = Literal[ESTIMATORS]


def att_of_panel(panel: Panel, estimator: str, level: float = 0.95) -> pd.DataFrame:
    """One row, for the average effect on the treated cells."""
    if estimator == registry.DEFAULT:
        return treatment_effects(panel).table("overall", "att", level=level)
    return tabulate(rivals.overall(panel, estimator), pd.Index([estimator]), level)


def att(sample: Arrays, estimator: str, level: float = 0.95) -> pd.DataFrame:
    """From the sample's (units, periods) `outcomes` and `treatments`."""
    lacking = {"outcomes", "treatments"} - set(sample)
    if lacking:
        raise DatarichError(f"the estimator {estimator} needs {min(lacking)!r} in the sample")
    table = att_of_panel(Panel(sample["outcomes"], sample["treatments"]), estimator, level)
    return table[["estimate", "se", "lower", "upper", "note"]]
