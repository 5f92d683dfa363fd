"""Each subgroup's effect, the differences between them, and the test that they are equal.

A subgroup is fitted alone if its own controls serve, and otherwise shares the whole panel's.
 The scores of all are by the panel's own clusters, which gives their covariance.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from datarich.core.alignment import align
from datarich.core.arrays import Array
from datarich.core.errors import DatarichError, InputError, listing
from datarich.core.inference import Estimates
from datarich.core.progress import listening, tracked
from datarich.core.results import INTERVAL
from datarich.data.panel import Panel
from datarich.effects.cells import Estimand
from datarich.effects.estimates import Request

if TYPE_CHECKING:
    from datarich.effects.result import EffectsFit

MOST_SUBGROUPS = 60
_NEARLY_ALL = 0.9


def read_labels(panel: Panel, labels: Any) -> tuple[Array, pd.Index]:
    """Each unit's number, and the labels in order."""
    if isinstance(labels, Mapping):
        labels = pd.Series(labels)
    if np.isscalar(labels) or getattr(labels, "ndim", 1) != 1:
        raise InputError("labels must have one label for each unit")
    labels = pd.Series(align(labels, "labels", panel.units))
    if len(labels) != panel.shape[0]:
        raise InputError(f"there are {len(labels):,} labels for {panel.shape[0]:,} units")
    if labels.isna().any():
        raise InputError(f"these units have no label: {listing(panel.units[labels.isna()])}")
    labels = labels.map(str) if labels.map(type).nunique() > 1 else labels
    numbers, names = pd.factorize(labels, sort=True)
    name = "subgroup" if labels.name is None else labels.name
    if not 2 <= len(names) <= MOST_SUBGROUPS:
        raise InputError(
            f"there must be from 2 to {MOST_SUBGROUPS} subgroups, but {name} has {len(names):,}"
        )
    return numbers, pd.Index(np.asarray(names), name=name, tupleize_cols=False)


@dataclass(frozen=True)
class Subgroup:
    """The `fit` that answers for it, for these of its `units` or for all.

    `owners` has the whole panel's number of each of that fit's clusters.
    """

    fit: "EffectsFit"
    units: Array | None
    owners: Array

    def row(
        self, estimand: Estimand | None, level: float = 0.95, scale: Any = "absolute"
    ) -> pd.Series:
        table = self.fit.table("overall", estimand, level=level, units=self.units, scale=scale)
        return table.iloc[0]

    def scores(self, estimand: Estimand, count: int) -> Array:
        """Each cluster's share of the error, over the standard error."""
        request = Request("overall", estimand, self.units, clusters=self.fit.panel.clusters)
        found = self.fit._rows(request).estimates
        scores = np.zeros(count)
        if found.scores is not None and len(found.scores) and found.se.item() > 0:
            scores[self.owners] = found.scores[:, 0] / found.se.item()
        return scores


def _serves(own: Subgroup, shared: Subgroup, estimand: Estimand) -> bool:
    """Whether its own controls give an interval, for nearly all the cells that have an effect.

    If they all adopt in the end, the later cells would be lost, and with them any later effects.
    """
    row = own.row(estimand)
    if np.isnan(row["se"]) or not row["note"] or "treated_cells" not in row:
        return bool(row["se"] > 0)
    other = shared.row(estimand)
    return np.isnan(other["se"]) or row["treated_cells"] >= _NEARLY_ALL * other["treated_cells"]


def fit_subgroups(fit: "EffectsFit", numbers: Array, estimand: Estimand) -> list[Subgroup]:
    panel = fit.panel
    clusters = np.arange(panel.shape[0]) if panel.clusters is None else panel.clusters
    every = np.ones(panel.shape[1], bool)
    found = []
    for number in tracked(range(numbers.max() + 1)):
        units = numbers == number
        subgroup = Subgroup(fit, units, np.unique(clusters))
        with suppress(DatarichError), listening(lambda _: None):  # as when the units are too few
            own = Subgroup(fit._alike(panel.subset(units, every)), None, np.unique(clusters[units]))
            subgroup = own if _serves(own, subgroup, estimand) else subgroup
        found.append(subgroup)
    return found


def _p_value_of_equality(estimates: Array, covariance: Array, df: Array) -> float:
    """Wald's statistic W for the k - 1 differences, referred to F as in Welch (1951).

    With weights w = 1 / variance and L the sum of (1 - w / sum w)^2 / df,

        W / (k - 1) / (1 + 2 (k - 2) L / (k^2 - 1))    has k - 1 and (k^2 - 1) / (3 L) degrees.
    """
    k = len(estimates)
    if k < 2:
        return np.nan
    contrasts = np.diff(np.eye(k), axis=0)
    differences = contrasts @ estimates
    wald = differences @ np.linalg.pinv(contrasts @ covariance @ contrasts.T) @ differences
    weights = 1 / np.diag(covariance)
    spread = np.sum((1 - weights / weights.sum()) ** 2 / df) + 1e-12
    statistic = wald / (k - 1) / (1 + 2 * (k - 2) * spread / (k**2 - 1))
    return float(fdtrc(k - 1, (k**2 - 1) / (3 * spread), statistic))


def _differences(table: pd.DataFrame, covariance: Array, base: int, level: float) -> pd.DataFrame:
    """From the `base` row, with Satterthwaite's degrees of freedom."""
    estimate, se, df = table[["estimate", "se", "df"]].to_numpy(float).T
    variances = se**2 + se[base] ** 2
    df = variances**2 / (se**4 / df + se[base] ** 4 / df[base] + 1e-12 * variances**2)
    errors = np.sqrt((variances - 2 * covariance[base]).clip(min=0))
    others = Estimates(estimate - estimate[base], errors, df).only(np.arange(len(se)) != base)
    columns = pd.DataFrame(others.columns(level), table.index)
    columns = columns[["estimate", "se", "lower", "upper", "p_value", "p_adjusted"]]
    return columns.add_prefix("difference_").rename(columns={"difference_estimate": "difference"})


def subgroups_table(
    subgroups: list[Subgroup],
    sizes: pd.Series,
    estimand: Estimand,
    versus: Any,
    scale: str,
    level: float,
) -> pd.DataFrame:
    """`sizes` has the number of units with each label."""
    labels = sizes.index
    if versus is not None and versus not in labels:
        raise InputError(f"versus must be one of the labels, {listing(labels)}, not {versus!r}")
    table = pd.DataFrame([each.row(estimand, level, scale) for each in subgroups], labels)
    notes = table["note"]
    table = table[[*INTERVAL, "p_value"]].astype(float)
    count = max(each.owners.max() for each in subgroups) + 1
    scores = np.column_stack([each.scores(estimand, count) for each in subgroups])
    correlation = scores.T @ scores
    np.fill_diagonal(correlation, 1)
    estimate, se, df = table[["estimate", "se", "df"]].to_numpy().T
    covariance = correlation * np.outer(se, se)
    known = se > 0
    base = int(known.argmax()) if versus is None else labels.get_loc(versus)
    p_value = _p_value_of_equality(estimate[known], covariance[np.ix_(known, known)], df[known])
    return pd.concat([table, _differences(table, covariance, base, level)], axis=1).assign(
        versus=labels[base],
        p_equal=p_value,
        units=sizes,
        controls=["own" if each.units is None else "all" for each in subgroups],
        note=notes,
    )
