"""Estimating a dynamic model: what the data identify, and which estimator runs."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from datarich.core.arrays import Array
from datarich.core.errors import EstimationError, listing
from datarich.core.inference import Estimates
from datarich.core.linear import independent_columns
from datarich.core.sandwich import MIN_CLUSTERS, Clustering, standard_errors
from datarich.core.words import number
from datarich.counterfactual.dynamic import unit_terms
from datarich.counterfactual.dynamic.design import Design
from datarich.counterfactual.dynamic.instruments import (
    fit_drifting,
    fit_generalised,
    fit_instrumented,
)
from datarich.counterfactual.dynamic.linear import fit_linear
from datarich.counterfactual.dynamic.logit import fit_logit, informative
from datarich.counterfactual.dynamic.mixed_logit import OwnTerms, fit_mixed
from datarich.counterfactual.dynamic.specification import Specification
from datarich.counterfactual.dynamic.within import Within
from datarich.data.panel import Panel
from datarich.panel_models.distributed_lag import DistributedLag
from datarich.panel_models.equations import Solved

MIN_UNITS = 2  # A slope beside period effects compares units.
_FEW_UNITS = 30  # With more, their leverages add under 2% to a standard error.
_ABSORBED = 1e-11  # what is left of a standardised regressor's mean square if others cover it


@dataclass(frozen=True)
class Estimated:
    """`own` holds the units' terms if the estimator found them along with the coefficients.

    With feedback, `reaction` is the treatment's equation, `noise_ratio` is the variance of the
    outcome's errors over that of its own, and `unit_offsets` undo the bias in the units' slopes.
    """

    design: Design
    solved: Solved
    clusters: Array | None
    notes: tuple[str, ...] = ()
    own: OwnTerms | None = None
    reaction: DistributedLag | None = None
    noise_ratio: float = np.nan
    unit_offsets: Array | float = 0.0

    @cached_property
    def recovered(self) -> unit_terms.Recovered:
        design = self.design
        if not design.spec.unit_effects:
            return unit_terms.no_terms(design)
        if design.spec.logit:
            return unit_terms.logit_terms(design, self.solved, self.own)
        if design.spec.link == "poisson":
            return unit_terms.poisson_terms(design, self.solved)
        return unit_terms.linear_terms(design, self.solved, self.unit_offsets)

    @cached_property
    def clustering(self) -> Clustering:
        """A unit's weight is its treatment's variation or, with a slope of its own, the same."""
        design = self.design
        treatment = design.x[int(design.spec.time_effects)]
        weights = (treatment**2).sum(axis=1)
        if design.spec.unit_effects:
            weights -= treatment.sum(axis=1) ** 2 / design.used.sum(axis=1).clip(min=1)
        weights = 1.0 * (weights > 1e-9) if design.own else weights.clip(min=0)
        clusters = self.clusters
        if clusters is None and len(weights) < _FEW_UNITS:
            clusters = np.arange(len(weights))
        return Clustering.of(weights, clusters)

    @property
    def few_clusters(self) -> bool:
        """Whether too few inform the treatment's slope to give it a standard error."""
        influence = self.clustering.totals(np.abs(self.solved.influence).sum(axis=1, keepdims=True))
        return bool(np.count_nonzero(influence) < MIN_CLUSTERS)

    @cached_property
    def natural(self) -> tuple[Array, Array, Array]:
        """The coefficients, the clusters' shares in their errors, and which are known."""
        freely = self.design.own and not self.design.spec.logit
        recovered = self.recovered if freely else None
        values, scores, known = unit_terms.coefficients(self.design, self.solved, recovered)
        return values, self.clustering.totals(scores), known

    def coefficients(self, chosen: Iterable[int]) -> Estimates:
        """In natural units, and NaN for those that other terms cover."""
        values, totals, _ = self.natural
        chosen = list(chosen)
        df = np.full(len(chosen), self.clustering.df)
        estimates = Estimates(values[chosen], standard_errors(totals[:, chosen]), df)
        return estimates.only(self.known[chosen])

    @property
    def known(self) -> Array:
        """Which coefficients are known, each apart from the others."""
        design = self.design
        return self.natural[2] & ~np.isin(range(design.size), design.index[design.unseen])

    @cached_property
    def distributed_lag(self) -> DistributedLag:
        """Each regressor's slope, averaged over the periods in which it is known."""
        design = self.design
        values, totals, known = self.natural
        averaging = np.zeros((design.size, len(design.index)))
        averaging[design.index, np.arange(len(design.index))[:, None]] = known[design.index]
        averaging /= averaging.sum(axis=0).clip(min=1)
        counts = design.used.sum(axis=1)
        periods = float(np.median(counts.repeat(counts)))
        return DistributedLag(design.terms, values @ averaging, totals @ averaging, periods)


def estimate(panel: Panel, spec: Specification) -> Estimated:
    design = Design.of(panel, spec)
    telling = _telling(design)
    free, absorbed = _identified(design, telling)
    notes = _left_out(design, absorbed)
    estimated = partial(Estimated, design, clusters=panel.clusters)
    if spec.logit and spec.unit_slopes:
        solved, own = fit_mixed(design, free, None)
        assumed = "Unit effects and slopes are taken as Gaussian, given the units' regressors."
        return estimated(solved, notes=(assumed, *notes), own=own)
    if spec.link != "linear":
        still = np.count_nonzero(~telling)
        if still:
            which = "never change outcome" if spec.logit else "have no count, or a single period"
            notes = (f"Units that {which} ({still:,}) do not inform the slopes.", *notes)
        solved = fit_logit(design, free) if spec.logit else design.poisson.fit(free)
        return estimated(solved, notes=notes)
    equations = [Within(design, free)]
    if spec.allow == "serial-correlation":
        notes += ("Intervals for a unit's own level still take its errors as uncorrelated.",)
    if spec.allow == "drift":
        return estimated(fit_drifting(equations[0], panel), notes=notes)
    if spec.instrumented:
        solved, strength = fit_instrumented(equations[0])
        return estimated(
            solved, notes=(f"The instruments' first-stage F is {number(strength)}.", *notes)
        )
    if spec.serial_correlation and not spec.lags and not spec.reacts:
        return estimated(fit_generalised(equations[0], spec.serial_correlation), notes=notes)
    if not spec.reacts:
        return estimated(fit_linear(equations).solved[0], notes=notes)
    second = Design.of(panel, spec.reaction)
    _telling(second)
    free = independent_columns(second.plain_gram, _ABSORBED * second.used.sum())
    equations.append(Within(second, free))
    (solved, reaction), offsets = fit_linear(equations)
    ratio = equations[0].noise / equations[1].noise
    slopes = Estimated(second, reaction, panel.clusters).distributed_lag
    return estimated(solved, notes=notes, reaction=slopes, noise_ratio=ratio, unit_offsets=offsets)


def _telling(design: Design) -> Array:
    """The units that inform the slopes. It is an error if they are too few."""
    spec = design.spec
    telling = informative(design) if spec.logit else design.used.sum(axis=1) > design.z.shape[2]
    if spec.link == "poisson" and spec.unit_effects:
        telling &= np.vecdot(design.y, design.used) > 0
    count = np.count_nonzero(telling & design.used.any(axis=1))
    if count < MIN_UNITS:
        changing = " and a change of outcome" if spec.logit else ""
        raise EstimationError(
            "the units with enough complete periods"
            f"{changing} number {count}; a slope needs {MIN_UNITS}"
        )
    return telling


def _left_out(design: Design, absorbed: list[str]) -> tuple[str, ...]:
    notes = []
    if absorbed:
        notes.append(f"No slope for {listing(absorbed)}: the effects and other terms cover it.")
    if design.unseen:
        times = listing(design.terms.lag[design.unseen].tolist())
        notes.append(
            f"No outcome is seen at some periods since adoption ({times}), so the effect then is "
            "not known. The slopes of that lag and the next are known only in sum."
        )
    cells = design.used[:, design.spec.longest_lag :]
    lost = np.count_nonzero(~cells)
    if lost:
        uniform = design.spec.link != "linear" and design.spec.time_effects
        notes.append(
            f"{lost:,} of {cells.size:,} cells lack a value or a lag"
            f"{', or are in a period of one outcome' if uniform else ''}."
        )
    return tuple(notes)


def _identified(design: Design, telling: Array) -> tuple[Array, list[str]]:
    """Which coefficients are free, and the covariates that have none."""
    spec = design.spec
    index = design.index
    pooled = spec.logit and spec.unit_slopes  # Units then differ by a prior, and not freely.
    whole = pooled or spec.link == "linear"  # In a linear model, other units add only zeros.
    gram = design.plain_gram if whole else design.gram(1.0 * design.used * telling[:, None])
    treatment = range(spec.time_effects, spec.time_effects + spec.treatment_lags + 1)
    # The treatment comes last, so that a covariate which repeats it does not go unnoticed.
    order = np.argsort(np.isin(range(design.size), index[treatment]), kind="stable")
    free = np.zeros(design.size, bool)
    free[order] = independent_columns(gram[np.ix_(order, order)], _ABSORBED * design.used.sum())
    varies = np.count_nonzero(design.x, axis=(1, 2)) > 0
    if pooled:
        free[index[design.own]] |= design.x[design.own].any(axis=1)
    lost = [j for j, row in enumerate(index) if not free[row].any()]
    lost = [j for j in lost if j >= spec.time_effects and not (j in design.own and varies[j])]
    lost = [j for j in lost if j - 1 not in design.unseen]
    needed = [design.names[j] for j in lost if j in (*treatment, *design.lag_rows)]
    if needed:
        raise EstimationError(
            f"the slope of {listing(needed)} is not identified: it does not vary once the fixed "
            "effects and the covariates are taken out"
        )
    return free, [design.names[j] for j in lost]
