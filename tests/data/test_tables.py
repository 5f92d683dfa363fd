import io

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from datarich.data.io.tables import to_csv


@given(st.lists(st.floats(), min_size=1))
def test_floats_read_back_exactly_and_as_floats(values):
    table = pd.DataFrame({"row": range(len(values)), "x": values})
    again = pd.read_csv(io.StringIO(to_csv(table)), float_precision="round_trip")
    pd.testing.assert_frame_equal(again, table, check_exact=True)


def test_other_columns_are_as_pandas_writes_them():
    table = pd.DataFrame(
        {
            "text, quoted": ['a "b"', "c,d", "e\nf", None],
            "mixed": [1, 1.0, True, np.nan],
            "flag": [True, False, True, False],
            "count": pd.array([1, None, -3, 4], "Int64"),
            "day": pd.to_datetime(["2020-01-01", None, "2020-01-03", "2020-01-03"]),
            "month": pd.period_range("2020-01", periods=4, freq="M"),
            "kind": pd.Categorical(["é", "b", None, "é"]),
        }
    )
    for rows in (table, table[:0], pd.concat([table, table])):
        assert to_csv(rows) == rows.to_csv(index=False, lineterminator="\n")
