"""A panel's pattern of treatment, which is recognised once."""

from typing import Literal

import numpy as np

from datarich.core.errors import listing
from datarich.data.adoption import after_leaving, has_one_dose_each, is_adopted_once, is_staggered
from datarich.data.io.periods import HOW_TO_ORDER
from datarich.data.observations import Observations
from datarich.data.panel import Panel

Design = Literal["staggered", "switching", "doses"]


def recognise(panel: Panel, spells_switch: bool = False) -> Design:
    """Units that are treated for one spell adopt the treatment, unless `spells_switch`."""
    rows = panel.observations()
    other: Design = "switching" if rows.on_off else "doses"
    if not (panel.ordered and has_one_dose_each(rows)):
        return other
    adopted = is_staggered(rows) if spells_switch else is_adopted_once(rows)
    return "staggered" if adopted and (rows.on_off or _has_controls(rows)) else other


def _has_controls(rows: Observations) -> bool:
    """Whether some period has both cells with a dose and cells with none."""
    return bool((rows.by_time(rows.treated) * rows.by_time(rows.treatments == 0)).any())


def misfit(panel: Panel, design: Design) -> str:
    """Why the panel cannot be taken to have this design, if it cannot.

    Any treatment may be taken as one that switches, or as a dose.
    """
    if design != "staggered":
        return ""
    if not panel.ordered:
        return (
            f"the measurements {listing(panel.measurements, 4)} have no order in time; "
            + HOW_TO_ORDER
        )
    rows = panel.observations()
    if not has_one_dose_each(rows):
        return "adoption is not staggered: a dose is negative, or changes"
    left = after_leaving(rows)
    if left.any() and not is_adopted_once(rows):
        leavers = listing(panel.units[np.unique(rows.unit[left])])
        return (
            f"adoption is not staggered: {leavers} left treatment, and too many of them had it "
            "from the start, again, or for only one period"
        )
    return ""
