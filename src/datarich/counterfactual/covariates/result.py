"""Covariates corrected for measurement error."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from datarich.core.alignment import align
from datarich.core.arrays import Array, as_rows, check_count
from datarich.core.errors import EstimationError, InputError
from datarich.core.inference import Estimates
from datarich.core.results import Check, Fit, brief, checks_table
from datarich.core.seeds import Seed
from datarich.counterfactual.covariates import rubin
from datarich.counterfactual.covariates.imputer import Imputer
from datarich.counterfactual.simultaneous.gibbs import moments
from datarich.counterfactual.simultaneous.model import Model
from datarich.counterfactual.simultaneous.prediction import planned
from datarich.counterfactual.simultaneous.variables import Range, Variables
from datarich.data.indexes import cell_labels

if TYPE_CHECKING:
    from matplotlib.figure import Figure


_TOLERANCE = 0.01  # of an outcome's standard deviation, for the Monte Carlo error
_BINDS = (
    "a parameter is held at its bound alpha, which biases the others; measure the interventions "
    "and covariates from their means, or raise alpha"
)


@dataclass(frozen=True)
class Observed:
    """Rows x = (y, a, v), with the outcomes measured from the middle of their `bounds`.

    `alpha_binds` says whether the shared fields are held at their bound.
    """

    x: Array
    bounds: tuple[float, float]
    p_a: int
    interventions: pd.Index | None
    alpha_binds: bool


@dataclass(frozen=True, repr=False)
class Imputation(Fit):
    """`covariates` is observed less `errors`, both (units, p_v); clean units' errors are zero.

    These best guesses hold the outcomes, so they bias an analysis that uses both; `pool` does not.
    A missing value's error is NaN, and a binary one's guess is its mean. The two-stage method has
    no `se`, and also gives `fields` (units, p_y) and `interactions` (p_y, p_y + p_a + p_v), which
    are theta and Theta of eq. 3.35.
    """

    covariates: Array
    errors: Array
    clean: Array
    se: Array
    units: pd.Index
    names: pd.Index
    fields: Array | None = None
    interactions: Array | None = None
    gap: float = 0.0
    converged: bool = True
    _imputer: Imputer | None = None
    _observed: Observed | None = None

    def expected_outcomes(self, plan: ArrayLike, *, seed: Seed = 0) -> Array:
        """Predict each unit's expected outcomes under other interventions (eqs. 3.14 and 3.34).

        It is for the two-stage method. With the default, pass the analysis to `pool`.

        Args:
            plan: The interventions: one number, one row for all units, or a row for each unit. NaN
                keeps the intervention observed.
            seed: A whole number or a random generator.

        Returns:
            A (units, outcomes) array.
        """
        seen = self._observed
        if seen is None or self.fields is None or self.interactions is None:
            raise InputError("expected outcomes are for the two-stage method; see `pool`")
        if seen.alpha_binds:
            raise EstimationError(_BINDS)
        n, p_y = self.fields.shape
        axes = (seen.interventions,) if np.ndim(plan) == 1 else (self.units, seen.interventions)
        values = as_rows(align(plan, "plan", *axes), "plan", allow_nan=True)
        if values.shape not in ((1, 1), (1, seen.p_a), (n, seen.p_a)):
            raise InputError(f"plan must be a number, a row of {seen.p_a} or {n} such rows")
        half = (seen.bounds[1] - seen.bounds[0]) / 2
        variables = Variables.natural(seen.x, [Range(-half, half)] * p_y, seen.p_a)
        model = Model.from_matrix(variables, self.interactions, np.zeros(p_y), np.eye(p_y))
        observed = seen.x[:, variables.interventions]
        state = planned(model, np.where(np.isnan(values), observed, values), np.arange(n))
        found = moments(model, state, self.fields[None], _TOLERANCE, np.random.default_rng(seed))
        return found.mean[:, 0].T + np.mean(seen.bounds)

    def draws(self, count: int = 20, *, seed: Seed = 0) -> Array:
        """Draw random imputations, which hold all that is unknown of each value.

        Args:
            count: The number of imputations.
            seed: A whole number or a random generator.

        Returns:
            A (count, units, covariates) array.
        """
        check_count(count, "count")
        if self._imputer is None:
            raise InputError("the two-stage method has no distribution to draw from")
        return self._imputer.draws(count, np.random.default_rng(seed))

    def pool(
        self,
        analysis: Callable[[pd.DataFrame], Any],
        draws: int = 20,
        *,
        level: float = 0.95,
        seed: Seed = 0,
    ) -> pd.DataFrame:
        """Run an analysis on each of several random imputations, and pool it by Rubin's rules.

        Args:
            analysis: It takes the covariates, and returns a fit or a table with `estimate` and
                `se`.
            draws: The number of imputations.
            level: That of the intervals.
            seed: A whole number or a random generator.

        Returns:
            The pooled table. Its `imputed_share` is that of each variance which is due to the
            imputation.
        """
        check_count(draws, "draws", 2)
        frames = (pd.DataFrame(v, self.units, self.names) for v in self.draws(draws, seed=seed))
        table = rubin.pool(list(map(analysis, frames)), level)
        ignored = [check.warning for check in self._checks if check.passed is False]
        return table.assign(note=[" ".join(filter(None, [n, *ignored])) for n in table["note"]])

    @property
    def _checks(self) -> list[Check]:
        solver = Check("solver", "the estimates are not the minimiser", self.converged)
        if self._observed:
            return [solver, Check("bound", _BINDS, not self._observed.alpha_binds)]
        return [solver, self._imputer.calibration.balance()] if self._imputer else [solver]

    def table(self, *, level: float = 0.95) -> pd.DataFrame:
        """Tabulate the best guesses.

        Args:
            level: That of the intervals.

        Returns:
            A row for each unit's covariate, with an interval for its true value, and its `error`.
        """
        columns = Estimates(self.covariates.ravel(), self.se.ravel()).interval(level)
        if self._imputer is not None:
            lower, upper = self._imputer.binary_intervals(self.covariates, level)
            known = ~np.isnan(lower.ravel())
            columns["lower"] = np.where(known, lower.ravel(), columns["lower"])
            columns["upper"] = np.where(known, upper.ravel(), columns["upper"])
        ignored = " ".join(check.warning for check in self._checks[1:])
        return pd.DataFrame(columns, cell_labels(self.units, self.names)).assign(
            error=self.errors.ravel(),
            clean=self.clean.repeat(len(self.names)),
            note=np.where(
                np.isnan(self.se.ravel()), "the two-stage method has no intervals", ignored
            ),
        )

    def plot(self) -> "Figure":
        """Draw the estimated errors of each covariate.

        Returns:
            A Matplotlib figure.
        """
        from datarich.plotting.estimates import distributions

        errors = pd.DataFrame(self.errors[~self.clean], columns=self.names)
        return distributions(errors, "Estimated measurement error")

    def checks(self) -> pd.DataFrame:
        """Check the solver's convergence, and whether the clean units are like the rest.

        Returns:
            A row for each check, with its `p_value`, whether it `passed`, and a failure's
            `meaning`.
        """
        return checks_table(self._checks)

    @property
    def notes(self) -> tuple[str, ...]:
        """Reasons to doubt the result."""
        return tuple(filter(None, (check.warning for check in self._checks)))

    def summary(self) -> str:
        """Describe the corrected covariates, with the notes.

        Returns:
            The text that printing the fit shows.
        """
        head = f"Covariates of {(~self.clean).sum():,} units corrected"
        advice = "Use pool() to analyse them with the outcomes." if self._imputer else ""
        advice = advice or " ".join(self.notes)
        return "\n".join([head, brief(self.table().query("not clean")), advice])
