"""Effects as rows of a table: by measurement, by unit, or overall."""

from dataclasses import replace

import numpy as np

from datarich.core.arrays import Array
from datarich.core.inference import Estimates, serial_inflation
from datarich.effects import variance
from datarich.effects.arm_means import ColumnEffects, ColumnEstimator
from datarich.effects.cells import Cells, Estimand
from datarich.effects.estimates import NO_WEIGHT, Request, Rows, coverage_remark, few_clusters
from datarich.panel_models.regression import shares


class ColumnRows:
    """Rows from column effects. A unit's effect is a column's in the transposed panel."""

    def __init__(self, cells: Cells, columns: ColumnEstimator, by_unit: ColumnEstimator) -> None:
        self.cells = cells
        self.columns = columns
        self._by_unit = by_unit
        self._latest: tuple[Estimand, ColumnEffects] | None = None

    def _effects(self, request: Request) -> ColumnEffects:
        if request.units is not None:
            return self.columns.effects(request.estimand, request.units)
        if self._latest is None or self._latest[0] != request.estimand:
            self._latest = request.estimand, self.columns.effects(request.estimand, None)
        return self._latest[1]

    def rows(self, request: Request) -> Rows:
        if request.by == "overall":
            return self._overall(request, self._effects(request))
        if request.by == "measurement":
            effects = self._effects(request)
            small = self.columns.small_sample
            return _each(self.cells, effects, small, request.units, request.clusters)
        effects = self._by_unit.effects(request.estimand, request.measurements)
        cells = self.cells.transposed()
        small = self._by_unit.small_sample
        rows = _each(cells, effects, small, request.measurements, None)
        inflation = serial_inflation(
            (effects.scores * (2 * cells.treated - 1))[:, rows.refusals == ""]
        )
        return replace(
            rows, estimates=replace(rows.estimates, se=rows.estimates.se * inflation**0.5)
        )

    def _overall(self, request: Request, effects: ColumnEffects) -> Rows:
        """Columns weighted by their cells, with all of a unit's scores as one."""
        target = self.cells.target(request.estimand, request.units)
        wanted = target.sum(axis=0)
        wanted = wanted if request.measurements is None else wanted * request.measurements
        covered = wanted * (effects.notes == "")
        refusal, remark = coverage_remark(covered.sum(), wanted.sum(), "cells")
        if refusal and wanted.any():
            kinds, often = np.unique(
                [note.partition(":")[0] for note in effects.notes[wanted > covered]],
                return_counts=True,
            )
            same = set(effects.notes[wanted > 0])
            refusal = (
                same.pop() if len(same) == 1 else f"{refusal} (mostly {kinds[often.argmax()]})"
            )
        weights = shares(self.cells.weighted(target).sum(axis=0) * (covered > 0))
        if not (refusal or weights.any()):
            refusal = NO_WEIGHT
        value, scores, beyond = effects.combine(np.array([-weights, weights]), self.cells.treated)
        others = {}
        if effects.proxy_error:
            # Weights from noisy factors undo only about half of what a nonlinear mean leaves, so
            # what they change counts as error once more.
            change = value - weights @ effects.details["oi"]
            others = {variance.FACTORS: beyond, variance.NONLINEARITY: change**2}
        estimates = Estimates.from_scores(
            np.array([value]),
            scores[:, None],
            clusters=request.clusters,
            small_sample=self.columns.small_sample,
            other_variance=sum(others.values()),
        )
        arms = _arms(self.cells, request.units)
        units = np.column_stack([arm[:, covered > 0].any(axis=1) for arm in arms.values()])
        counts = {name: np.array([arm[:, covered > 0].sum()]) for name, arm in arms.items()}
        details = {
            name: np.array([values @ (covered > 0 if name.startswith("effective") else weights)])
            for name, values in effects.details.items()
        }
        parts = variance.with_sampling(estimates.se, others)
        rows = Rows(
            estimates, np.array([refusal], dtype=object), counts, details, remark, parts=parts
        )
        return rows.without_errors(np.array([few_clusters(units, request.clusters).any()]))


def _arms(cells: Cells, units: Array | None) -> dict[str, Array]:
    chosen = True if units is None else units[:, None]
    return {"treated_cells": cells.treated & chosen, "control_cells": cells.control & chosen}


def _each(
    cells: Cells, effects: ColumnEffects, small: bool, units: Array | None, clusters: Array | None
) -> Rows:
    signed = effects.scores
    if clusters is not None:
        signed = np.array([signed * cells.treated, -signed * cells.control])
    estimates = Estimates.from_scores(
        effects.means[1] - effects.means[0],
        signed,
        clusters=clusters,
        small_sample=small,
        other_variance=0 if effects.shared_scores is None else (effects.shared_scores**2).sum(),
    )
    arms = _arms(cells, units)
    few = np.logical_or(*(few_clusters(arm, clusters) for arm in arms.values()))
    counts = {name: arm.sum(axis=0) for name, arm in arms.items()}
    return Rows(estimates, effects.notes, counts, effects.details).without_errors(few)
