"""Whether a pooled regression has treated and untreated cells that are alike."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from datarich.core.arrays import Array, ratio
from datarich.core.inference import Estimates
from datarich.core.sandwich import Clustering
from datarich.effects.estimates import MIN_CLUSTERS, Request, Rows, count_clusters
from datarich.effects.switching.adjustment import CLIP, MAX_CLIPPED
from datarich.panel_models.effects_and_factors import Absorbed
from datarich.panel_models.interactive import Regression
from datarich.panel_models.regression import logistic

# Of the treatment's variation within units and periods. With less left beside the outcome's
# factors, the estimate would rest on a few exceptional cells.
_LEAST_VARIATION = 1 / 3
_MOST_LACKING = 0.5  # of an average's cells, which may be in units or periods with one arm only


def partial_treatment(fit: Regression) -> Array:
    """The treatment less the effects, the factors and the other regressors."""
    others = fit.within[:, 1:][:, fit.free[1:]]
    return fit.within[:, 0] - others @ np.linalg.solve(
        others.T @ others, others.T @ fit.within[:, 0]
    )


class Overlap:
    def __init__(self, fit: Regression) -> None:
        self._fit = fit
        self._rows = fit.rows

    @cached_property
    def _fitted(self) -> Array:
        """The treatment as the effects and factors predict it from the other cells."""
        return self._rows.treatments - self._fit.absorbed.held_out(self._fit.within[:, 0])

    @cached_property
    def _by_covariates(self) -> Array:
        rows = self._rows
        return logistic(
            rows.covariates[None], rows.treatments[None], np.ones((1, len(rows)), bool)
        )[0]

    @cached_property
    def _limits(self) -> tuple[float, float]:
        share = self._rows.treatments.mean().clip(1e-6, 1 - 1e-6)
        return CLIP * share, 1 - CLIP * (1 - share)

    @cached_property
    def propensity(self) -> Array:
        return self._fitted.clip(*self._limits)

    def _clipped(self, chances: Array, request: Request) -> Array:
        """The ATT needs controls like the treated, but no treated like the controls."""
        return (chances > self._limits[1]) | (
            (chances < self._limits[0]) & (request.estimand != "att")
        )

    @cached_property
    def unidentified(self) -> str:
        """Why no effect at all can be estimated, if none can."""
        fit = self._fit
        rows = self._rows
        if np.bincount(rows.unit).max() == 1:
            return "each unit has one cell, so nothing shows its level; is that the right column?"
        if not np.ptp(rows.treatments):
            return f"no {'control' if rows.treatments[0] else 'treated'} cells"
        plain = Absorbed(rows, fit.absorbed.positions) if fit.absorbed.rank else fit.absorbed
        variation = (plain.residuals(rows.treatments[:, None]) ** 2).sum()
        if variation < 1e-9:
            return "no overlap: treatment varies only between units, or only between periods"
        if not fit.free[0]:
            return "no overlap: treatment follows exactly from the past, the factors or a covariate"
        left = (fit.within[:, 0] ** 2).sum() / fit.absorbed.residual_share.sum()
        left /= variation / plain.residual_share.sum()
        if left < _LEAST_VARIATION:
            return (
                f"no overlap: the hidden factors of the outcome explain {1 - left:.0%} of the "
                "changes of treatment, as when a group of units shares both. It would take units "
                "that are alike and treated at different times, or many such groups with one "
                "unit for each"
            )
        return ""

    def _one_arm_beyond_chance(self, arm: int, target: Array) -> float:
        """The share of the target in units or periods that never have the arm, less chance's.

        By chance, treatment is one Markov chain for all.
        """
        rows = self._rows
        has = rows.treatments == arm
        follows = (np.diff(rows.unit) == 0) & ~has[:-1]
        entry = has[1:][follows].mean() if follows.any() else 0
        lengths = np.bincount(rows.unit)[rows.unit]
        chances = (
            (1 - entry) ** (lengths - 1),
            (1 - has.mean()) ** (np.bincount(rows.time) - 1.0).clip(0)[rows.time],
        )
        covered = 1.0
        for groups, chance in zip((rows.unit, rows.time), chances, strict=True):
            lacking = (np.bincount(groups, has) == 0)[groups][target].mean()
            expected = (chance * ~has)[target].mean()
            covered *= min((1 - lacking) / max(1 - expected, 1e-9), 1)
        return 1 - covered

    def refusal(self, target: Array, request: Request) -> str:
        if self.unidentified:
            return self.unidentified
        if (
            self._rows.covariates.size
            and self._clipped(self._by_covariates, request)[target].mean() > MAX_CLIPPED
        ):
            return "no overlap: the covariates nearly decide who is treated"
        never, always = (self._one_arm_beyond_chance(arm, target) for arm in (1, 0))
        if never + always > _MOST_LACKING:
            reason = "no overlap: most of these cells are in units or periods"
            if never <= always:
                return f"{reason} always treated"
            return f"{reason} never treated; only the effect on the treated (att) can be learnt"
        return ""

    def describe(
        self, request: Request, groups: Array, count: int
    ) -> tuple[dict[str, Array], dict[str, Array]]:
        """The counts and the details of each group's row."""
        rows = self._rows
        p = self.propensity
        chosen = request.subset(rows)
        counts = {}
        means = []
        details = {"oi": np.full(count, np.nan), "ipw": np.full(count, np.nan)}
        for name, arm, chance in (("treated", 1, p), ("control", 0, 1 - p)):
            members = chosen & (rows.treatments == arm)
            counts[f"{name}_cells"] = np.bincount(groups[members], minlength=count)
            weights = members * (p if request.estimand == "att" else 1) / chance
            total = np.bincount(groups, weights, count)
            means.append(ratio(np.bincount(groups, weights * rows.outcomes, count), total))
            squares = np.bincount(groups, weights**2, count)
            details[f"effective_{name}"] = ratio(total**2, squares, empty=0)
        details["ipw"] = means[0] - means[1]
        target = chosen & ((rows.treatments == 1) | (request.estimand != "att"))
        clipped = self._clipped(self._fitted, request)
        wanted = np.bincount(groups, target, count).clip(min=1)
        return counts, details | {
            "share_clipped": np.bincount(groups, clipped & target, count) / wanted
        }

    @cached_property
    def _information(self) -> Array:
        """Each row's share in the variance of the treatment's slope, up to a factor.

        A row's weight enters that twice, as its noise is no smaller for being heavy.
        """
        return (self._fit.absorbed.scale * partial_treatment(self._fit)) ** 2

    def estimates(self, values: Array, influence: Array, request: Request) -> Estimates:
        """Errors clustered by unit or by cluster, where a few may hold most of the changes."""
        clusters = np.arange(len(influence)) if request.clusters is None else request.clusters
        information = self._rows.by_unit(self._information * request.subset(self._rows))
        clustering = Clustering.of(information, clusters)
        estimates = Estimates.from_scores(values, clustering.totals(influence), small_sample=True)
        return replace(estimates, df=np.minimum(np.array(estimates.df), clustering.df))

    def without_thin_errors(self, found: Rows, request: Request) -> Rows:
        rows = self._rows
        changing = rows.by_unit(rows.treatments) * rows.by_unit(1 - rows.treatments) > 0
        changing &= rows.by_unit(request.subset(rows)) > 0
        thin = count_clusters(changing[:, None], request.clusters).item() < MIN_CLUSTERS
        return found.without_errors(np.full(len(found.refusals), thin))
