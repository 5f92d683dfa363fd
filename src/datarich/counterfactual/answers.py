"""What Chapter 3's fitted models answer: outcomes and effects under plans, with intervals."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from datarich.core.alignment import align
from datarich.core.arrays import Array, as_rows, check_choice
from datarich.core.errors import EstimationError, InputError
from datarich.core.inference import Estimates, critical_value
from datarich.core.results import Check, Fit
from datarich.core.seeds import Seed
from datarich.core.words import counted, table_number
from datarich.counterfactual.intervals import Paths, SharedError, average, individual
from datarich.counterfactual.quantiles import mixture_quantiles
from datarich.data.indexes import cell_labels, mark

if TYPE_CHECKING:
    from matplotlib.figure import Figure

By = Literal["cell", "unit", "measurement", "overall", "affected"]
Subset = Iterable[Any] | None
WITHHELD = "Withheld."
IGNORED = "Checks were ignored."
_FEW_BEYOND = "too few units lie beyond it for an interval"
_TIED = "the outcomes around it are tied, so it has no interval"


@dataclass(frozen=True)
class Question:
    """One plan, or the first less the second, for the units numbered `rows`."""

    plans: list[Array]
    rows: Array
    columns: Array  # marks the measurements asked for
    from_history: bool
    affected: Array | None = None  # the cells that count as that, if another model decides


def _differ(one: Array, other: Array) -> Array:
    return ~np.isclose(one, other, rtol=0, atol=0, equal_nan=True)


class Answers(Fit):
    """The questions that every fitted model takes, from its paths and their uncertainty.

    An answer that a check contradicts is withheld: a table keeps its rows and gives the cause, and
    an array is an `EstimationError`. With `ignore_checks` it is given, and every row says so.
    """

    _has_history: ClassVar[bool]

    if TYPE_CHECKING:  # The tables are as observed, with a row for each unit.

        @property
        def outcomes(self) -> pd.DataFrame: ...

        @property
        def interventions(self) -> pd.DataFrame: ...

        @property
        def ignore_checks(self) -> bool: ...

    @property
    @abstractmethod
    def outcome_name(self) -> str: ...

    @property
    @abstractmethod
    def _checks(self) -> Sequence[Check]: ...

    @abstractmethod
    def _paths(self, plan: Array, rows: Array, given: Array | None, averaged: bool) -> Paths:
        """For the units numbered `rows`, under their rows of the plan.

        The outcomes before a cell that is marked `given` are taken as observed. Paths that will be
        `averaged` over units need not be each unit's best.
        """

    @abstractmethod
    def _population(self, plan: Array, rows: Array, rng: np.random.Generator) -> Array:
        """(draws, units, measurements) outcomes under a plan for all units, of those in `rows`."""

    @abstractmethod
    def _reach(self, changed: Array) -> Array:
        """The outcomes that the `changed` interventions can affect, with a row for each unit."""

    @abstractmethod
    def _shared_error(self) -> SharedError: ...

    @abstractmethod
    def methods(self) -> str:
        """Write a paragraph for a paper: the model, its choices and its errors.

        Returns:
            The paragraph, and then its references, one on each line.
        """

    @abstractmethod
    def _gaps(self) -> Array | str:
        """For each cell or for all, the reason if there should be no answer or no interval."""

    @property
    def _weights(self) -> Array | None:
        return None

    @property
    def doubts(self) -> tuple[str, ...]:
        """The checks that fail or cannot be run, and what each may mean."""
        return tuple(filter(None, (check.warning for check in self._checks)))

    def _warnings(self) -> list[str]:
        if self._verdict(False, True).startswith(WITHHELD):
            return [*self.doubts, "Answers that a failed check contradicts are withheld."]
        if self._verdict(False, False).startswith(WITHHELD):
            return [*self.doubts, "Averages over units stand, but single units get no answer."]
        return list(self.doubts)

    def _verdict(self, ignore_checks: bool, averaged: bool) -> str:
        """Empty, or `WITHHELD` or `IGNORED` with the checks that contradict an answer."""
        failed = [c for c in self._checks if c.passed is False and not (averaged and c.individual)]
        word = IGNORED if ignore_checks or self.ignore_checks else WITHHELD
        return " ".join([word, *(check.warning for check in failed)]) if failed else ""

    def _require_answers(self, ignore_checks: bool) -> None:
        verdict = self._verdict(ignore_checks, False)
        if verdict.startswith(WITHHELD):
            raise EstimationError(f"{verdict} Pass ignore_checks=True to have it all the same.")

    def _plan(self, plan: ArrayLike | None, name: str = "plan") -> Array:
        observed = self.interventions.to_numpy()
        if isinstance(plan, pd.Series):
            given = align(plan, name, self.interventions.columns, partial=True)
        else:
            given = align(np.nan if plan is None else plan, name, *self.interventions.axes)
        values = as_rows(given, name, allow_nan=True)
        if values.shape not in ((1, 1), (1, observed.shape[1]), observed.shape):
            raise InputError(
                f"{name} must be a number, a row of {observed.shape[1]} or a table of shape "
                f"{observed.shape}, not {np.shape(given)}"
            )
        return np.where(np.isnan(values), observed, values)

    def rows(self, units: Subset) -> Array:
        """The numbers of some units, given by label or as True and False, in the data's order."""
        marks = mark(self.outcomes.index, units, "units")
        return np.arange(len(self.outcomes)) if marks is None else np.flatnonzero(marks)

    def _question(
        self, plans: list[Array], units: Subset, measurements: Subset, from_history: bool
    ) -> Question:
        rows = self.rows(units)
        columns = mark(self.outcomes.columns, measurements, "measurements")
        columns = np.ones(self.outcomes.shape[1], bool) if columns is None else columns
        return Question([plan[rows] for plan in plans], rows, columns, from_history)

    def _changed(self, question: Question) -> Array:
        """The interventions that differ between the two plans, or from those observed."""
        observed = self.interventions.to_numpy()[question.rows]
        return _differ(*[*question.plans, observed][:2])

    def _answer(self, question: Question, averaged: bool) -> Paths:
        given = None
        if question.from_history:
            if not self._has_history:
                raise InputError("simultaneous outcomes have no history to start from")
            observed = self.interventions.to_numpy()[question.rows]
            changed = np.any([_differ(plan, observed) for plan in question.plans], axis=0)
            given = np.cumsum(changed, axis=1) == changed
        first, *others = (self._paths(p, question.rows, given, averaged) for p in question.plans)
        if not others:
            return first
        paths = first - others[0]
        same = ~self._changed(question).any(axis=1)
        paths.mean[same] *= 0  # and not Monte Carlo error
        paths.own[:, same] *= 0
        return paths

    def expected_outcomes(
        self,
        plan: ArrayLike | None = None,
        *,
        units: Subset = None,
        measurements: Subset = None,
        from_history: bool = False,
        ignore_checks: bool = False,
    ) -> Array:
        """Predict each unit's expected outcomes under a plan (eq. 3.14).

        Args:
            plan: The treatments: one number, one row for all units, or a row for each unit. NaN
                keeps the treatment observed. A data frame is aligned by its labels, and so is a
                Series, which is one row for all units.
            units: Their labels, or True and False for each. By default all.
            measurements: Likewise, for the measurements.
            from_history: Whether a dynamic model's path starts from the outcomes observed up to the
                plan's first change. By default it starts from the unit's first periods.
            ignore_checks: Whether to answer though a check fails.

        Returns:
            A (units, outcomes) array.
        """
        question = self._question([self._plan(plan)], units, measurements, from_history)
        self._require_answers(ignore_checks)
        return self._answer(question, False).mean[:, question.columns]

    def what_if(
        self,
        plan: ArrayLike | None = None,
        by: By = "cell",
        *,
        level: float = 0.95,
        units: Subset = None,
        measurements: Subset = None,
        from_history: bool = False,
        ignore_checks: bool = False,
    ) -> pd.DataFrame:
        """Predict expected outcomes under a plan, with intervals.

        By "measurement" and "overall", they are the population's averages (section 3.9).

        Args:
            plan: The treatments, as for `expected_outcomes`.
            by: "cell", or the average by "unit", by "measurement", "overall", or over the
                "affected" cells, which the plan's changes can reach.
            level: That of the intervals.
            units: Their labels, or True and False for each. By default all.
            measurements: Likewise, for the measurements.
            from_history: Whether a dynamic model's path starts from the outcomes observed up to the
                plan's first change. By default it starts from the unit's first periods.
            ignore_checks: Whether to answer though a check fails.

        Returns:
            A row for each label, with `estimate`, `se`, `lower`, `upper`, `df` and a `note`.
        """
        question = self._question([self._plan(plan)], units, measurements, from_history)
        return self._tabulate(question, by, level, ignore_checks)

    def effects(
        self,
        plan: ArrayLike,
        against: ArrayLike | None = None,
        by: By = "cell",
        *,
        level: float = 0.95,
        units: Subset = None,
        measurements: Subset = None,
        from_history: bool = False,
        ignore_checks: bool = False,
    ) -> pd.DataFrame:
        """Compare the expected outcomes under two plans.

        Args:
            plan: The treatments, as for `expected_outcomes`.
            against: The plan that is subtracted. By default it is the one observed.
            by: "cell", or the average by "unit", by "measurement", "overall", or over the
                "affected" cells, which the plan's changes can reach.
            level: That of the intervals.
            units: Their labels, or True and False for each. By default all.
            measurements: Likewise, for the measurements.
            from_history: Whether a dynamic model's path starts from the outcomes observed up to the
                plan's first change. By default it starts from the unit's first periods.
            ignore_checks: Whether to answer though a check fails.

        Returns:
            A row for each label, with `estimate`, `se`, `lower`, `upper`, `df` and a `note`.
        """
        plans = [self._plan(plan), self._plan(against, "against")]
        question = self._question(plans, units, measurements, from_history)
        return self._tabulate(question, by, level, ignore_checks)

    def quantiles(
        self,
        plan: ArrayLike | None = None,
        probabilities: ArrayLike = (0.1, 0.25, 0.5, 0.75, 0.9),
        *,
        level: float = 0.95,
        units: Subset = None,
        measurements: Subset = None,
        seed: Seed = 0,
        ignore_checks: bool = False,
    ) -> pd.DataFrame:
        """Estimate quantiles of the population's outcomes under a plan (section 3.9).

        They are those of the outcomes themselves, noise included. A dynamic model keeps each unit's
        own noise and history, and must be linear with common slopes.

        Args:
            plan: The treatments, as for `expected_outcomes`.
            probabilities: Each between 0 and 1.
            level: That of the intervals.
            units: Their labels, or True and False for each. By default all.
            measurements: Likewise, for the measurements.
            seed: A whole number or a random generator, for the simultaneous model's draws.
            ignore_checks: Whether to answer though a check fails.

        Returns:
            A row for each measurement and probability.
        """
        chances = as_rows(probabilities, "probabilities").ravel()
        if chances.min() <= 0 or chances.max() >= 1:
            raise InputError(f"probabilities must lie between 0 and 1, not {probabilities!r}")
        self._require_answers(ignore_checks)
        planned = self._plan(plan)
        rows = self.rows(units)
        options: Any = {"units": units, "measurements": measurements, "level": level}
        options |= {"from_history": self._has_history, "ignore_checks": ignore_checks}
        effects = self.effects(planned, None, "measurement", **options)
        draws = self._population(planned, rows, np.random.default_rng(seed))
        weights = np.ones(self.outcomes.shape) if self._weights is None else self._weights
        error = self._shared_error()
        tables = []
        for label, effect in effects.iterrows():
            t = self.outcomes.columns.get_loc(label)
            found, se = mixture_quantiles(draws[..., t], weights[rows, t], chances, error, rows)
            shift = (effect["upper"] - effect["lower"]) / (2 * critical_value(level))
            estimates = error.estimates(found, np.where(se > 0, se**2 + shift**2, np.nan))
            notes = np.select(
                [np.isnan(found + shift), np.isnan(se), se == 0], ["", _FEW_BEYOND, _TIED], ""
            )
            notes = _joined(notes.astype(object), np.full(len(se), effect["note"]))
            tables.append(pd.DataFrame(estimates.interval(level)).assign(note=notes))
        labels = cell_labels(effects.index, pd.Index(chances, name="probability"))
        return pd.concat(tables).set_axis(labels)

    def beside_observed(
        self, plan: ArrayLike | None, *, level: float = 0.95, units: Subset = None
    ) -> pd.DataFrame:
        """Set a plan beside what happened. A dynamic model's paths start from the observed history.

        Args:
            plan: The treatments, as for `expected_outcomes`.
            level: That of the intervals.
            units: Their labels, or True and False for each. By default all.

        Returns:
            For each cell: the outcome `observed`, that `fitted` as treated, its `estimate` under
            the plan, and the `effect`.
        """
        options: Any = {"level": level, "units": units, "from_history": self._has_history}
        table = self.what_if(plan, **options)
        effects = self.effects(self._plan(plan), **options)
        rows = self.rows(units)
        given = {
            "treatment": self.interventions.to_numpy()[rows],
            "planned": self._plan(plan)[rows],
            "observed": self.outcomes.to_numpy()[rows],
        }
        parts = {name: values.ravel() for name, values in given.items()}
        parts["fitted"] = table["estimate"] - effects["estimate"]
        parts |= {name: table[name] for name in ("estimate", "se", "lower", "upper")}
        parts["effect"] = effects["estimate"]
        parts |= {f"effect_{name}": effects[name] for name in ("se", "lower", "upper")}
        return pd.DataFrame(parts | {"note": effects["note"]}, table.index)

    def plot(self, plan: ArrayLike | None = None, units: Subset = None) -> "Figure":
        """Draw the observed outcomes against those expected under a plan.

        Args:
            plan: The treatments, as for `expected_outcomes`.
            units: Their labels. By default a few.

        Returns:
            A Matplotlib figure.
        """
        from datarich.counterfactual.plots import unit_paths

        self._require_answers(False)
        return unit_paths(self, plan, units)

    def variance(
        self, plan: ArrayLike = 1, against: ArrayLike | None = 0, *, ignore_checks: bool = False
    ) -> pd.Series:
        """Split the variance of an overall effect into its sources.

        Args:
            plan: The treatments, as for `effects`.
            against: Those that it is compared with, or None for the ones observed.
            ignore_checks: Whether to answer though a check fails.

        Returns:
            The named parts, which sum to the square of the standard error of
            `effects(plan, against, "overall")`, or NaN if that has none.
        """
        plans = [self._plan(plan), self._plan(against, "against")]
        question = self._question(plans, None, None, from_history=False)
        table = self._tabulate(question, "overall", 0.95, ignore_checks)
        parts = self._table_and_parts(question, "overall", 0.95, ignore_checks)[1]
        parts = parts or {"variation between units": np.zeros(1)}
        values = {name: part.item() + 0 * table["se"].item() for name, part in parts.items()}
        return pd.Series(values, name="variance").rename_axis("part")

    def _tabulate(
        self, question: Question, by: By, level: float, ignore_checks: bool
    ) -> pd.DataFrame:
        return self._table_and_parts(question, by, level, ignore_checks)[0]

    def _table_and_parts(
        self, question: Question, by: By, level: float, ignore_checks: bool
    ) -> tuple[pd.DataFrame, dict[str, Array]]:
        """An average also has the named parts of its variance."""
        check_choice(by, "by", get_args(By))
        rows = question.rows
        averaged = by not in ("cell", "unit")
        changed = self._changed(question)
        wanted = np.broadcast_to(question.columns, (len(rows), len(question.columns)))
        if by == "affected":
            reach = self._reach(changed) if question.affected is None else question.affected
            wanted = wanted & reach
        verdict = self._verdict(ignore_checks, averaged)
        known = np.zeros_like(wanted)
        parts: dict[str, Array] = {}
        estimates = Estimates(*np.full((2, len(_counts(wanted, by))), np.nan))
        if not verdict.startswith(WITHHELD):
            paths = self._answer(question, averaged)
            known = wanted & ~np.isnan(paths.mean)
            error = self._shared_error()
            active = np.flatnonzero(changed.any(axis=1) | (len(question.plans) == 1))
            weights = known * (1.0 if self._weights is None else self._weights[rows])
            known = known if by == "cell" else weights > 0
            if averaged:
                means, parts = average(paths, weights, error, rows, active, by != "measurement")
                estimates = error.estimates(means, np.sum(list(parts.values()), axis=0))
            else:
                estimates = individual(paths, weights, error, active, by == "unit")
        table = estimates.only(_counts(known, by) > 0).interval(level)
        if by != "cell":
            table["cells"] = _counts(known, by)
        notes = np.full(len(table["se"]), verdict, object)
        if not verdict.startswith(WITHHELD):
            remarks = self._remarks(question, by, wanted, known, np.isnan(table["se"]))
            notes = _joined(remarks, notes)
        frame = pd.DataFrame(table, self._labels(rows, by)).assign(note=notes)
        return frame[_counts(wanted, by) > 0] if by in ("cell", "measurement") else frame, parts

    def _labels(self, rows: Array, by: By) -> pd.Index:
        units = self.outcomes.index[rows]
        measurements = self.outcomes.columns
        if by == "cell":
            return cell_labels(units, measurements)
        return {"unit": units, "measurement": measurements}.get(by, pd.Index([by], name="average"))

    def _remarks(
        self, question: Question, by: By, wanted: Array, known: Array, blank: Array
    ) -> Array:
        """Why a row is blank, what it leaves out, and whether its plan leaves the data."""
        gaps = np.broadcast_to(np.asarray(self._gaps(), object), self.outcomes.shape)[question.rows]
        last = np.flatnonzero(question.columns)[-1]
        reasons = {"cell": gaps.ravel(), "unit": gaps[:, last], "measurement": gaps[0]}
        reason = gaps[0, last] if wanted.any() else "the plan changes none of these cells"
        notes = np.where(blank, reasons.get(by, reason), "").astype(object)
        if by != "cell":
            left = _counts(wanted & ~known, by)
            remarks = [f"leaves out {counted(n, 'cell')} with no answer" if n else "" for n in left]
            notes = np.where(notes == "", remarks, notes)
        observed = self.interventions.to_numpy()
        low = np.nanmin(observed)
        high = np.nanmax(observed)
        beyond = np.any([(plan < low) | (plan > high) for plan in question.plans], axis=0)
        if not beyond.any():
            return notes
        outside = _counts(known & self._reach(beyond), by) > 0
        return _joined(notes, np.where(outside, extrapolation_note(observed), ""))


def extrapolation_note(observed: Array) -> str:
    return (
        f"the plan is outside the treatments observed ({table_number(np.nanmin(observed), 6)} to "
        f"{table_number(np.nanmax(observed), 6)}), so the answer rests on the model's form alone"
    )


def _counts(cells: Array, by: By) -> Array:
    """How many of the marked cells each row of a table has."""
    if by == "cell":
        return cells.ravel()
    return np.atleast_1d(cells.sum(axis={"unit": 1, "measurement": 0}.get(by)))


def _joined(first: Array, second: Array) -> Array:
    second = second.astype(object)
    return np.where(second == "", first, np.where(first == "", second, first + "; " + second))
