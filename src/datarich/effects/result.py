"""Estimated treatment effects."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np
import pandas as pd

from datarich.core.arrays import Array, check_choice
from datarich.core.choices import as_stated
from datarich.core.errors import InputError, listing
from datarich.core.results import brief, checks_table
from datarich.data.indexes import mark
from datarich.data.panel import Panel, check_panel
from datarich.effects import arms, choose, diagnostics, registry
from datarich.effects.cells import Estimand, always_treated
from datarich.effects.describe import describe
from datarich.effects.design import Design
from datarich.effects.estimates import By, Request, Rows
from datarich.effects.estimator import Estimator
from datarich.effects.mean_paths import mean_paths
from datarich.effects.paragraph import (
    basis_in_words,
    design_in_words,
    method_paragraph,
    standard_errors,
)
from datarich.effects.running_total import running_total
from datarich.effects.scales import Scale, from_log_ratios, rescaled, treated_sums
from datarich.effects.specification import FactorAdjustment
from datarich.effects.study import Study
from datarich.effects.subgroups import Subgroup, fit_subgroups, read_labels, subgroups_table
from datarich.effects.tables import effect_label, heading, tabulate, within_window
from datarich.effects.variance import SAMPLING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Plot = Literal["event_study", "paths", "placebos", "sensitivity", "comparison"]
_NO_ARMS = "the treatment has no named arms; name one of its values as the panel's `control`"
_FEW_ADOPTERS = 4  # With more, their own spread gives a standard error.


@dataclass(frozen=True, repr=False)
class EffectsFit(Study):
    """Estimated effects of a treatment.

    Attributes:
        panel: The data.
        design: "staggered", "switching" or "doses".
        method: The method as it was given.
    """

    panel: Panel
    design: Design
    method: Any
    _estimator: Estimator

    @cached_property
    def specification(self) -> Any:
        """Every choice, which prints with its reason. As `method`, it gives the same numbers.

        For an object of the thesis's settings it is the `method`, with any ranks filled in.
        """
        return self._estimator.specification

    @property
    def name(self) -> str:
        """The name of the published estimator that was asked for, or else "default"."""
        estimator = self.method.estimator
        named = isinstance(self.method, FactorAdjustment)
        return estimator if named and estimator in registry.OTHERS else registry.DEFAULT

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What was assumed, and what was left out."""
        return describe(self._estimator)

    @property
    def ranks(self) -> dict[str, int]:
        """The numbers of factors used: for the outcome and the assignment, or for each cohort."""
        return self._estimator.ranks

    @property
    def propensity(self) -> Array | None:
        """The (units, measurements) chances of treatment, if the estimator uses any."""
        return self._estimator.propensity

    @property
    def estimand(self) -> Estimand:
        """What tables show unless asked: the ATT if adoption is staggered, and otherwise the ATE.

        Where that would be extrapolated to many units that never change treatment, it is the ATT
        or, failing that, the effect on the "switchers".
        """
        return self._estimator.estimand

    @property
    def link(self) -> str:
        """It is "log" if the treatment multiplies the outcome's mean, and otherwise "identity"."""
        return "log" if self._estimator.scale == "ratio" else "identity"

    @property
    def lags(self) -> int:
        """The number of earlier periods in the regression for a switching treatment or a dose."""
        return self._estimator.lags

    @property
    def carries_over(self) -> bool:
        """Whether a period's treatment clearly moves later outcomes."""
        return self._estimator.carries_over

    @property
    def few_adopters(self) -> bool:
        """Whether adoption is staggered, by so few units that each one's path can be looked at."""
        return bool(0 < self._estimator.adopters.sum() <= _FEW_ADOPTERS)

    @property
    def always_treated(self) -> Array:
        """Whether each unit is treated wherever its treatment is known."""
        return always_treated(self._estimator.problem.rows)

    @property
    def description(self) -> str:
        """The design and the estimator, in a line."""
        return f"{design_in_words(self._estimator.problem)}. Estimator: {self._estimator.title}."

    def variance(self, estimand: Estimand | None = None) -> pd.Series:
        """Split the overall effect's variance into its sources.

        Args:
            estimand: "ate" or "att". By default it is the fit's `estimand`.

        Returns:
            The named parts, which sum to the square of the standard error, or NaN if there is none.
        """
        overall = self.table("overall", estimand)
        request = Request("overall", overall.index[0], clusters=self.panel.clusters)
        parts = self._rows(request).parts or {SAMPLING: overall["se"].array ** 2}
        values = {name: part[0] + 0 * overall["se"].item() for name, part in parts.items()}
        return pd.Series(values, name="variance").rename_axis("part")

    @cached_property
    def _overalls(self) -> dict[Any, Rows]:
        return {}

    def _rows(self, request: Request) -> Rows:
        """An overall effect in all measurements is kept, since many tables need it."""
        if request.by != "overall" or request.measurements is not None:
            return self._estimator.rows(request)
        key = request.estimand, None if request.units is None else request.units.tobytes()
        if key not in self._overalls:
            self._overalls[key] = self._estimator.rows(request)
        return self._overalls[key]

    def methods(self, estimand: Estimand | None = None) -> str:
        """Write a paragraph for a paper: the estimator, its choices, assumptions and errors.

        Args:
            estimand: "ate" or "att". By default it is the fit's `estimand`.

        Returns:
            The paragraph, and then its references, one on each line.
        """
        estimand = estimand or self.estimand
        record = self._estimator.record(estimand)
        reasons = self._estimator.spec.reasons()
        return method_paragraph(self.panel, record, reasons, estimand, self.variance(estimand))

    def _errors_in_words(self, estimand: Estimand) -> str:
        record = self._estimator.record(estimand)
        return standard_errors(self.panel, self.variance(estimand), record)

    def _basis_in_words(self, estimand: Estimand) -> str:
        return basis_in_words(self._estimator, self._estimator.record(estimand))

    def _labels(self, by: By, estimand: Estimand) -> pd.Index | str:
        """Those of a table's rows, or why this fit has no such table."""
        adoption = self._estimator.adoption
        if by in ("event_time", "cohort"):
            if adoption is None:
                return (
                    f"{by.replace('_', ' ')}s are for staggered adoption, with the default method"
                )
            cohorts = self.panel.measurements[adoption.cohorts]
            return pd.Index(cohorts if by == "cohort" else adoption.event_times, name=by)
        if by in ("lag", "sustained"):
            horizon = self._estimator.horizon
            if horizon is None:
                return "lags are for a treatment that switches or varies, with the default method"
            return pd.Index(range(horizon + 1) if by == "lag" else [by], name="lag")
        if by == "arm":
            return pd.Index(self.panel.arm_names, name=by) if self.panel.arm_names else _NO_ARMS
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
        scale: Scale = "absolute",
    ) -> pd.DataFrame:
        """Tabulate the effects.

        The ATE averages the effects in the observed cells, and the ATT in the treated ones. For a
        treatment that switches, "switchers" averages the cells of units whose treatment changes.

        Args:
            by: What has a row. A "cohort" is the units that adopt at one measurement. By "lag", it
                is the effect of one period's treatment on the outcome 0, 1, 2, ... periods later,
                with later treatments held fixed. "sustained" is their sum: the effect of lasting
                treatment against none. By "arm", each named treatment is compared with the control;
                the other tables take them all as one.
            estimand: "ate" or "att". By default it is the fit's `estimand`.
            level: That of the intervals.
            units: Those to average over, by label or as True and False. By default all.
            measurements: Likewise, for the measurements.
            scale: "absolute" is the mean effect. "relative" is the effect on the treated as a share
                of their outcome without treatment, and "total" is its sum over the treated cells,
                each times any weight. Under a log link, any table may be relative.

        Returns:
            A row for each label, with NaN and a `note` where the data cannot answer. `lower` and
            `upper` cover one row at `level`; `band_lower` and `band_upper` cover all rows at once.
        """
        check_choice(by, "by", get_args(By))
        check_choice(scale, "scale", get_args(Scale))
        if scale == "relative" and self.link == "log" and self._beyond_treated_cells(by, estimand):
            table = self.table(by, estimand, level=level, units=units, measurements=measurements)
            if "log_ratio" in table:
                return from_log_ratios(table)
        if scale != "absolute":
            if estimand not in (None, "att"):
                raise InputError(f'the {scale} effect is that on the treated, estimand "att"')
            return self._rescaled(by, scale, level, units, measurements)
        estimand = self.estimand if estimand is None else estimand
        check_choice(estimand, "estimand", get_args(Estimand))
        if estimand not in self._estimator.estimands:
            able = [n for n in registry.METHODS[1:] if estimand in registry.estimator(n).estimands]
            raise InputError(
                f"the estimator {self._estimator.title} has no estimand {estimand!r}, which is for "
                f"a treatment that switches. The method may be {listing(able)}"
            )
        labels = self._labels(by, estimand)
        if isinstance(labels, str):
            return tabulate(Rows.refused(1, labels), pd.RangeIndex(1, name=by), level)
        chosen = {
            "unit": mark(self.panel.units, units, "units"),
            "measurement": mark(self.panel.measurements, measurements, "measurements"),
        }
        request = Request(by, estimand, chosen["unit"], chosen["measurement"], self.panel.clusters)
        rows = self._by_arm(request) if by == "arm" else self._rows(request)
        table = tabulate(rows, labels, level, chosen.get(by), self._size)
        if by == "lag":
            table.insert(
                len(table.columns) - 1, "cumulative", table["estimate"].cumsum(skipna=False)
            )
        return table

    def _beyond_treated_cells(self, by: By, estimand: Estimand | None) -> bool:
        """Whether a table is of other treatments, or other cells, than those that were treated."""
        other_cells = estimand not in (None, "att")
        return other_cells or by in ("lag", "sustained", "arm") or self.design == "doses"

    def _rescaled(
        self,
        by: By,
        scale: Scale,
        level: float,
        units: Iterable[Any] | None,
        measurements: Iterable[Any] | None,
    ) -> pd.DataFrame:
        units = mark(self.panel.units, units, "units")
        measurements = mark(self.panel.measurements, measurements, "measurements")
        table = self.table(by, "att", level=level, units=units, measurements=measurements)
        labels = self._labels(by, "att")
        if isinstance(labels, str) or table["estimate"].isna().all():
            return table
        problem = self._estimator.problem
        if self._beyond_treated_cells(by, None) or problem.versus:
            reason = f"a {scale} effect is for treated cells, and not for lags, arms or slopes"
            return tabulate(Rows.refused(len(table), reason), table.index, level)
        request = Request(by, "att", units, measurements)
        sums = treated_sums(problem.rows, self._estimator, request)
        sums = sums[:, labels.get_indexer(table.index)]
        return rescaled(table, scale, sums, problem.step, self.link == "log")

    def _by_arm(self, request: Request) -> Rows:
        panel = self.panel
        rows = self._estimator.by_arm(replace(request, by="overall"))
        if self.link == "log":
            return rows
        slopes = arms.fixed_effects(panel.observations(), panel.positions, len(panel.arm_names))
        return replace(rows, details={"fixed_effects": slopes})

    def _alike(self, panel: Panel) -> "EffectsFit":
        """The same method on other units. It makes its choices afresh, but for the link."""
        method = self.method
        if isinstance(method, FactorAdjustment):
            method = replace(as_stated(method), link=self._estimator.spec.link)
        check_panel(panel)
        estimator = choose.fit(panel, method, self.design, self._estimator.problem.seed)
        return EffectsFit(estimator.problem.panel, self.design, method, estimator)

    @cached_property
    def _subgroups(self) -> dict[Any, list[Subgroup]]:
        return {}

    def subgroups(
        self,
        labels: Any,
        estimand: Estimand | None = None,
        *,
        versus: Any = None,
        scale: Literal["absolute", "relative"] = "absolute",
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Estimate the effect in each subgroup of the units, and test whether they are equal.

        A subgroup is compared with its own controls if they give an interval for nearly all of its
        cells, and otherwise with all.

        Args:
            labels: One for each unit, in the panel's order, or by unit as a Series or a dict. The
                treatment must not affect them.
            estimand: "ate" or "att". By default it is the fit's `estimand`.
            versus: The label that differences are from. By default the first with an interval.
            scale: "relative" compares shares, as in `table`.
            level: That of the intervals.

        Returns:
            A row for each label, with its effect, its `difference` and that one's interval, and
            whose `controls` it has. `p_equal` tests that all effects with an interval are equal.
        """
        check_choice(scale, "scale", ["absolute", "relative"])
        numbers, names = read_labels(self.panel, labels)
        estimand = estimand or (
            self.estimand if scale == "absolute" or self.link == "log" else "att"
        )
        self.table("overall", estimand, level=level, scale=scale)  # which checks the arguments
        key = numbers.tobytes(), estimand
        if key not in self._subgroups:
            self._subgroups[key] = fit_subgroups(self, numbers, estimand)
        sizes = pd.Series(np.bincount(numbers), names)
        return subgroups_table(self._subgroups[key], sizes, estimand, versus, scale, level)

    def running_total(self, *, level: float = 0.95) -> pd.DataFrame:
        """Sum the effect over the treated cells up to each period, where units adopt together.

        Args:
            level: That of the intervals.

        Returns:
            A row for each treated period, with what it adds as `in_period`. The last is the total.
        """
        total = self.table("overall", level=level, scale="total").iloc[0]
        return running_total(self._estimator, total, level)

    def placebo(self, estimand: Estimand | None = None, *, level: float = 0.95) -> pd.DataFrame:
        """Estimate the "effect" of future treatment on untreated cells, which should be zero.

        If it is not, units anticipate treatment, treatment follows past outcomes, or confounding
        remains; the estimates are then not to be trusted.

        Args:
            estimand: "ate" or "att". By default it is the fit's `estimand`.
            level: That of the intervals.

        Returns:
            One row, as in `table`.
        """
        labels = pd.Index(["placebo"], name="estimand")
        if not self.panel.ordered:
            return tabulate(Rows.refused(1, "the measurements have no order"), labels, level)
        request = Request("overall", estimand or self.estimand, clusters=self.panel.clusters)
        return tabulate(self._estimator.placebo(request), labels, level, None, self._size)

    def _overall(self, estimand: Estimand | None, level: float) -> pd.DataFrame:
        return self.table("overall", estimand, level=level)

    def checks(self, *, level: float = 0.95, leads: int | None = None) -> pd.DataFrame:
        """Check the placebo, and test the event study's leads jointly at 5%.

        Args:
            level: That of the intervals.
            leads: The periods before treatment that serve as placebos. By default up to 5.

        Returns:
            A row for each check, with its `p_value`, whether it `passed`, and a failure's
            `meaning`. `detectable_trend` is the smallest trend for each period that the second
            would find four times in five.
        """
        given_past = self._estimator.given_past
        placebo = diagnostics.placebo_check(self.placebo(level=level), level, given_past)
        trends, detectable = self._pretrends(leads)
        return checks_table([placebo, trends]).assign(detectable_trend=[np.nan, detectable])

    def by_rank(
        self,
        ranks: Iterable[int] | None = None,
        estimand: Estimand | None = None,
        *,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Refit with other numbers of outcome factors, and every other choice held fixed.

        Args:
            ranks: By default, 0 and those near the one used.
            estimand: "ate" or "att". By default it is the fit's `estimand`.
            level: That of the intervals.

        Returns:
            The overall effect for each rank.
        """
        estimator = self._estimator
        nearby = estimator.other_ranks()
        if isinstance(nearby, str):
            return tabulate(Rows.refused(1, nearby), pd.RangeIndex(1, name="rank"), level)
        request = Request("overall", estimand or self.estimand, clusters=self.panel.clusters)
        tables = {}
        for rank in nearby if ranks is None else ranks:
            reason = estimator.obstacle(estimator.problem, replace(estimator.spec, rank=rank))
            if not reason:
                same = rank == estimator.spec.rank
                fit = estimator if same else estimator.refit(estimator.problem, rank=rank)
                used = fit.ranks.get("outcome", max(fit.ranks.values(), default=rank))
                reason = f"the panel supports a rank of at most {used}" if used < rank else ""
            rows = Rows.refused(1, reason) if reason else fit.rows(request)
            tables[rank] = tabulate(rows, pd.RangeIndex(1), level, None, self._size)
        return pd.concat(tables, names=["rank"]).droplevel(1)

    def plot(
        self,
        by: By | Plot = "measurement",
        estimand: Estimand | None = None,
        *,
        units: Iterable[Any] | None = None,
        cohort: Any = None,
        leads: int | None = None,
        window: tuple[int, int] | None = None,
        level: float = 0.95,
    ) -> "Figure":
        """Draw a table's effects with their intervals and the simultaneous band, or another figure.

        Args:
            by: As for `table`. "event_study", "sensitivity", "comparison" and "placebos" draw the
                tables of those names, and "paths" the mean outcome against its counterfactual.
            estimand: "ate" or "att". By default it is the fit's `estimand`.
            units: Their labels, or True and False for each. By default all.
            cohort: For "paths", in place of `units`: the measurement at which they adopt.
            leads: The periods before treatment that serve as placebos. By default up to 5.
            window: The first and the last event time to show.
            level: That of the intervals.

        Returns:
            A Matplotlib figure.
        """
        from datarich.effects import plots
        from datarich.plotting.estimates import intervals

        check_choice(by, "by", [*get_args(By), *get_args(Plot)])
        label = effect_label(self.panel, estimand or self.estimand)
        if by == "event_study":
            table = within_window(self.event_study(leads, level=level), window)
            return plots.event_study(table, self.panel, self.design)
        if by == "sensitivity":
            table = self.sensitivity(None, estimand, leads=leads, level=level)
            return plots.sensitivity(table, label)
        if by == "comparison":
            return plots.comparison(self.compare(estimand, level=level), self.panel)
        if by == "placebos":
            return plots.placebos(self.placebo_distribution(), self._placebos, self.panel)
        if by == "paths":
            adoption = self._estimator.adoption
            starts = None if adoption is None else adoption.starts
            return plots.paths(mean_paths(self, starts, units, cohort, level, window), self.panel)
        table = self.table(by, estimand, level=level, units=units)
        return intervals(within_window(table, window) if by == "event_time" else table, label)

    def summary(self, estimand: Estimand | None = None, level: float = 0.95) -> str:
        """Describe the design, the ranks and the overall effect, with the notes.

        Args:
            estimand: "ate" or "att". By default it is the fit's `estimand`.
            level: That of the intervals.

        Returns:
            The text that printing the fit shows.
        """
        ranks = ", ".join(f"{name}: {rank}" for name, rank in self.ranks.items())
        if len(self.ranks) > 4:
            ends = dict.fromkeys(f(self.ranks.values()) for f in (min, max))
            ranks = f"{' to '.join(map(str, ends))}, by cohort"
        lines = [
            heading(self.panel),
            self.description,
            *([f"Ranks: {ranks}"] if ranks and self.name not in registry.PUBLISHED else []),
        ]
        lines.append(brief(self.table("overall", estimand, level=level)))
        if self.panel.arm_names:
            lines += [
                "By arm, against the control:",
                brief(self.table("arm", estimand, level=level)),
            ]
        if self.carries_over:
            later = [self.table(by, estimand, level=level) for by in ("lag", "sustained")]
            shown = pd.concat([later[0][1 : self.lags + 1].rename("lag {}".format), later[1]])
            lines += ["The effect carries over. On later outcomes, and if sustained:", brief(shown)]
        return "\n".join([*lines, *self.notes])
