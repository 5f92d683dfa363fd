"""Which of Examples 3.3 to 3.10 a dynamic model is, and the regressors that it has."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from datarich.core.arrays import Array
from datarich.data.panel import Panel
from datarich.panel_models.autoregression import OTHER, OUTCOME, TREATMENT
from datarich.panel_models.lags import lagged

Link = Literal["linear", "logit", "poisson"]
Allowed = Literal["feedback", "serial-correlation", "neither"]
Basis = tuple[tuple[float, ...], ...]
AHEAD = "next treatment"


class Regressor(NamedTuple):
    """A (units, periods) variable, taken `lag` periods back."""

    variable: str
    source: int
    lag: int
    table: Array

    @property
    def name(self) -> str:
        if self.lag < 0:
            return AHEAD
        return f"{self.variable} lag {self.lag}" if self.lag else self.variable

    @property
    def values(self) -> Array:
        if self.lag < 0:
            return lagged(self.table[:, ::-1], -self.lag)[:, ::-1]
        return lagged(self.table, self.lag)


@dataclass(frozen=True)
class Specification:
    """`basis` holds the vectors over periods, beyond a constant, that a unit has its own slopes on.

    They are `learned` from the data or are given. The `explained` variable is the outcome, except
    in the equation that models feedback.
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
    basis: Basis = ()
    learned: bool = False
    own_covariates: bool = False  # whether the covariates have unit slopes too
    lead: bool = False  # whether the next treatment is there as a check, with one slope for all
    explained: int = OUTCOME

    @property
    def logit(self) -> bool:
        return self.link == "logit"

    @property
    def instrumented(self) -> bool:
        """Whether least squares would be biased by correlated errors."""
        return self.allow == "serial-correlation" and self.lags > 0

    @property
    def longest_lag(self) -> int:
        return max(self.lags, self.treatment_lags, self.covariate_lags)

    @property
    def reaction(self) -> "Specification":
        """The treatment's own equation, with as many lags of it and of the outcome as any has."""
        lags = max(self.longest_lag, 1)
        return replace(
            self,
            unit_slopes=False,
            time_slopes=False,
            lags=lags,
            treatment_lags=lags,
            explained=TREATMENT,
        )

    def regressors(self, panel: Panel, treatments: Array) -> list[Regressor]:
        """The time effect comes first if there is one, and the lagged outcomes always come last."""
        found = [Regressor("time effect", OTHER, 0, np.ones_like(treatments))] * self.time_effects
        for lag in range(self.explained == TREATMENT, self.treatment_lags + 1):
            found.append(Regressor("treatment", TREATMENT, lag, treatments))
        for name, table in zip(panel.covariate_names, panel.covariates, strict=True):
            lags = range(self.covariate_lags + 1)
            found += [Regressor(str(name), OTHER, lag, table) for lag in lags]
        found += [Regressor("treatment", TREATMENT, -1, treatments)] * self.lead
        lags = range(1, self.lags + 1)
        return found + [Regressor("outcome", OUTCOME, lag, panel.outcomes) for lag in lags]

    def own(self, covariates: int) -> list[int]:
        """The regressors with a slope for each unit: this period's treatment, then covariates."""
        first = self.time_effects + self.treatment_lags + 1
        step = self.covariate_lags + 1
        others = range(first, first + covariates * self.own_covariates * step, step)
        return [int(self.time_effects), *others] * self.unit_slopes
