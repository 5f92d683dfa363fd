"""The estimator of Callaway and Sant'Anna (2021), as diff-diff computes it.

A cohort's effect in a period is its change since the period before adoption, less that of the units
not yet treated. With covariates, that comparison is their doubly robust one.
"""

from typing import Any

import numpy as np
import pandas as pd

from datarich.core.arrays import Array, ratio
from datarich.core.inference import Estimates
from datarich.core.linear import power
from datarich.data.adoption import Adoption
from datarich.data.observations import Observations
from datarich.effects.estimates import Gaps, Request, Rows
from datarich.effects.published.library import diff_diff
from datarich.effects.staggered.treated import Averages, TreatedCells

_NO_ROWS = "Callaway and Sant'Anna's effects are by event time, by cohort and overall"


class CallawaySantAnna(TreatedCells):
    """Periods are numbered from 1 for the library, which takes a cohort of 0 as never treated.

    The `rows` lack the periods of `anticipation`, and the library's cohorts start so much sooner.
    """

    def __init__(
        self,
        rows: Observations,
        positions: Array,
        adoption: Adoption,
        clusters: Array | None,
        anticipation: int,
    ) -> None:
        super().__init__(rows, adoption)
        self._adoption = adoption
        self._periods = positions + 1
        self._cohorts = np.r_[self._periods - anticipation, 0][adoption.starts]
        self._clusters = clusters
        self._anticipation = anticipation
        rows = rows.only(rows.complete)
        self._observations = rows.only(np.isin(rows.unit, self.controls.unit))
        self._whole: Any = self._fit(self._observations) if len(self.treated) else None
        self.known = ~np.isnan(self._cell_gaps(self.treated))

    def _fit(self, rows: Observations) -> Any:
        covariates = {f"x{k}": values for k, values in enumerate(rows.covariates)}
        columns = {
            "y": rows.outcomes,
            "unit": rows.unit,
            "period": self._periods[rows.time],
            "cohort": self._cohorts[rows.unit],
            "cluster": rows.unit if self._clusters is None else self._clusters[rows.unit],
            "weight": rows.weighted(rows.complete),
        }
        with diff_diff() as library:
            estimator = library.CallawaySantAnna(
                control_group="not_yet_treated",
                base_period="universal",
                cluster=None if self._clusters is None else "cluster",
            )
            survey = None if rows.weights is None else library.SurveyDesign(weights="weight")
            return estimator.fit(
                pd.DataFrame(columns | covariates),
                *("y", "unit", "period", "cohort"),
                covariates=list(covariates) or None,
                survey_design=survey,
            )

    def _cell_gaps(self, rows: Observations) -> Array:
        """The cohort's effect, and how far the unit's own change is from its cohort's."""
        everyone = self._observations
        outcomes = everyone.wide(everyone.outcomes)
        weights = everyone.wide(everyone.weighted(everyone.complete), 0)
        effects = self._whole.group_time_effects if self._whole else {}
        gaps = np.full(outcomes.shape, np.nan)
        for start in self._adoption.cohorts:
            units = self._adoption.starts == start
            cohort = self._periods[start] - self._anticipation
            base = np.max(everyone.time[self._periods[everyone.time] < cohort], initial=0)
            changes = outcomes[units] - outcomes[units, base, None]
            known = weights[units] * ~np.isnan(changes)
            means = ratio((known * np.nan_to_num(changes)).sum(axis=0), known.sum(axis=0))
            cells = (effects.get((cohort, period), {}) for period in self._periods)
            gaps[units] = changes - means + [cell.get("effect", np.nan) for cell in cells]
        return gaps[rows.unit, rows.time]

    def gaps(self) -> list[Gaps]:
        rows = self._observations
        estimates = Estimates(self._cell_gaps(rows), np.full(len(rows), np.nan))
        return [Gaps(rows, estimates, "it lacks controls, or the period before adoption")]

    def rows(self, request: Request) -> Rows:
        averages = self.averages(request)
        several = len(self._adoption.cohorts) > 1
        if request.by == "unit" or (request.by == "measurement" and several):
            return Rows.refused(len(averages), _NO_ROWS)
        if (averages.refusals != "").all():
            return averages.rows(Rows.refused(len(averages), "").estimates)
        rows = self._observations
        kept = ~rows.treated | request.subset(rows)
        fit = self._whole if kept.all() else self._fit(rows.only(kept))
        df = np.full(len(averages), fit.df_inference or np.inf)
        cohorts = self._periods[self._adoption.cohorts] - self._anticipation
        shares = None
        with diff_diff():
            if request.by in ("overall", "cohort"):
                table = fit.aggregate(
                    "group" if request.by == "cohort" else "simple"
                ).to_dataframe()
                if request.by == "cohort":
                    table = table.set_index("label").reindex(cohorts)
                estimates = Estimates(table["att"].to_numpy(), table["se"].to_numpy(), df)
            else:
                effects, shares = self._by_event_time(fit.aggregate("event_study"), averages)
                estimates = Estimates(effects, np.linalg.norm(shares, axis=0), df)
        return averages.rows(estimates, shares).without_errors(averages.thin(request.clusters))

    def _by_event_time(self, study: Any, averages: Averages) -> tuple[Array, Array]:
        """The effects and their errors' shares, for rows that are each one or more event times."""
        times = self._adoption.event_times + self._anticipation
        merge = np.zeros((len(times), len(averages)))
        np.add.at(merge, (self.events, averages.groups), averages.weights)
        effects = pd.Series(study.att, study.event_time).reindex(times).fillna(0)
        covariance = pd.DataFrame(study.vcov, study.vcov_index, study.vcov_index)
        covariance = covariance.reindex(index=times, columns=times).fillna(0)
        return effects.to_numpy() @ merge, power(merge.T @ covariance.to_numpy() @ merge, 0.5)
