import numpy as np
import pandas as pd
import pytest

import datarich as dr
from datarich.data.io.plans import place_plan

DAYS, MONTHS = (pd.date_range("2024-01-01", periods=n, freq=f) for n, f in ((200, "D"), (14, "MS")))


def planned(periods, written):
    """The numbers of the periods that a plan for all units sets."""
    frame = pd.DataFrame({"i": "a", "t": periods, "a": 0, "y": 0})
    roles = {"measurement": "t", "treatment": "a"}
    panel = dr.Panel.from_frame(frame, unit="i", outcome="y", **roles)
    assert not len(panel.gaps())
    plan = place_plan(pd.DataFrame({"t": written, "a": 1}), panel, unit=[], decimal=None, **roles)
    return np.flatnonzero(plan[0] == 1).tolist()


@pytest.mark.parametrize(
    ("periods", "written", "places"),
    [
        (DAYS.strftime("%m/%d/%Y"), ["3/4/2024"], [63]),
        (DAYS, ["3/4/2024", "3/14/2024"], [63, 73]),
        (MONTHS.strftime("%m/%d/%Y"), ["2024-07-01"], [6]),
        (MONTHS.strftime("%d/%m/%Y"), [pd.Timestamp("2024-07-01")], [6]),
        (MONTHS, ["07/01/2024"], [6]),
        (MONTHS.strftime("%Y-%m"), ["Jul 2024"], [6]),
    ],
)
def test_dates_are_matched_however_they_are_spelt(periods, written, places):
    assert planned(periods, written) == places


def test_dates_that_fit_in_two_ways_or_in_none_are_refused():
    with pytest.raises(dr.InputError, match="whichever number is the day"):
        planned(DAYS, ["3/4/2024", "3/5/2024"])
    with pytest.raises(dr.InputError, match="that the data lack"):
        planned(MONTHS.strftime("%m/%d/%Y"), ["Jan 07, 2024"])
