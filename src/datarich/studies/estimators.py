"""The library's estimators of an average effect, by name, for any study's sample."""

import pandas as pd

from datarich.core.errors import DatarichError
from datarich.data.adoption import is_staggered
from datarich.data.panel import Panel
from datarich.effects.fit import treatment_effects
from datarich.effects.rivals import rivals
from datarich.effects.tables import tabulate
from datarich.studies.engine.protocol import Arrays

RIVALS = ("difference", "two-way-fixed-effects", "imputation")  # in the order of `rivals`
ESTIMATORS = ("default", *RIVALS)


def att_of_panel(panel: Panel, estimator: str, level: float = 0.95) -> pd.DataFrame:
    """One row, for the average effect on the treated cells."""
    if estimator == "default":
        return treatment_effects(panel).table("overall", "att", level=level)
    rows = panel.observations()
    simpler = rivals(rows, panel.positions, is_staggered(rows), None)
    return tabulate(simpler, pd.Index(RIVALS), level).loc[[estimator]]


def att(sample: Arrays, estimator: str, level: float = 0.95) -> pd.DataFrame:
    """From the sample's (units, periods) `outcomes` and `treatments`."""
    lacking = {"outcomes", "treatments"} - set(sample)
    if lacking:
        raise DatarichError(f"the estimator {estimator} needs {min(lacking)!r} in the sample")
    table = att_of_panel(Panel(sample["outcomes"], sample["treatments"]), estimator, level)
    return table[["estimate", "se", "lower", "upper", "note"]]
