"""What the user is told about the panel, and about what its estimator assumed and left out."""

import numpy as np

from datarich.core.errors import listing
from datarich.data.io.periods import HOW_TO_ORDER
from datarich.data.observations import Observations
from datarich.data.panel import Panel
from datarich.effects.cells import always_treated
from datarich.effects.estimator import Estimator


def describe(estimator: Estimator) -> tuple[str, ...]:
    panel = estimator.problem.panel
    notes = (
        *_panel_notes(panel, estimator.problem.rows, estimator.always_treated),
        *estimator.notes,
    )
    if not panel.covariate_names:
        return notes
    used = covariates_used(panel, estimator.covariates_used)
    unused = [name for name in dict.fromkeys(panel.covariate_columns) if name not in used]
    if not unused:
        return notes
    return (*notes, f"No slope is fitted for {listing(unused)}: the other terms already cover it.")


def covariates_used(panel: Panel, used: tuple[bool, ...]) -> list[str]:
    """The columns of which some covariate is."""
    pairs = zip(panel.covariate_columns, used, strict=True)
    return list(dict.fromkeys(name for name, each in pairs if each))


def weights_note(panel: Panel) -> str:
    return f"Treated cells and their controls are weighted by {panel.weight_name}."


def _missing_note(panel: Panel, rows: Observations) -> str:
    """With the covariates that are lacking where the outcome and the treatment are not."""
    size = rows.shape[0] * rows.shape[1]
    missing = size - rows.recorded.sum()
    lacking = np.isnan(rows.covariates) & ~np.isnan(rows.outcomes + rows.treatments)
    counts = dict(zip(panel.covariate_columns, lacking.sum(axis=1), strict=True))
    causes = [f"{name} in {count:,}" for name, count in counts.items() if count]
    cause = f" (for want of {listing(causes)})" if causes else ""
    return (
        f"{missing:,} of {size:,} cells are missing{cause}. Effects are averages over the "
        "observed cells."
    )


def _panel_notes(panel: Panel, rows: Observations, fate: str) -> tuple[str, ...]:
    """`fate` is that of the units which are always treated, if that sets them apart."""
    notes = list(panel.notes)
    complete = rows.complete
    if rows.recorded.sum() < rows.shape[0] * rows.shape[1]:
        notes.append(_missing_note(panel, rows))
    weightless = rows.recorded.sum() - complete.sum()
    if weightless:
        notes.append(f"Cells of weight 0 ({weightless:,}) are left out, as controls too.")
    always = always_treated(rows)
    if fate and always.any():
        notes.append(
            f"Units always treated ({always.sum():,}): {listing(panel.units[always])}. {fate}"
        )
    empty = rows.by_unit(rows.recorded) == 0
    if empty.any():
        notes.append(f"Units with no usable cell ({empty.sum():,}): {listing(panel.units[empty])}.")
    if rows.weights is not None:
        notes.append(weights_note(panel))
    if not panel.ordered:
        notes.append(f"The measurements are taken to have no order in time; {HOW_TO_ORDER}.")
    return tuple(notes)
