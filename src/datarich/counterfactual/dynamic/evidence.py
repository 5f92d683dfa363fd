"""What a wider model shows about a narrower one. Both choosing a model and checking it use this."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from datarich.core.arrays import Array
from datarich.core.errors import EstimationError
from datarich.core.results import INTERVAL
from datarich.counterfactual.dynamic.design import Design
from datarich.counterfactual.dynamic.drift import linear_trend
from datarich.counterfactual.dynamic.estimation import estimate
from datarich.counterfactual.dynamic.fitted_models import FittedModels, Summary
from datarich.counterfactual.dynamic.logit import logit_scores
from datarich.counterfactual.dynamic.specification import AHEAD, Allowed, Specification
from datarich.counterfactual.dynamic.unit_slopes import Spread, spread_between_halves
from datarich.counterfactual.materiality import FALSE_ALARMS, EffectScale
from datarich.data.panel import Panel
from datarich.panel_models.autoregression import OUTCOME, TREATMENT


@dataclass(frozen=True)
class Evidence:
    """Against a model: its `p_value`, and the `change` in the `effect_scale` if it is right.

    It is `significant` below the `level`.
    """

    p_value: float
    change: Array | float
    effect_scale: EffectScale
    level: float = FALSE_ALARMS
    term: Mapping[str, float] = field(default_factory=dict)

    @property
    def significant(self) -> bool:
        return self.p_value < self.level

    @property
    def visible(self) -> bool:
        return self.significant and self.effect_scale.visible(self.change)

    @property
    def material(self) -> bool:
        return self.significant and self.effect_scale.material(self.change)


def strongest(found: list[Evidence]) -> Evidence:
    return max(found, key=lambda each: (each.material, each.visible, -each.p_value))


def _of_term(narrow: Summary, wide: Summary, j: int, change: Array | float) -> Evidence:
    row = wide.estimates(wide.outcome.slopes[j], wide.outcome.influence[:, j]).columns()
    if np.isnan(row["se"][0]):
        raise EstimationError("other terms already cover it")
    term = {name: row[name].item() for name in INTERVAL}
    return Evidence(row["p_value"].item(), change, narrow.effect_scale, term=term)


def lead_slope(fits: FittedModels, spec: Specification) -> Evidence:
    """The next treatment has no effect yet, so its slope measures feedback or drift."""
    narrow = fits.summary(spec)
    allow = "neither" if spec.reacts else spec.allow
    wider = replace(spec, lead=True, allow=allow)
    if spec.adoption and spec.treatment_lags and not fits.attempt(wider):
        # The last period has no next one, and may be the only one with the longest lag.
        wider = replace(wider, treatment_lags=spec.treatment_lags - 1)
    wide = fits.summary(wider)
    j = wide.names.index(AHEAD)
    return _of_term(narrow, wide, j, wide.outcome.slopes[j] * np.array([1, 0]))


def next_treatment(fits: FittedModels, spec: Specification) -> Evidence:
    """A linear model measures the harm of feedback by allowing for it."""
    evidence = lead_slope(fits, spec)
    if spec.link != "linear" or spec.allow == "serial-correlation":
        return evidence
    if spec.reacts:
        return replace(evidence, change=0)
    allowing = fits.summary(replace(spec, allow="feedback"))
    return replace(evidence, change=fits.summary(spec).change_to(allowing))


def further_lag(fits: FittedModels, spec: Specification, source: int) -> Evidence:
    """Of the treatment or the outcome, in a model that has one more of both if it can."""
    wider = replace(spec, treatment_lags=spec.treatment_lags + 1)
    if spec.instrumented:  # Each lag of the treatment costs an instrument.
        wider = wider if source == TREATMENT else replace(spec, lags=spec.lags + 1)
    elif spec.link != "poisson":
        allow: Allowed = spec.allow if spec.reacts else "neither"
        wider = replace(wider, lags=spec.lags + 1, allow=allow)
    narrow = fits.summary(spec)
    wide = fits.summary(wider)
    places = wide.outcome.terms.places(source)
    evidence = _of_term(narrow, wide, places[max(places)], narrow.change_to(wide))
    if spec.allow != "serial-correlation":
        return evidence
    # Serial noise gives both lags a slope, so only a change in the effects counts.
    return replace(evidence, p_value=max(evidence.p_value, narrow.p_value_of_change(wide)))


def _spread_in_halves(panel: Panel, spec: Specification) -> Spread:
    """For the logit and for counts, whose units' own slopes cannot be fitted freely."""
    fit = estimate(panel, spec)
    design = fit.design
    beta = fit.solved.beta
    row = int(spec.time_effects)
    slope = np.isin(range(design.size), design.index[row])
    periods = np.arange(design.used.shape[1])
    early = periods <= np.median(periods[design.used.any(axis=0)])
    halves = design.only(early), design.only(~early)
    step = 1e-4

    def scores_of(half: Design, point: Array) -> Array:
        return logit_scores(half, point) if spec.logit else half.poisson.scores(point)

    scores, moved = (
        np.array([scores_of(half, point) @ slope for half in halves])
        for point in (beta, beta + step * slope)
    )
    standardised = spread_between_halves(scores, (scores - moved) / step)
    return Spread(*np.divide(standardised, design.scale[row] ** 2))


def _spread_of_own_slopes(fits: FittedModels, spec: Specification) -> Spread | None:
    """A dose that trends would take up the units' own trends, so a spread must survive them.

    Serial noise would pass for unequal slopes as well, and gets a lag of the outcome.
    """
    own = replace(spec, unit_effects=True, unit_slopes=True)
    if spec.serial_correlation and not spec.lags:
        own = replace(own, lags=1, treatment_lags=max(spec.treatment_lags, 1), allow="neither")
    spread = fits.summary(own).spread
    if spread is None or spread.p_value >= FALSE_ALARMS or spec.basis or not fits.panel.ordered:
        return spread
    trending = fits.attempt(replace(own, basis=linear_trend(fits.panel.shape[1])))
    if trending and trending.spread and trending.spread.p_value >= FALSE_ALARMS:
        return trending.spread
    return spread


def unequal_slopes(fits: FittedModels, spec: Specification) -> Evidence:
    """The change is the standard deviation of the units' slopes."""
    if spec.link == "linear":
        spread = _spread_of_own_slopes(fits, spec)
    else:
        spread = _spread_in_halves(fits.panel, spec)
    if spread is None or np.isnan(spread.p_value):
        raise EstimationError("too few units have enough periods in which their treatment differs")
    return Evidence(spread.p_value, spread.sd, fits.summary(spec).effect_scale.first())


def hausman(narrow: Summary, wide: Summary) -> Evidence:
    """Whether the treatment's slope or the outcome's persistence differs, with the same terms."""
    terms = narrow.outcome.terms
    sums = np.array([(terms.source == TREATMENT) & (terms.lag == 0), terms.source == OUTCOME]).T
    difference = (wide.outcome.slopes - narrow.outcome.slopes) @ sums
    influence = (wide.outcome.influence - narrow.outcome.influence) @ sums
    return Evidence(
        wide.p_value(difference, influence), narrow.change_to(wide), narrow.effect_scale
    )


def wider_basis(fits: FittedModels, spec: Specification) -> Evidence:
    """From adding unit effects or trends, and from the factors that the residuals show.

    A linear model stands in for the others, which take no basis.
    """
    if spec.link == "poisson":
        fits = fits.in_logs
    if spec.link != "linear":
        spec = replace(spec, link="linear", unit_slopes=False)
    narrow = fits.summary(spec)
    if not spec.unit_effects:
        return hausman(narrow, fits.summary(replace(spec, unit_effects=True)))
    bases = [] if spec.basis else [linear_trend(fits.panel.shape[1])] * fits.panel.ordered
    shown = fits.factors(spec)
    if shown.basis and not spec.learned:
        bases.append(spec.basis + shown.basis)
    elif len(shown.basis) > len(spec.basis):
        bases.append(shown.basis)
    elif shown.basis and not shown.complete:  # No more can be afforded, so did the last matter?
        bases.append(shown.smaller)
    others = (fits.attempt(replace(spec, basis=basis)) for basis in bases)
    tests = [hausman(narrow, other) for other in others if other]
    if not tests and (bases or not (shown.complete or shown.basis)):
        raise EstimationError("there are too few periods to add a vector to it")
    return strongest(tests) if tests else Evidence(np.nan, 0, narrow.effect_scale)
