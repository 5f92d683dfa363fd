"""Choosing from the data whatever the user has left unset. See docs/methods/dynamic.md."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from datarich.core.arrays import Array
from datarich.core.choices import explained
from datarich.core.errors import EstimationError
from datarich.core.inference import effective_size
from datarich.core.sandwich import MIN_CLUSTERS, cluster_sums
from datarich.core.words import number
from datarich.counterfactual.dynamic.checks import is_adopted, run_checks
from datarich.counterfactual.dynamic.drift import learn_basis, linear_trend
from datarich.counterfactual.dynamic.estimation import estimate
from datarich.counterfactual.dynamic.evidence import (
    Evidence,
    next_treatment,
    unequal_slopes,
    wider_basis,
)
from datarich.counterfactual.dynamic.feedback_or_drift import drift
from datarich.counterfactual.dynamic.fitted_models import FittedModels, Summary
from datarich.counterfactual.dynamic.specification import Allowed, Link, Specification
from datarich.data.panel import Panel
from datarich.panel_models.autoregression import OTHER, OUTCOME, TREATMENT
from datarich.panel_models.generalised import serial_correlation
from datarich.panel_models.lags import KEPT_SHARE, LEVEL, MAX_LAGS, longest_significant, most_lags
from datarich.panel_models.poisson import looks_like_counts

LAGS = {"lags": OUTCOME, "treatment_lags": TREATMENT, "covariate_lags": OTHER}
_MAX_EVENT_TIME = 24  # from which on the effect of an adoption is taken as constant
_MAX_LOGIT_LAGS = 2  # Its time doubles with each.
_PERIODS_PER_LAG = 3  # Each lag costs a period of answers.


@dataclass(frozen=True)
class Chooser:
    """The fields of a specification that are `unset` start at their simplest values."""

    fits: FittedModels
    unset: frozenset[str]

    def choose(self, stated: Specification) -> Specification:
        """The first link whose checks pass or, failing that, the first that can be fitted."""
        links, reason = self._links(stated)
        options = [self._set(stated, reason, link=link) for link in links]
        if len(options) == 1:
            return self._with_basis(options[0])
        options[1] = explained(options[1], f"the {links[0]} model fails", link=links[1])
        fitted = []
        for option in options:
            with suppress(EstimationError):
                spec = self._with_basis(option)
                self.fits.summary(spec)
                if all(check.passed is not False for check in run_checks(self.fits, spec)):
                    return spec
                fitted.append(spec)
        return [*fitted, *options][0]

    def _set(self, spec: Specification, reason: str, **values: Any) -> Specification:
        """With those of the values that the user has not stated."""
        unset = {name: value for name, value in values.items() if name in self.unset}
        return explained(spec, reason, **unset)

    def _links(self, stated: Specification) -> tuple[list[Link], str]:
        outcomes = self.fits.panel.outcomes
        if "link" not in self.unset or self.fits.panel.exposure is not None:
            return [stated.link], stated.reasons()["link"]
        if stated.allow != "neither" or stated.basis:
            return ["linear"], "what is stated needs it"
        if _binary(outcomes):
            # Between two treatments any mean is linear. Over many it may be far from that.
            on_off = _binary(self.fits.panel.treatments)
            return ["logit", "linear"] if on_off else ["logit"], "the outcome is 0 or 1"
        if not (stated.lags or stated.unit_slopes) and looks_like_counts(outcomes):
            return ["poisson", "linear"], "the outcomes are counts"
        return ["linear"], "the outcome is neither binary nor a count"

    def _with_basis(self, stated: Specification) -> Specification:
        """The first basis that leaves no visible sign of drift, or else no material one."""
        lags_unset = {"lags", "treatment_lags"} <= self.unset
        if lags_unset and not stated.reacts and is_adopted(self.fits.panel):
            return self._by_event_time(stated)
        plain = self._completed(stated)
        if "basis" not in self.unset or stated.link != "linear" or not stated.unit_effects:
            return self._set(plain, "this model takes none", basis=())
        tolerable = []
        for spec in self._bases(stated, plain):
            signs = self._found(drift, spec) if self.fits.panel.ordered else []
            checkable = signs or spec is plain or not self.fits.panel.ordered
            if not (checkable and self.fits.attempt(spec)):
                continue
            signs += self._found(wider_basis, spec)
            if not any(sign.visible for sign in signs):
                return self._set(spec, "the simplest that leaves no drift", basis=spec.basis)
            if not any(sign.material for sign in signs):
                tolerable.append(spec)
        spec = [*tolerable, plain][0]
        return self._set(spec, "none removes every sign of drift", basis=spec.basis)

    def _bases(self, stated: Specification, plain: Specification) -> Iterator[Specification]:
        yield plain
        if self.fits.panel.ordered:
            yield self._completed(replace(stated, basis=linear_trend(self.fits.panel.shape[1])))
        vectors = max(len(self.fits.factors(plain).basis), 1)
        first = self._lengthened(stated, min(self._most_lags(stated), 1))
        if not self.fits.attempt(first):  # No row has a lag if every other outcome is missing.
            first = plain
        basis = learn_basis(self.fits.panel, first, vectors)
        if basis:
            learned = explained(stated, "the residuals show factors", basis=basis, learned=True)
            spec = self._completed(learned)
            yield replace(spec, basis=learn_basis(self.fits.panel, spec, len(basis)))

    def _found(
        self, find: Callable[[FittedModels, Specification], Evidence], spec: Specification
    ) -> list[Evidence]:
        """None, if the panel is too short for the wider model."""
        with suppress(EstimationError):
            return [find(self.fits, spec)]
        return []

    def _completed(self, stated: Specification) -> Specification:
        """With its dynamics, and with a slope for each unit if theirs differ materially."""
        spec = self._with_dynamics(stated)
        if "unit_slopes" not in self.unset:
            return spec
        possible = spec.unit_effects and spec.link != "poisson"
        evidence = self._found(unequal_slopes, spec) if possible else []
        if not evidence:
            return self._set(spec, "units cannot have their own", unit_slopes=False)
        (unequal,) = evidence
        reason = f"their spread is {number(float(unequal.change), 2)} (p = {unequal.p_value:.2g})"
        if unequal.material:
            own = self._with_dynamics(explained(stated, reason, unit_slopes=True))
            if self.fits.attempt(own):
                return own
        return explained(spec, reason, unit_slopes=False)

    def _by_event_time(self, stated: Specification) -> Specification:
        """A lag of the treatment for each period since adoption that enough units show."""
        reason = "units adopt the treatment, and its effect may change with time since then"
        spec = self._set(stated, reason, adoption=True, lags=0)
        if spec.link == "linear":
            spec = self._set(spec, reason, allow="serial-correlation")
        for lags in range(_last_event_time(self.fits.panel), 0, -1):
            wider = explained(spec, reason, treatment_lags=lags)
            if self.fits.attempt(wider):
                return wider
        return explained(spec, reason, treatment_lags=0)

    def _story(self, spec: Specification) -> Allowed:
        """For a treatment that follows earlier outcomes: both, if drift can be allowed for."""
        if spec.can_drift:
            with suppress(EstimationError):
                estimate(self.fits.panel, spec.drifting)
                return "feedback-or-drift"
        return "feedback"

    def _open_lags(self, spec: Specification) -> list[str]:
        closed = {
            "lags": spec.link == "poisson",
            "covariate_lags": not self.fits.panel.covariate_names,
        }
        return [name for name in LAGS if name in self.unset and not closed.get(name)]

    def _lengthened(self, spec: Specification, lags: int) -> Specification:
        counts: dict[str, Any] = dict.fromkeys(self._open_lags(spec), lags)
        return replace(spec, **counts)

    def _most_lags(self, spec: Specification) -> int:
        panel = self.fits.panel
        if not (panel.ordered and self._open_lags(spec)) or len(panel.gaps()):
            return 0
        rows = panel.observations()
        spare = int(rows.only(rows.recorded).typical_periods) - len(spec.basis) - spec.unit_slopes
        return most_lags(spare, _PERIODS_PER_LAG, most=_MAX_LOGIT_LAGS if spec.logit else MAX_LAGS)

    def _general(self, stated: Specification) -> tuple[Specification, Summary | None]:
        """The model with the most lags that can be fitted, and with feedback if that can be."""
        complete = np.count_nonzero(~self.fits.panel.missing)
        options = [stated]
        if "allow" in self.unset and stated.link == "linear" and self.fits.panel.ordered:
            options.insert(0, replace(stated, allow="feedback"))
        for lags in range(self._most_lags(stated), -1, -1):
            for option in options:
                spec = self._lengthened(option, lags)
                fit = self.fits.attempt(spec)
                if fit and (not lags or fit.cells >= KEPT_SHARE * complete):
                    return spec, fit
        return stated, None

    def _with_dynamics(self, stated: Specification) -> Specification:
        """From the general model down: each variable's longest lag that is significant."""
        reason = "the panel has no room for it"
        unknown = dict.fromkeys(LAGS, 0) | {"allow": "neither", "serial_correlation": 0.0}
        general, fit = self._general(self._set(stated, reason, **unknown))
        if fit is None:
            return general
        spec = general
        names = self._open_lags(general)
        for name in names:
            lags = range(1, getattr(general, name) + 1)
            p_values = [min(len(names) * _p_value(fit, LAGS[name], lag), 1) for lag in lags]
            count, reason = longest_significant(p_values)
            spec = explained(spec, reason, **{name: count})
        return self._linear_dynamics(spec, general) if spec.link == "linear" else spec

    def _linear_dynamics(self, spec: Specification, general: Specification) -> Specification:
        """A short distributed lag, unless treatment follows outcomes or its effect persists.

        Outcome lags alone would take serial noise for carry-over, so each that is chosen comes with
        the same lag of the other variables. They also stay if the next treatment predicts outcomes
        without them.
        """
        if "lags" in self.unset:
            shorter = [name for name in self._open_lags(spec) if getattr(spec, name) < spec.lags]
            spec = self._set(
                spec, "as many as the outcome has", **dict.fromkeys(shorter, spec.lags)
            )
        fit = self.fits.attempt(spec)
        if fit is None:
            return general
        if fit.reaction is not None:
            feedback = _p_value_of_feedback(fit)
            reason = f"p = {feedback:.2g} that treatment ignores earlier outcomes"
            spec = self._set(
                spec, reason, allow=self._story(spec) if feedback < LEVEL else "neither"
            )
        spec = self._set(spec, "no outcome lag is left out", serial_correlation=0.0)
        if "lags" not in self.unset or not spec.lags or spec.reacts:
            return spec
        effects, gradients = fit.outcome.by_lag(spec.longest_lag)
        carry_over = fit.p_value(effects[1:], fit.outcome.influence @ gradients[1:].T)
        if carry_over < LEVEL:
            return spec
        reason = f"the noise persists, but not clearly the effect (p = {carry_over:.2g})"
        plain = self._set(spec, reason, lags=0, allow="serial-correlation")
        plain = self._set(
            plain, "a short distributed lag", **dict.fromkeys(self._open_lags(plain)[1:], 1)
        )
        serial = serial_correlation(fit.outcome.slopes[fit.outcome.terms.source == OUTCOME])
        plain = self._set(plain, "the sum of the slopes on outcome lags", serial_correlation=serial)
        contradicted = any(sign.material for sign in self._found(next_treatment, plain))
        return spec if contradicted else plain


def _p_value(fit: Summary, source: int, lag: int) -> float:
    """That the outcome has no slope on this lag of the variable."""
    chosen = (fit.outcome.terms.source == source) & (fit.outcome.terms.lag == lag)
    return fit.p_value(fit.outcome.slopes[chosen], fit.outcome.influence[:, chosen])


def _binary(values: Array) -> bool:
    return bool(np.isin(np.nan_to_num(values), (0, 1)).all())


def _p_value_of_feedback(fit: Summary) -> float:
    assert fit.reaction is not None
    lags = fit.reaction.terms.source == OUTCOME
    return fit.p_value(fit.reaction.slopes[lags], fit.reaction.influence[:, lags])


def _last_event_time(panel: Panel) -> int:
    """The last from which on the treated cells are of enough clusters, by Kish's number.

    The errors cannot see the noise of a unit that has a lag to itself, as the first to adopt does.
    """
    rows = panel.observations()
    seen_untreated = rows.by_unit(rows.treatments == 0) > 0
    cells = rows.treated & rows.complete & seen_untreated[rows.unit]
    event_times = rows.time - rows.of_units(np.where(rows.treated, rows.time, np.nan))[rows.unit]
    later = np.column_stack(
        [rows.by_unit(cells & (event_times >= time)) for time in range(_MAX_EVENT_TIME + 1)]
    )
    sizes = effective_size(cluster_sums(later, panel.clusters).T).round()
    return int(np.flatnonzero(sizes >= min(MIN_CLUSTERS, sizes[0]))[-1])
