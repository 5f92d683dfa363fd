"""A fitted simultaneous model: its parameters, its counterfactuals and draws from them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.linalg import block_diag

from datarich import __version__
from datarich.core.arrays import Array, check_count
from datarich.core.errors import EstimationError, listing
from datarich.core.inference import Estimates
from datarich.core.linear import power
from datarich.core.references import with_references
from datarich.core.results import Check, checks_table
from datarich.core.seeds import Seed
from datarich.counterfactual.answers import Answers
from datarich.counterfactual.intervals import Paths, SharedError
from datarich.counterfactual.simultaneous import gibbs
from datarich.counterfactual.simultaneous.fitted import Fitted
from datarich.counterfactual.simultaneous.patterns import Pattern
from datarich.counterfactual.simultaneous.prediction import planned, predict
from datarich.counterfactual.simultaneous.terms import ONE, natural_map, orderings

_MIXED = 20  # draws of each unit, whose Monte Carlo error is a twentieth of a quantile's variance


@dataclass(frozen=True, repr=False, eq=False)
class CounterfactualFit(Answers):
    """Eq. 3.4 as fitted. Its parameters and its answers are in the data's own units."""

    outcomes: pd.DataFrame
    interventions: pd.DataFrame
    method: str
    ignore_checks: bool
    _fitted: Fitted
    _pattern: Pattern
    _tolerance: float
    _seed: int
    _recent: dict[bytes, Paths] = field(default_factory=dict)
    _has_history = False

    @property
    def notes(self) -> tuple[str, ...]:
        """What was assumed, and what the data say about it."""
        return self._fitted.notes

    @property
    def outcome_name(self) -> str:
        return self.outcomes.attrs["name"]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_recent": {}}

    @cached_property
    def _natural(self) -> Array:
        """Takes the model's theta to the entries of the thesis's matrices and tensors."""
        model = self._fitted.model
        variables = self._fitted.model.variables
        counts = np.array(list(map(orderings, model.terms)))
        return natural_map(model.terms, variables.centre, variables.scale) / counts[:, None]

    @property
    def interactions(self) -> Array:
        """Theta = [Phi(y, y), Phi(y, a), Phi(y, v)], with a row for each outcome."""
        model = self._fitted.model
        p = self.outcomes.shape[1]
        (t, u, w) = np.array(model.terms).T
        matrix = np.zeros(self._pattern.kept.shape)
        second = (u != ONE) & (w == ONE)
        matrix[t[second], u[second]] = (self._natural @ model.theta)[second]
        matrix[:, :p] += np.triu(matrix[:, :p], 1).T
        return matrix

    @property
    def fields(self) -> Array:
        """Each unit's theta, as (units, outcomes)."""
        model = self._fitted.model
        p = self.outcomes.shape[1]
        own = self._fitted.posterior.mean @ model.basis.T / model.variables.scale[:p]
        return (self._natural @ model.theta)[:p] + own

    def _listed(self) -> tuple[Array, pd.Index]:
        """The map from theta to the entries that `table()` lists, and their labels."""
        model = self._fitted.model
        rows = sorted(range(self.outcomes.shape[1], len(model.terms)), key=model.terms.__getitem__)
        names = model.variables.names
        labels = [" ".join(names[row] for row in model.terms[j] if row != ONE) for j in rows]
        return self._natural[rows], pd.Index(labels, name="term")

    def _covariance_of_theta(self) -> Array:
        count = len(self._fitted.model.terms)
        covariance = self._fitted.covariance
        return np.full((count, count), np.nan) if covariance is None else covariance[:count, :count]

    def table(self, *, level: float = 0.95) -> pd.DataFrame:
        """Tabulate the shared parameters.

        Args:
            level: That of the intervals.

        Returns:
            A row for each entry of Theta in the model, and for each third-order term.
        """
        natural, labels = self._listed()
        variance = np.vecdot(natural @ self._covariance_of_theta(), natural)
        refused = variance == 0
        estimates = Estimates(natural @ self._fitted.model.theta, np.sqrt(variance)).only(~refused)
        reason = "other terms and the units' own parameters already cover it"
        table = pd.DataFrame(estimates.columns(level), labels)
        return table.assign(note=np.where(refused, reason, self._gaps()))

    def covariance(self) -> pd.DataFrame:
        """Give the parameters' covariance.

        Returns:
            That of the estimates in `table()`, with its labels.
        """
        natural, labels = self._listed()
        matrix = natural @ self._covariance_of_theta() @ natural.T
        known = np.diag(matrix) > 0
        return pd.DataFrame(np.where(np.outer(known, known), matrix, np.nan), labels, labels)

    def _check_plan(self, plan: Array, rows: Array) -> None:
        """Refuse to change an intervention that the data say nothing about."""
        model = self._fitted.model
        observed = self.interventions.to_numpy()
        acting = model.variables.interventions
        unused = ~np.isin(range(acting.start, acting.stop), np.array(model.terms)[model.theta != 0])
        searched, kept = (
            mask[:, acting].any(axis=0) for mask in (self._pattern.open, self._pattern.kept)
        )
        changed = (plan != observed[rows]).any(axis=0)
        names = np.array(model.variables.names[acting])
        for unknown, reason in (
            ((searched | kept) & (np.ptp(observed, axis=0) == 0), "all units had the same value"),
            (
                searched & unused,
                "no outcome was found that it touches, and an equal effect on all would pass for "
                "the units' own parameters; state intervention_pattern",
            ),
        ):
            if (unknown & changed).any():
                which = listing(names[unknown & changed])
                raise EstimationError(
                    f"the plan changes {which}, whose effect is unknown: {reason}"
                )

    def _population(self, plan: Array, rows: Array, rng: np.random.Generator) -> Array:
        """Where a plan only shifts the outcomes, each keeps its own noise, whatever its shape."""
        units = np.isin(np.arange(len(plan)), rows)
        model = self._fitted.model
        endless = all(np.isinf([r.lower, r.upper]).all() for r in model.variables.ranges)
        if endless and all(term[2] == ONE for term in model.terms):
            means = (
                self._paths(each[rows], rows, None, False).mean
                for each in (plan, self.interventions.to_numpy())
            )
            return (self.outcomes.to_numpy()[rows] + np.subtract(*means))[None]
        return self.sample(plan, _MIXED, units=units, seed=rng, ignore_checks=True)

    def _reach(self, changed: Array) -> Array:
        from scipy.sparse.csgraph import connected_components

        model = self._fitted.model
        count, p = self.outcomes.shape[1] + changed.shape[1], self.outcomes.shape[1]
        together = np.zeros((count, count), bool)
        for rows in np.array(model.terms)[model.theta != 0]:
            kept = rows[(rows != ONE) & (rows < count)]
            together[np.ix_(kept, kept)] = True
        group = connected_components(together[:p, :p])[1]
        return changed @ (together[p:, :p] @ (group == group[:, None]))

    def _paths(self, plan: Array, rows: Array, given: Array | None, averaged: bool) -> Paths:
        key = plan.tobytes() + rows.tobytes()
        if key not in self._recent:
            self._check_plan(plan, rows)
            if len(self._recent) == 2:
                del self._recent[next(iter(self._recent))]
            fitted = self._fitted
            tolerance = self._tolerance
            paths = predict(
                fitted.model, fitted.posterior, plan, rows, tolerance, self._seed, fitted.corrected
            )
            if fitted.covariance is None:
                paths = Paths(paths.mean, paths.own * np.nan, lambda *_: ())
            self._recent[key] = paths
        return self._recent[key]

    def _shared_error(self) -> SharedError:
        covariance = self._fitted.covariance
        if covariance is None:
            return SharedError(np.zeros((1, 1)))
        common = power(self._fitted.posterior.information, -0.5)
        return SharedError(block_diag(power(covariance, 0.5), common))

    def _gaps(self) -> str:
        return "" if self.method == "conditional" else f"the {self.method} method has no intervals"

    def sample(
        self,
        plan: ArrayLike | None = None,
        draws: int = 1,
        *,
        units: Iterable[Any] | None = None,
        seed: Seed = 0,
        ignore_checks: bool = False,
    ) -> Array:
        """Draw from the counterfactual distributions of eq. 3.13.

        Each draw has its own value of the unit's parameters, from their posterior.

        Args:
            plan: The treatments, as for `expected_outcomes`.
            draws: Their number for each unit.
            units: Their labels, or True and False for each. By default all.
            seed: A whole number or a random generator.
            ignore_checks: Whether to answer though a check fails.

        Returns:
            A (draws, units, outcomes) array.
        """
        check_count(draws, "draws")
        self._require_answers(ignore_checks)
        rows = self.rows(units)
        rng = np.random.default_rng(seed)
        model = self._fitted.model
        chosen = self._plan(plan)[rows]
        p = self.outcomes.shape[1]
        self._check_plan(chosen, rows)
        state = np.tile(planned(model, chosen, rows), draws)
        samples = gibbs.draws(
            model, state, self._fitted.posterior.draw(np.tile(rows, draws), rng), rng
        )
        return model.variables.natural_outcomes(samples).reshape(draws, len(rows), p)

    @property
    def _checks(self) -> Sequence[Check]:
        return self._fitted.checks

    def checks(self) -> pd.DataFrame:
        """Check the order of time, sparsity, the density, the residuals, the basis and the slopes.

        Returns:
            A row for each check, with its `p_value`, whether it `passed`, and a failure's
            `meaning`.
        """
        reason = f"the {self.method} method has no covariance to check it with"
        unchecked = Check("basis", "a confounder lies outside the basis", None, note=reason)
        return checks_table(self._checks or [unchecked])

    @property
    def description(self) -> str:
        (n, p) = self.outcomes.shape
        model = self._fitted.model
        return (
            f"Simultaneous model of {self.outcome_name} on {self.interventions.attrs['name']}, "
            f"with {p} outcomes for {n:,} units, by the {self.method} method: "
            f"{len(model.terms):,} shared parameters, and {model.basis.shape[1]} for each unit."
        )

    def methods(self) -> str:
        errors = "Intervals allow for error in the shared parameters and in each unit's own."
        sentences = [
            self.description,
            "A unit's outcomes have one joint density, in which its own parameters stand for the "
            "hidden confounder, as in Shah (2025), Chapter 3.",
            *self.notes,
            "" if self._fitted.covariance is None else errors,
            f"We used datarich {__version__}.",
        ]
        return with_references(" ".join(filter(None, sentences)))

    def summary(self) -> str:
        """Describe the model and what was assumed.

        Returns:
            The text that printing the fit shows.
        """
        return "\n".join([self.description, *self.notes, *self._warnings()])
