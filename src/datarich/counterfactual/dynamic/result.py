"""A fitted dynamic panel model: its coefficients, its effects and its counterfactual paths."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.linalg import block_diag

from datarich.core.arrays import Array
from datarich.core.errors import EstimationError, InputError
from datarich.core.inference import Estimates
from datarich.core.results import Check, brief, checks_table
from datarich.core.sandwich import MIN_CLUSTERS
from datarich.counterfactual.answers import WITHHELD, Answers, By, Question
from datarich.counterfactual.dynamic.checks import run_checks
from datarich.counterfactual.dynamic.describe import choices, describe
from datarich.counterfactual.dynamic.design import Design
from datarich.counterfactual.dynamic.estimation import Estimated, estimate
from datarich.counterfactual.dynamic.fitted_models import FittedModels
from datarich.counterfactual.dynamic.paragraph import method_paragraph
from datarich.counterfactual.dynamic.paths import expected, impossible
from datarich.counterfactual.dynamic.spans import spanning, without_intervals
from datarich.counterfactual.dynamic.specification import Link, Specification
from datarich.counterfactual.dynamic.unit_terms import STEP
from datarich.counterfactual.intervals import Paths, SharedError
from datarich.data.indexes import cell_labels
from datarich.data.panel import Panel

_FEW_CLUSTERS = f"fewer than {MIN_CLUSTERS} units or clusters, too few for a standard error"


@dataclass(frozen=True, repr=False, eq=False)
class DynamicFit(Answers):
    """Coefficients are in the data's own units, and errors are clustered by unit or by cluster."""

    panel: Panel
    ignore_checks: bool
    _estimated: Estimated
    _models: FittedModels
    _given_checks: list[Check] | None = None  # in place of its own, for a fit that serves another
    _has_history = True

    @property
    def specification(self) -> Specification:
        """Every choice, which prints with its reason. As `method`, it gives the same numbers."""
        return self._design.spec

    @property
    def notes(self) -> tuple[str, ...]:
        """What was chosen, what was assumed, and what was left out."""
        chosen = choices(self._estimated, bool(self.panel.covariate_names))
        slight = [c for c in self._checks if c.passed and c.note.startswith("it amounts")]
        remarks = [f"The check of the {c.name} finds a departure: {c.note}." for c in slight]
        return (*self.panel.notes, *chosen, *self._estimated.notes, *remarks)

    @property
    def _design(self) -> Design:
        return self._estimated.design

    @property
    def outcome_name(self) -> str:
        return self.panel.outcome_name

    @property
    def _weights(self) -> Array | None:
        return self.panel.weights

    @cached_property
    def _under_drift(self) -> "DynamicFit | None":
        """The fit under the other story, if intervals span both."""
        if self.specification.allow != "feedback-or-drift":
            return None
        estimated = estimate(self.panel, self.specification.drifting)
        return replace(self, _estimated=estimated, _given_checks=self._checks)

    def _finished(self, table_of: Callable[["DynamicFit"], pd.DataFrame]) -> pd.DataFrame:
        """With intervals that span both stories, or with none if the clusters are too few."""
        table = table_of(self)
        if self._estimated.few_clusters:
            return without_intervals(table, _FEW_CLUSTERS)
        return table if self._under_drift is None else spanning(table, table_of(self._under_drift))

    def _tabulate(
        self, question: Question, by: By, level: float, ignore_checks: bool
    ) -> pd.DataFrame:
        return self._finished(
            lambda fit: Answers._tabulate(fit, question, by, level, ignore_checks)
        )

    def _frame(self, values: Array) -> pd.DataFrame:
        return pd.DataFrame(values, self.panel.units, self.panel.measurements, copy=False)

    @property
    def outcomes(self) -> pd.DataFrame:
        return self._frame(self.panel.outcomes)

    @property
    def interventions(self) -> pd.DataFrame:
        return self._frame(self.panel.treatments)

    def _places(self, regressors: Iterable[int]) -> tuple[list[int], pd.Index]:
        """The numbers of the regressors' coefficients, and their labels by term and period."""
        design = self._design
        chosen = []
        labels = []
        for j in regressors:
            varies = design.index[j, 0] != design.index[j, -1]
            periods = np.flatnonzero(design.used.any(axis=0)) if varies else [0]
            chosen += list(design.index[j, periods])
            labels += [(design.names[j], self.panel.measurements[t]) for t in periods]
        names = ["term", self.panel.measurements.name]
        return chosen, pd.MultiIndex.from_tuples(labels, names=names)

    def _slopes(self) -> tuple[list[int], pd.Index]:
        spec = self.specification
        chosen, labels = self._places(range(spec.time_effects, len(self._design.x)))
        return chosen, labels if spec.time_slopes else labels.droplevel(1)

    def _rows_of(self, chosen: list[int], labels: pd.Index, level: float) -> pd.DataFrame:
        estimates = self._estimated.coefficients(chosen)
        note = np.where(np.isnan(estimates.se), "other terms already cover it", "")
        return pd.DataFrame(estimates.columns(level), labels).assign(note=note)

    def table(self, *, level: float = 0.95) -> pd.DataFrame:
        """Tabulate the slopes. Unit slopes are averaged.

        Args:
            level: That of the intervals.

        Returns:
            A row for each slope, and for each period if they vary.
        """
        return self._finished(lambda fit: fit._rows_of(*fit._slopes(), level))

    def covariance(self) -> pd.DataFrame:
        """Give the slopes' covariance.

        Returns:
            That of the estimates in `table()`, with its labels.
        """
        chosen, labels = self._slopes()
        _, totals, _ = self._estimated.natural
        totals = np.where(self._estimated.known, totals, np.nan)[:, chosen]
        return pd.DataFrame(totals.T @ totals, labels, labels)

    def long_run(self, *, level: float = 0.95, ignore_checks: bool = False) -> pd.DataFrame:
        """Estimate the effect of one more unit of treatment for ever.

        It is on the outcome, or on its log odds or log mean.

        Args:
            level: That of the intervals.
            ignore_checks: Whether to answer though a check fails.

        Returns:
            One row, which has no number if the outcome's persistence is too near 1.
        """
        return self._finished(lambda fit: fit._long_run(level, ignore_checks))

    def _long_run(self, level: float, ignore_checks: bool) -> pd.DataFrame:
        spec = self.specification
        lag = self._estimated.distributed_lag
        effect, gradient, note = lag.sustained()
        if spec.time_slopes or (spec.logit and spec.lags):
            effect = np.nan
            note = "this model has no single long-run slope; see effects() by measurement"
        verdict = self._verdict(ignore_checks, True)
        se = np.linalg.norm(lag.influence @ gradient)
        estimates = Estimates(*np.array([[effect], [se], [self._estimated.clustering.df]]))
        estimates = estimates.only(np.array([not (note or verdict.startswith(WITHHELD))]))
        table = pd.DataFrame(estimates.interval(level), pd.Index(["long run"], name="effect"))
        return table.assign(note="; ".join(filter(None, [note, verdict])))

    def time_effects(self, *, level: float = 0.95) -> pd.DataFrame:
        """Tabulate the periods' effects. Beside unit effects they are measured from the last
        period.

        Args:
            level: That of the intervals.

        Returns:
            A row for each period.
        """
        return self._rows_of(
            *self._places(range(self.specification.time_effects)), level
        ).droplevel(0)

    def unit_effects(self, *, level: float = 0.95) -> pd.DataFrame:
        """Tabulate the units' own terms.

        Args:
            level: That of the intervals.

        Returns:
            A row for each unit's effect, and for each of its slopes less the mean slope.
        """
        design = self._design
        names = ["unit effect"] * design.spec.unit_effects + [design.names[j] for j in design.own]
        names += [f"basis {k}" for k in range(1, len(design.spec.basis) + 1)]
        if not names:
            raise InputError('this model has no unit effects; fit it with fixed_effects="both"')
        error = self._shared_error()
        terms = self._estimated.recovered.natural(design, self._estimated.solved.beta, error.root)
        values, se = (part.ravel() for part in terms)
        return pd.DataFrame(
            error.estimates(values, se**2).interval(level),
            cell_labels(self.panel.units, pd.Index(names, name="term")),
        ).assign(
            note=np.where(
                np.isnan(se), "the unit has too few complete periods, or no variation", ""
            )
        )

    @cached_property
    def _checks(self) -> list[Check]:
        if self._given_checks is not None:
            return self._given_checks
        return run_checks(self._models, self.specification)

    def checks(self, *, level: float = 0.95) -> pd.DataFrame:
        """Hold the model to wider ones. A check fails if the difference matters to the effect.

        Args:
            level: That of the intervals.

        Returns:
            A row for each check, with its `p_value`, whether it `passed`, and a failure's
            `meaning`.
        """
        table = checks_table(self._checks)
        terms = Estimates(*table[["estimate", "se", "df"]].to_numpy().T)
        return table.assign(**terms.interval(level))

    def _population(self, plan: Array, rows: Array, rng: np.random.Generator) -> Array:
        """Each outcome plus its effect, as the noise is the same under any plan."""
        spec = self.specification
        if spec.link != "linear" or self._design.own:
            raise EstimationError(
                "quantiles need a linear model whose slopes the units share, as others give only a "
                "mean for each unit; the simultaneous model gives whole distributions"
            )
        question = Question(
            [plan[rows], self._plan(None)[rows]], rows, np.ones(plan.shape[1], bool), True
        )
        return (self.panel.outcomes[rows] + self._answer(question, True).mean)[None]

    def _reach(self, changed: Array) -> Array:
        spec = self.specification
        counts = np.cumsum(changed, axis=1)
        if not spec.lags:
            counts[:, spec.treatment_lags + 1 :] -= counts.copy()[:, : -spec.treatment_lags - 1]
        return counts > 0

    def _paths(self, plan: Array, rows: Array, given: Array | None, averaged: bool) -> Paths:
        design = self._design
        recovered = self._estimated.recovered
        beta = self._estimated.solved.beta
        # A unit's periods before its first modelled one are given, with their treatments.
        started = np.cumsum(design.used[rows], axis=1) > 0
        if design.spec.lags:
            plan = np.where(started, plan, self.panel.treatments[rows])
        treatments = self.panel.treatments.copy()
        treatments[rows] = plan
        regressors = design.spec.regressors(self.panel, treatments)
        x = design.standardized(np.array([regressor.values[rows] for regressor in regressors]))
        x[:, ~recovered.answerable(design, self._estimated.solved, x, rows)] = np.nan
        same = np.isclose(plan, self.panel.treatments[rows], rtol=0, atol=0, equal_nan=True)
        unchanged = np.cumsum(~same, axis=1) == ~same
        given = np.zeros_like(same) if given is None else given
        z = design.unit_regressors(x)
        fitted = recovered.terms if averaged else recovered.shrunk

        def path(beta: Array, terms: Array, chosen: Array | slice = slice(None)) -> Array:
            own = np.vecdot(z[chosen], terms[:, None])
            means = expected(design, beta, x[:, chosen], own, unchanged[chosen], given[chosen])
            return means * design.exposure[rows[chosen]]

        chances = fitted.chances[:, rows, None]
        at_nodes = np.array([path(beta, node[rows]) for node in fitted.nodes])
        mean = (chances * at_nodes).sum(axis=0)
        if design.spec.link == "linear":
            mean[impossible(mean, self.panel.outcomes, averaged)] = np.nan

        def shifts(changes: Array, chosen: Array) -> Iterator[Array]:
            units = rows[chosen]
            centre = fitted.mean[units]
            base = path(beta, centre, chosen)
            for change, common in zip(*np.split(changes, [design.size], axis=1), strict=True):
                offset = recovered.offsets(design, change, units)
                moved = path(beta + STEP * change, centre + STEP * (common + offset), chosen)
                yield (moved - base) / STEP

        return Paths(mean, np.sqrt(chances) * (at_nodes - mean), shifts, design.spec.logit)

    def _shared_error(self) -> SharedError:
        totals = self._estimated.clustering.totals(self._estimated.solved.influence)
        loadings, sizes, directions = np.linalg.svd(totals, full_matrices=False)
        # Signs differ between processors, and both one-sided derivatives and random mixtures of
        # the directions depend on them. So each is turned toward one vector that has no pattern.
        signs = np.copysign(1, directions @ np.sqrt(np.arange(2, 2 + totals.shape[1])))
        shared = (signs * sizes)[:, None] * directions
        root = block_diag(shared, self._estimated.recovered.common_root)
        return SharedError(root, self._estimated.clustering, loadings * signs)

    def _gaps(self) -> Array:
        used = self._design.used
        starting = used.any(axis=1, keepdims=True) & (np.cumsum(used, axis=1) == 0)
        starting[:, : self._design.spec.longest_lag] = True
        reasons = [
            "a value that it needs is missing, the data do not show this unit's or period's slope, "
            "or a linear model would put it beyond what the outcome can be",
            "it comes before the unit's first period with all its lags, and is taken as observed",
        ]
        return np.array(reasons, object)[1 * starting]

    def compare(
        self,
        plan: ArrayLike = 1,
        against: ArrayLike | None = 0,
        *,
        level: float = 0.95,
        from_history: bool = False,
    ) -> pd.DataFrame:
        """Set a plan's effect beside those of the plain models, which are given unchecked.

        They are linear, or Poisson if there is an exposure.

        Args:
            plan: The treatments, as for `effects`.
            against: Those that it is compared with, or None for the ones observed.
            level: That of the intervals.
            from_history: As for `effects`.

        Returns:
            The mean effect over the cells that the plan can affect in this fit: by two-way fixed
            effects, by the same with one lag of the treatment, and by this fit.
        """
        plans = [self._plan(plan), self._plan(against, "against")]
        question = self._question(plans, None, None, from_history)
        question = replace(question, affected=self._reach(self._changed(question)))
        link: Link = "linear" if self.panel.exposure is None else "poisson"
        lags = {"two-way fixed effects": 0}
        if self.panel.ordered and not len(self.panel.gaps()):
            lags["distributed lag"] = 1
        fits = {}
        for name, count in lags.items():
            spec = Specification(link, treatment_lags=count, adoption=self.specification.adoption)
            with suppress(EstimationError):  # The panel is too short for it.
                fits[name] = replace(self, _estimated=estimate(self.panel, spec), _given_checks=[])
        fits["datarich"] = self
        tables = {name: f._tabulate(question, "affected", level, False) for name, f in fits.items()}
        return pd.concat(tables, names=["method"]).droplevel(1)

    def methods(self) -> str:
        return method_paragraph(self.panel, self.specification, self.variance())

    @property
    def description(self) -> str:
        return describe(self.panel, self.specification)

    def summary(self) -> str:
        """Describe the model and its slopes, with the notes and any check that did not pass.

        Returns:
            The text that printing the fit shows.
        """
        table = self.table()
        if self.specification.lags or self.specification.treatment_lags:
            long_run = self.long_run()
            lasting = not (self.specification.time_slopes or self._verdict(False, True))
            table = pd.concat([table, long_run]) if lasting else table
        return "\n".join([self.description, brief(table), *self.notes, *self._warnings()])
