"""Estimated treatment effects."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np
import pandas as pd

from datarich.core.arrays import Array, check_choice
from datarich.core.errors import InputError
from datarich.core.results import Check, brief, checks_table
from datarich.data.indexes import mark
from datarich.data.panel import Panel
from datarich.effects import diagnostics
from datarich.effects.cells import Estimand, always_treated
from datarich.effects.estimates import By, Estimator, Request, Rows
from datarich.effects.estimators import estimate
from datarich.effects.mean_paths import mean_paths
from datarich.effects.paragraph import design_in_words, method_paragraph
from datarich.effects.staggered.estimator import Staggered
from datarich.effects.study import DEFAULT_ONLY, Study
from datarich.effects.switching.adjustment import FactorAdjustment
from datarich.effects.tables import heading, tabulate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Plot = Literal["event_study", "paths", "placebos", "sensitivity", "comparison"]
_FEW_ADOPTERS = 4  # With more, their own spread gives a standard error.


@dataclass(frozen=True, repr=False)
class EffectsFit(Study):
    """`ranks` are those used, `propensity` the (units, measurements) values used, if any were."""

    panel: Panel
    design: Literal["switching", "staggered"]
    method: Any
    _estimator: Estimator
    ranks: dict[str, int]
    propensity: Array | None
    notes: tuple[str, ...]

    @cached_property
    def estimand(self) -> Estimand:
        """What tables show unless asked: the ATE, or the ATT if adoption is staggered or only the
        ATT can be learnt.
        """
        only_att = self._switching is not None and self._switching.only_att
        return "att" if self.design == "staggered" or only_att else "ate"

    @property
    def lags(self) -> int:
        """The number of earlier periods that a switching treatment's effect is conditioned on."""
        return self._switching.lags if self._switching else 0

    @property
    def carries_over(self) -> bool:
        """Whether a period's treatment clearly moves later outcomes."""
        return self._switching is not None and self._switching.carries_over

    @property
    def few_adopters(self) -> bool:
        """Whether adoption is staggered, by so few units that each one's path can be looked at."""
        return self._adopting is not None and 0 < self._adopting.adopters.sum() <= _FEW_ADOPTERS

    @property
    def always_treated(self) -> Array:
        """Whether each unit is treated wherever its treatment is known."""
        return always_treated(self.panel.observations())

    @property
    def description(self) -> str:
        kind = type(self.method).__name__
        if self._adopting and isinstance(self._adopting.estimator, Staggered):
            kind += ", comparing each cohort with the units not yet treated"
        elif self._adopting:
            kind += ", imputing from unit and period effects"
        elif self._switching:
            kind += ", period by period" if self._switching.by_period else ", pooled over periods"
        return f"{design_in_words(self.panel, self.design == 'staggered')}. Estimator: {kind}."

    def methods(self, estimand: Estimand | None = None) -> str:
        """A paragraph for a paper: the estimator, its assumptions and what to cite.

        The references follow it, one on each line.
        """
        overall = self.table("overall", estimand)
        return method_paragraph(self.panel, self._estimator, self.ranks, overall, self.few_adopters)

    def _labels(self, by: By, estimand: Estimand) -> pd.Index | str:
        """Those of a table's rows, or why this fit has no such table."""
        if by in ("event_time", "cohort"):
            if self._adopting is None:
                return (
                    f"{by.replace('_', ' ')}s are for staggered adoption, with the default method"
                )
            adoption = self._adopting.adoption
            cohorts = self.panel.measurements[adoption.cohorts]
            return pd.Index(cohorts if by == "cohort" else adoption.event_times, name=by)
        if by in ("lag", "sustained"):
            if self._switching is None:
                return "lags are for a treatment that switches on and off, with the default method"
            return pd.Index(range(self._switching.horizon + 1) if by == "lag" else [by], name="lag")
        overall = pd.Index([estimand], name="estimand")
        return {"unit": self.panel.units, "measurement": self.panel.measurements}.get(by, overall)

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

        A "cohort" is the units that adopt at one measurement. By "lag", it is the effect of one
        period's treatment on the outcome 0, 1, 2, ... periods later, with later treatments held
        fixed. "sustained" is their sum: the effect of lasting treatment against none.
        """
        check_choice(by, "by", get_args(By))
        estimand = self.estimand if estimand is None else estimand
        check_choice(estimand, "estimand", ["ate", "att"])
        if isinstance(labels := self._labels(by, estimand), str):
            return tabulate(Rows.refused(1, labels), pd.RangeIndex(1, name=by), level)
        chosen = {
            "unit": mark(self.panel.units, units, "units"),
            "measurement": mark(self.panel.measurements, measurements, "measurements"),
        }
        request = Request(by, estimand, chosen["unit"], chosen["measurement"], self.panel.clusters)
        return tabulate(self._estimator.rows(request), labels, level, chosen.get(by), self._size)

    def _again(self, panel: Panel, method: FactorAdjustment) -> "EffectsFit":
        if not isinstance(self.method, FactorAdjustment):
            raise InputError(DEFAULT_ONLY)
        found = estimate(panel, panel.observations(), self.design, method)
        return replace(
            self, panel=panel, method=method, _estimator=found.estimator, ranks=found.ranks
        )

    def placebo(self, estimand: Estimand | None = None, *, level: float = 0.95) -> pd.DataFrame:
        """The overall "effect" of future treatment on untreated cells, which should be zero.

        If it is not, units anticipate treatment, treatment follows past outcomes, or confounding
        remains; the estimates are then not to be trusted.
        """
        labels = pd.Index(["placebo"], name="estimand")
        if not isinstance(self.method, FactorAdjustment):
            raise InputError(DEFAULT_ONLY)
        if not self.panel.ordered:
            return tabulate(Rows.refused(1, "the measurements have no order"), labels, level)
        if self._switching:
            request = Request("overall", estimand or self.estimand, clusters=self.panel.clusters)
            return tabulate(self._switching.placebo(request), labels, level, None, self._size)
        if (panel := diagnostics.earlier_adoption(self.panel)) is None:
            reason = "no untreated cell comes before a treated one"
            return tabulate(Rows.refused(1, reason), labels, level)
        return (
            self._again(panel, self.method).table("overall", estimand, level=level).set_axis(labels)
        )

    def _overall(self, estimand: Estimand | None, level: float) -> pd.DataFrame:
        return self.table("overall", estimand, level=level)

    def checks(self, *, level: float = 0.95, leads: int | None = None) -> pd.DataFrame:
        """Rows for the placebo and for pre-trends: the `p_value`, whether it `passed`, and a
        failure's `meaning`.

        The second tests the event study's `leads` jointly, at 5%. `detectable_trend` is the
        smallest trend for each period that it would find four times in five.
        """
        placebo = Check("placebo", diagnostics.PLACEBO_MEANING, None, note=DEFAULT_ONLY)
        if isinstance(self.method, FactorAdjustment):
            placebo = diagnostics.placebo_check(self.placebo(level=level), level, self.lags > 0)
        trends, detectable = self._pretrends(leads)
        return checks_table([placebo, trends]).assign(detectable_trend=[np.nan, detectable])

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
            fit = self._again(
                self.panel, FactorAdjustment(rank, self.lags if self._switching else None)
            )
            used = diagnostics.outcome_rank(fit.ranks)
            if fit.ranks and used < rank:
                rows = Rows.refused(1, f"the panel supports a rank of at most {used}")
                tables[rank] = tabulate(rows, pd.RangeIndex(1), level)
            else:
                tables[rank] = fit.table("overall", estimand or self.estimand, level=level)
        return pd.concat(tables, names=["rank"]).droplevel(1)

    def plot(
        self,
        by: By | Plot = "measurement",
        estimand: Estimand | None = None,
        *,
        units: Iterable[Any] | None = None,
        cohort: Any = None,
        leads: int | None = None,
        level: float = 0.95,
    ) -> "Figure":
        """A table's effects with their intervals and the simultaneous band, or one of these:

        "event_study", "sensitivity", "comparison" and "placebos" draw the tables of those names.
        "paths" draws the mean outcome against its counterfactual, for some `units`, for the
        `cohort` that adopts at a measurement, or for all that are treated.
        """
        from datarich.effects import plots
        from datarich.plotting.estimates import intervals

        check_choice(by, "by", [*get_args(By), *get_args(Plot)])
        label = f"{(estimand or self.estimand).upper()} on {self.panel.outcome_name}"
        if by == "event_study":
            return plots.event_study(self.event_study(leads, level=level), self.panel)
        if by == "sensitivity":
            table = self.sensitivity(None, estimand, leads=leads, level=level)
            return plots.sensitivity(table, label, self.design == "staggered")
        if by == "comparison":
            return plots.comparison(self.compare(estimand, level=level), self.panel)
        if by == "placebos":
            return plots.placebos(self.placebo_distribution(), self._placebos, self.panel)
        if by == "paths":
            starts = self._adopting.adoption.starts if self._adopting else None
            return plots.paths(mean_paths(self, starts, units, cohort, level), self.panel)
        return intervals(self.table(by, estimand, level=level, units=units), label)

    def summary(self, estimand: Estimand | None = None, level: float = 0.95) -> str:
        """The design, the ranks, the overall effect and the notes, as text."""
        ranks = ", ".join(f"{name}: {rank}" for name, rank in self.ranks.items())
        if len(self.ranks) > 4:
            ends = dict.fromkeys(f(self.ranks.values()) for f in (min, max))
            ranks = f"{' to '.join(map(str, ends))}, by cohort"
        lines = [heading(self.panel), self.description, *([f"Ranks: {ranks}"] if ranks else [])]
        lines.append(brief(self.table("overall", estimand, level=level)))
        if self.carries_over:
            later = [self.table(by, estimand, level=level) for by in ("lag", "sustained")]
            shown = pd.concat([later[0][1 : self.lags + 1].rename("lag {}".format), later[1]])
            lines += ["The effect carries over. On later outcomes, and if sustained:", brief(shown)]
        return "\n".join([*lines, *self.notes])
