"""A fitted dynamic panel model: its coefficients, its effects and its counterfactual paths."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from datarich.core.arrays import Array
from datarich.core.errors import InputError
from datarich.core.results import brief, checks_table
from datarich.counterfactual.answers import Answers, Paths, SharedError
from datarich.counterfactual.dynamic.checks import AddedTerm, added_terms
from datarich.counterfactual.dynamic.design import Design
from datarich.counterfactual.dynamic.estimation import Estimated
from datarich.counterfactual.dynamic.paths import expected
from datarich.data.indexes import cell_labels
from datarich.data.panel import Panel

_STEP = 1e-3  # of a standard error, for a path's derivative by differences


@dataclass(frozen=True, repr=False, eq=False)
class DynamicFit(Answers):
    """Coefficients are in the data's own units, and errors are clustered by unit or by cluster."""

    panel: Panel
    _estimated: Estimated

    @property
    def notes(self) -> tuple[str, ...]:
        """What was assumed, and what was left out."""
        return self._estimated.notes

    @property
    def _design(self) -> Design:
        return self._estimated.design

    @property
    def outcome_name(self) -> str:
        return self.panel.outcome_name

    def _frame(self, values: Array) -> pd.DataFrame:
        return pd.DataFrame(values, self.panel.units, self.panel.measurements, copy=False)

    @property
    def outcomes(self) -> pd.DataFrame:
        return self._frame(self.panel.outcomes)

    @property
    def interventions(self) -> pd.DataFrame:
        return self._frame(self.panel.treatments)

    def _rows_of(self, regressors: Iterable[int], level: float) -> pd.DataFrame:
        design = self._design
        chosen = []
        labels = []
        for j in regressors:
            varies = design.index[j, 0] != design.index[j, -1]
            periods = np.flatnonzero(design.used.any(axis=0)) if varies else [0]
            chosen += list(design.index[j, periods])
            labels += [(design.names[j], self.panel.measurements[t]) for t in periods]
        found = self._estimated.coefficients(chosen)
        table = pd.DataFrame(
            found.columns(level),
            pd.MultiIndex.from_tuples(labels, names=["term", self.panel.measurements.name]),
        )
        return table.assign(note=np.where(np.isnan(found.se), "other terms already cover it", ""))

    def table(self, *, level: float = 0.95) -> pd.DataFrame:
        """A row for each slope, and for each period if they vary. Unit slopes are averaged."""
        spec = self._design.spec
        table = self._rows_of(range(spec.time_effects, len(self._design.x)), level)
        return table if spec.time_slopes else table.droplevel(1)

    def time_effects(self, *, level: float = 0.95) -> pd.DataFrame:
        """A row for each period. Beside unit effects they are measured from the last period."""
        return self._rows_of(range(self._design.spec.time_effects), level).droplevel(0)

    def unit_effects(self, *, level: float = 0.95) -> pd.DataFrame:
        """A row for each unit's effect, and for each of its slopes less the mean slope."""
        design = self._design
        names = ["unit effect"] * design.spec.unit_effects + [design.names[j] for j in design.own]
        if not names:
            raise InputError('this model has no unit effects; fit it with fixed_effects="both"')
        error = self._shared_error()
        found = self._estimated.recovered.natural(design, self._estimated.solved.beta, error.root)
        estimate, se = (part.ravel() for part in found)
        return pd.DataFrame(
            error.estimates(estimate, se**2).interval(level),
            cell_labels(self.panel.units, pd.Index(names, name="term")),
        ).assign(
            note=np.where(
                np.isnan(se), "the unit has too few complete periods, or no variation", ""
            )
        )

    @cached_property
    def _added_terms(self) -> list[AddedTerm]:
        return added_terms(self.panel, self._design.spec)

    def checks(self, *, level: float = 0.95) -> pd.DataFrame:
        """Terms that should be zero, added in turn: the next treatment, and one more lag."""
        return checks_table(term.check(level) for term in self._added_terms)

    @property
    def doubts(self) -> tuple[str, ...]:
        """The checks that fail at the 1% level or cannot be run, and what each may mean."""
        return tuple(filter(None, (term.check(0.95).warning for term in self._added_terms)))

    def _paths(self, plan: Array, rows: Array) -> Paths:
        design = self._design
        recovered = self._estimated.recovered
        beta = self._estimated.solved.beta
        # A unit's periods before its first modelled one are given, with their treatments.
        started = np.cumsum(design.used[rows], axis=1) > 0
        if design.spec.lags:
            plan = np.where(started, plan, self.panel.treatments[rows])
        treatments = self.panel.treatments.copy()
        treatments[rows] = plan
        x = design.standardized(design.spec.regressors(self.panel, treatments)[1][:, rows])
        x[:, ~recovered.answerable(design, self._estimated.solved, x, rows)] = np.nan
        same = np.isclose(plan, self.panel.treatments[rows], rtol=0, atol=0, equal_nan=True)
        unchanged = np.cumsum(~same, axis=1) == ~same
        z = design.unit_regressors(x)

        def path(beta: Array, terms: Array, chosen: Array | slice = slice(None)) -> Array:
            own = np.vecdot(z[chosen], terms[:, None])
            return expected(design, beta, x[:, chosen], own, unchanged[chosen])

        chances = recovered.terms.chances[:, rows, None]
        at_nodes = np.array([path(beta, node[rows]) for node in recovered.terms.nodes])
        mean = (chances * at_nodes).sum(axis=0)

        def shifts(changes: Array, chosen: Array) -> Iterator[Array]:
            units = rows[chosen]
            centre = recovered.terms.mean[units]
            base = path(beta, centre, chosen)
            for change, common in zip(*np.split(changes, [design.size], axis=1), strict=True):
                offset = recovered.offsets(design, change, units)
                moved = path(beta + _STEP * change, centre + _STEP * (common + offset), chosen)
                yield (moved - base) / _STEP

        return Paths(mean, np.sqrt(chances) * (at_nodes - mean), shifts, design.spec.logit)

    def _shared_error(self) -> SharedError:
        totals = self._estimated.clustering.totals(self._estimated.solved.influence)
        loadings, sizes, directions = np.linalg.svd(totals, full_matrices=False)
        root = block_diag(sizes[:, None] * directions, self._estimated.recovered.common_root)
        return SharedError(root, self._estimated.clustering, loadings)

    def _gaps(self) -> Array:
        used = self._design.used
        starting = used.any(axis=1, keepdims=True) & (np.cumsum(used, axis=1) == 0)
        starting[:, : self._design.spec.lags] = True
        reasons = [
            "a value that it needs is missing, or the data do not show this unit's or period's "
            "slope",
            "it comes before the unit's first period with all its lags, and is taken as observed",
        ]
        return np.array(reasons, object)[1 * starting]

    @property
    def description(self) -> str:
        spec = self._design.spec
        effects = " and ".join(["unit"] * spec.unit_effects + ["time"] * spec.time_effects)
        return (
            f"{'Logistic' if spec.logit else 'Linear'} model of {self.panel.outcome_name} on "
            f"{self.panel.treatment_name}, with {effects} effects. {self.panel}."
        )

    def summary(self) -> str:
        """The model, its slopes, the notes and any check that did not pass, as text."""
        return "\n".join([self.description, brief(self.table()), *self.notes, *self.doubts])
