"""Estimated treatment effects."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from datarich.core.arrays import Array, check_choice
from datarich.effects.scores import ColumnEffects


@dataclass(frozen=True)
class EffectsFit:
    effects: ColumnEffects
    treated: Array
    units: int

    def table(
        self, by: str = "measurement", estimand: str = "ate", level: float = 0.95
    ) -> pd.DataFrame:
        """A row for each measurement, with the OI and IPW estimates beside the DR one."""
        check_choice(by, "by", ["measurement"])
        check_choice(estimand, "estimand", ["ate"])
        table = pd.DataFrame(self.effects.doubly_robust.columns(level)).assign(
            oi=self.effects.outcome_imputation, ipw=self.effects.inverse_probability
        )
        one_arm = (self.treated == 0) | (self.treated == self.units)
        table[one_arm] = np.nan
        return table.assign(note=np.where(one_arm, "all units have the same treatment", ""))
