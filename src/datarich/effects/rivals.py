"""The overall effect by other methods, for comparison."""

from dataclasses import replace

import numpy as np

from datarich.core.errors import EstimationError, InputError
from datarich.data.long_table import MAX_SPARSE_MEASUREMENTS
from datarich.data.panel import Panel
from datarich.effects.choose import choose, design_of, named
from datarich.effects.doses.estimator import Doses
from datarich.effects.estimates import Request, Rows
from datarich.effects.estimators import estimate
from datarich.effects.published import names
from datarich.effects.published.fixed_effects import TwoWayFixedEffects, slopes
from datarich.effects.specification import Design, FactorAdjustment
from datarich.effects.staggered.imputation import TwoWayImputation
from datarich.effects.switching.models import Models
from datarich.panel_models.generalised import MAX_SERIAL

TITLES = {
    "difference": "plain difference",
    "first-differences": "first differences",
    **names.TITLES,
    "default": "datarich",
}
_DIFFERENCES = FactorAdjustment(0, 0, serial_correlation=MAX_SERIAL)


def suited(panel: Panel, design: Design) -> list[str]:
    """The names of the methods for this design, from the simplest to the default."""
    if design == "staggered":
        published = names.suited(panel.observations(), panel.positions, panel.clusters)
        return ["difference", *published, "default"]
    third = "first-differences" if design == "doses" else "imputation"
    return ["difference", "two-way-fixed-effects", third, "default"]


def overall(panel: Panel, name: str, design: Design | None = None, placebos: bool = True) -> Rows:
    """One row, for the effect on the treated. Without `placebos`, none are fitted for its error."""
    request = Request("overall", "att", clusters=panel.clusters, placebos=placebos)
    try:
        return replace(_overall(panel, name, design, request), counts={}, details={})
    except (EstimationError, InputError) as error:  # The method cannot take this panel.
        return Rows.refused(1, str(error))


def _overall(panel: Panel, name: str, design: Design | None, request: Request) -> Rows:
    models = Models(panel)
    rows = models.rows
    design = design or design_of(panel, rows, FactorAdjustment())
    if name == "difference":
        used = rows.only(rows.complete)
        pair = np.column_stack([used.treatments, used.outcomes])
        centred = pair - np.average(pair, axis=0, weights=used.weights)
        return slopes(used, pair, centred, 1, panel.clusters)
    if name == "default" or design == "staggered":
        stated = FactorAdjustment() if name == "default" else named(name)
        return estimate(panel, models, choose(panel, models, design, stated)).rows(request)
    if rows.shape[1] > MAX_SPARSE_MEASUREMENTS:
        return Rows.refused(1, "there are too many measurements")
    if not np.ptp(rows.treatments[rows.complete]):
        return Rows.refused(1, "one arm is empty")
    if name == "two-way-fixed-effects":
        return TwoWayFixedEffects(rows, None).rows(request)
    if name == "imputation":
        return TwoWayImputation(rows, panel.positions, None).rows(request)
    if name == "first-differences":
        return Doses(models.lagged, _DIFFERENCES).rows(request)
    return Rows.refused(1, f"{TITLES[name]} is for a treatment that units adopt")
