"""From batches to a sweep's files, without Snakemake: goals, pieces, and the tables of a paper."""

import io
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import datarich as dr
from datarich.figures import paper_table, performance
from datarich.studies.engine import collect
from datarich.studies.engine.batches import parts_of, write_results
from datarich.studies.engine.collected import Collected
from datarich.studies.engine.finished import Finished
from datarich.studies.engine.goals import kept
from datarich.studies.engine.loaded import Keys
from datarich.studies.engine.protocol import Cost
from datarich.studies.engine.running import run_batch
from datarich.studies.engine.trials import Experiment
from datarich.studies.simulations import effects
from datarich.studies.summaries import performance as summaries
from datarich.studies.summaries import sweep
from datarich.studies.summaries.tally import Tally

CONFIG = {"seed": 0, "truth_seed": 0, "scale": "quick", "batch_minutes": 2, "store_samples": False}
METHODS = {"a": {"call": "benchmarks.unruly.mean"}, "b": {"call": f"{__name__}.picky"}}


def picky(sample):
    if sample["luck"] < 0.3:
        raise dr.EstimationError("unlucky")
    return {"estimate": np.median(sample["x"], axis=0), "first": sample["x"][0, 0]}


def constant(sample):
    return 0.3


def median_error(trials):
    return np.median(trials["estimate"] - trials["target"])


def median_mean(trials):
    return np.median(trials["mean"])


def run(folder, **entry):
    """The table's files, the cells' parts, and how many trials were run in each round."""
    entry = {"study": "benchmarks.unruly", "data": {"n": 4}} | entry
    config = CONFIG | {"sweeps": {"s": entry}}
    dealer = Experiment("s", "sweeps", config, Keys(folder), 1).dealer
    dealer = replace(dealer, priced=dict.fromkeys(dealer.cells, Cost(seconds=1e-3)))
    results = folder / "cache/results/s"
    results.mkdir(parents=True, exist_ok=True)
    rounds = []
    later = True
    while later:
        batches, later = dealer.steps(folder)
        paths = [results / f"{step.name.rpartition('/')[2]}.npz" for step in batches]
        new = [(path, step) for path, step in zip(paths, batches, strict=True) if not path.exists()]
        for path, step in new:
            write_results(path, step, run_batch(parts_of(step)))
        rounds.append(sum(len(part.trials) for _, step in new for part in parts_of(step)))
    finished = Finished(paths)
    parts = [cell.part for cell in dealer.cells.values()]
    counts = [kept(part, finished, dealer.goal, partial=False) for part in parts]
    pieces = [
        (n, piece) for n, p in enumerate(parts) for piece in finished.pieces(p.identity, counts[n])
    ]
    files = [folder / "trials.parquet", folder / "seconds"]
    collect.collect([p.cell for p in parts], lambda: pieces, files, truths=False, partial=False)
    return files, parts, rounds


def assessed(files, parts, own=None):
    tally = Tally(parts, Collected(*files))
    measures = summaries.measures_of(tally.trials.names, own or {})
    found = [summaries.assessed(cell, measures) for cell in summaries.entrants(tally)]
    tables = [pd.DataFrame([row for cell in found for row in cell[side]]) for side in (0, 1)]
    return tables[0].query("measure != 'seconds'"), tables[1], tally


def test_a_goal_ends_at_the_first_look_that_meets_it_and_a_tighter_one_keeps_its_trials(tmp_path):
    def goal(folder, mc_se, cap=5000, **more):
        trials = {"measure": "bias", "mc_se": mc_se, "cap": cap}
        files, _, rounds = run(
            tmp_path / folder, methods={"a": METHODS["a"]}, trials=trials, **more
        )
        return pd.read_parquet(files[0]), rounds

    loose, first = goal("one", 0.05)
    tight, second = goal("one", 0.02)
    errors = tight["estimate"].expanding().sem(ddof=0).to_numpy()
    looks = [50]
    while errors[looks[-1] - 1] > 0.02:
        looks.append(int(1.25 * looks[-1]))
    assert len(tight) == looks[-1] > 500
    assert tight[: len(loose)].equals(loose)
    assert len(tight) <= sum(first) + sum(second) < 1.3 * len(tight)
    assert tight.equals(goal("other", 0.02, batch=170)[0])
    assert goal("one", 0.05)[1] == [0]
    assert len(goal("one", 0.02, cap=70)[0]) == 70


def test_a_rare_share_runs_few_trials_beyond_its_need(tmp_path):
    trials = {"measure": "failed", "mc_se": 0.002, "cap": 50_000}
    files, _, rounds = run(tmp_path, methods={"a": METHODS["a"]}, trials=trials)
    count = len(pd.read_parquet(files[0]))
    assert np.sqrt(2) / 0.002 < count + 4 < 1.25 * np.sqrt(2) / 0.002
    assert sum(rounds) < 2 * count


@pytest.mark.parametrize("entries", [1, 3])
def test_tables_do_not_depend_on_the_pieces_and_agree_with_pandas(tmp_path, monkeypatch, entries):
    entry = {"data": {"n": [4, 9], "entries": entries}, "methods": METHODS, "trials": 60}
    whole = assessed(*run(tmp_path, **entry)[:2])
    monkeypatch.setattr(collect, "_GROUP_ROWS", 2)  # so that some pieces have only failures
    files, parts, _ = run(tmp_path, **entry)
    table, paired, tally = assessed(files, parts)
    pd.testing.assert_frame_equal(table, whole[0])
    pd.testing.assert_frame_equal(paired, whole[1])
    trials = pd.read_parquet(files[0])
    a, b = (rows.set_index("trial") for _, rows in trials.query("n == 9").groupby("method"))
    both = b.index[b["converged"]]
    errors = [np.stack(each.loc[both, "estimate"]).reshape(len(both), -1) for each in (a, b)]
    spreads = [np.sqrt(error.var(axis=0, ddof=1).mean()) for error in errors]
    found = paired.query("n == 9").set_index("measure")["value"]
    assert found["spread"] == pytest.approx(spreads[1] - spreads[0], rel=1e-5)
    failed = np.flatnonzero(~trials["converged"])
    assert tally.failures.total == len(failed)
    assert tally.failures.kinds[1, "unlucky"][1] == failed[0]


def test_a_median_has_the_error_of_its_law_and_so_has_a_paired_difference(tmp_path):
    own = {"median": {"of_cell": f"{__name__}.median_error"}}
    methods = {"a": METHODS["a"], "again": METHODS["a"], "b": METHODS["b"]}
    files, parts, _ = run(tmp_path, methods=methods, trials=900)
    table, paired, _ = assessed(files, parts, own)
    row = table.query("method == 'a' and measure == 'median'").iloc[0]
    estimates = pd.read_parquet(files[0]).query("method == 'a'")["estimate"]
    assert row["value"] == pytest.approx(estimates.median(), rel=1e-5)
    assert row["mc_se"] == pytest.approx(np.sqrt(np.pi / 2 / 900) / 2, rel=0.4)
    differences = paired.query("measure == 'median' and versus == 'a'").set_index("method")
    assert differences.loc["again", "mc_se"] == 0
    assert 500 < differences.loc["b", "trials"] < 700 and differences.loc["b", "mc_se"] > 0


def test_a_function_of_a_studys_own_results_may_be_a_goal(tmp_path):
    own = {"median": {"of_cell": f"{__name__}.median_mean"}}
    trials = {"measure": "median", "mc_se": 0.04, "cap": 2000}
    files, parts, _ = run(tmp_path, study="tests.pipeline.toy", measures=own, trials=trials)
    row = sweep.streamed(Tally(parts, Collected(*files)), own).iloc[-1]
    assert row["value"] == pytest.approx(pd.read_parquet(files[0])["mean"].median(), rel=1e-5)
    assert row["mc_se"] <= 0.04 and 100 < row["trials"] < 600


def test_trials_that_all_give_one_result_are_named(tmp_path):
    methods = {"a": METHODS["a"], "same": {"call": f"{__name__}.constant"}}
    (note,) = assessed(*run(tmp_path, methods=methods, trials=3)[:2])[2].notes()
    assert "In 1 cell every trial" in note


def performance_table():
    names = ["n", "noise", "method", "measure"]
    index = pd.MultiIndex.from_product(
        [[9, 4], [1, 2], ["b", "a_1"], ["bias", "rmse"]], names=names
    )
    table = index.to_frame(index=False).assign(value=np.arange(16.0), mc_se=0.5, trials=9)
    return table.assign(label=table["method"])


def test_a_papers_table_has_the_rows_and_columns_that_were_chosen():
    def lines(**layout):
        text = paper_table.latex(performance_table(), ["n", "noise"], "", **layout)
        return re.findall(r"(?m)^(.* & .*?) \\\\", text)

    top, head, *rows = lines(rows=["method"], columns=["n", "measure"])
    assert top == r" &  & \multicolumn{2}{c}{n = 9} & \multicolumn{2}{c}{n = 4}"
    assert head == "noise & method & bias & rmse & bias & rmse"  # What varies is never pooled.
    assert rows[1] == r"1 & a\_1 & 2.0 (0.5) & 3.0 (0.5) & 10.0 (0.5) & 11.0 (0.5)"
    head, *rows = lines(rows=["measure", "noise", "n"], columns=["method"], measures=["rmse"])
    assert head == r"measure & noise & n & b & a\_1"
    assert rows[1] == "rmse & 1 & 4 & 9.0 (0.5) & 11.0 (0.5)"
    assert lines(columns=["n", "noise", "method"], measures=["bias"])[-1].count("&") == 8
    assert len(lines(rows=["n", "noise", "method", "measure"])) == 17


def test_a_plot_has_the_facets_that_were_chosen():
    figure = performance.measures_plot(performance_table(), 0.95, y=["rmse"], facets=["method"])
    assert [axes.get_title() for axes in figure.axes] == ["method = b", "method = a_1"]
    assert [text.get_text() for text in figure.legends[0].texts] == ["noise = 1", "noise = 2"]
    figure.savefig(io.BytesIO())


def test_the_study_of_effects_has_heavy_tails_and_unequal_units():
    data = effects.Data(units=60, measurements=2000, noise_df=6, noise_ratio=4)
    rng = np.random.default_rng(0)
    truth = effects.draw_truth(rng, **{name: getattr(data, name) for name in effects.TRUTH})
    sample = effects.generate(data, truth, rng)
    arms = [(sample["outcomes"] - truth[a]) / truth[f"{a}_sd"] for a in ("treated", "control")]
    noise = np.where(sample["treatments"], *arms)
    spreads = noise.std(axis=1)
    assert noise.var() == pytest.approx(1, rel=0.03)
    assert spreads.max() / spreads.min() == pytest.approx(4, rel=0.1)
    assert np.mean(abs(noise / spreads[:, None]) > 3) == pytest.approx(0.0104, rel=0.1)
    oracle = effects.Method("oracle")
    results = effects.estimate(sample, data, oracle, truth, rng)
    assert np.std(results["errors_dr"] / results["true_se"]) == pytest.approx(1, rel=0.07)


def misspelt(trials):
    return trials["estimat"]


def first(trials):
    return np.mean(trials["first"])


def test_a_measure_may_ask_for_what_only_another_method_returns_but_not_for_more(tmp_path):
    found = run(tmp_path, methods=METHODS, trials=9)[:2]
    table = assessed(*found, {"own": {"of_cell": f"{__name__}.first"}})[0]
    assert table.query("measure == 'own'")["value"].isna().tolist() == [True, False]
    for call in (f"{__name__}.misspelt", {"of_cell": f"{__name__}.misspelt"}):
        with pytest.raises(dr.DatarichError, match="did you mean 'estimate'"):
            assessed(*found, {"own": call})


def test_a_table_prints_no_digit_that_it_lacks():
    assert paper_table.with_error(0.783986, 1e-17) == "0.784"
    assert paper_table.with_error(1e9, 5e-3) == "1e+09 (0.005)"
