"""A panel's pattern of treatment, which is recognised once."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from datarich.core.arrays import varies
from datarich.core.errors import listing
from datarich.data.adoption import after_leaving, has_one_dose_each, is_adopted_once, is_staggered
from datarich.data.io.periods import HOW_TO_ORDER
from datarich.data.observations import Observations
from datarich.data.panel import Panel

Design = Literal["staggered", "switching", "doses"]


@dataclass(frozen=True)
class Change:
    """An adoption, as `rows` whose treatments start at 0. One of those is a `step` of the panel's.

    Arms are numbered from that in which units start. If the stated control is another, it is the
    arm `versus`.
    """

    rows: Observations
    step: float = 1.0
    versus: int = 0

    def from_other_levels(self, panel: Panel) -> bool:
        """Whether some units start with a treatment other than none."""
        return not np.array_equal(self.rows.treated, panel.observations().treated)


def _from_first_level(rows: Observations) -> Change | None:
    """If all changes go one way."""
    if rows.arms is not None:
        first = rows.of_units(rows.arms)
        start = int(np.bincount(first[~np.isnan(first)].astype(int)).argmax())
        if not start:
            return None
        arms = np.select([rows.arms == start, rows.arms == 0], [0, start], rows.arms)
        rows = replace(rows, arms=arms, treatments=np.sign(arms))
        return Change(rows, versus=start) if np.nanmax(arms) > 1 else Change(rows, -1.0)
    changes = rows.treatments - rows.of_units(rows.treatments)[rows.unit]
    if (changes > 0).any() == (changes < 0).any():
        return None
    return Change(replace(rows, treatments=np.abs(changes)), 1.0 if (changes > 0).any() else -1.0)


def _in_steps(change: Change) -> Change:
    """If all changes have one size, each is a treatment of 1."""
    rows = change.rows
    sizes = rows.treatments[rows.treated]
    if rows.on_off or varies(sizes):
        return change
    ones = replace(rows, treatments=np.sign(rows.treatments))
    return replace(change, rows=ones, step=change.step * float(sizes[0]))


def _moves_between_arms(rows: Observations) -> bool:
    """Whether some arm shows only in units that move between arms, and never have the control."""
    if rows.arms is None:
        return False
    unseen = (rows.by_unit(rows.treatments == 0) == 0)[rows.unit]
    moved = unseen & rows.treated & (rows.arms != rows.of_units(rows.arms)[rows.unit])
    of_movers = rows.arms[np.isin(rows.unit, rows.unit[moved]) & rows.treated]
    return not np.isin(of_movers, rows.arms[~unseen]).all()


def recognise(panel: Panel, spells_switch: bool = False) -> tuple[Design, Change | None]:
    """A change that each unit makes at most once is an adoption, from whatever level.

    So is a treatment that lasts for one spell, unless `spells_switch`.
    """
    rows = panel.observations()
    other: Design = "switching" if rows.on_off else "doses"
    if not panel.ordered:
        return other, None

    def adopted(rows: Observations) -> bool:
        once = is_staggered if spells_switch else is_adopted_once
        return has_one_dose_each(rows) and once(rows) and not _moves_between_arms(rows)

    if adopted(rows):
        return "staggered", None if rows.on_off else _in_steps(Change(rows))
    change = _from_first_level(rows)
    if change is not None:
        change = _in_steps(change)
    return ("staggered", change) if change and adopted(change.rows) else (other, None)


def misfit(panel: Panel, rows: Observations, design: Design) -> str:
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
    if not has_one_dose_each(rows):
        return "adoption is not staggered: a dose changes more than once, or in both directions"
    if _moves_between_arms(rows):
        return "adoption is not staggered: units move between arms, from no period with the control"
    left = after_leaving(rows)
    if left.any() and not is_adopted_once(rows):
        leavers = listing(panel.units[np.unique(rows.unit[left])])
        return (
            f"adoption is not staggered: {leavers} left treatment, and too many of them had it "
            "from the start, again, or for only one period"
        )
    return ""
