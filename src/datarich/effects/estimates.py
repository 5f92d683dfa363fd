"""What a table asks of an estimator, and the rows that it gets back."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pandas as pd

from datarich.core.arrays import Array, ratio
from datarich.core.inference import Estimates
from datarich.core.linear import power
from datarich.core.sandwich import MIN_CLUSTERS, cluster_sums
from datarich.data.observations import Observations
from datarich.effects.cells import Estimand
from datarich.panel_models.absorption import summing

By = Literal["measurement", "unit", "overall", "event_time", "cohort", "lag", "sustained", "arm"]

NO_WEIGHT = "these cells have no weight"
BY_PLACEBOS = "its error is from placebos, which takes adopters to be as noisy as the controls"
FEW_CLUSTERS = (
    f"an arm has fewer than {MIN_CLUSTERS} units or clusters that carry weight, too few for a "
    "standard error"
)


@dataclass(frozen=True)
class Request:
    """`units` and `measurements` mark a subset, and `clusters` numbers each unit's cluster.

    Event times from the `last_event` on share one row, and the rows then have `shares`.
    """

    by: By
    estimand: Estimand
    units: Array | None = None
    measurements: Array | None = None
    clusters: Array | None = None
    last_event: int | None = None
    arms: tuple[int, ...] | None = None  # the only ones whose treated cells are in the subset
    placebos: bool = True  # whether an estimator that fits placebos for its errors should do so

    def subset(self, rows: Observations) -> Array:
        """Whether each row is in the subset."""
        chosen = np.ones(len(rows), bool)
        for marks, groups in ((self.units, rows.unit), (self.measurements, rows.time)):
            if marks is not None:
                chosen &= marks[groups]
        if self.arms is not None and rows.arms is not None:
            chosen &= np.isin(rows.arms, (0, *self.arms))
        return chosen


@dataclass(frozen=True)
class Rows:
    """Estimates with the `counts` behind them. One with a `refusal` is not to be shown.

    The outer products of the rows of `shares` add up to the estimates' covariance. The named
    `parts` add up to each one's variance.
    """

    estimates: Estimates
    refusals: Array
    counts: dict[str, Array] = field(default_factory=dict)
    details: dict[str, Array] = field(default_factory=dict)
    remarks: Array | str = ""
    shares: Array | None = None
    parts: dict[str, Array] = field(default_factory=dict)

    def __getitem__(self, kept: slice | Array) -> "Rows":
        counts, details = ({n: v[kept] for n, v in d.items()} for d in (self.counts, self.details))
        remarks = np.broadcast_to(self.remarks, self.refusals.shape)[kept]
        shares = None if self.shares is None else self.shares[:, kept]
        estimates = Estimates(*self.estimates.stacked()[:, kept])
        return Rows(estimates, self.refusals[kept], counts, details, remarks, shares)

    def followed_by(self, other: "Rows") -> "Rows":
        """With zeros for any counts that one of them lacks, and the details that both have."""
        parts = self[:], other[:]
        estimates = Estimates(*np.hstack([part.estimates.stacked() for part in parts]))
        counts = {
            name: np.concatenate(
                [p.counts.get(name, np.zeros(len(p.refusals), int)) for p in parts]
            )
            for name in self.counts | other.counts
        }
        refusals = np.concatenate([part.refusals for part in parts])
        shared = [name for name in self.details if name in other.details]
        details = {name: np.concatenate([p.details[name] for p in parts]) for name in shared}
        return Rows(
            estimates, refusals, counts, details, np.concatenate([p.remarks for p in parts])
        )

    def times(self, factor: float) -> "Rows":
        """For effects in other units."""
        if factor == 1:
            return self
        old = self.estimates
        scores, shares = (None if v is None else factor * v for v in (old.scores, self.shares))
        estimates = Estimates(factor * old.estimate, abs(factor) * old.se, old.df, scores)
        parts = {name: factor**2 * part for name, part in self.parts.items()}
        factors = {"log_ratio": factor, "log_ratio_se": abs(factor)}
        details = {name: factors.get(name, 1) * values for name, values in self.details.items()}
        return replace(self, estimates=estimates, shares=shares, parts=parts, details=details)

    def less(self, other: "Rows") -> "Rows":
        """The differences. Errors that are in no cluster's scores are taken as independent."""
        one, two = self.estimates, other.estimates
        rest = one.se**2 + two.se**2
        scores = np.zeros((0, len(rest)))
        if one.scores is not None and two.scores is not None:
            scores = one.scores - two.scores
            rest = (rest - (one.scores**2 + two.scores**2).sum(axis=0)).clip(min=0)
        se = np.sqrt((scores**2).sum(axis=0) + rest)
        df = np.minimum(one.stacked()[2], two.stacked()[2])
        estimates = Estimates(one.estimate - two.estimate, se, df, scores)
        shares = None
        if self.shares is not None:
            shares = np.nan_to_num(np.vstack([scores, np.diag(np.sqrt(rest))]))
        refusals = np.where(self.refusals == "", other.refusals, self.refusals)
        remarks = np.where(np.isnan(two.se), other.remarks, self.remarks)
        return Rows(estimates, refusals, self.counts, {}, remarks, shares)

    @property
    def known(self) -> Array:
        """The estimates, with zero for any that is refused."""
        return np.nan_to_num(self.estimates.estimate * (self.refusals == ""))

    @property
    def usable(self) -> Array:
        """Whether each has an estimate and a standard error."""
        return (self.refusals == "") & (self.estimates.se > 0)

    def combination(self, weights: Array) -> Estimates:
        """A weighted sum of the estimates, with their typical degrees of freedom."""
        assert self.shares is not None
        used = weights != 0
        estimate, _, df = self.estimates.stacked()[:, used]
        se = np.linalg.norm(self.shares[:, used] @ weights[used])
        return Estimates(*np.array([[estimate @ weights[used]], [se], [np.median(df)]]))

    def without_errors(self, thin: Array, reason: str = FEW_CLUSTERS) -> "Rows":
        """The `thin` rows keep their estimates, and say why they have no more."""
        estimates = replace(self.estimates, se=np.where(thin, np.nan, self.estimates.se))
        joined = [f"{reason}; {r}".rstrip("; ") for r in np.broadcast_to(self.remarks, thin.shape)]
        return replace(self, estimates=estimates, remarks=np.where(thin, joined, self.remarks))

    @classmethod
    def refused(cls, count: int, reason: str, *columns: dict[str, Array]) -> "Rows":
        """`columns` are the counts and the details, if there are any."""
        unknown = Estimates(*np.full((2, count), np.nan))
        return cls(unknown, np.full(count, reason, dtype=object), *columns)  # type: ignore[arg-type]


@dataclass(frozen=True)
class Gaps:
    """For some `rows`: the outcome less that expected without treatment, with its error.

    `reasons` are for those that are NaN.
    """

    rows: Observations
    estimates: Estimates
    reasons: Array | str = "no untreated cells link this unit to this period"


@dataclass(frozen=True)
class EventStudy:
    """Its first `leads` rows come before treatment. Those in `before` should be zero.

    So should the `last` period before treatment, as forecast from just before it.
    """

    rows: Rows
    labels: pd.Index
    leads: int
    before: Rows
    last: Rows | None = None


@dataclass(frozen=True)
class Placebos:
    """The first of the draws is the true adopters', and `units` is (draws, adopters).

    `ratios` are the `estimates` over the noise of those units' histories. `gaps` has a row for
    the earliest cohort's mean at each measurement, and then one for each of its controls.
    """

    units: Array
    estimates: Array
    ratios: Array
    gaps: Array


def error_shares(scores: Array, clusters: Array | None, other: Array, se: Array) -> Array:
    """`Rows.shares` from (units, k) scores and an `other` covariance, scaled to have this `se`."""
    shares = np.vstack([cluster_sums(scores, clusters), power(other, 0.5)])
    return shares * ratio(np.nan_to_num(se), np.linalg.norm(shares, axis=0), empty=0)


def count_clusters(members: Array, clusters: Array | None) -> Array:
    """For each column of (units, k) `members`, how many clusters, or else units, they are."""
    if clusters is None:
        return members.sum(axis=0)
    return (summing(clusters, clusters.max() + 1) @ members > 0).sum(axis=0)


def few_clusters(members: Array, clusters: Array | None) -> Array:
    return (count_clusters(members, clusters) < MIN_CLUSTERS) & (clusters is not None)


def coverage_remark(
    covered: float, wanted: float, cells: str, least: float = 0.5
) -> tuple[str, str]:
    """The refusal and the remark for an average that covers a share of its cells, at `least`."""
    share = f"{covered:,.0f} of the {wanted:,.0f} {cells}"
    if covered < least * wanted or not covered:
        return f"only {share} have an estimate, too few to stand for all", ""
    return "", f"averages the {share} that have an estimate" if covered < wanted else ""
