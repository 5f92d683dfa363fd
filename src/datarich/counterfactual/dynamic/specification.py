"""Which of Examples 3.3 to 3.10 a dynamic model is, and the regressors that it has."""

from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, get_args

import numpy as np
import pandas as pd

from datarich.core.arrays import Array, check_choice, check_count, check_share
from datarich.core.choices import Choices
from datarich.data.panel import Panel
from datarich.panel_models.autoregression import OTHER, OUTCOME, TREATMENT
from datarich.panel_models.generalised import MAX_SERIAL
from datarich.panel_models.lags import lagged

Link = Literal["linear", "logit", "poisson"]
Allowed = Literal["feedback", "drift", "feedback-or-drift", "serial-correlation", "neither"]
Basis = tuple[tuple[float, ...], ...]
AHEAD = "next treatment"
_FLAGS = (
    "unit_effects",
    "time_effects",
    "unit_slopes",
    "time_slopes",
    "learned",
    "own_covariates",
    "adoption",
)


class Regressor(NamedTuple):
    """A (units, periods) variable, taken `lag` periods back.

    If it is `extended`, a unit's first value stands for all earlier ones, and its last for a gap.
    """

    variable: str
    source: int
    lag: int
    table: Array
    extended: bool = False

    @property
    def name(self) -> str:
        if self.lag < 0:
            return AHEAD
        return f"{self.variable} lag {self.lag}" if self.lag else self.variable

    @property
    def values(self) -> Array:
        if self.lag < 0:
            return lagged(self.table[:, ::-1], -self.lag)[:, ::-1]
        if self.extended and self.lag:
            filled = pd.DataFrame(self.table).ffill(axis=1).bfill(axis=1).to_numpy()
            return filled[:, (np.arange(filled.shape[1]) - self.lag).clip(min=0)]
        return lagged(self.table, self.lag)


@dataclass(frozen=True, repr=False)
class Specification(Choices):
    """Every choice of a dynamic model. Passed back as `method`, it gives the same numbers.

    Args:
        link: "linear", "logit" or "poisson".
        unit_effects: Whether each unit has a level of its own.
        time_effects: Whether each period has one.
        unit_slopes: Whether each unit has its own slope on this period's treatment.
        time_slopes: Whether every slope varies by period.
        lags: The number of earlier outcomes in the model.
        treatment_lags: That of earlier treatments.
        covariate_lags: That of earlier covariates.
        allow: Why treatment follows earlier outcomes: "feedback", a confounder's random "drift", or
            "feedback-or-drift", for intervals that span both. If it does not, it is the errors'
            "serial-correlation" or "neither".
        adoption: Whether treatment was as in a unit's first period before that, so that its lags
            cost no periods.
        serial_correlation: The noise's autocorrelation, by which a linear model with neither
            outcome lags nor feedback weights the periods. Near 1, that takes first differences.
        basis: Vectors over the periods, beyond a constant, on which each unit has its own slopes.
        learned: Whether the basis was learned from the data.
        own_covariates: Whether the covariates have unit slopes too.
    """

    link: Link = "linear"
    unit_effects: bool = True
    time_effects: bool = True
    unit_slopes: bool = False
    time_slopes: bool = False
    lags: int = 0
    treatment_lags: int = 0
    covariate_lags: int = 0
    allow: Allowed = "neither"
    adoption: bool = False
    serial_correlation: float = 0.0
    basis: Basis = ()
    learned: bool = False
    own_covariates: bool = False
    # The checks add the next treatment as a `lead`, and feedback's equation explains the treatment.
    lead: bool = field(default=False, repr=False)
    explained: int = field(default=OUTCOME, repr=False)

    def __post_init__(self) -> None:
        check_choice(self.link, "link", get_args(Link))
        check_choice(self.allow, "allow", get_args(Allowed))
        for name in ("lags", "treatment_lags", "covariate_lags"):
            check_count(getattr(self, name), name, 0)
        for name in _FLAGS:
            check_choice(getattr(self, name), name, [True, False])
        check_share(self.serial_correlation, "serial_correlation", MAX_SERIAL)

    @property
    def logit(self) -> bool:
        return self.link == "logit"

    @property
    def reacts(self) -> bool:
        """Whether the treatment follows earlier outcomes, and so has an equation of its own."""
        return self.allow in ("feedback", "drift", "feedback-or-drift")

    @property
    def can_drift(self) -> bool:
        """Whether the slopes are common, so that first differences can estimate them."""
        varying = self.unit_slopes or self.time_slopes
        return self.link == "linear" and self.unit_effects and not varying

    @property
    def drifting(self) -> "Specification":
        """With a random walk in place of any basis."""
        return replace(self, allow="drift", basis=(), learned=False)

    @property
    def instrumented(self) -> bool:
        """Whether least squares would be biased by correlated errors."""
        return self.allow == "serial-correlation" and self.lags > 0

    @property
    def longest_lag(self) -> int:
        """Among those that cost periods."""
        return max(self.lags, 0 if self.adoption else self.treatment_lags, self.covariate_lags)

    @property
    def reaction(self) -> "Specification":
        """The treatment's own equation, with as many lags of it and of the outcome as any has."""
        lags = max(self.longest_lag, 1)
        return replace(
            self,
            adoption=False,
            unit_slopes=False,
            time_slopes=False,
            lags=lags,
            treatment_lags=lags,
            explained=TREATMENT,
        )

    def regressors(self, panel: Panel, treatments: Array) -> list[Regressor]:
        """The time effect comes first if there is one, and the lagged outcomes always come last."""
        terms = [Regressor("time effect", OTHER, 0, np.ones_like(treatments))] * self.time_effects
        for lag in range(self.explained == TREATMENT, self.treatment_lags + 1):
            terms.append(Regressor("treatment", TREATMENT, lag, treatments, self.adoption))
        for name, table in zip(panel.covariate_names, panel.covariates, strict=True):
            lags = range(self.covariate_lags + 1)
            terms += [Regressor(str(name), OTHER, lag, table) for lag in lags]
        terms += [Regressor("treatment", TREATMENT, -1, treatments)] * self.lead
        lags = range(1, self.lags + 1)
        return terms + [Regressor("outcome", OUTCOME, lag, panel.outcomes) for lag in lags]

    def own(self, covariates: int) -> list[int]:
        """The regressors with a slope for each unit: this period's treatment, then covariates."""
        first = self.time_effects + self.treatment_lags + 1
        step = self.covariate_lags + 1
        others = range(first, first + covariates * self.own_covariates * step, step)
        return [int(self.time_effects), *others] * self.unit_slopes
