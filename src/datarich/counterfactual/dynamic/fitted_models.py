"""Other models of the same panel, each fitted once and kept as a small summary."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from datarich.core.arrays import Array
from datarich.core.errors import EstimationError
from datarich.core.inference import Estimates
from datarich.core.sandwich import standard_errors
from datarich.counterfactual.dynamic.drift import Shown, shown_factors
from datarich.counterfactual.dynamic.estimation import Estimated, estimate
from datarich.counterfactual.dynamic.specification import Specification
from datarich.counterfactual.dynamic.unit_slopes import Spread
from datarich.counterfactual.materiality import EffectScale
from datarich.data.panel import Panel
from datarich.panel_models.autoregression import OUTCOME
from datarich.panel_models.distributed_lag import DistributedLag

_HORIZON = 10  # periods of sustained treatment, whose mean effect stands for plans that last


@dataclass(frozen=True)
class Summary:
    """The slopes of the `outcome`, and those of the treatment's `reaction` if it is modelled.

    `noise_ratio` is the variance of the outcome's errors over that of the treatment's.
    `spread` is that of the units' slopes, if they have their own. An outcome lag's slope times the
    `gain` is its effect on the index, which in a logit is the outcome's variance.
    """

    names: list[str]
    outcome: DistributedLag
    reaction: DistributedLag | None
    noise_ratio: float
    spread: Spread | None
    gain: float
    cells: int
    df: float
    horizon: int

    @classmethod
    def of(cls, fit: Estimated) -> "Summary":
        design = fit.design
        gain = 1.0
        if design.spec.logit:
            gain = np.ma.array(design.y, mask=~design.used).var(axis=1).mean()
        spread = fit.recovered.spread if design.own and not design.spec.logit else None
        parts = fit.distributed_lag, fit.reaction, fit.noise_ratio, spread, gain
        horizon = min(design.used.shape[1], _HORIZON)
        return cls(design.names, *parts, int(design.used.sum()), fit.clustering.df, horizon)

    def estimates(self, values: Array | float, influence: Array) -> Estimates:
        values = np.atleast_1d(values)
        se = standard_errors(influence.reshape(len(influence), len(values)))
        return Estimates(values, se, np.full(len(values), self.df)).only(se > 0)

    def p_value(self, values: Array | float, influence: Array) -> float:
        """That all are zero, by Bonferroni's rule."""
        adjusted = self.estimates(values, influence).columns()["p_adjusted"]
        return float(np.nan_to_num(adjusted, nan=1).min(initial=1))

    @cached_property
    def _effects(self) -> tuple[Array, Array]:
        """The effect in the period of treatment and the mean effect while it is sustained, with the
        clusters' shares of their errors.
        """
        lag = self.outcome
        gains = np.where(lag.terms.source == OUTCOME, self.gain, 1)
        lag = replace(lag, slopes=lag.slopes * gains, influence=lag.influence * gains)
        weights = np.array([np.eye(self.horizon)[0], np.arange(self.horizon, 0, -1) / self.horizon])
        effects, gradients = lag.by_lag(self.horizon - 1)
        return weights @ effects, lag.influence @ (weights @ gradients).T

    @cached_property
    def effect_scale(self) -> EffectScale:
        effects, influence = self._effects
        return EffectScale(effects, standard_errors(influence), self.cells)

    def change_to(self, other: "Summary") -> Array:
        return other.effect_scale.effects - self.effect_scale.effects

    def p_value_of_change(self, other: "Summary") -> float:
        """Hausman's, that the two models have the same effects."""
        return self.p_value(self.change_to(other), other._effects[1] - self._effects[1])


@dataclass
class FittedModels:
    panel: Panel
    _summaries: dict[Specification, Summary | str] = field(default_factory=dict)
    _factors: dict[Specification, Shown] = field(default_factory=dict)

    def summary(self, spec: Specification) -> Summary:
        """It is an `EstimationError` if the model cannot be fitted."""
        if spec.reacts:  # Terms are chosen and checked under feedback, whose fit is more precise.
            spec = replace(spec, allow="feedback")
        if spec not in self._summaries:
            try:
                self._summaries[spec] = Summary.of(estimate(self.panel, spec))
            except EstimationError as error:
                self._summaries[spec] = str(error)
        summary = self._summaries[spec]
        if isinstance(summary, str):
            raise EstimationError(summary)
        return summary

    def attempt(self, spec: Specification) -> Summary | None:
        try:
            return self.summary(spec)
        except EstimationError:
            return None

    def factors(self, spec: Specification) -> Shown:
        """Those beside the first lags of `spec`. Further ones can imitate a factor."""
        lags = Specification(
            lags=min(spec.lags, 1),
            treatment_lags=min(spec.treatment_lags, 1),
            covariate_lags=min(spec.covariate_lags, 1),
        )
        if lags not in self._factors:
            self._factors[lags] = shown_factors(self.panel, lags)
        return self._factors[lags]

    @cached_property
    def in_logs(self) -> "FittedModels":
        """For log(1 + count), whose linear models stand in for Poisson ones."""
        panel = self.panel.with_treatments(self.panel.treatments)
        panel.outcomes = np.log1p(panel.outcomes)
        if panel.exposure is not None:
            panel.outcomes = panel.outcomes - np.log(np.where(panel.missing, 1, panel.exposure))
            panel.exposure = None
        return FittedModels(panel)
