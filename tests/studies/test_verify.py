import json

import numpy as np
import pandas as pd
import pytest

import datarich as dr
from datarich.studies.summaries.rows import CellTrials, tidy
from datarich.studies.verify import compare_runs, compare_tables, describe


def table(seed, trials, shift=0.0, scale=1.0, coverage=0.95, failed=0, truth=1.0):
    """Skewed errors, heavy-tailed spreads and rare events, in 30 columns."""
    rng, shape = np.random.default_rng(seed), (trials, 30)
    cell = CellTrials({"n": 5}, pd.DataFrame(index=range(trials), data={"x": 0}), failed)
    return tidy(
        [
            cell.mean("error", rng.rayleigh(size=shape) + shift, column=np.arange(30)),
            cell.sd("sd", scale * rng.standard_t(6, shape), column=np.arange(30)),
            cell.share("covered", rng.random(shape) < coverage, column=np.arange(30)),
            cell.rows("truth", "exact", truth),
            cell.rows("a draw", "descriptive", rng.normal()),
        ]
    )


def mismatches(run, reference):
    rows = compare_tables(run, reference)
    return rows.loc[rows["p_value"] < 0.01 / len(rows), "row"].tolist()


# The trial counts of Chapters 3 and 4. Only the second has standard deviations in its tables.
@pytest.mark.parametrize(
    ("counts", "rows"), [((4, 50), "statistic != 'sd'"), ((100, 2500), "n > 0")]
)
def test_correct_runs_rarely_raise_an_alarm(counts, rows):
    pairs = ([table([seed, n], n).query(rows) for n in counts] for seed in range(50))
    assert sum(bool(mismatches(*pair)) for pair in pairs) <= 2


@pytest.mark.parametrize(
    ("fault", "quantity"),
    [
        ({"shift": 0.3}, "error"),
        ({"scale": 1.6}, "sd"),
        ({"coverage": 0.8}, "covered"),
        ({"truth": 1.01}, "truth"),
    ],
)
def test_a_fault_is_found_in_its_own_rows(fault, quantity):
    found = mismatches(table(0, 100, **fault), table(1, 2500))
    assert found
    assert all(f"quantity={quantity}" in row for row in found)


def test_failed_fits_missing_rows_and_missing_values_are_mismatches():
    run, reference = table(0, 100), table(1, 2500)
    assert mismatches(table(0, 100, failed=10), reference)
    assert mismatches(run[1:], reference) == ["n=5, column=0, quantity=error"]
    assert mismatches(reference, run[1:]) == ["n=5, column=0, quantity=error"]
    run.loc[1, "value"] = np.nan
    assert mismatches(run, reference) == ["n=5, column=1, quantity=error"]


def write(folder, rows, **config):
    (folder / "tables").mkdir(parents=True)
    rows.to_csv(folder / "tables" / "f.csv", index=False)
    config = {"scale": "quick", "truth_seed": 0, "run": ["f"], "figures": {"f": {}}} | config
    (folder / "provenance.json").write_text(json.dumps({"config": config}))
    return folder


def test_whole_runs(tmp_path):
    reference = write(tmp_path / "reference", table(1, 2500))
    assert "VERIFIED" in describe(compare_runs(write(tmp_path / "a", table(0, 100)), reference))
    assert "MISMATCH" in describe(compare_runs(write(tmp_path / "b", table(0, 100, 1)), reference))
    with pytest.raises(dr.InputError, match="differ in truth_seed"):
        compare_runs(write(tmp_path / "c", table(0, 100), truth_seed=1), reference)
    with pytest.raises(dr.InputError, match="scale=smoke"):
        compare_runs(write(tmp_path / "d", table(0, 100), scale="smoke"), reference)


def test_the_extensions_are_verified_if_the_run_has_them(tmp_path):
    folders = write(tmp_path / "run", table(0, 100)), write(tmp_path / "reference", table(1, 2500))
    config = {"scale": "quick", "truth_seed": 0, "extensions": ["e"], "figures": {"e": {}}}
    for folder, rows in zip(folders, (table(2, 100, shift=1), table(3, 2500)), strict=True):
        rows.to_csv(folder / "tables" / "e.csv", index=False)
        (folder / "provenance_extensions.json").write_text(json.dumps({"config": config}))
    assert set(compare_runs(*folders, extensions=True).query("mismatch")["table"]) == {"e"}
