"""The contract that every estimator of effects keeps.

    design        = recognise(panel)
    specification = kind.choose(problem, stated)     every decision that looks at the data
    estimator     = kind(problem, specification)     no decisions
    rows          = estimator.rows(request)          effects, with their scores or placebos
    record        = estimator.record(estimand)       what it used, from which all words come

An estimator declares what it takes, and `choose.py` refuses the rest. It must give `rows`.
Whatever else it does not define is refused here, with the reason.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd

from datarich.core.arrays import Array
from datarich.core.linear import whitened
from datarich.core.seeds import Seed
from datarich.data.adoption import Adoption
from datarich.data.observations import Observations
from datarich.data.panel import Panel
from datarich.effects.cells import Estimand
from datarich.effects.design import Change, Design
from datarich.effects.estimates import EventStudy, Gaps, Placebos, Request, Rows

if TYPE_CHECKING:
    from datarich.effects.switching.models import Models

Option = Literal[
    "covariates", "weights", "clusters", "groups", "exposure", "doses", "arms", "sampling units"
]
ADOPTION_ONLY = "this is for a treatment that units adopt"


@dataclass(frozen=True)
class Problem:
    """A panel as an estimator gets it. Under a `change`, its treatments are measured from each
    unit's first level. In the average effect of arm k, or of any if k is 0, the weight of a cell
    in arm j is multiplied by `emphasis[k, j]`.
    """

    panel: Panel
    design: Design
    seed: Seed = 0
    change: Change | None = None
    emphasis: Array | None = None

    @property
    def rows(self) -> Observations:
        """They are not kept, since a large panel's would take as much memory as it does."""
        rows = self.panel.observations() if self.change is None else self.change.rows
        return rows if self._traits is None else replace(rows, traits=self._traits)

    @cached_property
    def fixed_covariates(self) -> Array:
        if not self.panel.covariate_names:
            return np.zeros(0, bool)
        return self.panel.observations().fixed_covariates()

    @cached_property
    def _traits(self) -> Array | None:
        if not self.fixed_covariates.any():
            return None
        rows = self.panel.observations()
        traits = np.column_stack(list(map(rows.of_units, rows.covariates[self.fixed_covariates])))
        return whitened(np.nan_to_num((traits - np.nanmean(traits, 0)) / np.nanstd(traits, 0)))

    @property
    def step(self) -> float:
        """What a treatment of 1 in the rows is in the panel."""
        return self.change.step if self.change else 1.0

    @property
    def versus(self) -> int:
        """The arm of the rows that is the stated control. It is 0 unless units start in another."""
        return self.change.versus if self.change else 0

    def with_rows(self, rows: Observations) -> "Problem":
        """With other treatments, on the scale of its own."""
        return replace(
            self, change=replace(self.change, rows=rows) if self.change else Change(rows)
        )

    @property
    def positions(self) -> Array:
        return self.panel.positions

    @property
    def clusters(self) -> Array | None:
        return self.panel.clusters

    @cached_property
    def fitted(self) -> dict[Any, "Estimator"]:
        """Any that choosing has made, by `_key`."""
        return {}

    @cached_property
    def models(self) -> "Models":
        """The fits that choosing makes, and that estimating uses again."""
        from datarich.effects.switching.models import Models

        return Models(self)


@dataclass(frozen=True)
class Record:
    """What a fit did. The paragraph and the notes say this, and nothing else, of the estimator.

    Attributes:
        method: The sentences that name it.
        choices: The fields of the specification that bore on the estimate, as they were used.
        covariates: Whether each of the panel's was used.
        adjustment: How they were, with {} for their names.
        remarks: Further sentences, as on what was left out.
        assumption: What the estimate rests on, beside no anticipation.
        errors: How the clustered error was found, if that needs saying.
        references: Any works that it cites, beyond those of `core/references.py`.
    """

    method: str
    choices: dict[str, Any] = field(default_factory=dict)
    covariates: tuple[bool, ...] = ()
    adjustment: str = "We also adjusted for {}."
    remarks: tuple[str, ...] = ()
    assumption: str = ""
    errors: str = ""
    references: tuple[str, ...] = ()


class Estimator(ABC):
    """A fit of one estimator. The class attributes are its declaration.

    Attributes:
        title: Its name in tables and text.
        words: The sentences that describe it in a paper.
        references: Any works that only those cite.
        designs: Those that it takes, with that which it prefers first.
        takes: The panel's options that it honours.
        fields: Those of the specification that it has.
        fixed: Those among them that it can take only as 0 or False.
        scale: Whether its model adds the effect, or multiplies by it and gives `log_ratio`.
        links: Those that it has. One that adds the effect gets "log" from `ratios/estimator.py`.
        absorbs: Where a constant in the outcomes leaves it unmoved.
        reads_covariates_once: Whether it uses only their values before adoption.
        estimands: Those that its tables can be asked for.
    """

    title: ClassVar[str]
    words: ClassVar[str]
    references: ClassVar[tuple[str, ...]] = ()
    designs: ClassVar[tuple[Design, ...]]
    takes: ClassVar[tuple[Option, ...]]
    fields: ClassVar[tuple[str, ...]] = ()
    fixed: ClassVar[tuple[str, ...]] = ()
    scale: ClassVar[Literal["difference", "ratio"]] = "difference"
    links: ClassVar[tuple[str, ...]] = ("identity",)
    absorbs: ClassVar[tuple[Literal["unit", "period"], ...]] = ("unit", "period")
    reads_covariates_once: ClassVar[bool] = False

    estimands: ClassVar[tuple[Estimand, ...]] = ("ate", "att")

    adoption: Adoption | None = None  # if it has effects by event time and by cohort
    lags = 0

    def __init__(self, problem: Problem, spec: Any) -> None:
        self.problem = problem
        self.spec = spec

    @classmethod
    def options(cls) -> tuple[Option, ...]:
        """Those that it `takes`, and an exposure if it has the log link."""
        return (*cls.takes, "exposure") if "log" in cls.links else cls.takes

    @classmethod
    def prepared(cls, panel: Panel) -> Panel:
        """The panel as it reads it. Any change is in the panel's notes."""
        return panel

    @classmethod
    def obstacle(cls, problem: Problem, stated: Any) -> str:
        """Why it cannot take this panel, beyond what it declares."""
        return ""

    @classmethod
    def is_rival(cls, problem: Problem) -> bool:
        """Whether it is usual and quick enough to stand beside other fits of a panel it takes."""
        return False

    @classmethod
    def choose(cls, problem: Problem, stated: Any) -> Any:
        return stated

    @classmethod
    def tried(cls, problem: Problem, spec: Any) -> Self:
        """A fit made while choosing, which `final` takes up if no choice changes after it."""
        fit = problem.fitted[cls._key(spec)] = cls(problem, spec)
        return fit

    @classmethod
    def final(cls, problem: Problem, spec: Any) -> "Estimator":
        fit = problem.fitted.get(cls._key(spec)) if problem.fitted else None
        problem.fitted.clear()
        if fit is None:
            return cls(problem, spec)
        fit.spec = spec  # which has the reasons
        return fit

    @classmethod
    def _key(cls, spec: Any) -> Any:
        return cls, *(spec.values().get(name) for name in cls.fields)

    @abstractmethod
    def rows(self, request: Request) -> Rows: ...

    def record(self, estimand: Estimand) -> Record:
        values = self.spec.values()
        choices = {name: values[name] for name in self.fields if name in values}
        return Record(self.words, choices, self.covariates_used, references=self.references)

    @property
    def covariates_used(self) -> tuple[bool, ...]:
        return (False,) * len(self.problem.panel.covariate_names)

    @property
    def notes(self) -> tuple[str, ...]:
        """What it assumed and left out, beyond what is so of the panel."""
        return ()

    @property
    def always_treated(self) -> str:
        """What becomes of units that are never seen untreated, if that sets them apart."""
        return "They get no effect of their own, and are kept in the averages."

    @property
    def specification(self) -> Any:
        """`spec`, with any choice that only some table needs."""
        return self.spec

    @property
    def estimand(self) -> Estimand:
        return "ate"

    @property
    def ranks(self) -> dict[str, int]:
        return {}

    @property
    def propensity(self) -> Array | None:
        return None

    @property
    def horizon(self) -> int | None:
        """The last lag that has a row, if it has effects by lag."""
        return None

    @property
    def carries_over(self) -> bool:
        return False

    @property
    def given_past(self) -> bool:
        """Whether it allows for treatment that follows earlier outcomes."""
        return False

    @property
    def adopters(self) -> Array:
        """Whether each unit is seen before its adoption and after."""
        return np.zeros(self.problem.panel.shape[0], bool)

    def _lacks(self, what: str) -> str:
        return f"the estimator {self.title} has no {what}"

    def refit(self, problem: Problem, **changes: Any) -> Self:
        """With the same specification but for the changes."""
        return type(self)(problem, replace(self.spec, **changes))

    def other_ranks(self) -> list[int] | str:
        """Those near its own, for a table of the effect by the number of factors."""
        return self._lacks("number of factors to vary")

    def by_arm(self, request: Request) -> Rows:
        """Each named arm against the control."""
        return Rows.refused(len(self.problem.panel.arm_names), self._lacks("effects by arm"))

    def fitted_effects(self) -> Array:
        """(units, measurements): what the treatments add to the outcomes, by its estimates."""
        rows = self.problem.rows
        request = Request("overall", self.estimand, placebos=False)
        if rows.arms is None:
            effect = self.rows(request).known.item() * self.problem.step
            return effect * rows.wide(np.nan_to_num(rows.treatments), 0)
        arms = np.nan_to_num(np.asarray(self.problem.panel.arms)).astype(int)
        return np.r_[0, self.by_arm(request).known][arms]

    def averaged(self, treated: Observations) -> Array:
        """Whether each of these cells is among those that the effects average."""
        return (self.rows(Request("measurement", "att")).refusals == "")[treated.time]

    def event_study(self, leads: int | None) -> EventStudy | str:
        return self._lacks("event study")

    def earlier_leads(self, study: EventStudy) -> Rows:
        """Those that the data have before the study's own."""
        return study.rows[:0]

    def trend_response(self, study: EventStudy) -> Array:
        """What each lead gains if the treated units drift from the rest by one in each period."""
        return np.arange(1.0, study.leads + 1)

    def placebo(self, request: Request) -> Rows:
        """The "effect" of future treatment."""
        return Rows.refused(1, self._lacks("placebo"))

    def paths(self) -> tuple[list[Gaps], Array] | str:
        """The cells' gaps, and whether each unit has a path."""
        return self._lacks("paths")

    def control_weights(self) -> Array | str:
        """Each unit's, up to a factor."""
        return ADOPTION_ONLY

    def placebos(self) -> Placebos | str:
        """Controls in the adopters' places."""
        return ADOPTION_ONLY

    def sensitivity(
        self, overall: pd.Series, sizes: Iterable[float] | None, **options: Any
    ) -> pd.DataFrame | str:
        """The `options` are the `leads`, the `level` and the `restriction`."""
        return self._lacks("analysis of sensitivity")


def no_factors(reason: str, problem: Problem) -> str:
    """The note of a default that fits none."""
    within = " within a group" * (problem.panel.groups is not None)
    return (
        f"No hidden factor is fitted ({reason}). That assumes that whatever confounds treatment is "
        f"constant for a unit or shared in a period{within} (parallel trends)."
    )
