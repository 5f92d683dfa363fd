"""Checks of the simultaneous model that the order of time allows, by dynamic models of its data.

Links between neighbours let a later intervention move an earlier outcome. In time that cannot
happen, so it is feedback or drift that has passed for links.
"""

from dataclasses import replace
from functools import partial
from statistics import NormalDist

import numpy as np
import pandas as pd

from datarich.core.arrays import Array
from datarich.core.results import Check
from datarich.counterfactual.dynamic.checks import adoption, drift_check, judged, run_checks
from datarich.counterfactual.dynamic.choose import LAGS, Chooser
from datarich.counterfactual.dynamic.drift import beyond_constant
from datarich.counterfactual.dynamic.evidence import Evidence, lead_slope, unequal_slopes
from datarich.counterfactual.dynamic.fitted_models import FittedModels
from datarich.counterfactual.dynamic.specification import AHEAD, Specification
from datarich.counterfactual.materiality import FALSE_ALARMS, EffectScale
from datarich.counterfactual.simultaneous.checks import total_effect
from datarich.counterfactual.simultaneous.shared_terms import Coefficients
from datarich.counterfactual.simultaneous.sparse_search import SparseSearch
from datarich.data.io.periods import positions_as_given
from datarich.data.io.timelines import timelines
from datarich.data.panel import Panel
from datarich.panel_models.autoregression import OUTCOME

_MOST_CELLS = 50_000  # in which whatever is material shows, and a dozen fits take a second
# The models disagree on less evidence if they differ by a large share of the effect.
_LIKELY = 0.05
_LARGE_SHARE = 0.5
_LIKELY_Z = 2
_LEAST_CORRELATION = 0.04  # summed over two lags; a smaller one biases an effect by under a tenth
_NOT_TIME = "If the outcomes are not periods, pass ordered=False"


def labelled_as_periods(labels: pd.Index) -> bool:
    numbered = isinstance(labels, pd.RangeIndex) and labels.start == 0
    return not numbered and bool(timelines(labels)) and positions_as_given(labels) is not None


class TimeOrder:
    """For (units, periods) arrays. The order is `certain`, or is only that of the columns.

    The user has stated that outcomes so many periods apart have `links`.
    """

    def __init__(self, y: Array, a: Array, v: Array, certain: bool, links: int) -> None:
        units, periods = y.shape
        some = np.random.default_rng(0).permutation(units)[: max(_MOST_CELLS // periods, 200)]
        layers = (
            np.hsplit(v[some], v.shape[1] // periods) if v.size and not v.shape[1] % periods else []
        )
        covariates = {str(number): layer for number, layer in enumerate(layers)}
        self._fits = FittedModels(Panel(y[some], a[some], covariates=covariates))
        self._never_backward = certain and not links
        self._certain = certain
        self._links = links

    def _dynamic(self, basis: Array | None) -> Specification:
        vectors = () if basis is None else beyond_constant(basis)
        return Specification(lags=1, treatment_lags=1, covariate_lags=1, basis=vectors)

    def _suspect(self, basis: Array | None) -> bool:
        """Feedback and drift both make neighbouring interventions correlated within a unit.

        If they are not, and the order is in doubt, links explain the data better than time does.
        """
        a = self._fits.panel.treatments
        vectors = np.column_stack([np.ones(a.shape[1]), *self._dynamic(basis).basis])
        rest = np.eye(a.shape[1]) - vectors @ np.linalg.pinv(vectors)
        residuals = (a - a.mean(axis=0)) / a.std(axis=0).clip(min=1e-300) @ rest
        near = np.eye(len(rest), k=1) + np.eye(len(rest), k=2)
        squares = np.vecdot(residuals, residuals)
        chance = (near * rest).sum() / max(np.trace(rest), 1)
        products = np.vecdot(residuals @ near, residuals) - chance * squares
        least = max(_LIKELY_Z * np.linalg.norm(products), _LEAST_CORRELATION * squares.sum())
        return self._certain or bool(abs(products.sum()) > least)

    def _lead(self, basis: Array | None, backward: bool = False, forward: bool = False) -> Check:
        """The fit has interventions act directly `backward` or `forward` by a period.

        A network has both, and a chain has neither.
        """

        def lead() -> Evidence:
            evidence = lead_slope(self._fits, self._dynamic(basis))
            counts = self._never_backward or (backward and (not forward or self._suspect(basis)))
            return evidence if counts else replace(evidence, change=0)

        meaning = (
            "later treatments predict earlier outcomes, so treatment reacts to outcomes or follows "
            "a confounder that drifts; the dynamic model (fit_dynamic_panel) allows for feedback. "
            + _NOT_TIME
        )
        return judged(AHEAD, meaning, lead)

    def _drift(self, basis: Array | None) -> list[Check]:
        sought = self._links < 2 and self._suspect(basis)
        return [drift_check(self._fits, self._dynamic(basis))] if sought else []

    def learn_basis(self) -> Array | None:
        """One that takes out all sign of drift, and leaves no need for lags."""
        if all(c.passed is not False for c in [self._lead(None), *self._drift(None)]):
            return None
        spec = Chooser(self._fits, frozenset({"basis"})).choose(Specification())
        if not spec.basis or any(c.passed is False for c in run_checks(self._fits, spec)):
            return None
        return np.column_stack([np.ones(len(spec.basis[0])), *spec.basis])

    def _agreement(self, basis: Array | None, search: SparseSearch, fit: Coefficients) -> Evidence:
        """In the mean effect of raising every intervention by one, and in having one for all."""
        stated = Specification(basis=self._dynamic(basis).basis)
        unset = frozenset({*LAGS, "unit_slopes"})
        spec = Chooser(self._fits, unset).choose(stated)
        if spec.unit_slopes:
            return unequal_slopes(self._fits, replace(spec, unit_slopes=False))
        dynamic = self._fits.summary(spec)
        periods = search.variables.p_y
        by_lag, gradients = dynamic.outcome.by_lag(periods - 1)
        shares = np.arange(periods, 0, -1) / periods
        total, gradient = total_effect(search.model(fit), natural=True)
        own = slice(len(gradient))
        se = max(
            np.linalg.norm(dynamic.outcome.influence @ (shares @ gradients)),
            np.sqrt(gradient @ search.uncertainty(fit)[0][own, own] @ gradient) / periods,
        )
        change = total / periods - shares @ by_lag
        effect_scale = EffectScale(np.array([shares @ by_lag]), np.array([se]), dynamic.cells)
        level = _LIKELY if abs(change) > _LARGE_SHARE * abs(shares @ by_lag) else FALSE_ALARMS
        return Evidence(2 * NormalDist().cdf(-float(abs(change) / se)), change, effect_scale, level)

    def _memory(self, basis: Array | None) -> Check:
        """Whether discrete outcomes are free of the one before, beside the unit's own terms."""
        meaning = (
            "discrete outcomes follow their own past, which links that act both ways misstate; "
            "use the dynamic model (fit_dynamic_panel), which has a logit. " + _NOT_TIME
        )
        fit = self._fits.attempt(self._dynamic(basis))
        if fit is None:
            return Check("memory", meaning, None, note="the dynamic model cannot be fitted")
        lag = fit.outcome
        last = lag.terms.source == OUTCOME
        p_value = fit.p_value(lag.slopes[last], lag.influence[:, last])
        return Check("memory", meaning, bool(p_value >= _LIKELY), p_value)

    def checks(self, basis: Array | None, search: SparseSearch, fit: Coefficients) -> list[Check]:
        lead = self._lead(basis, _acts(search, fit, 1), _acts(search, fit, -1))
        checks = [lead, *self._drift(basis), adoption(self._fits.panel)]
        gaussian = not any(where.bounded for where in search.variables.ranges)
        in_time = lead.p_value >= FALSE_ALARMS and (self._certain or _links_follow_order(search))
        if gaussian and in_time and search.model(fit).proper:
            meaning = (
                "nothing acts backward in time, yet the dynamic model (fit_dynamic_panel) finds "
                "another effect, or one for each unit; use that. " + _NOT_TIME
            )
            agreement = partial(self._agreement, basis, search, fit)
            checks.append(judged("effect over time", meaning, agreement))
        if in_time and any(where.levels for where in search.variables.ranges):
            checks.append(self._memory(basis))
        return checks


def _links_follow_order(search: SparseSearch) -> bool:
    """Whether there are none, or most neighbouring outcomes have one."""
    links = (search.pattern.kept | search.found[:, :-1])[:, : search.variables.p_y]
    return bool(not np.triu(links, 1).any() or np.diag(links, 1).mean() > 0.5)


def _acts(search: SparseSearch, fit: Coefficients, ahead: int) -> bool:
    """Whether interventions so many periods ahead touch outcomes, or should by their score."""
    p = search.variables.p_y
    t = np.arange(max(-ahead, 0), p - max(ahead, 0))
    if any(rows[0] in t and rows[1] == p + rows[0] + ahead for rows in fit.terms):
        return True
    scores = (fit.residuals[t] * search.variables.values[p + t + ahead]).sum(axis=0)
    return 2 * NormalDist().cdf(-float(abs(scores.sum()) / np.linalg.norm(scores))) < FALSE_ALARMS
