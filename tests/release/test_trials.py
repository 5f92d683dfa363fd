import dataclasses

import numpy as np
import pandas as pd
import pytest

import datarich as dr
from datarich.studies.simulations import simpson
from tests.release import HERE


@pytest.mark.parametrize("file", sorted(HERE.glob("trials/*.parquet")), ids=lambda file: file.stem)
def test_stored_trials_replay(file):
    for _, row in pd.read_parquet(file).iterrows():
        trial = dr.replay(row)
        total = sum(np.nansum(array, dtype=float) for array in trial.sample.values())
        assert total == pytest.approx(row["sample_sum"], rel=1e-5)
        assert trial.results["converged"] == row["converged"]


def test_a_new_setting_strands_no_stored_trial(monkeypatch):
    row = pd.read_parquet(HERE / "trials" / "simpson.parquet").iloc[0]
    before = dr.replay(row).sample
    wider = dataclasses.make_dataclass(
        "Data", [("new", int, 3)], bases=(simpson.Data,), frozen=True
    )
    monkeypatch.setattr(simpson, "Data", wider)
    monkeypatch.setattr(simpson, "ADDED", ("new",), raising=False)
    for stored in (row, dict(row) | {"new": 3}):
        np.testing.assert_equal(dr.replay(stored).sample, before)
