"""Turning a config into a plan: what each file's key covers is decided here."""

import dataclasses
import importlib
import inspect
import json
import re
from collections.abc import Mapping
from typing import Any

from datarich.core.arrays import suggestion
from datarich.core.errors import ConfigError
from datarich.core.seeds import digest
from datarich.studies.engine import keys
from datarich.studies.engine.analyses import plan_analyses
from datarich.studies.engine.cell import Cell
from datarich.studies.engine.config import expand
from datarich.studies.engine.job import TRIAL_CODE
from datarich.studies.engine.plan import Experiment, Figure, Plan, Step, Task
from datarich.studies.engine.protocol import Cost

MAX_SAMPLE_BYTES = 1e9
REPORT_CODE = ("datarich.figures.report", "datarich.studies.engine.provenance")
SAVE_FIGURE = "datarich.figures.style"


def _key(*parts: Any) -> str:
    return digest(*parts)[:12]


def make_plan(config: Mapping[str, Any], environment: str = "", pages: str = "") -> Plan:
    """Plan a validated config's sweeps and analyses or, if it has none, its figures.

    `environment` describes a software environment that jobs run in, if not the present one.
    `pages` is the text that reports include besides their code.
    """
    resolved = {key: value for key, value in config.items() if key != "outdir"}
    own = "sweeps" in config or "analyses" in config
    section = "sweeps" if own else "experiments"
    experiments = {
        name: _experiment(name, entry, f"{section}.{name}", config, environment)
        for name, entry in config.get(section, {}).items()
    }
    if own:
        figures = {
            name: Figure(
                [name], *_sweep_steps(name, config["sweeps"][name], experiment), caption=""
            )
            for name, experiment in experiments.items()
        }
        return Plan(resolved, experiments, figures, plan_analyses(config, environment, pages), "")

    figures = {name: _figure(name, entry, experiments) for name, entry in config["figures"].items()}
    for key in ("run", "extensions"):
        for name in config[key]:
            if name not in figures:
                raise ConfigError(key, f"no figure {name!r}; {suggestion(name, figures)}")
    names = [figures[name].plot.name for name in config["run"]]
    captions = [figures[name].caption for name in config["run"]]
    report = _key(names, captions, config["scale"], pages, keys.code_key(*REPORT_CODE))
    return Plan(resolved, experiments, figures, {}, report)


def _experiment(
    name: str, entry: Mapping[str, Any], key: str, config: Mapping[str, Any], environment: str
) -> Experiment:
    cells = expand(name, entry, key, config["seed"], config["truth_seed"])
    if config["scale"] == "smoke" and "smoke" in entry:
        tiny = dict(entry)
        for group, values in entry["smoke"].items():
            tiny[group] = values if group == "cases" else {**entry.get(group, {}), **values}
        cells = expand(name, tiny, f"{key}.smoke", config["seed"], config["truth_seed"])
    trials = entry["trials"]
    trials = trials[config["scale"]] if isinstance(trials, Mapping) else trials
    code = keys.code_key(entry["study"], *TRIAL_CODE, skip=keys.PRESENTATION), environment
    tasks = [_task(cell, code, entry.get("batch"), config) for cell in cells]
    collecting = keys.code_key("datarich.studies.engine.collect")
    return Experiment(f"{name}-{_key([t.name for t in tasks], trials, collecting)}", trials, tasks)


def _task(cell: Cell, code: Any, batch_size: int | None, config: Mapping[str, Any]) -> Task:
    study = cell.module
    groups = study.Data(**cell.data), study.Method(**cell.method)
    cost = study.cost(*groups) if hasattr(study, "cost") else Cost()
    settings = cell.truth_settings
    truth = "" if settings is None else _key(cell.study, code, cell.truth_seed, settings)
    # A sample too large for the disk budget is drawn where it is used.
    stores_samples = config["store_samples"] and 0 < cost.sample_bytes <= MAX_SAMPLE_BYTES
    size = batch_size or 60 * config["batch_minutes"] / max(cost.seconds, 1e-6)
    size = min(size, MAX_SAMPLE_BYTES / cost.sample_bytes) if stores_samples else size
    # No commas: Snakemake splits at them when it hands a job's wildcards to a cluster.
    label = "+".join(
        f"{field.name}={getattr(group, field.name)}"
        for group in groups
        for field in dataclasses.fields(group)
        if getattr(group, field.name) != field.default
    )
    label = re.sub(r"[^\w=+.-]", "_", label, flags=re.ASCII)[:100] or "defaults"
    key = _key(cell.study, code, cell.data, cell.method, cell.seed, truth)
    source = keys.source_key(cell.study, *TRIAL_CODE, skip=keys.PRESENTATION)
    return Task(
        name=f"{cell.experiment}/{label}-{key}",
        specification=json.dumps(vars(cell) | {"source": source}),
        truth=truth,
        batch_size=max(1, int(size)),
        stores_samples=stores_samples,
        seconds=cost.seconds,
        memory_bytes=cost.memory_bytes,
    )


def _step(name: str, module: str, options: Mapping[str, Any], key: str, *inputs: Any) -> Step:
    if not keys.exists(module):
        raise ConfigError(key, f"no source file for the module {module!r} here or on PYTHONPATH")
    name = f"{name}-{_key(keys.code_key(module), options, inputs)}"
    return Step(name, module, keys.source_key(module), dict(options))


def _figure(name: str, entry: Mapping[str, Any], experiments: Mapping[str, Experiment]) -> Figure:
    key, options = f"figures.{name}", entry.get("options", {})
    for wanted in entry["experiments"]:
        if wanted not in experiments:
            problem = f"no experiment {wanted!r}; {suggestion(wanted, experiments)}"
            raise ConfigError(f"{key}.experiments", problem)
    used = [experiments[wanted] for wanted in entry["experiments"]]
    summary = _step(name, entry["summary"], options, f"{key}.summary", [e.name for e in used])
    module = importlib.import_module(summary.module)
    known = list(inspect.signature(module.table).parameters)[1:]
    try:
        for option in options:
            if option not in known:
                raise ConfigError(f"options.{option}", f"unknown; {suggestion(option, known)}")
        if hasattr(module, "check"):
            module.check([task.cell for e in used for task in e.tasks], **options)
    except ConfigError as error:
        raise ConfigError(f"{key}.{error.key}", error.problem) from None
    plot = _step(name, entry["plot"], {}, f"{key}.plot", summary.name, keys.code_key(SAVE_FIGURE))
    return Figure(entry["experiments"], summary, plot, entry["caption"])


def _sweep_steps(name: str, entry: Mapping[str, Any], experiment: Experiment) -> tuple[Step, Step]:
    cell, options = experiment.tasks[0].cell, entry.get("plot", {})
    known = [*cell.data, *cell.method]
    if "x" in options and options["x"] not in known:
        problem = f"no setting {options['x']!r}; {suggestion(options['x'], known)}"
        raise ConfigError(f"sweeps.{name}.plot.x", problem)
    summary = _step(name, "datarich.studies.summaries.sweep", {}, "", experiment.name)
    return summary, _step(name, "datarich.figures.sweep", options, "", summary.name)
