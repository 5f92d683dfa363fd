"""What a paper adds to a table of effects: the event study, paths, sensitivity and rivals."""

from abc import abstractmethod
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, get_args

import numpy as np
import pandas as pd

from datarich.core.arrays import Array, check_choice, check_count
from datarich.core.errors import EstimationError, InputError
from datarich.core.inference import critical_value
from datarich.core.results import INTERVAL, Check, Fit
from datarich.core.seeds import Seed
from datarich.core.words import counted
from datarich.data.indexes import mark
from datarich.data.panel import Panel
from datarich.effects import diagnostics, path_tables, pretrends, registry, rivals
from datarich.effects.backtest.table import backtest
from datarich.effects.cells import Estimand
from datarich.effects.estimates import EventStudy, Gaps, Placebos, Rows
from datarich.effects.estimator import Estimator
from datarich.effects.sensitivity import table as sensitivity
from datarich.effects.tables import tabulate

_NO_ORDER = "the measurements have no order"


class Study(Fit):
    """The part of a fit of treatment effects that builds on its tables."""

    if TYPE_CHECKING:

        @property
        def panel(self) -> Panel: ...

        @property
        def _estimator(self) -> Estimator: ...

        @property
        def name(self) -> str: ...

    @abstractmethod
    def _overall(self, estimand: Estimand | None, level: float) -> pd.DataFrame: ...

    @cached_property
    def _size(self) -> float:
        outcomes = self.panel.observations().outcomes
        return max(np.nanmax(outcomes), -np.nanmin(outcomes))

    def _check_leads(self, leads: int | None) -> None:
        if leads is not None:
            check_count(leads, "leads")
            span = self.panel.positions[-1] + 1
            if leads >= span:
                raise InputError(
                    f"leads must be fewer than the {counted(span, 'period')}, not {leads}"
                )

    def _events(self, leads: int | None) -> EventStudy | str:
        self._check_leads(leads)
        if not self.panel.ordered:
            return _NO_ORDER
        return self._estimator.event_study(leads)

    def event_study(self, leads: int | None = None, *, level: float = 0.95) -> pd.DataFrame:
        """Estimate effects by periods since adoption, or since treatment switches on and off.

        Args:
            leads: The number of negative rows, which are held out together. By default an adoption
                has all that the data allow, up to 20, and they are held out a few at a time.
            level: That of the intervals.

        Returns:
            A row for each event time. The negative ones are placebos: those cells are held out, and
            predicted from what came before them.
        """
        study = self._events(leads)
        if isinstance(study, str):
            return tabulate(Rows.refused(1, study), pd.RangeIndex(1, name="event_time"), level)
        earlier = study.rows[:0] if leads else self._estimator.earlier_leads(study)
        count = len(earlier.refusals)
        if not count:
            return tabulate(study.rows, study.labels, level, None, self._size)
        labels = pd.Index([*range(-study.leads - count, -study.leads), *study.labels])
        rows = earlier.followed_by(study.rows)
        return tabulate(rows, labels.rename("event_time"), level, None, self._size)

    def _pretrends(self, leads: int | None) -> tuple[Check, float]:
        given_past = self._estimator.given_past
        meaning = diagnostics.FEEDBACK_MEANING if given_past else diagnostics.PRETRENDS_MEANING
        study = self._events(leads)
        if isinstance(study, str):
            return Check(pretrends.NAME, meaning, None, note=study), np.nan
        return pretrends.pretrends(study, self._estimator.trend_response(study), meaning)

    @cached_property
    def _paths(self) -> tuple[list[Gaps], Array] | str:
        return self._estimator.paths()

    def paths(self, units: Iterable[Any] | None = None, *, level: float = 0.95) -> pd.DataFrame:
        """Set each treated unit's outcomes beside those expected without treatment.

        The treated cells' mean gap, with any `weight`, is the ATT. An interval is for one outcome,
        and follows the unit's own noise. In untreated cells the gap is what the fit leaves
        unexplained.

        Args:
            units: Their labels, or True and False for each. By default all.
            level: That of the intervals.

        Returns:
            For each cell of the units that are ever treated: the outcome `observed`, that expected
            if `untreated` with its interval, and their `gap`.
        """
        found = self._paths
        if isinstance(found, str):
            raise EstimationError(f"there are no paths: {found}")
        gaps, wanted = found
        chosen = mark(self.panel.units, units, "units")
        wanted = wanted if chosen is None else wanted & chosen
        if chosen is not None and not wanted.any():
            raise EstimationError("none of these units is seen both untreated and treated")
        return path_tables.paths_table(self.panel, gaps, wanted, level)

    @cached_property
    def _placebos(self) -> Placebos | str:
        return self._estimator.placebos()

    def control_weights(self) -> pd.DataFrame:
        """Give each control's weight in the overall effect on the treated.

        The default's are implied by its regressions, so some may be negative. Imputation and
        Callaway and Sant'Anna's estimator count a period's controls alike.

        Returns:
            The controls from the largest `weight` to the least. The weights sum to one.
        """
        weights = self._estimator.control_weights()
        if isinstance(weights, str):
            raise EstimationError(f"there are no weights of controls: {weights}")
        if not weights.any():
            raise EstimationError("there are no weights of controls, as there is no estimate")
        assert self._estimator.adoption is not None
        never = self._estimator.adoption.starts == self.panel.shape[1]
        notes = np.where(never, "", "it adopts, and is a control until then")
        table = pd.DataFrame({"weight": weights / weights.sum(), "note": notes}, self.panel.units)
        return table[never | (weights != 0)].sort_values("weight", ascending=False, kind="stable")

    def placebo_distribution(self) -> pd.DataFrame:
        """Put controls in the adopters' places. It is for designs with few adopters.

        One adopter is replaced by each control in turn, and several by every choice of controls or
        a sample of about 2,000.

        Returns:
            The adopters' effect and then the placebos', with rank p-values. A `ratio` is an
            `estimate` over the noise of those units' histories.
        """
        if isinstance(self._placebos, str):
            raise EstimationError(f"there is no placebo distribution: {self._placebos}")
        return path_tables.placebos_table(self.panel, self._placebos)

    def sensitivity(
        self,
        violations: Iterable[float] | None = None,
        estimand: Estimand | None = None,
        *,
        leads: int | None = None,
        level: float = 0.95,
        restriction: sensitivity.Restriction = "smoothness",
    ) -> pd.DataFrame:
        """Widen the overall effect's interval as an assumption fails.

        For staggered adoption, adopters have a trend whose slope changes by at most the violation
        from one period to the next (Rambachan and Roth, 2023). For a switching treatment, an
        omitted confounder explains that share of what is left of the variance of both treatment and
        outcome (Chernozhukov et al., 2022).

        Args:
            violations: Their sizes. By default they run past the breakdown.
            estimand: "ate" or "att". By default it is the fit's `estimand`.
            leads: The periods before treatment that serve as placebos. By default up to 5.
            level: That of the intervals.
            restriction: For staggered adoption, "relative-magnitudes" takes a violation as a
                multiple of the largest change that the leads show from one period to the next.

        Returns:
            The interval for each violation. `breakdown` marks the size at which an interval that
            excluded zero first reaches it.
        """
        check_choice(restriction, "restriction", get_args(sensitivity.Restriction))
        overall = self._overall(estimand, level).iloc[0]
        if np.isnan(overall["se"]):
            return sensitivity.refused(overall["note"])
        self._check_leads(leads)
        options = {"leads": leads, "level": level, "restriction": restriction}
        table = self._estimator.sensitivity(overall, violations, **options)
        return sensitivity.refused(table) if isinstance(table, str) else table

    def compare(self, estimand: Estimand | None = None, *, level: float = 0.95) -> pd.DataFrame:
        """Set the overall effect beside those of the other methods that suit the design.

        Args:
            estimand: "ate" or "att". By default it is the fit's `estimand`.
            level: That of the intervals.

        Returns:
            Rows for a plain difference, for the published estimators, and for "datarich", which
            is this fit unless that is a published one. The others give the ATT, so this fit's ATT
            stands beside its ATE.
        """
        ours = self._overall(estimand, level)
        problem = self._estimator.problem
        tables = {}
        for name in self._methods():
            title = registry.title(name)
            if name != self.name:
                rows = rivals.overall(self.panel, name, problem.design)
                tables[title] = tabulate(rows, pd.RangeIndex(1), level, None, self._size)
                continue
            if ours.index[0] != "att" and problem.design != "doses":
                tables[f"{title}, on the treated"] = self._overall("att", level)
            tables[title] = ours
        table = pd.concat(tables, names=["method"]).droplevel(1)
        return table[[*INTERVAL, "p_value", "note"]]

    def _methods(self) -> list[str]:
        names = rivals.suited(self._estimator.problem)
        return names if self.name in names else [*names[:-1], self.name, names[-1]]

    def backtest(self, draws: int = 100, *, level: float = 0.95, seed: Seed = 0) -> pd.DataFrame:
        """Try each method on this panel's own design, where it can have no effect.

        The design is given at random to the units that are never treated or, if many are treated,
        to all units once the fitted effects are taken out. Each method makes its choices afresh for
        each such placebo. That shows how it fares on these outcomes, but not under selection.

        Args:
            draws: The most placebos to try. They are all distinct.
            level: That of the intervals.
            seed: A whole number or a random generator.

        Returns:
            For each method: the `rmse` and `bias` of its effect on the treated, the `coverage` of
            its intervals, and the smallest effect that is `detectable` four times in five. Each has
            its Monte Carlo error. `attrs["description"]` says what the placebos were.
        """
        check_count(draws, "draws", 2)
        critical_value(level)
        methods = [name for name in self._methods() if name != "difference"]
        rng = np.random.default_rng(seed)
        return backtest(self._estimator, methods, draws, level, rng)
