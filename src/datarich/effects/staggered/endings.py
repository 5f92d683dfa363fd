"""What becomes of a unit's cells after its treatment ends.

They are left out, since the effect may outlast the treatment. But where every unit takes its turn,
the last cohorts have no other controls, and those cells serve unless the effect shows in them.
"""

import numpy as np

from datarich.core.arrays import Array
from datarich.core.choices import explained
from datarich.core.errors import listing
from datarich.data import indexes
from datarich.data.adoption import Adoption, after_leaving, is_staggered, uncertain_adopters
from datarich.data.observations import Observations
from datarich.data.panel import Panel
from datarich.effects.design import Change
from datarich.effects.estimator import Problem
from datarich.effects.specification import FactorAdjustment
from datarich.effects.staggered.comparison import MIN_GROUP
from datarich.panel_models.effects_and_factors import Absorbed
from datarich.panel_models.interactive import Regression, Regressors

_FALSE_ALARMS = 0.05
_LONGEST = 20  # Later periods of a treatment are left out of the test, to bound its memory.


def all_take_turns(rows: Observations) -> bool:
    """Whether treatments end, and too few units go without one to be the last cohort's controls."""
    untreated = rows.by_unit(rows.complete & (rows.treatments == 0)) > 0
    never_treated = untreated & (rows.by_unit(rows.treated) == 0)
    return bool(never_treated.sum() < MIN_GROUP) and not is_staggered(rows)


def _p_value_of_end(rows: Observations, positions: Array) -> float:
    """That the first period after a treatment is as an untreated one, or NaN if nothing shows it.

    One regression has unit effects, period effects, and an indicator for that period, for those
    after it, and for each period of treatment.
    """
    since = positions[rows.time] - np.r_[positions, 0][Adoption(rows, positions).starts[rows.unit]]
    treated = rows.treated
    before = rows.earlier(positions, 1)
    just_after = ~treated & (before >= 0) & treated[before]
    later = after_leaving(rows) & ~treated & ~just_after
    during = [treated & (since == time) for time in range(_LONGEST + 1)]
    used = rows.complete & ~(treated & (since > _LONGEST))
    values = np.vstack([just_after, later, *during, rows.covariates]).T[used]
    fit = Regression(Absorbed(rows.only(used), positions), Regressors.present(1.0 * values))
    return fit.p_value(np.arange(len(fit.free)) == 0) if fit.free[0] else np.nan


def later_cells_serve(rows: Observations, positions: Array) -> tuple[bool, str]:
    """Whether the cells after a treatment should serve as controls, and why."""
    if not after_leaving(rows).any():
        return False, "no treatment ends"
    if not all_take_turns(rows):
        return False, "the effect may outlast the treatment, and there are other controls"
    p_value = _p_value_of_end(rows, positions)
    if np.isnan(p_value):
        return False, "nothing shows whether the effect ends with the treatment"
    if p_value < _FALSE_ALARMS:
        return False, f"the effect outlasts the treatment (p = {p_value:.2g})"
    return True, f"nearly all take a turn, and no effect shows after it (p = {p_value:.2g})"


def with_later_cells(problem: Problem, spec: FactorAdjustment) -> FactorAdjustment:
    if spec.later_cells is not None:
        return spec
    serve, reason = later_cells_serve(problem.rows, problem.positions)
    return explained(spec, reason, later_cells=serve)


def cells_left_out(rows: Observations, later_cells: bool) -> Array:
    """All from a unit's return onward or, if its untreated ones serve, only a later spell's."""
    left = after_leaving(rows)
    return left & rows.treated if later_cells else left


def usable_rows(rows: Observations, later_cells: bool) -> Observations:
    left_out = cells_left_out(rows, later_cells)
    return rows.only(~left_out) if left_out.any() else rows


def _leavers_note(panel: Panel, left: Observations, many: bool) -> str:
    advice = " To use those cells, state `lags`, which asks for the switching estimator."
    units, first = np.unique(left.unit, return_index=True)
    leavers = indexes.names(panel.units[units])
    leavers = [f"({name})" if panel.units.nlevels > 1 else name for name in leavers]
    dates = indexes.names(panel.measurements[left.time[first]])
    names = [f"{name} from {date}" for name, date in zip(leavers, dates, strict=True)]
    return (
        f"Units that leave treatment ({len(units):,}) have later cells left out ({len(left):,}), "
        f"since the effect may outlast it: {listing(names)}.{advice if many else ''}"
    )


def _change_notes(panel: Panel, change: Change | None) -> list[str]:
    if change is None or (change.step > 0 and not change.from_other_levels(panel)):
        return []
    if change.versus:
        start = panel.arm_names[change.versus - 1]
        return [
            f"Units start under {start}, so each arm is measured from that, and the control's "
            "effect is then taken off. The overall effect is that of the remaining arms."
        ]
    return [
        f"Units {'raise' if change.step > 0 else 'lower'} their level of {panel.treatment_name}, "
        "and are compared with those that keep theirs. Effects are those of more of it, "
        "in the cells after the change. Totals, shares and paths are those of the change itself."
    ]


def adoption_notes(problem: Problem, later_cells: bool) -> tuple[str, ...]:
    panel = problem.panel
    rows = problem.rows
    notes = _change_notes(panel, problem.change)
    left_out = cells_left_out(rows, later_cells)
    if left_out.any():
        notes.append(_leavers_note(panel, rows.only(left_out), not is_staggered(rows)))
    gaps = panel.gaps()
    if len(gaps):
        notes.append(f"The measurements skip ahead at {listing(gaps)}; event times count the gaps.")
    uncertain = uncertain_adopters(rows, panel.positions)
    if len(uncertain):
        notes.append(
            f"Units whose treatment is unknown just before it is first seen ({len(uncertain):,}): "
            f"{listing(panel.units[uncertain])}. Their event times count from when it is seen."
        )
    return tuple(notes)
