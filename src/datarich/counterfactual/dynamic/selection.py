"""Choosing from the data whatever the user has left unset."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from datarich.core.arrays import Array
from datarich.core.errors import EstimationError
from datarich.counterfactual.dynamic.candidates import Candidates, Summary
from datarich.counterfactual.dynamic.checks import run_checks
from datarich.counterfactual.dynamic.drift import learn_basis, linear_trend
from datarich.counterfactual.dynamic.evidence import Evidence, unequal_slopes, wider_basis
from datarich.counterfactual.dynamic.feedback_or_drift import drift
from datarich.counterfactual.dynamic.poisson import looks_like_counts
from datarich.counterfactual.dynamic.specification import Link, Specification
from datarich.counterfactual.materiality import FALSE_ALARMS
from datarich.panel_models.autoregression import OTHER, OUTCOME, TREATMENT

LAGS = {"lags": OUTCOME, "treatment_lags": TREATMENT, "covariate_lags": OTHER}
_MOST_LAGS = {"linear": 6, "poisson": 6, "logit": 2}  # A logit's time doubles with each.
_PERIODS_PER_LAG = 3  # Each lag costs a period of answers.
_CHEAP_SHARE = 0.1  # of the periods, up to which a significant lag is kept even if it moves little
_KEPT_SHARE = 0.5  # of the complete cells, which must have every lag
_FEEDBACK_LEVEL = 0.1  # Allowing for feedback that is not there costs almost nothing.


@dataclass(frozen=True)
class Search:
    """The fields of a specification that are `unset` start at their simplest values."""

    fits: Candidates
    unset: frozenset[str]

    def choose(self, stated: Specification) -> Specification:
        """The first link whose checks pass or, failing that, the first that can be fitted."""
        links = self._links(stated)
        if len(links) == 1:
            return self._with_basis(replace(stated, link=links[0]))
        fitted = []
        for link in links:
            with suppress(EstimationError):
                spec = self._with_basis(replace(stated, link=link))
                self.fits.summary(spec)
                if all(check.passed is not False for check in run_checks(self.fits, spec)):
                    return spec
                fitted.append(spec)
        return fitted[0] if fitted else replace(stated, link=links[0])

    def _links(self, stated: Specification) -> list[Link]:
        outcomes = self.fits.panel.outcomes
        if "link" not in self.unset:
            return [stated.link]
        if stated.allow != "neither" or stated.basis:
            return ["linear"]
        # Between two treatments any mean is linear. Over a range of doses it may be far from it.
        on_off = _binary(self.fits.panel.treatments)
        if _binary(outcomes):
            return ["logit", "linear"] if on_off else ["logit"]
        if not (stated.lags or stated.unit_slopes) and looks_like_counts(outcomes):
            return ["poisson", "linear"]
        return ["linear"]

    def _with_basis(self, stated: Specification) -> Specification:
        """The first basis that leaves no visible sign of drift, or else no material one."""
        plain = self._completed(stated)
        if "basis" not in self.unset or stated.link != "linear" or not stated.unit_effects:
            return plain
        tolerable = []
        for spec in self._bases(stated, plain):
            signs = self._found(drift, spec)
            checkable = signs or spec is plain or not self.fits.panel.ordered
            if checkable and self.fits.attempt(spec):
                signs += self._found(wider_basis, spec)
                if not any(sign.visible for sign in signs):
                    return spec
                tolerable += [] if any(sign.material for sign in signs) else [spec]
        return [*tolerable, plain][0]

    def _bases(self, stated: Specification, plain: Specification) -> Iterator[Specification]:
        yield plain
        if self.fits.panel.ordered:
            yield self._completed(replace(stated, basis=linear_trend(self.fits.panel.shape[1])))
        vectors = max(len(self.fits.factors(plain).basis), 1)
        first = self._lengthened(stated, min(self._most_lags(stated), 1))
        if basis := learn_basis(self.fits.panel, first, vectors):
            yield self._completed(replace(stated, basis=basis, learned=True))

    def _found(
        self, find: Callable[[Candidates, Specification], Evidence], spec: Specification
    ) -> list[Evidence]:
        """None, if the panel is too short for the wider model."""
        with suppress(EstimationError):
            return [find(self.fits, spec)] if self.fits.panel.ordered or find is not drift else []
        return []

    def _completed(self, stated: Specification) -> Specification:
        """With its lags, slopes and feedback, all chosen while feedback is allowed for."""
        linear = stated.link == "linear"
        feedback = "allow" in self.unset and linear and self.fits.panel.ordered
        spec = replace(stated, allow="feedback") if feedback else stated
        if feedback and not self.fits.attempt(self._lengthened(spec, self._most_lags(spec) > 0)):
            return Search(self.fits, self.unset - {"allow"})._completed(stated)
        spec = self._with_lags(spec)
        if spec.learned:
            spec = replace(spec, basis=learn_basis(self.fits.panel, spec, len(spec.basis)))
        free = "unit_slopes" in self.unset and spec.unit_effects and spec.link != "poisson"
        if (
            free
            and not spec.unit_slopes
            and any(e.material for e in self._found(unequal_slopes, spec))
        ):
            own = self._completed(replace(stated, unit_slopes=True))
            if self.fits.attempt(own):
                return own
        if feedback and not _shows_feedback(self.fits.attempt(spec)):
            return replace(spec, allow="neither")
        return spec

    def _open_lags(self, spec: Specification) -> list[str]:
        closed = {
            "lags": spec.link == "poisson",
            "covariate_lags": not self.fits.panel.covariate_names,
        }
        return [name for name in LAGS if name in self.unset and not closed.get(name)]

    def _lengthened(self, spec: Specification, lags: int) -> Specification:
        return replace(spec, **dict.fromkeys(self._open_lags(spec), int(lags)))  # type: ignore[arg-type]

    def _most_lags(self, spec: Specification) -> int:
        panel = self.fits.panel
        if not (panel.ordered and self._open_lags(spec)) or len(panel.gaps()):
            return 0
        periods = (~panel.missing).sum(axis=1)
        typical = int(np.median(periods.repeat(periods))) - len(spec.basis) - spec.unit_slopes
        return min(max(typical, 0) // _PERIODS_PER_LAG, _MOST_LAGS[spec.link])

    def _with_lags(self, spec: Specification) -> Specification:
        """Add a lag of every variable while that matters, then drop the insignificant ones."""
        complete = np.count_nonzero(~self.fits.panel.missing)
        sources = [LAGS[name] for name in self._open_lags(spec)]
        fit = None
        for lags in range(1, self._most_lags(spec) + 1):
            wider = self._lengthened(spec, lags)
            found = self.fits.attempt(wider)
            if not found or found.cells < _KEPT_SHARE * complete:
                break
            lag = found.outcome
            last = (lag.terms.lag == lags) & np.isin(lag.terms.source, sources)
            shown = found.p_value(lag.slopes[last], lag.influence[:, last]) < FALSE_ALARMS
            cheap = lags <= _CHEAP_SHARE * lag.periods
            if fit and not (shown and (cheap or fit.yardstick.visible(fit.change_to(found)))):
                break
            spec = wider
            fit = found
        if not fit:
            return spec
        spec = _pruned(spec, fit, self._open_lags(spec))
        if "lags" not in self.unset or not 1 < spec.lags < self._most_lags(spec):
            return spec
        # Noise in the outcome calls for endless lags, of which the next is too small to test.
        needed = {
            name: getattr(spec, name) + 1 for name in self._open_lags(spec) if getattr(spec, name)
        }
        spare = replace(spec, **needed)
        found = self.fits.attempt(spare)
        return spare if found and found.cells >= _KEPT_SHARE * complete else spec


def _binary(values: Array) -> bool:
    return bool(np.isin(np.nan_to_num(values), (0, 1)).all())


def _pruned(spec: Specification, fit: Summary, names: list[str]) -> Specification:
    """Backward elimination of each variable's longest lag, with the others adjusted to its loss."""
    terms = fit.outcome.terms
    slopes = fit.outcome.slopes
    influence = fit.outcome.influence
    counts = {name: getattr(spec, name) for name in names}
    while lasts := {
        name: (terms.source == LAGS[name]) & (terms.lag == count)
        for name, count in counts.items()
        if count
    }:
        p_values = {n: fit.p_value(slopes[last], influence[:, last]) for n, last in lasts.items()}
        weakest = max(p_values, key=p_values.__getitem__)
        if p_values[weakest] < FALSE_ALARMS:
            break
        dropped = influence[:, lasts[weakest]]
        gain = np.linalg.lstsq(dropped, influence)[0]
        slopes = slopes - slopes[lasts[weakest]] @ gain
        influence = influence - dropped @ gain
        counts[weakest] -= 1
    return replace(spec, **counts)


def _shows_feedback(fit: Summary | None) -> bool:
    if fit is None or fit.reaction is None:
        return False
    lags = fit.reaction.terms.source == OUTCOME
    return fit.p_value(fit.reaction.slopes[lags], fit.reaction.influence[:, lags]) < _FEEDBACK_LEVEL
