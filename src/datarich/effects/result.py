"""Estimated treatment effects."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from datarich.core.alignment import align
from datarich.core.arrays import Array, as_rows, check_choice
from datarich.core.errors import InputError
from datarich.core.inference import Estimates, brief
from datarich.data.indexes import mark
from datarich.data.panel import Panel
from datarich.effects import diagnostics
from datarich.effects.cells import Estimand, always_treated
from datarich.effects.estimates import By, Estimator, Request, Rows, few_clusters
from datarich.effects.lagged.sequences import Lagged
from datarich.effects.staggered.estimator import Staggered
from datarich.effects.switching.adjustment import FactorAdjustment
from datarich.effects.tables import tabulate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DESIGNS = {
    "switching": "Treatment switches on and off",
    "staggered": "Adoption is staggered: no unit leaves treatment",
}


@dataclass(frozen=True, repr=False)
class EffectsFit:
    """`ranks` are those used, `propensity` the (units, measurements) values used, if any were."""

    panel: Panel
    design: Literal["switching", "staggered"]
    method: Any
    _estimator: Estimator
    ranks: dict[str, int]
    propensity: Array | None
    notes: tuple[str, ...]
    _refit: Callable[[Panel, FactorAdjustment], "EffectsFit"] | None = None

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
        if self._refit is None:
            raise InputError("this diagnostic is for the default method, FactorAdjustment")
        return self._refit(panel, method)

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

        return intervals(self.table(by, estimand), (estimand or self.estimand).upper())

    def summary(self, estimand: Estimand | None = None, level: float = 0.95) -> str:
        """The design, the ranks, the overall effect and the notes, as text."""
        ranks = ", ".join(f"{name}: {rank}" for name, rank in self.ranks.items())
        if len(self.ranks) > 4:
            ranks = f"{min(self.ranks.values())} to {max(self.ranks.values())}, by cohort"
        lines = [repr(self.panel), self.description, *([f"Ranks: {ranks}"] if ranks else [])]
        return "\n".join([*lines, brief(self.table("overall", estimand, level=level)), *self.notes])

    def __repr__(self) -> str:
        return self.summary()


@dataclass(frozen=True, repr=False)
class LaggedFit:
    """Effects on the last period's mean outcome, of one sequence of treatments against another."""

    panel: Panel
    _estimator: Lagged | None
    ranks: dict[str, int]
    notes: tuple[str, ...]
    _refusal: str = ""

    def _tabulate(
        self, rows: Callable[[Lagged], Rows], labels: pd.Index, level: float
    ) -> pd.DataFrame:
        if self._estimator is None:
            return tabulate(Rows.refused(len(labels), self._refusal), labels, level)
        thin = few_clusters(
            np.ones((len(self.panel.units), len(labels)), bool), self.panel.clusters
        )
        return tabulate(rows(self._estimator).without_errors(thin), labels, level)

    def _chances(self, sequence: ArrayLike, name: str) -> Array:
        periods = len(self.panel.measurements) - 1
        if np.ndim(sequence) == 0:
            sequence = np.full(periods, sequence)
        last = self.panel.measurements[-np.size(sequence) :]
        chances = as_rows(align(sequence, name, last), name)[0]
        if len(chances) > periods or chances.min() < 0 or chances.max() > 1:
            raise InputError(f"{name}: a sequence is at most {periods} values from 0 to 1")
        return chances

    def table(
        self,
        contrasts: Mapping[str, tuple[ArrayLike, ArrayLike]] | None = None,
        *,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Always against never treated, then a row for each named pair of sequences.

        A sequence gives the chance of treatment in each period after the first: 0, 1 or anything
        between. One number stands for all periods. A shorter sequence covers the last periods,
        and starts from the outcomes as observed.
        """
        named = {"always - never": (1, 0), **(contrasts or {})}
        if bad := [
            name
            for name, pair in named.items()
            if not isinstance(pair, tuple | list) or len(pair) != 2
        ]:
            raise InputError(f"{bad[0]}: a contrast is a pair of sequences")
        pairs = [
            (self._chances(one, n), self._chances(other, n)) for n, (one, other) in named.items()
        ]
        labels = pd.Index(named, name="contrast")
        return self._tabulate(lambda fit: fit.rows(pairs, self.panel.clusters), labels, level)

    def alpha(self, *, level: float = 0.95) -> pd.DataFrame:
        """The share of an outcome that carries over, under control and under treatment."""

        def rows(fit: Lagged) -> Rows:
            estimates = Estimates.from_scores(
                fit.alpha, fit.alpha_scores, clusters=self.panel.clusters
            )
            return Rows(estimates, np.array(["", ""], dtype=object))

        return self._tabulate(rows, pd.Index(["control", "treated"], name="alpha"), level)

    def plot(self) -> "Figure":
        """The effect of treating, against not treating, in each number of final periods."""
        from datarich.plotting.estimates import intervals

        lengths = range(1, min(len(self.panel.measurements), 21))
        table = self.table({str(k): (np.ones(k), np.zeros(k)) for k in lengths})[1:]
        return intervals(table.rename_axis("Periods treated"), "Effect on the last outcome")

    def __repr__(self) -> str:
        tables = pd.concat([self.table(), self.alpha().rename("alpha, {}".format)])
        return "\n".join([repr(self.panel), brief(tables), *self.notes])
