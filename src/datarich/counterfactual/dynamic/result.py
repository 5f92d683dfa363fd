"""A fitted dynamic panel model: its coefficients, its effects and its counterfactual paths."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.linalg import block_diag

from datarich.core.arrays import Array
from datarich.core.errors import DatarichError, InputError
from datarich.core.inference import Estimates, brief
from datarich.core.sandwich import Clustering
from datarich.counterfactual.answers import Answers, Paths, SharedError, cell_labels
from datarich.counterfactual.dynamic.design import AHEAD, Design, Specification
from datarich.counterfactual.dynamic.equations import Solved
from datarich.counterfactual.dynamic.mixed_logit import OwnTerms
from datarich.counterfactual.dynamic.paths import expected
from datarich.counterfactual.dynamic.unit_terms import Recovered, coefficients, recover
from datarich.data.panel import Panel

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class DynamicFit(Answers):
    """Coefficients are in the data's own units, and errors are clustered by unit or by cluster."""

    panel: Panel
    _design: Design
    _solved: Solved
    _own: OwnTerms | None
    notes: tuple[str, ...]
    _refit: Callable[[Panel, Specification], "DynamicFit"]

    def _frame(self, values: Array) -> pd.DataFrame:
        return pd.DataFrame(values, self.panel.units, self.panel.measurements, copy=False)

    @property
    def outcomes(self) -> pd.DataFrame:
        return self._frame(self.panel.outcomes)

    @property
    def interventions(self) -> pd.DataFrame:
        return self._frame(self.panel.treatments)

    @cached_property
    def _recovered(self) -> Recovered:
        return recover(self._design, self._solved, self._own)

    @cached_property
    def _coefficients(self) -> tuple[Array, Array, Array]:
        linear = not self._design.spec.logit
        return coefficients(self._design, self._solved, self._recovered if linear else None)

    def _rows_of(self, regressors: Iterable[int], level: float) -> pd.DataFrame:
        design, (values, scores, known) = self._design, self._coefficients
        chosen, labels = [], []
        for j in regressors:
            varies = design.index[j, 0] != design.index[j, -1]
            periods = np.flatnonzero(design.used.any(axis=0)) if varies else [0]
            chosen += list(design.index[j, periods])
            labels += [(design.names[j], self.panel.measurements[t]) for t in periods]
        se = np.linalg.norm(self._clustering.totals(scores[:, chosen]), axis=0)
        found = Estimates(values[chosen], se, np.full(len(se), self._clustering.df))
        table = pd.DataFrame(
            found.only(known[chosen]).columns(level),
            pd.MultiIndex.from_tuples(labels, names=["term", self.panel.measurements.name]),
        )
        return table.assign(note=np.where(known[chosen], "", "other terms already cover it"))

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
        found = self._recovered.natural(design, self._solved.beta, error.root)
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
    def _probes(self) -> "dict[str, DynamicFit | str]":
        """The fits with one more term, or why there is none."""
        spec, fits = self._design.spec, dict[str, DynamicFit | str]()
        added = {AHEAD: spec.lags, f"outcome lag {spec.lags + 1}": spec.lags + 1}
        for name, lags in list(added.items())[spec.allow == "feedback" :]:
            try:
                self.panel.require_even_steps()
                fits[name] = self._refit(self.panel, replace(spec, lags=lags, probe=name))
            except DatarichError as error:
                fits[name] = str(error)
        return fits

    def checks(self, *, level: float = 0.95) -> pd.DataFrame:
        """Terms that should be zero, added in turn: the next treatment, and one more lag."""
        rows = {
            name: pd.Series({"note": fit})
            if isinstance(fit, str)
            else fit._rows_of([fit._design.names.index(name)], level).iloc[0]
            for name, fit in self._probes.items()
        }
        columns = ["estimate", "se", "lower", "upper", "p_value", "note"]
        return pd.DataFrame(rows.values(), pd.Index(rows, name="term"), columns).infer_objects()

    @property
    def doubts(self) -> tuple[str, ...]:
        """The checks that fail at the 1% level or cannot be run, and what each may mean."""
        linear = not self._design.spec.logit
        ahead = (
            "treatment is anticipated, follows a confounder that changes over time, or reacts to "
            f"past outcomes{' (then allow for feedback)' * linear}, so effects may not be causal"
        )
        behind = "the model has too few lags" + (
            ", or its errors are correlated (then allow for serial-correlation)"
            * bool(linear and self._design.spec.lags and not self._design.spec.allow)
        )
        doubts = []
        for name, (p, note) in self.checks()[["p_value", "note"]].iterrows():
            if np.isnan(p):
                doubts.append(f"The check of the {name} could not be run: {note}.")
            elif p < 0.01:
                meaning = ahead if name == AHEAD else behind
                doubts.append(f"The check of the {name} fails (p = {p:.1g}): {meaning}.")
        return tuple(doubts)

    def _paths(self, plan: Array, rows: Array) -> Paths:
        design, recovered, beta = self._design, self._recovered, self._solved.beta
        # A unit's periods before its first modelled one are given, with their treatments.
        started = np.cumsum(design.used[rows], axis=1) > 0
        if design.spec.lags:
            plan = np.where(started, plan, self.panel.treatments[rows])
        treatments = self.panel.treatments.copy()
        treatments[rows] = plan
        x = design.standardized(design.spec.regressors(self.panel, treatments)[1][:, rows])
        x[:, ~recovered.answerable(design, self._solved, x, rows)] = np.nan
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
            units, small = rows[chosen], 1e-3
            centre = recovered.terms.mean[units]
            base = path(beta, centre, chosen)
            for change, common in zip(*np.split(changes, [design.size], axis=1), strict=True):
                offset = recovered.offsets(design, change, units)
                moved = path(beta + small * change, centre + small * (common + offset), chosen)
                yield (moved - base) / small

        return Paths(mean, np.sqrt(chances) * (at_nodes - mean), shifts, design.spec.logit)

    @cached_property
    def _clustering(self) -> Clustering:
        """A unit's weight is its treatment's variation or, with a slope of its own, the same."""
        design = self._design
        treatment = design.x[int(design.spec.time_effects)]
        weights = (treatment**2).sum(axis=1)
        if design.spec.unit_effects:
            weights -= treatment.sum(axis=1) ** 2 / design.used.sum(axis=1).clip(min=1)
        weights = 1.0 * (weights > 1e-9) if design.own else weights.clip(min=0)
        return Clustering.of(weights, self.panel.clusters)

    def _shared_error(self) -> SharedError:
        totals = self._clustering.totals(self._solved.influence)
        loadings, sizes, directions = np.linalg.svd(totals, full_matrices=False)
        root = block_diag(sizes[:, None] * directions, self._recovered.common_root)
        return SharedError(root, self._clustering, loadings)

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

    def plot(self, plan: ArrayLike | None = None, units: Iterable[Any] | None = None) -> "Figure":
        """Observed outcomes against those expected under the plan, for a few units."""
        from datarich.counterfactual.plots import unit_paths

        return unit_paths(self, plan, units)

    @property
    def description(self) -> str:
        spec = self._design.spec
        effects = " and ".join(["unit"] * spec.unit_effects + ["time"] * spec.time_effects)
        return (
            f"{'Logistic' if spec.logit else 'Linear'} model with {effects} effects. {self.panel}."
        )

    def __repr__(self) -> str:
        return "\n".join([self.description, brief(self.table()), *self.notes, *self.doubts])
