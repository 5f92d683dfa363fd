import re
import tomllib
from dataclasses import make_dataclass
from pathlib import Path
from typing import Literal

import pytest
import yaml
from snakemake.utils import update_config

import datarich as dr
from datarich.studies.engine.loaded import Keys
from datarich.studies.engine.plan import batch_trials, cover
from datarich.studies.engine.planner import Planner
from datarich.studies.engine.schema import Config
from datarich.studies.engine.settings import parse
from tests.pipeline.harness import ROOT

FAMILY = "study: datarich.studies.simulations.family, trials: 2"


def plan(overlay="{}"):
    """The steps of a run into an empty folder."""
    config = yaml.safe_load((ROOT / "config.yaml").read_text()) | {"outdir": "/nonexistent"}
    update_config(config, yaml.safe_load(overlay))
    return Planner(Config.check(config), Keys(Path(config["outdir"]))).steps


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


def experiments(steps):
    return {name.split("/")[1] for name in steps if name.startswith("cells/")}


def changed(overlay):
    return experiments(plan(overlay).keys() - plan().keys())


def test_settings_change_the_experiments_that_use_them():
    everything = experiments(plan())
    assert changed("seed: 1") == everything
    drawn = changed("truth_seed: 1")
    assert {"imputation", "ranks_3_3", "staggered"} <= drawn
    assert not drawn & {"simpson", "frobenius", "dynamic", "counterfactuals"}  # a fixed truth
    readings = {"max_fewer", "max_wider"}  # which inherit its method
    assert changed("experiments: {max: {method: {radius: 0.6}}}") == {"max", *readings}
    assert changed("{scale: thesis, outdir: elsewhere, batch_minutes: 9}") == set()
    assert (
        changed("{seed: '0', experiments: {max: {method: {radius: 5e-1, constraint: MAX}}}}")
        == set()
    )


def test_no_batch_holds_more_than_a_gigabyte_of_samples():
    steps = plan("scale: thesis").items()
    for step in [step for name, step in steps if name.startswith("cells/frobenius/")]:
        data, trials = step.settings["cell"]["data"], len(batch_trials(step.outputs[0]))
        assert trials * 8 * data["n"] * data["dim"] <= 1e9


def test_finished_batches_are_reused_whatever_their_size(tmp_path):
    assert cover(tmp_path, 25, 10) == ["0-10", "10-20", "20-25"]
    for name in ("0-4.npz", "12-17.npz", "20-30.npz", "4-10.samples", "4-10.npz.usage.json"):
        (tmp_path / name).touch()
    assert cover(tmp_path, 25, 10) == ["0-4", "4-10", "10-12", "12-17", "17-20", "20-30"]


def test_the_conda_environment_follows_the_lock_file():
    locked = {
        p["name"]: p["version"] for p in tomllib.loads((ROOT / "uv.lock").read_text())["package"]
    }
    environment = yaml.safe_load((ROOT / "envs" / "datarich.yaml").read_text())
    pinned = [line for line in environment["dependencies"] if "=" in line]
    pins = dict(line.replace("-base", "").split("=") for line in pinned)
    del pins["python"]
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


def test_ten_thousand_cells_make_hundreds_of_jobs():
    data = f"{{n: {list(range(10_000, 10_100))}, strength: {list(range(1, 101))}}}"
    study = "study: datarich.studies.simulations.family"
    steps = plan(f"sweeps: {{a: {{{study}, data: {data}, trials: 1000}}}}")
    (collect,) = (step for name, step in steps.items() if name.startswith("trials/"))
    packs = [step for name, step in steps.items() if name.startswith("packs/")]
    assert 100 < len(collect.inputs) == len(packs) < 1000
    assert sum(len(pack.settings["batches"]) for pack in packs) == 10_000
