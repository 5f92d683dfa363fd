"""Estimated treatment effects."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from datarich.core.arrays import Array, check_choice
from datarich.core.errors import InputError
from datarich.core.results import Check, Fit, brief, checks_table
from datarich.data.indexes import mark
from datarich.data.panel import Panel
from datarich.effects import diagnostics
from datarich.effects.cells import Estimand, always_treated
from datarich.effects.estimates import By, Estimator, Request, Rows
from datarich.effects.estimators import estimate
from datarich.effects.staggered.estimator import Staggered
from datarich.effects.switching.adjustment import FactorAdjustment
from datarich.effects.tables import heading, tabulate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DESIGNS = {
    "switching": "Treatment switches on and off",
    "staggered": "Adoption is staggered: no unit leaves treatment",
}


@dataclass(frozen=True, repr=False)
class EffectsFit(Fit):
    """`ranks` are those used, `propensity` the (units, measurements) values used, if any were."""

    panel: Panel
    design: Literal["switching", "staggered"]
    method: Any
    _estimator: Estimator
    ranks: dict[str, int]
    propensity: Array | None
    notes: tuple[str, ...]

    @property
    def estimand(self) -> Estimand:
        """What tables show unless asked: the ATT if adoption is staggered, or else the ATE."""
        return "att" if self.design == "staggered" else "ate"

    @property
    def always_treated(self) -> Array:
        """Whether each unit is treated wherever its treatment is known."""
        return always_treated(self.panel.treatments)

    @property
    def description(self) -> str:
        kind = type(self.method).__name__
        if isinstance(self._estimator, Staggered):
            kind += ", comparing each cohort with the units not yet treated"
        treated, control = ((self.panel.treatments == arm).any(axis=1) for arm in (1, 0))
        design = _DESIGNS[self.design] if (treated & control).any() else "No unit changes treatment"
        return f"{design}. Estimator: {kind}."

    def table(
        self,
        by: By = "measurement",
        estimand: Estimand | None = None,
        *,
        level: float = 0.95,
        units: Iterable[Any] | None = None,
        measurements: Iterable[Any] | None = None,
    ) -> pd.DataFrame:
        """A row for each label, with NaN and a `note` where the data cannot answer.

        The ATE averages the effects in the observed cells, and the ATT in the treated ones.
        `units` and `measurements` name a subset to average over. `lower` and `upper` cover one
        row at `level`; `band_lower` and `band_upper` cover all rows at once.
        """
        check_choice(by, "by", ["measurement", "unit", "overall", "event_time"])
        estimand = self.estimand if estimand is None else estimand
        check_choice(estimand, "estimand", ["ate", "att"])
        if by == "event_time" and not isinstance(self._estimator, Staggered):
            reason = "event times are for staggered adoption, with the default method"
            return tabulate(Rows.refused(1, reason), pd.RangeIndex(1, name=by), level)
        panel = self.panel
        chosen = (
            mark(panel.units, units, "units"),
            mark(panel.measurements, measurements, "measurements"),
        )
        size = np.nanmax(np.abs(panel.outcomes))
        rows = self._estimator.rows(Request(by, estimand, *chosen, panel.clusters))
        if by == "event_time" and isinstance(self._estimator, Staggered):
            times = pd.Index(self._estimator.adoption.event_times, name=by)
            return tabulate(rows, times, level, None, size)
        labels, kept = {
            "unit": (panel.units, chosen[0]),
            "measurement": (panel.measurements, chosen[1]),
            "overall": (pd.Index([estimand], name="estimand"), None),
        }[by]
        return tabulate(rows, labels, level, kept, size)

    def _again(self, panel: Panel, method: FactorAdjustment) -> "EffectsFit":
        if not isinstance(self.method, FactorAdjustment):
            raise InputError("this diagnostic is for the default method, FactorAdjustment")
        found = estimate(panel, self.design, method)
        return replace(
            self, panel=panel, method=method, _estimator=found.estimator, ranks=found.ranks
        )

    def placebo(self, estimand: Estimand | None = None, *, level: float = 0.95) -> pd.DataFrame:
        """The overall "effect" of future treatment on untreated cells, which should be zero.

        If it is not, units anticipate treatment, treatment follows past outcomes, or confounding
        remains; the estimates are then not to be trusted.
        """
        panel = diagnostics.placebo_panel(self.panel, self.design == "staggered")
        labels = pd.Index(["placebo"], name="estimand")
        if not self.panel.ordered:
            return tabulate(Rows.refused(1, "the measurements have no order"), labels, level)
        if panel is None:
            reason = "no untreated cell comes before a treated one"
            return tabulate(Rows.refused(1, reason), labels, level)
        return (
            self._again(panel, self.method).table("overall", estimand, level=level).set_axis(labels)
        )

    def checks(self, *, level: float = 0.95) -> pd.DataFrame:
        """A row for the placebo: its `p_value`, whether it `passed`, and a failure's `meaning`."""
        if not isinstance(self.method, FactorAdjustment):
            reason = "it is for the default method, FactorAdjustment"
            return checks_table([Check("placebo", diagnostics.PLACEBO_MEANING, None, note=reason)])
        return checks_table([diagnostics.placebo_check(self.placebo(level=level), level)])

    def by_rank(
        self,
        ranks: Iterable[int] | None = None,
        estimand: Estimand | None = None,
        *,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """The overall effect for each number of outcome factors, by default near the one used."""
        if ranks is None:
            ranks = diagnostics.nearby_ranks(self.panel, self.ranks, self.design == "staggered")
        tables = {}
        for rank in ranks:
            fit = self._again(self.panel, FactorAdjustment(rank))
            used = diagnostics.outcome_rank(fit.ranks)
            if fit.ranks and used < rank:
                rows = Rows.refused(1, f"the panel supports a rank of at most {used}")
                tables[rank] = tabulate(rows, pd.RangeIndex(1), level)
            else:
                tables[rank] = fit.table("overall", estimand, level=level)
        return pd.concat(tables, names=["rank"]).droplevel(1)

    def plot(self, by: By = "measurement", estimand: Estimand | None = None) -> "Figure":
        """The effects with their intervals and the simultaneous band."""
        from datarich.plotting.estimates import intervals

        label = f"{(estimand or self.estimand).upper()} on {self.panel.outcome_name}"
        return intervals(self.table(by, estimand), label)

    def summary(self, estimand: Estimand | None = None, level: float = 0.95) -> str:
        """The design, the ranks, the overall effect and the notes, as text."""
        ranks = ", ".join(f"{name}: {rank}" for name, rank in self.ranks.items())
        if len(self.ranks) > 4:
            ranks = f"{min(self.ranks.values())} to {max(self.ranks.values())}, by cohort"
        lines = [heading(self.panel), self.description, *([f"Ranks: {ranks}"] if ranks else [])]
        return "\n".join([*lines, brief(self.table("overall", estimand, level=level)), *self.notes])
