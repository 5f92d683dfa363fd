"""An additive estimator under a log link, with its tables in the outcome's units.

Let b be the common log ratio, m a cell's mean without treatment, and u the linear estimator's
excess over b for a row of a table. That row's effect is the mean over its cells of

    y (1 - exp(-b a)) + m a u        where they are treated,
    y (exp(b) - 1) + m exp(b) u      where they are not,

over the mean of a. The outcomes y are taken as observed, so all error is in u. A dose that moves
has the mean slope, (b + u) times the mean outcome.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd

from datarich.core.arrays import Array, ratio
from datarich.data.observations import Observations
from datarich.effects import registry
from datarich.effects.arms import stacked
from datarich.effects.cells import Estimand
from datarich.effects.estimates import EventStudy, Gaps, Request, Rows
from datarich.effects.estimator import Estimator, Problem, Record
from datarich.effects.ratios.working import Working
from datarich.effects.scales import NEGLIGIBLE
from datarich.effects.specification import FactorAdjustment
from datarich.effects.staggered.treated import TreatedCells

_NO_COUNTS = "the untreated cells have no count to measure an error by"
_ADDITIVE_DETAILS = "oi", "ipw", "fixed_effects"


def _linear(name: str) -> Any:
    """An attribute that is the linear estimator's."""
    return property(attrgetter(f"linear.{name}"))


class LogLink(Estimator):
    scale = "ratio"
    adoption = _linear("adoption")
    adopters = _linear("adopters")
    always_treated = _linear("always_treated")
    averaged = _linear("averaged")
    carries_over = _linear("carries_over")
    control_weights = _linear("control_weights")
    covariates_used = _linear("covariates_used")
    earlier_leads = _linear("earlier_leads")
    estimand = _linear("estimand")
    estimands = _linear("estimands")
    given_past = _linear("given_past")
    horizon = _linear("horizon")
    lags = _linear("lags")
    notes = _linear("notes")
    other_ranks = _linear("other_ranks")
    placebo = _linear("placebo")
    placebos = _linear("placebos")
    propensity = _linear("propensity")
    ranks = _linear("ranks")
    specification = _linear("specification")
    trend_response = _linear("trend_response")

    def __init__(self, problem: Problem, spec: FactorAdjustment) -> None:
        super().__init__(problem, spec)
        self.working = Working.of(problem, spec.rank, spec.lags)
        self.linear = registry.estimator(str(spec.estimator))(self.working.problem, spec)

    @property
    def title(self) -> str:  # type: ignore[override]
        return f"{self.linear.title}, with a log link"

    def record(self, estimand: Estimand) -> Record:
        record = self.linear.record(estimand)
        assumption = record.assumption.replace("parallel trends", "parallel trends in the log mean")
        exposure = (
            self.problem.panel.exposure_name if self.problem.rows.exposure is not None else ""
        )
        link = (
            "The model is for the logarithm of the outcome's mean"
            + (f", with {exposure} as the exposure" if exposure else "")
            + ". We fitted it by Poisson pseudo-likelihood, with errors that allow for any "
            "dispersion (Wooldridge, 1999)."
        )
        choices = record.choices if exposure else {"link": "log"} | record.choices
        method = f"{record.method} {link}"
        return replace(record, method=method, assumption=assumption, choices=choices)

    @cached_property
    def _treated(self) -> TreatedCells:
        cells = TreatedCells(self.working.rows, self.adoption)
        cells.known = self.averaged(cells.treated)
        return cells

    def _places(self, rows: Observations) -> Array:
        """Of these cells among the working rows, or of the next if they are not there."""
        own, theirs = (r.unit * r.shape[1] + r.time for r in (self.working.rows, rows))
        return np.searchsorted(own, theirs).clip(max=len(own) - 1)

    def _cells(self, request: Request) -> tuple[Array, Array, Array]:
        """The places of the cells that a table averages, their rows in it, and their weights."""
        rows = self.working.rows
        if self.adoption is not None and request.estimand == "att":
            averages = self._treated.averages(request)
            return self._places(self._treated.treated), averages.groups, averages.weights
        target = request.subset(rows) & (rows.treated | (request.estimand != "att"))
        if self.problem.design == "doses":
            target = request.subset(rows)
        if request.estimand == "switchers":
            target &= rows.changing[rows.unit]
        groups = {"unit": rows.unit, "measurement": rows.time}.get(request.by, 0 * rows.unit)
        weights = rows.weighted(target)
        return np.arange(len(rows)), groups, ratio(weights, np.bincount(groups, weights)[groups], 0)

    def _in_outcomes(self, found: Rows, request: Request, arm: int = 0) -> Rows:
        """Where arms switch, b is that of the one `arm`, or else of the mix in each row."""
        working = self.working
        places, groups, weights = self._cells(request)
        count = len(found.refusals)

        def mean(values: Array) -> Array:
            return np.bincount(groups, weights * values[places], count)[:count]

        step = self.problem.step
        b: Array | float = working.ratio
        y = working.model.rows.outcomes
        a = working.rows.treatments
        m = working.untreated
        if working.rows.arms is not None and self.problem.design == "switching":
            a = np.where(working.rows.arms == arm, 1.0, 0.0) if arm else a
            mixes = ratio(mean(a * np.exp(working.own)), mean(a), empty=np.exp(working.ratio))
            b = np.log(mixes)[groups]
        se = found.estimates.se / working.level
        excess = found.estimates.estimate * step / working.level - working.common
        if self.problem.design == "doses":
            effects = mean(y) * (b + excess)
            slopes = mean(y)
            details = {"log_ratio": b + excess, "log_ratio_se": se}
        else:
            logs = np.where(a == 0, b, working.own)
            without = y * np.exp(-working.own)
            slopes = mean(m * np.where(a == 0, np.exp(b), a))
            effects = mean(without * np.expm1(logs)) + slopes * excess
            base = mean(without) - mean(m * a) * excess
            baseless = (base <= NEGLIGIBLE * mean(y)) & (mean(y) > 0)
            base = np.where(base > NEGLIGIBLE * mean(y), base, np.nan)
            shares = np.where(effects / base > NEGLIGIBLE - 1, effects / base, np.nan)
            per_dose = mean(np.ones(len(y)))
            details = {
                "log_ratio": np.log1p(shares) * per_dose / step,
                "log_ratio_se": se * mean(m * np.where(a == 0, 1, a)) / base * per_dose
                + 0 * shares,
            }
            found = _without_error(found, baseless)
        return _mapped(found, effects / step, slopes / working.level, details)

    def _as_ratios(self, found: Rows, request: Request, sustained: bool = False) -> Rows:
        """For rows that are log ratios of other treatments than the cells' own.

        A `sustained` effect starts from the ratio of the request's own mix of arms.
        """
        working = self.working
        places, _, weights = self._cells(replace(request, by="overall"))
        logs = found.estimates.estimate / working.level
        if sustained:
            overall = replace(request, by="overall")
            first = self.linear.rows(overall)
            mixed = self._in_outcomes(first, overall).details["log_ratio"]
            logs = logs + np.nan_to_num(mixed - first.estimates.estimate / working.level)
        details = {"log_ratio": logs, "log_ratio_se": found.estimates.se / working.level}
        if self.problem.design == "doses":
            level = weights @ working.rows.outcomes[places]
            return _mapped(found, level * logs, level / working.level, details)
        base = weights @ (working.untreated * np.exp(-working.earlier * sustained))[places]
        return _mapped(found, base * np.expm1(logs), base * np.exp(logs) / working.level, details)

    def rows(self, request: Request) -> Rows:
        found = self.linear.rows(request)
        if request.by == "sustained":
            return self._as_ratios(found, request, sustained=True)
        if request.by != "lag":
            return self._in_outcomes(found, request)
        first = self._in_outcomes(found[:1], replace(request, by="overall"))
        later = self._as_ratios(found, request)
        details = {n: np.r_[first.details[n], values[1:]] for n, values in later.details.items()}
        return replace(
            later, estimates=later.estimates.with_first(first.estimates), details=details
        )

    def by_arm(self, request: Request) -> Rows:
        found = self.linear.by_arm(request)
        tables = []
        for arm in range(1, 1 + len(found.refusals)):
            own_cells = self.adoption is not None or request.estimand == "att"
            cells = replace(request, arms=(arm,)) if own_cells else request
            tables.append(self._in_outcomes(found[arm - 1 : arm], cells, arm))
        return stacked(tables)

    def event_study(self, leads: int | None) -> EventStudy | str:
        """The leads are at the level of the treated cells."""
        study = self.linear.event_study(leads)
        if isinstance(study, str):
            return study
        request = Request("event_time", "att", clusters=self.problem.clusters)
        if self.adoption is None:
            return replace(
                study, rows=self._as_ratios(study.rows, replace(request, estimand="ate"))
            )
        after = self._in_outcomes(study.rows[study.leads :], request)
        return replace(study, rows=study.rows[: study.leads].followed_by(after))

    def paths(self) -> tuple[list[Gaps], Array] | str:
        found = self.linear.paths()
        if isinstance(found, str):
            return found
        return [self._gaps(gaps) for gaps in found[0]], found[1]

    def _gaps(self, gaps: Gaps) -> Gaps:
        working = self.working
        known = gaps.rows.among(working.rows)
        places = self._places(gaps.rows)[known]
        rows = working.rows.only(places)
        slopes = working.untreated[places] / working.level
        common = working.common * rows.treatments
        linear, se, df = gaps.estimates.stacked()[:, known]
        effects = -rows.outcomes * np.expm1(-working.own[places])
        effects += slopes * (linear - working.level * common)
        estimates = replace(gaps.estimates, estimate=effects, se=se * slopes, df=df)
        return Gaps(rows, estimates, np.broadcast_to(gaps.reasons, known.shape)[known])

    def fitted_effects(self) -> Array:
        working = self.working
        rows = working.rows
        logs = self.linear.fitted_effects()[rows.unit, rows.time] / working.level
        logs -= working.shift
        return rows.wide(-rows.outcomes * np.expm1(-logs), 0)

    def sensitivity(
        self, overall: pd.Series, sizes: Iterable[float] | None, **options: Any
    ) -> pd.DataFrame | str:
        return self.linear.sensitivity(overall, sizes, **options)


def _without_error(found: Rows, baseless: Array) -> Rows:
    estimates = replace(found.estimates, se=np.where(baseless, np.nan, found.estimates.se))
    remarks = np.where(baseless, _NO_COUNTS, found.remarks)
    return replace(found, estimates=estimates, remarks=remarks)


def _mapped(found: Rows, effects: Array, slopes: Array | float, details: dict[str, Array]) -> Rows:
    """With other `effects`, whose derivatives in the old ones are the `slopes`."""
    old = found.estimates
    scores, shares = (
        None if v is None else v * np.nan_to_num(slopes) for v in (old.scores, found.shares)
    )
    kept = {name: values for name, values in found.details.items() if name not in _ADDITIVE_DETAILS}
    shown = np.where(found.refusals == "", 0, np.nan)
    return replace(
        found,
        estimates=replace(old, estimate=effects, se=old.se * slopes, scores=scores),
        shares=shares,
        parts={name: part * slopes**2 for name, part in found.parts.items()},
        details=kept | {name: values + shown for name, values in details.items()},
    )
