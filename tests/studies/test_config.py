import collections
import re
import tomllib
from dataclasses import make_dataclass
from pathlib import Path
from typing import Literal

import pytest
import yaml
from snakemake.utils import update_config

import datarich as dr
from datarich.commands.config_options import refuse_duplicate_keys
from datarich.studies.engine.batching import cover
from datarich.studies.engine.loaded import Keys
from datarich.studies.engine.planner import Planner
from datarich.studies.engine.schema import check_config
from datarich.studies.engine.settings import parse
from datarich.studies.engine.shipped import shipped_config
from tests.pipeline.harness import ROOT

FAMILY = "study: datarich.studies.simulations.family, trials: 2"


def plan(overlay="{}"):
    """The steps of a run into an empty folder."""
    config = shipped_config() | {"outdir": "/nonexistent"}
    update_config(config, yaml.safe_load(overlay))
    return Planner(check_config(config), Keys(Path(config["outdir"]))).steps


@pytest.mark.parametrize(
    ("overlay", "message"),
    [
        ("scale: huge", "scale: should be 'smoke', 'quick' or 'thesis', not 'huge'"),
        ("seed: -1", "seed: should be greater than or equal to 0, not -1"),
        ("seed: one", "seed: should be a valid integer, not 'one'"),
        ("run: [figure_21]", "run: no figure 'figure_21'; did you mean 'figure_2_1'"),
        ("experiments: {max: {trails: 3}}", "experiments.max.trails: unknown key; did you mean"),
        ("experiments: {max: {trials: {quick: 1}}}", "experiments.max.trials.quick: should be"),
        ("experiments: {max: {data: {dims: 3}}}", "experiments.max.data.dims: unknown setting"),
        ("experiments: {max: {data: {n: [1.5]}}}", "max.data.n: must be a whole number, not 1.5"),
        ("experiments: {max: {data: {n: []}}}", "max.data.n: is an empty list"),
        ("experiments: {max: {data: {n: [1e3, 1000]}}}", "max: lists .* more than once"),
        ("experiments: {max: {data: {radius: 1}}}", "max.data.radius: belongs under method"),
        ("experiments: {max: {method: {radius: 0}}}", "max.method.radius: must be above 0"),
        ("experiments: {max: {method: {radius: .nan}}}", "max.method.radius: must be a number"),
        ("experiments: {max: {method: {radius: [1, 2]}}}", "figure_2_1.experiments: max varies"),
        ("experiments: {frobenius: {data: {sampler: grid}}}", "frobenius.data.bins: 100 bins in 4"),
        ("experiments: {imputation: {cases: [{dim: 15}]}}", "imputation.cases.0.dim: 15 less 4"),
        ("experiments: {ranks_3_5: {data: {rank_outcome: 200}}}", "data.rank_outcome: needs a"),
        ("experiments: {ranks_3_5: {method: {fit_rank_control: 501}}}", "method.fit_rank_control"),
        ("figures: {figure_4_3_2: {options: {column: 1001}}}", "options.column: must be a whole"),
        ("figures: {figure_4_3_2: {options: {colum: 1}}}", "options.colum: unknown; did you mean"),
        ("sweeps: {a: {study: nowhere, trials: 2}}", "sweeps.a.study: no source file"),
        ("sweeps: {a: {study: datarich.core.seeds, trials: 2}}", "is not a study: it lacks Data"),
        (f"sweeps: {{a: {{{FAMILY}}}, A: {{{FAMILY}}}}}", "sweeps: a and A differ only in letter"),
        (f"sweeps: {{a: {{{FAMILY}, level: 0.9}}}}", "sweeps.a.level: is for a sweep with"),
        ("experiments: {max_fewer: {like: mix}}", "max_fewer.like: did you mean 'max'"),
        (f"sweeps: {{../a: {{{FAMILY}}}}}", "sweeps.../a: string should match pattern"),
        (f"sweeps: {{a: {{{FAMILY}, plot: {{x: m}}}}}}", "sweeps.a.plot.x: no setting 'm'"),
    ],
)
def test_a_bad_config_names_its_key(overlay, message):
    with pytest.raises(dr.ConfigError, match=message):
        plan(overlay)


@pytest.mark.parametrize(
    ("kind", "typed", "value"),
    [
        (float, 1, 1.0),
        (int, "1e3", 1000),
        (float | int, 1, 1.0),
        (int | float | None, 2.0, 2),
        (str | int, "3", 3),
        (str, "3", "3"),
        (bool | None, "NULL", None),
        (int | Literal["auto"], " Auto", "auto"),
    ],
)
def test_a_setting_gets_the_type_that_its_seed_depends_on(kind, typed, value):
    found = parse(make_dataclass("Data", [("x", kind)]), {"x": typed}).x
    assert (found, type(found)) == (value, type(value))


def batches(steps):
    return [step for name, step in steps.items() if name.startswith("estimate/")]


def cells(steps):
    parts = (part for step in batches(steps) for part in step.settings["parts"])
    return {(part["cell"]["experiment"], part["identity"]) for part in parts}


def changed(overlay):
    return {experiment for experiment, _ in cells(plan(overlay)) - cells(plan())}


def test_settings_change_the_experiments_that_use_them():
    everything = {experiment for experiment, _ in cells(plan())}
    assert changed("seed: 1") == everything
    drawn = changed("truth_seed: 1")
    assert {"imputation", "ranks_3_3", "staggered"} <= drawn
    assert not drawn & {"simpson", "frobenius", "dynamic", "counterfactuals"}  # a fixed truth
    assert changed("experiments: {max: {method: {radius: 0.6}}}") == {"max"}
    assert changed("{scale: thesis, outdir: elsewhere, batch_minutes: 9}") == set()
    assert (
        changed("{seed: '0', experiments: {max: {method: {radius: 5e-1, constraint: MAX}}}}")
        == set()
    )


def test_no_batch_stores_much_more_than_a_gigabyte_of_samples():
    for step in batches(plan("{scale: thesis, store_samples: true}")):
        if step.name.startswith("estimate/frobenius/"):
            parts = [(p["cell"]["data"], len(range(*p["trials"]))) for p in step.settings["parts"]]
            assert sum(8 * data["n"] * data["dim"] * trials for data, trials in parts) < 1.06e9


@pytest.mark.parametrize("scale", ["quick", "thesis"])
def test_the_batches_hold_each_trial_once(scale):
    steps = plan(f"scale: {scale}")
    trials = collections.defaultdict(list)
    for part in (part for step in batches(steps) for part in step.settings["parts"]):
        trials[part["cell"]["experiment"], part["identity"]] += range(*part["trials"])
    for name, step in steps.items():
        for part in step.settings["parts"] if name.startswith("collect/") else ():
            assert trials[name.split("/")[1], part["identity"]] == list(range(*part["trials"]))


def test_finished_batches_are_reused_whatever_their_size():
    finished = {range(4): "a", range(12, 17): "b", range(20, 30): "c", range(2): "d"}
    found = [(trials.start, trials.stop, batch) for trials, batch in cover(25, finished)]
    assert found == [(0, 4, "a"), (4, 12, None), (12, 17, "b"), (17, 20, None), (20, 30, "c")]


def test_a_key_that_is_given_twice_is_refused(tmp_path):
    for file in [ROOT / "config.yaml", *ROOT.glob("config/*.yaml")]:
        refuse_duplicate_keys(file)
    (tmp_path / "a.yaml").write_text("sweeps:\n  a:\n    cases:\n      - {n: 1,\n         n: 2}")
    with pytest.raises(dr.ConfigError, match="line 5: the key 'n' is given twice"):
        refuse_duplicate_keys(tmp_path / "a.yaml")


def test_the_package_knows_its_version():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert dr.__version__ == project["version"]


def test_the_conda_environment_follows_the_lock_file():
    locked = {
        p["name"]: p["version"] for p in tomllib.loads((ROOT / "uv.lock").read_text())["package"]
    }
    environment = yaml.safe_load((ROOT / "envs" / "datarich.yaml").read_text())
    lines = [
        line["pip"][0].replace("==", "=") if isinstance(line, dict) else line
        for line in environment["dependencies"]
    ]
    pinned = [line for line in lines if re.fullmatch(r"[\w-]+=[\d.]+", line)]
    pins = dict(line.replace("-base", "").split("=") for line in pinned)
    assert environment["channels"] == ["conda-forge"]
    assert pins == {name: locked[name] for name in pins}
    assert {"numpy", "scipy", "scikit-learn", "pandas", "pyarrow", "matplotlib"} <= set(pins)


def test_the_lock_file_has_wheels_for_every_python_that_run_may_choose():
    least, beyond = re.search(r'pythons=">=3.(\d+),<3.(\d+)"', (ROOT / "run").read_text()).groups()
    for package in tomllib.loads((ROOT / "uv.lock").read_text())["package"]:
        wheels = [wheel["url"] for wheel in package.get("wheels", [])]
        linux = [wheel for wheel in wheels if re.search(r"manylinux.*x86_64", wheel)]
        if linux and not any(re.search("-(abi3|none)-", wheel) for wheel in wheels):
            for minor in range(int(least), int(beyond)):
                assert any(f"-cp3{minor}-" in wheel for wheel in linux), package["name"]


def test_a_batch_of_quick_trials_holds_no_more_results_than_a_job_can():
    study = "study: datarich.studies.simulations.effects, data: {units: 30, measurements: 2000}"
    steps = plan(f"{{batch_minutes: 60, sweeps: {{a: {{{study}, trials: 100000}}}}}}")
    assert max(step.disk_bytes for step in batches(steps)) < 3e7


def test_ten_thousand_cells_make_hundreds_of_jobs():
    data = f"{{n: {list(range(10_000, 10_100))}, strength: {list(range(1, 101))}}}"
    study = "study: datarich.studies.simulations.family"
    steps = plan(f"sweeps: {{a: {{{study}, data: {data}, trials: 1000}}}}")
    assert 100 < len(batches(steps)) < 1000
    assert len(cells(steps)) == 10_000


@pytest.mark.parametrize(
    ("overlay", "changes"),
    [
        ("experiments: {max: {trials: 7, data: {dim: ['2', 3, 4, 5, 6, 7.0]}}}", ""),
        ("{seed: 3, truth_seed: 4, scale: smoke}", ""),
        ("experiments: {max: {data: {n: [1e2, 200]}}}", "max.data.n = [100, 200]"),
        ("experiments: {nuclear: {method: {rank: 1}}}", "nuclear.method.rank = 1"),
        ("figures: {figure_2_1: {experiments: [max]}}", "experiments = [max]"),
    ],
)
def test_a_changed_figure_names_its_change(overlay, changes):
    assert plan(overlay)["draw/figure_2_1"].settings["changes"] == changes


def test_the_smoke_scale_keeps_the_sizes_that_were_stated():
    steps = plan("{scale: smoke, experiments: {max: {data: {n: [100, 200]}}}}")
    (parts,) = (step.settings["parts"] for name, step in steps.items() if "collect/max/" in name)
    sizes = {(part["cell"]["data"]["dim"], part["cell"]["data"]["n"]) for part in parts}
    assert sizes == {(2, 100), (2, 200), (3, 100), (3, 200)}


def test_a_stored_caveat_ends_its_figures_caption():
    steps = plan("figures: {figure_3_7_1: {undecidable: No matrix is given.}}")
    assert steps["draw/figure_3_7_1"].settings["caption"].endswith("ours. No matrix is given.")
