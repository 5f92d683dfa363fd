"""What becomes of a unit's cells after its treatment ends.

They are left out, since the effect may outlast the treatment. But where every unit takes its turn,
the last cohorts have no other controls, and those cells serve unless the effect shows in them.
"""

import numpy as np

from datarich.core.arrays import Array
from datarich.data.adoption import Adoption, after_leaving, is_staggered
from datarich.data.observations import Observations
from datarich.effects.staggered.comparison import MIN_GROUP
from datarich.panel_models.effects_and_factors import Absorbed
from datarich.panel_models.interactive import Regression, Regressors

_FALSE_ALARMS = 0.05
_LONGEST = 20  # Later periods of a treatment are left out of the test, to bound its memory.


def _all_take_turns(rows: Observations) -> bool:
    """Whether treatments end, and too few units go without one to be the last cohort's controls."""
    untreated = rows.by_unit(rows.complete & (rows.treatments == 0)) > 0
    never_treated = untreated & (rows.by_unit(rows.treatments == 1) == 0)
    return bool(never_treated.sum() < MIN_GROUP) and not is_staggered(rows)


def _effect_ends(rows: Observations, positions: Array) -> bool:
    """Whether the first period after a treatment passes for untreated.

    One regression has unit effects, period effects, and an indicator for that period, for those
    after it, and for each period of treatment.
    """
    since = positions[rows.time] - np.r_[positions, 0][Adoption(rows, positions).starts[rows.unit]]
    treated = rows.treatments == 1
    before = rows.earlier(positions, 1)
    just_after = ~treated & (before >= 0) & treated[before]
    later = after_leaving(rows) & ~treated & ~just_after
    during = [treated & (since == time) for time in range(_LONGEST + 1)]
    used = rows.complete & ~(treated & (since > _LONGEST))
    values = np.vstack([just_after, later, *during, rows.covariates]).T[used]
    fit = Regression(Absorbed(rows.only(used), positions), Regressors.present(1.0 * values))
    return bool(fit.free[0]) and fit.p_value(np.arange(len(fit.free)) == 0) >= _FALSE_ALARMS


def cells_left_out(rows: Observations, positions: Array) -> Array:
    """All from a unit's return onward or, if its untreated ones serve, only a later spell's."""
    left = after_leaving(rows)
    if _all_take_turns(rows) and _effect_ends(rows, positions):
        return left & (rows.treatments == 1)
    return left
