"""Effects by time around a change of treatment, with placebos before it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from datarich.core.arrays import Array
from datarich.core.words import counted
from datarich.effects.doses.estimator import Doses
from datarich.effects.estimates import Request, Rows
from datarich.effects.staggered.design import Staggered
from datarich.effects.switching.estimator import Switching

_TREND_STEP = 1e-5  # of the outcomes' spread for each period, for a derivative by differences


@dataclass(frozen=True)
class EventStudy:
    """Its first `leads` rows come before treatment. Those in `before` should be zero."""

    rows: Rows
    labels: pd.Index
    leads: int
    before: Rows


def around_adoption(fit: Staggered, leads: int | None) -> EventStudy | str:
    if not fit.evenly_spaced:
        return "the measurements are too far from evenly spaced to count periods before adoption"
    leads = leads or fit.default_leads
    before = fit.held_out(leads)[:leads]
    short = (
        f"no adopter is seen more than {counted(leads, 'period')} before, for long enough to "
        "show its factors and beside enough controls"
    )
    before = replace(
        before, refusals=np.where(before.counts["treated_cells"], before.refusals, short)
    )
    after = fit.rows(Request("event_time", "att", clusters=fit.clusters))
    labels = pd.Index(np.r_[-leads:0, fit.adoption.event_times], name="event_time")
    return EventStudy(
        before.followed_by(after), labels, leads, before[: max(leads - fit.anticipation, 0)]
    )


def around_switches(fit: Switching, leads: int | None, clusters: Array | None) -> EventStudy | str:
    study = fit.switches(leads, clusters)
    if isinstance(study, str):
        return study
    rows, leads = study
    times = range(-leads, len(rows.refusals) // 2 - leads)
    labels = pd.MultiIndex.from_product([["on", "off"], times], names=["switch", "event_time"])
    return EventStudy(rows, labels, leads, rows[:leads])


def around_doses(fit: Doses, leads: int | None, clusters: Array | None) -> EventStudy:
    before, after = fit.event_study(leads, clusters)
    leads = len(before.refusals)
    labels = pd.RangeIndex(-leads, len(after.refusals), name="event_time")
    return EventStudy(before.followed_by(after), labels, leads, before)


def trend_response(fit: Staggered | Switching | Doses, study: EventStudy) -> Array:
    """What each lead gains if the treated units drift from the rest by one in each period."""
    if not isinstance(fit, Staggered):
        return np.arange(1.0, study.leads + 1)
    step = _TREND_STEP * (np.nanstd(fit.observations.outcomes) or 1)
    moved = fit.held_out(study.leads, step).estimates.estimate[: len(study.before.refusals)]
    return np.nan_to_num(moved - study.before.estimates.estimate) / step
