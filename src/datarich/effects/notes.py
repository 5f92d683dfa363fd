"""What the user is told about the panel, and about what its estimator assumed and left out."""

import numpy as np

from datarich.core.errors import listing
from datarich.data.adoption import Adoption
from datarich.data.io.periods import HOW_TO_ORDER
from datarich.data.observations import Observations
from datarich.data.panel import Panel
from datarich.effects.cells import always_treated
from datarich.effects.staggered.design import Adopting
from datarich.effects.staggered.estimator import Staggered
from datarich.effects.switching.adjustment import FactorAdjustment
from datarich.effects.switching.estimator import Switching

_TWO_WAY = (
    "so only unit and period effects are taken out. That assumes that whatever confounds treatment "
    "is constant for a unit or shared by a period (parallel trends)."
)


def imputation_note(fit: Adopting) -> str:
    if fit.uses_later_cells:
        return (
            "Nearly all units take a turn, so cells after a treatment serve as controls. That "
            "assumes that the effect ends with it, and none shows in the period after. Too few "
            f"units stay untreated to show hidden factors, {_TWO_WAY}"
        )
    return f"Units share too few periods to show hidden factors, {_TWO_WAY}"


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


def panel_notes(panel: Panel, rows: Observations, fate: str) -> tuple[str, ...]:
    """`fate` is that of the units which are always treated."""
    notes = list(panel.notes)
    complete = rows.complete
    if rows.recorded.sum() < rows.shape[0] * rows.shape[1]:
        notes.append(_missing_note(panel, rows))
    weightless = rows.recorded.sum() - complete.sum()
    if weightless:
        notes.append(f"Cells of weight 0 ({weightless:,}) are left out, as controls too.")
    if (always := always_treated(rows)).any():
        notes.append(
            f"Units always treated ({always.sum():,}): {listing(panel.units[always])}. {fate}"
        )
    if (empty := rows.by_unit(rows.recorded) == 0).any():
        notes.append(f"Units with no usable cell ({empty.sum():,}): {listing(panel.units[empty])}.")
    if rows.weights is not None:
        notes.append(weights_note(panel))
    if not panel.ordered:
        notes.append(f"The measurements are taken to have no order in time; {HOW_TO_ORDER}.")
    return tuple(notes)


def switching_notes(fit: Switching, method: FactorAdjustment) -> tuple[str, ...]:
    if fit.by_period and not fit.lags:
        return ()
    regression = fit.pooled.fit
    if fit.pooled.overlap.unidentified:
        return ()
    notes = []
    if fit.lags:
        lost = fit.history.rows.complete.sum() - len(regression.rows)
        periods = "the period" if fit.lags == 1 else f"the {fit.lags} periods"
        notes.append(
            f"An effect is that of one period's treatment, given the outcomes and treatments of "
            f"{periods} before. Cells that lack those ({lost:,}) are left out."
        )
    elif fit.history.ordered and method.lags is None and not fit.history.most_lags():
        notes.append(
            "Too few units are seen in enough periods in a row to allow for the past, so effects "
            "must not carry over, nor treatment follow earlier outcomes."
        )
    if fit.lags and fit.history.uneven:
        notes.append(
            "The measurements are unevenly spaced, so a lag is one measurement, however long."
        )
    if fit.by_period:
        return tuple(notes)
    if not regression.absorbed.rank:
        cause = "The rank is 0" if method.rank == 0 else "The panel cannot show hidden factors"
        notes.append(f"{cause}, {_TWO_WAY}")
    if fit.only_att:
        notes.append(
            "Only the effect on the treated (ATT) can be learnt: most cells are in units or "
            "periods that are never treated."
        )
    rows = regression.rows
    seen = np.unique(rows.unit)
    if still := np.count_nonzero(
        (rows.by_unit(rows.treatments) * rows.by_unit(1 - rows.treatments))[seen] == 0
    ):
        notes.append(
            f"{still:,} of {len(seen):,} units never change treatment. Their effect is "
            "extrapolated "
            "from the others', by the share of periods in which each is treated."
        )
    return tuple(notes)


def leavers_note(panel: Panel, left: Observations, many: bool) -> str:
    advice = " To use those cells, state `lags`, which asks for the switching estimator."
    units, first = np.unique(left.unit, return_index=True)
    names = [
        f"{panel.units[u]} from {panel.measurements[t]}"
        for u, t in zip(units, left.time[first], strict=True)
    ]
    return (
        f"Units that leave treatment ({len(units):,}) have later cells left out ({len(left):,}), "
        f"since the effect may outlast it: {listing(names)}.{advice if many else ''}"
    )


def adoption_notes(panel: Panel, adoption: Adoption) -> tuple[str, ...]:
    notes = []
    if len(gaps := panel.gaps()):
        notes.append(f"The measurements skip ahead at {listing(gaps)}; event times count the gaps.")
    if len(adoption.uncertain):
        notes.append(
            f"Units whose treatment is unknown just before it is first seen "
            f"({len(adoption.uncertain):,}): {listing(panel.units[adoption.uncertain])}. Their "
            "event times count from when it is seen."
        )
    return tuple(notes)


def cohort_notes(panel: Panel, fit: Staggered, rank: int | None) -> tuple[str, ...]:
    notes = []
    if rank and (most := max(fit.ranks.values(), default=0)) < rank:
        notes.append(f"Rank {rank} is more than the histories support; at most {most} is used.")
    if fit.left_out:
        notes.append(
            f"The cohorts of {listing(panel.measurements[fit.left_out])} get no estimate: "
            "hidden factors matter, and they have too few periods before adoption, or too few "
            "units still untreated, to measure them. A rank of 0 assumes parallel trends."
        )
    if plain := [panel.measurements[start] for start, used in fit.ranks.items() if not used]:
        notes.append(
            f"No factor is fitted for the cohorts of {listing(plain)}: their history is short or "
            "shows none, so their effects rest on parallel trends"
            f"{' with controls whose history is like theirs' * bool(fit.share)}."
        )
    return tuple(notes)
