"""What every estimator of an adoption has: leads, placebos and sensitivity, from earlier dates."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from datarich.core.arrays import Array
from datarich.core.choices import BY_DEFAULT, STATED, filled
from datarich.core.errors import listing
from datarich.core.words import counted
from datarich.data.adoption import Adoption, after_leaving, unit_doses
from datarich.data.observations import Observations
from datarich.effects.arms import stacked
from datarich.effects.cells import Estimand, always_treated
from datarich.effects.design import Design
from datarich.effects.estimates import EventStudy, Gaps, Placebos, Request, Rows
from datarich.effects.estimator import Estimator, Problem, Record
from datarich.effects.specification import FactorAdjustment
from datarich.effects.staggered.endings import adoption_notes, usable_rows

_MAX_LEADS = 5  # by default, which is enough to see a trend
_MOST_SHOWN = 20  # leads, with the earlier ones that no check uses
_MOST_RUNS = 3  # of those, each of which takes a fit
_PERIODS_PER_LEAD = 3  # of the typical history, so that what is left still shows its factors
_MAX_SPREAD = 5  # times the measurements, for the periods that they span
_PLACEBO_PERIODS = 2  # by which an adoption is brought forward
_TREND_STEP = 1e-5  # of the outcomes' spread for each period, for a derivative by differences


def without_anticipation(rows: Observations, adoption: Adoption, periods: int) -> Observations:
    return rows.only(~adoption.anticipating(rows, periods)) if periods else rows


def _too_short(periods: int) -> str:
    return f"no adopter is seen more than {counted(periods, 'period')} before"


def _first_arms(rows: Observations) -> Array:
    """That which each unit adopts, or 0."""
    assert rows.arms is not None
    return np.nan_to_num(rows.of_units(np.where(rows.treated, rows.arms, np.nan)))


@dataclass(frozen=True, kw_only=True)
class Earlier(Problem):
    """Rows that are moved to a column for every period, with other `starts` of adoption.

    The cohorts that are `too_short` for their factors are to get no estimate.
    """

    starts: Array
    too_short: tuple[int, ...]

    @property
    def positions(self) -> Array:
        return np.arange(self.rows.shape[1])


class Staggered(Estimator):
    """`observations` lack any cells after a treatment that do not serve as controls, and those
    that are `used` also lack the periods of anticipation.

    One that also takes other designs has no `adoption` under them, and only its tables.
    """

    designs: ClassVar[tuple[Design, ...]] = ("staggered",)
    fields: ClassVar[tuple[str, ...]] = "later_cells", "anticipation"
    fixed: ClassVar[tuple[str, ...]] = ("later_cells",)
    assumption = "parallel trends"
    errors = ""

    def __init__(self, problem: Problem, spec: FactorAdjustment) -> None:
        super().__init__(problem, spec)
        self.anticipation = spec.anticipation or 0
        self.observations = self.used = problem.rows
        self._earlier: dict[int, Self] = {}
        if problem.design != "staggered":
            return
        starts = problem.starts if isinstance(problem, Earlier) else None
        if starts is None:
            self.observations = usable_rows(self.observations, bool(spec.later_cells))
        self.adoption = Adoption(self.observations, problem.positions, starts)
        self.used = without_anticipation(self.observations, self.adoption, self.anticipation)

    @classmethod
    def obstacle(cls, problem: Problem, stated: FactorAdjustment) -> str:
        adopted = problem.design == "staggered"
        if not adopted and (stated.anticipation or stated.later_cells):
            return "`anticipation` and `later_cells` are for adoption, and this treatment switches"
        return ""

    @classmethod
    def choose(cls, problem: Problem, stated: FactorAdjustment) -> FactorAdjustment:
        """As its authors define it."""
        if problem.design != "staggered":
            return replace(stated, anticipation=None, later_cells=None)
        return filled(stated, BY_DEFAULT, anticipation=0, later_cells=False)

    @abstractmethod
    def _rows(self, request: Request) -> Rows:
        """For a treatment of 1 in the problem's rows."""

    def rows(self, request: Request) -> Rows:
        versus = self.problem.versus
        if not versus:
            return self._rows(request).times(1 / self.problem.step)
        arms = set(range(1, 1 + len(self.problem.panel.arm_names))) - {versus}
        control = self._rows(replace(request, arms=(versus,)))
        return self._rows(replace(request, arms=tuple(arms))).less(control)

    def by_arm(self, request: Request) -> Rows:
        """Each arm's cells are averaged apart, from one fit to them all."""
        count = len(self.problem.panel.arm_names)
        each = [self._rows(replace(request, arms=(1 + arm,))) for arm in range(count)]
        versus = self.problem.versus
        if not versus:
            return stacked([rows.times(1 / self.problem.step) for rows in each])
        control = each[versus - 1]
        return stacked([rows.times(-1) if rows is control else rows.less(control) for rows in each])

    def fitted_effects(self) -> Array:
        rows = self.problem.rows
        if self.adoption is None:
            return super().fitted_effects()
        rows = rows.only(rows.treated)
        events = self.adoption.place(self.adoption.starts[rows.unit], rows.time)
        events = events.clip(max=len(self.adoption.event_times) - 1)
        effects = np.zeros(len(rows))
        for arm in [None] if rows.arms is None else np.unique(rows.arms).astype(int):
            request = Request("event_time", "att", arms=arm and (arm,), placebos=False)
            table = self._rows(request)
            seen = np.flatnonzero((table.refusals == "") & ~np.isnan(table.estimates.estimate))
            if len(seen):
                effects += request.subset(rows) * np.interp(events, seen, table.known[seen])
        return rows.wide(effects * rows.treatments, 0)

    @abstractmethod
    def gaps(self) -> list[Gaps]: ...

    @abstractmethod
    def event_weights(self) -> Array:
        """Each event time's weight in the overall effect, up to a factor."""

    @property
    @abstractmethod
    def periods_answered(self) -> Array:
        """Whether each period has a treated cell with an effect."""

    @property
    def estimand(self) -> Estimand:
        return "att"

    @property
    def ranks(self) -> dict[str, int]:
        return {"outcome": 0}

    @property
    def adopters(self) -> Array:
        rows = self.observations
        changing = rows.by_unit(rows.treatments == 0) * rows.by_unit(rows.treated) > 0
        return changing & (self.adoption is not None)

    @property
    def always_treated(self) -> str:
        if self.adoption is None:
            return super().always_treated * self.observations.on_off
        return "They have no history to compare, and are left out of every average."

    def record(self, estimand: Estimand) -> Record:
        record = replace(super().record(estimand), assumption=self.assumption, errors=self.errors)
        if self.adoption is None:
            return record
        rows = self.problem.rows
        remarks = []
        change = self.problem.change
        if change and change.from_other_levels(self.problem.panel):
            remarks.append(
                "We took a unit's change from its first treatment as its adoption, so the controls "
                "are units that had not changed."
            )
        unseen = int(always_treated(rows).sum())
        if unseen:
            remarks.append(f"We left out {counted(unseen, 'unit')} never observed untreated.")
        if after_leaving(rows).any() and not self.spec.later_cells:
            remarks.append("Where a unit's treatment ended, we left out its later observations.")
        return replace(record, remarks=tuple(remarks))

    @property
    def notes(self) -> tuple[str, ...]:
        if self.adoption is None:
            return ()
        panel = self.problem.panel
        reasons = self.spec.reasons()
        notes = list(adoption_notes(self.problem, bool(self.spec.later_cells)))
        if self.anticipation:
            notes.append(
                f"Each history ends {counted(self.anticipation, 'period')} early, to allow for "
                f"anticipation ({reasons['anticipation']})."
            )
        if self.spec.later_cells:
            notes.append(
                f"The cells after a treatment serve as controls ({reasons['later_cells']}). That "
                "assumes that the effect ends with it."
            )
        rows = self.observations
        wanted = rows.by_time(rows.complete & rows.treated & self.adopters[rows.unit]) > 0
        lacking = wanted & ~self.periods_answered
        if lacking.any() and not (lacking == wanted).all():
            notes.append(
                f"Averages leave out the treated cells of {listing(panel.measurements[lacking])}, "
                "which lack controls or a history."
            )
        return tuple(notes)

    @property
    def default_leads(self) -> int:
        """Those that test for trends, after any of anticipation."""
        rows = self.observations
        history = rows.by_unit(rows.complete & (rows.treatments == 0))[self.adopters]
        typical = int(np.median(history)) - self.anticipation if len(history) else 0
        leads = np.clip(typical // _PERIODS_PER_LEAD, 1 + (typical > 3), _MAX_LEADS)
        room = np.sort(self._room_for_leads[self.adopters])
        return self.anticipation + int(np.clip(room[len(room) // 2] if len(room) else 1, 1, leads))

    @cached_property
    def _room_for_leads(self) -> Array:
        """The periods that each unit's history can lose, and still serve this fit."""
        return np.full(self.observations.shape[0], np.inf)

    @property
    def evenly_spaced(self) -> bool:
        positions = self.problem.positions
        return bool(positions[-1] < _MAX_SPREAD * len(positions) + 100)

    def earlier(self, leads: int, trend: float = 0.0) -> Self:
        """The same specification, had every unit adopted so many periods sooner.

        A `trend` is added for each unit of dose, but not in an arm that serves as the control.
        """
        if not trend and leads in self._earlier:
            return self._earlier[leads]
        assert self.adoption is not None
        rows = self.observations
        positions = self.problem.positions
        span = int(positions[-1]) + 1
        starts = np.r_[positions - leads, span][self.adoption.starts].clip(min=0)
        time = positions[rows.time]
        treated = (time >= starts[rows.unit]) & ~after_leaving(rows)
        drifting = (starts < span) * unit_doses(rows)
        if self.problem.versus:
            drifting *= _first_arms(rows) != self.problem.versus
        moved = replace(
            rows,
            shape=(rows.shape[0], span),
            time=time,
            outcomes=rows.outcomes + trend * drifting[rows.unit] * time,
            treatments=treated * unit_doses(rows)[rows.unit] + 0 * rows.treatments,
        )
        if rows.arms is not None:
            moved = replace(moved, arms=moved.treatments * _first_arms(rows)[rows.unit])
        lost = max(leads - self.anticipation, 0)
        too_short = tuple(np.unique(starts[self._room_for_leads < max(lost, 1)]))
        still = max(self.anticipation - leads, 0)
        spec = replace(self.spec, anticipation=still, drop_short_cohorts=False)
        change = self.problem.with_rows(moved).change
        problem = Earlier(
            self.problem.panel, "staggered", change=change, starts=starts, too_short=too_short
        )
        fit = type(self)(problem, spec)
        return fit if trend else self._earlier.setdefault(leads, fit)

    def held_out(self, leads: int, trend: float = 0.0) -> Rows:
        """The leads and then the overall effect, all from the history before the leads."""
        request = Request("event_time", "att", clusters=self.problem.clusters, last_event=leads)
        return self.earlier(leads, trend).rows(replace(request, placebos=not trend))

    @cached_property
    def _histories(self) -> Array:
        """The number of each adopter's cells before its adoption."""
        rows = self.observations
        before = rows.complete & (rows.treatments == 0) & ~after_leaving(rows)
        return rows.by_unit(before)[self.adopters]

    def _leads(self, first: int, count: int) -> Rows:
        """So many from the `first` on, all from the history before that."""
        found = self.held_out(first)[:count]
        short = _too_short(first)
        if self._histories.max(initial=0) > first:
            short += ", for long enough to show its factors and beside enough controls"
        seen = found.counts["treated_cells"]
        every = int(self.adopters.sum())
        lacking = f"of the {every:,} adopters are seen here, with a history before lead {first}"
        partial = [f"only {some:,} {lacking}" for some in seen]
        return replace(
            found,
            refusals=np.where(seen, found.refusals, short),
            remarks=np.where((seen < every) & found.usable, partial, found.remarks),
        )

    def earlier_leads(self, study: EventStudy) -> Rows:
        """In runs as long as the study's own, each forecast from the history before it."""
        room = np.minimum(
            self._histories - 1, self._room_for_leads[self.adopters] + self.anticipation
        )
        most = int(min(room.max(initial=0), _MOST_SHOWN))
        length = max(study.leads, -(-(most - study.leads) // _MOST_RUNS))
        found = study.rows[:0]
        for last in range(study.leads, most, length):
            first = min(last + length, most)
            found = self._leads(first, first - last).followed_by(found)
        return found[np.cumsum(found.refusals == "") > 0]

    def event_study(self, leads: int | None) -> EventStudy | str:
        if self.adoption is None:
            return super().event_study(leads)
        if not self.evenly_spaced:
            return (
                "the measurements are too far from evenly spaced to count periods before adoption"
            )
        leads = leads or self.default_leads
        before = self._leads(leads, leads)
        after = self.rows(Request("event_time", "att", clusters=self.problem.clusters))
        labels = pd.Index(np.r_[-leads:0, self.adoption.event_times], name="event_time")
        # Only anticipation that the user has stated is excused from the check.
        excused = self.anticipation * (self.spec.reasons().get("anticipation") == STATED)
        last = None if excused or leads == 1 else self.held_out(1)[:1]
        tested = before[: max(leads - excused, 0)]
        return EventStudy(before.followed_by(after), labels, leads, tested, last)

    def trend_response(self, study: EventStudy) -> Array:
        step = _TREND_STEP * (np.nanstd(self.observations.outcomes) or 1)
        moved = self.held_out(study.leads, step).estimates.estimate[: len(study.before.refusals)]
        return np.nan_to_num(moved - study.before.estimates.estimate) / step

    def placebo(self, request: Request) -> Rows:
        """From the cells before adoption and its anticipation, with adoption brought forward."""
        if self.adoption is None:
            return super().placebo(request)
        rows = self.problem.rows
        starts = self.adoption.starts[rows.unit]
        before = (rows.treatments == 0) & (rows.time < starts)
        before &= ~self.adoption.anticipating(rows, self.anticipation)
        soon = rows.time + self.anticipation + _PLACEBO_PERIODS >= starts
        soon &= starts < rows.shape[1]
        if rows.arms is not None:
            rows = replace(rows, arms=soon * _first_arms(rows)[rows.unit])
        rows = replace(rows, treatments=soon * unit_doses(rows)[rows.unit]).only(before)
        if not (rows.complete & rows.treated).any():
            return Rows.refused(1, "no untreated cell comes before a treated one")
        if self._histories.max(initial=0) <= self.anticipation + _PLACEBO_PERIODS:
            return Rows.refused(1, _too_short(self.anticipation + _PLACEBO_PERIODS))
        return self.refit(self.problem.with_rows(rows), anticipation=0).rows(request)

    def averaged(self, treated: Observations) -> Array:
        parts = [gaps.rows.only(~np.isnan(gaps.estimates.estimate)) for gaps in self.gaps()]
        return np.logical_or.reduce([treated.among(rows) for rows in parts])

    def paths(self) -> tuple[list[Gaps], Array] | str:
        return super().paths() if self.adoption is None else (self.gaps(), self.adopters)

    def placebos(self) -> Placebos | str:
        if self.adoption is None:
            return super().placebos()
        clusters = self.problem.clusters
        if clusters is not None and len(set(clusters)) < len(clusters):
            return "units that share a cluster cannot stand in for each other"
        found = self._stand_ins()
        if isinstance(found, str):
            return found
        step = self.problem.step
        return replace(found, estimates=found.estimates / step, ratios=found.ratios * np.sign(step))

    def _stand_ins(self) -> Placebos | str:
        return f"{self._lacks('placebos')}; a backtest tries it on them"

    def sensitivity(
        self, overall: pd.Series, sizes: Iterable[float] | None, **options: Any
    ) -> pd.DataFrame | str:
        from datarich.effects.sensitivity.table import to_trends

        if self.adoption is None:
            return super().sensitivity(overall, sizes)
        if overall.name != "att":
            return "this is for the ATT"
        return to_trends(self, overall, sizes=sizes, **options)
