"""What the user is told about the panel, and about what its estimator assumed and left out."""

import numpy as np

from datarich.core.choices import STATED
from datarich.core.errors import listing
from datarich.core.words import counted, number
from datarich.data.adoption import Adoption, is_staggered
from datarich.data.io.periods import HOW_TO_ORDER
from datarich.data.observations import Observations
from datarich.data.panel import Panel
from datarich.effects.cells import always_treated
from datarich.effects.doses.estimator import Doses
from datarich.effects.estimates import Estimator
from datarich.effects.specification import Design, FactorAdjustment
from datarich.effects.staggered.design import Staggered
from datarich.effects.staggered.endings import cells_left_out
from datarich.effects.staggered.estimator import CohortEstimator
from datarich.effects.switching.estimator import Switching

ESTIMATORS = {
    "cohorts": "comparing each cohort with the units not yet treated",
    "imputation": "imputing from unit and period effects",
    "by-period": "period by period",
    "pooled": "pooled over periods",
    "distributed-lag": "a distributed lag",
}
_UNEVEN = "The measurements are unevenly spaced, so a lag is one measurement, however long."
_TWO_WAY = (
    "so only unit and period effects are taken out. That assumes that whatever confounds treatment "
    "is constant for a unit or shared by a period (parallel trends)."
)


def describe(panel: Panel, design: Design, method: object, estimator: Estimator) -> tuple[str, ...]:
    """A fit's notes. `method` is what the user stated."""
    rows = panel.observations()
    if design == "doses":
        notes = panel_notes(panel, rows, None)
    elif design == "switching":
        fate = "They get no effect of their own, and are kept in the averages."
        notes = panel_notes(panel, rows, fate)
    else:
        fate = "They have no history to compare, and are left out of every average."
        notes = panel_notes(panel, rows, fate)
        later_cells = isinstance(estimator, Staggered) and bool(estimator.spec.later_cells)
        notes += _adoption_notes(panel, rows, later_cells)
    if isinstance(estimator, Switching):
        notes += _switching_notes(estimator)
    if isinstance(estimator, Doses):
        notes += _dose_notes(estimator)
    if isinstance(estimator, Staggered):
        notes += _staggered_notes(panel, estimator)
    if isinstance(estimator, Staggered | Switching | Doses) and isinstance(
        method, FactorAdjustment
    ):
        notes += _unused(method, estimator.spec)
    return notes


def _unused(stated: FactorAdjustment, spec: FactorAdjustment) -> tuple[str, ...]:
    names = [f"`{name}`" for name in stated.values() if name not in spec.values()]
    if not names:
        return ()
    return (f'{listing(names, len(names))}: not used by the estimator "{spec.estimator}".',)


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


def panel_notes(panel: Panel, rows: Observations, fate: str | None) -> tuple[str, ...]:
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


def _switching_notes(fit: Switching) -> tuple[str, ...]:
    if fit.by_period or fit.pooled.overlap.unidentified:
        return ()
    regression = fit.pooled.fit
    history = fit.history
    notes = []
    if fit.lags:
        lost = history.rows.complete.sum() - len(regression.rows)
        periods = "the period" if fit.lags == 1 else f"the {fit.lags} periods"
        notes.append(
            f"An effect is that of one period's treatment, given the outcomes and treatments of "
            f"{periods} before. Cells that lack those ({lost:,}) are left out."
        )
    elif history.ordered and not history.most_lags():
        notes.append(
            "Too few units are seen in enough periods in a row to allow for the past, so effects "
            "must not carry over, nor treatment follow earlier outcomes."
        )
    if fit.lags and history.uneven:
        notes.append(_UNEVEN)
    if not regression.absorbed.rank:
        notes.append(f"No hidden factor is fitted ({fit.spec.reasons()['rank']}), {_TWO_WAY}")
    if not regression.settled:
        notes.append(
            "The factors and the slopes did not settle: the last round moved the slopes by "
            f"{number(regression.last_step, 1)} standard errors. Compare other ranks with by_rank."
        )
    if fit.only_att:
        notes.append(
            "Only the effect on the treated (ATT) can be learnt: most cells are in units or "
            "periods that are never treated."
        )
    rows = regression.rows
    seen = np.unique(rows.unit)
    switches = rows.by_unit(rows.treatments) * rows.by_unit(1 - rows.treatments) > 0
    constant = np.count_nonzero(~switches[seen])
    if constant:
        notes.append(
            f"{constant:,} of {len(seen):,} units never change treatment. Their effect is "
            "extrapolated from the others', by the share of periods in which each is treated."
        )
    return tuple(notes)


def _dose_notes(fit: Doses) -> tuple[str, ...]:
    notes = [
        "One slope is fitted for all cells, so units whose treatment varies more count for more."
    ]
    lost = fit.history.rows.complete.sum() - len(fit.fit.rows)
    if lost:
        notes.append(f"Cells that lack a lag ({lost:,}) are left out.")
    if fit.lags and fit.history.uneven:
        notes.append(_UNEVEN)
    return tuple(notes)


def _leavers_note(panel: Panel, left: Observations, many: bool) -> str:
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


def _adoption_notes(panel: Panel, rows: Observations, later_cells: bool) -> tuple[str, ...]:
    notes = []
    left_out = cells_left_out(rows, later_cells)
    if left_out.any():
        notes.append(_leavers_note(panel, rows.only(left_out), not is_staggered(rows)))
    gaps = panel.gaps()
    if len(gaps):
        notes.append(f"The measurements skip ahead at {listing(gaps)}; event times count the gaps.")
    uncertain = Adoption(rows, panel.positions).uncertain
    if len(uncertain):
        notes.append(
            f"Units whose treatment is unknown just before it is first seen ({len(uncertain):,}): "
            f"{listing(panel.units[uncertain])}. Their event times count from when it is seen."
        )
    return tuple(notes)


def _staggered_notes(panel: Panel, fit: Staggered) -> tuple[str, ...]:
    spec = fit.spec
    reasons = spec.reasons()
    notes = []
    if spec.anticipation:
        notes.append(
            f"Each history ends {counted(spec.anticipation, 'period')} early, to allow for "
            f"anticipation ({reasons['anticipation']})."
        )
    if spec.later_cells:
        notes.append(
            f"The cells after a treatment serve as controls ({reasons['later_cells']}). That "
            "assumes that the effect ends with it."
        )
    notes += _periods_left_out(panel, fit)
    if isinstance(fit.estimator, CohortEstimator):
        return (*notes, *_cohort_notes(panel, fit.estimator))
    left_out = fit.estimator.units_left_out
    if len(left_out) and fit.estimator.known.any():
        notes.append(
            f"Adopters with no estimate ({len(left_out):,}): {listing(panel.units[left_out])}. "
            f"For these, {fit.estimator.unknown}."
        )
    if reasons["estimator"] == STATED:
        return tuple(notes)
    return (*notes, f"No hidden factor is fitted ({reasons['estimator']}), {_TWO_WAY}")


def _periods_left_out(panel: Panel, fit: Staggered) -> list[str]:
    """Those that have adopters' treated cells, and no effect."""
    rows = fit.observations
    wanted = rows.by_time(rows.complete & rows.treated & fit.adopters[rows.unit]) > 0
    lacking = wanted & ~fit.estimator.periods_answered
    if not lacking.any() or (lacking == wanted).all():
        return []
    periods = listing(panel.measurements[lacking])
    return [f"Averages leave out the treated cells of {periods}, which lack controls or a history."]


def _cohort_notes(panel: Panel, fit: CohortEstimator) -> list[str]:
    notes = []
    most = max(fit.ranks.values(), default=0)
    if 0 < most < (fit.spec.rank or 0):
        notes.append(
            f"Rank {fit.spec.rank} is more than the histories support; at most {most} is used."
        )
    if fit.left_out:
        notes.append(
            f"The cohorts of {listing(panel.measurements[fit.left_out])} get no estimate: "
            "hidden factors matter, and they have too few periods before adoption, or too few "
            "units still untreated, to measure them. A rank of 0 assumes parallel trends."
        )
    plain = [panel.measurements[start] for start, rank in fit.ranks.items() if not rank]
    if plain:
        controls = " with controls whose history is like theirs" if fit.spec.weighted_share else ""
        notes.append(
            f"No factor is fitted for the cohorts of {listing(plain)}: their history is short or "
            f"shows none, so their effects rest on parallel trends{controls}."
        )
    return notes
