"""Estimating a dynamic model: what the data identify, and which estimator runs."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from datarich.core.arrays import Array
from datarich.core.errors import EstimationError, listing
from datarich.core.inference import Estimates
from datarich.core.linear import independent_columns
from datarich.core.sandwich import Clustering, standard_errors
from datarich.counterfactual.dynamic.design import Design, Specification
from datarich.counterfactual.dynamic.equations import Solved
from datarich.counterfactual.dynamic.instruments import fit_instrumented
from datarich.counterfactual.dynamic.linear import fit_linear
from datarich.counterfactual.dynamic.logit import fit_logit, informative
from datarich.counterfactual.dynamic.mixed_logit import OwnTerms, fit_mixed
from datarich.counterfactual.dynamic.unit_terms import Recovered, coefficients, recover
from datarich.data.panel import Panel

MIN_UNITS = 10  # or clusters, to estimate the scores' covariance from


@dataclass(frozen=True)
class Estimated:
    """`own` holds the units' terms if the estimator found them along with the coefficients."""

    design: Design
    solved: Solved
    own: OwnTerms | None
    clusters: Array | None
    notes: tuple[str, ...]

    @cached_property
    def recovered(self) -> Recovered:
        return recover(self.design, self.solved, self.own)

    @cached_property
    def clustering(self) -> Clustering:
        """A unit's weight is its treatment's variation or, with a slope of its own, the same."""
        design = self.design
        treatment = design.x[int(design.spec.time_effects)]
        weights = (treatment**2).sum(axis=1)
        if design.spec.unit_effects:
            weights -= treatment.sum(axis=1) ** 2 / design.used.sum(axis=1).clip(min=1)
        weights = 1.0 * (weights > 1e-9) if design.own else weights.clip(min=0)
        return Clustering.of(weights, self.clusters)

    def coefficients(self, chosen: Iterable[int]) -> Estimates:
        """In natural units, and NaN for those that other terms cover."""
        recovered = None if self.design.spec.logit else self.recovered
        values, scores, known = coefficients(self.design, self.solved, recovered)
        chosen = list(chosen)
        se = standard_errors(self.clustering.totals(scores[:, chosen]))
        df = np.full(len(chosen), self.clustering.df)
        return Estimates(values[chosen], se, df).only(known[chosen])


def estimate(panel: Panel, spec: Specification) -> Estimated:
    design = Design.of(panel, spec)
    telling = informative(design) if spec.logit else design.used.sum(axis=1) > design.z.shape[2]
    groups = np.arange(len(telling)) if panel.clusters is None else panel.clusters
    if (count := len(np.unique(groups[telling & design.used.any(axis=1)]))) < MIN_UNITS:
        raise EstimationError(
            f"the {'units' if panel.clusters is None else 'clusters'} with enough complete periods"
            f"{' and a change of outcome' * spec.logit} number {count}; errors need {MIN_UNITS}"
        )
    free, absorbed = _identified(design, telling)
    own = None
    notes = panel.notes
    if spec.logit and spec.unit_slopes:
        solved, own = fit_mixed(design, free, None)
        notes += ("Unit effects and slopes are taken as Gaussian, given the units' regressors.",)
    elif spec.logit:
        solved = fit_logit(design, free)
        if still := np.count_nonzero(~telling):
            notes += (f"{still:,} units never change outcome, and do not inform the slopes.",)
    elif spec.instrumented:
        solved = fit_instrumented(design, free)
    else:
        solved = fit_linear(design, free)
    if spec.allow == "serial-correlation":
        notes += ("Intervals for a unit's own level still take its errors as uncorrelated.",)
    if absorbed:
        notes += (f"No slope for {listing(absorbed)}: the effects and other terms cover it.",)
    start = max(spec.lags, spec.treatment_lags, spec.covariate_lags * bool(panel.covariate_names))
    if lost := np.count_nonzero(~design.used[:, start:]):
        notes += (
            f"{lost:,} of {design.used[:, start:].size:,} cells lack a value or a lag"
            f"{', or are in a period of one outcome' * (spec.logit and spec.time_effects)}.",
        )
    return Estimated(design, solved, own, panel.clusters, notes)


def _identified(design: Design, telling: Array) -> tuple[Array, list[str]]:
    """Which coefficients are free, and the covariates that have none."""
    spec = design.spec
    index = design.index
    pooled = spec.logit and spec.unit_slopes  # Units then differ by a prior, and not freely.
    gram = design.gram(1.0 * design.used * (telling[:, None] | pooled))
    treatment = range(spec.time_effects, spec.time_effects + spec.treatment_lags + 1)
    # The treatment comes last, so that a covariate which repeats it does not go unnoticed.
    order = np.argsort(np.isin(range(design.size), index[treatment]), kind="stable")
    free = np.zeros(design.size, bool)
    free[order] = independent_columns(gram[np.ix_(order, order)], 1e-11 * design.used.sum())
    varies = np.count_nonzero(design.x, axis=(1, 2)) > 0
    if pooled:
        free[index[design.own]] |= design.x[design.own].any(axis=1)
    lost = [j for j, row in enumerate(index) if not free[row].any()]
    lost = [j for j in lost if j >= spec.time_effects and not (j in design.own and varies[j])]
    if needed := [design.names[j] for j in lost if j in (*treatment, *design.lag_rows)]:
        raise EstimationError(
            f"the slope of {listing(needed)} is not identified: it does not vary once the fixed "
            "effects and the covariates are taken out"
        )
    return free, [design.names[j] for j in lost]
