"""The joint test that effects before treatment are zero, and the trend that it could detect."""

from dataclasses import replace

import numpy as np

from datarich.core.arrays import Array
from datarich.core.inference import critical_value
from datarich.core.results import Check
from datarich.core.words import number
from datarich.effects.estimates import EventStudy
from datarich.panel_models.regression import shares

NAME = "pre-trends"
FALSE_ALARMS = 0.05
# The leads' mean shows a trend best, and the largest of them shows anticipation. They are so
# correlated that each can have this level.
_EACH = 0.03
_POWER = 0.8
_ABSORBED = 0.02  # of a trend, below which the leads, and so the estimate, hardly feel it


def pretrends(study: EventStudy, response: Array, meaning: str) -> tuple[Check, float]:
    """With the smallest trend that it would detect. A slope of 1 adds `response` to the leads."""
    leads = study.before
    usable = leads.usable
    if not usable.any():
        reason = next(
            filter(None, [*leads.refusals[::-1], *leads[:].remarks]), "there are no leads"
        )
        return Check(NAME, meaning, None, note=reason), np.nan
    felt = np.abs(response[usable]).max() > _ABSORBED  # Otherwise it is mostly rounding.
    weights = np.where(usable, np.abs(response), 0) / np.where(usable, leads.estimates.se, 1) ** 2
    weights = shares(weights if felt else 1.0 * usable)
    mean = leads.combination(weights)
    row = {name: values.item() for name, values in mean.columns().items()}
    each = _EACH if usable.sum() > 1 else FALSE_ALARMS
    largest = np.nanmin(leads.estimates.only(usable).columns()["p_adjusted"])
    if study.last is not None and study.last.usable.all():
        # A forecast from just before it shows a dip best. It shares its level with the largest.
        largest = min(largest, 2 * study.last.estimates.columns()["p_value"].item())
    row["p_value"] = min(min(row["p_value"], largest) * FALSE_ALARMS / each, 1)
    gain = abs(weights @ np.where(usable, response, 0))
    detectable = np.nan
    note = "a straight trend that all adopters share would not move the estimate"
    if gain > _ABSORBED:
        needed = mean.margin(1 - each).item() + critical_value(2 * _POWER - 1) * row["se"]
        detectable = needed / gain
        trend = f"a trend of {number(detectable, 2)} per period"
        note = f"it would detect {trend} {_POWER:.0%} of the time"
    return replace(
        Check.of_zero(NAME, meaning, row | {"note": ""}, FALSE_ALARMS), note=note
    ), detectable
