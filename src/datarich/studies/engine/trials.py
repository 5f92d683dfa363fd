"""Planning an experiment: a step for each truth and each cell, and one that collects the trials."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from datarich.core.errors import ConfigError, suggestion
from datarich.core.hashes import digest, file_digest
from datarich.studies.engine.cell import Cell
from datarich.studies.engine.costs import costs
from datarich.studies.engine.grids import expand
from datarich.studies.engine.loaded import Keys
from datarich.studies.engine.packing import Batch, job_seconds, packs
from datarich.studies.engine.plan import Step, batch_trials, cover
from datarich.studies.engine.protocol import Cost
from datarich.studies.measures import MEASURES

MAX_SAMPLE_BYTES = 1e9  # on disk for one batch


def hashes(paths: Iterable[str | Path], key: str) -> dict[str, str]:
    """The hash of each file. `key` is the place in the config that leads to them."""
    try:
        return {str(path): file_digest(path) for path in paths}
    except OSError as error:
        raise ConfigError(key, f"{error.filename}: {error.strerror}") from None


def experiment_cells(name: str, section: str, config: Mapping[str, Any]) -> list[Cell]:
    """At the config's scale. The full grid is checked at every scale."""
    entry = config[section][name]
    seeds = (config["seed"], config["truth_seed"])
    cells = expand(name, entry, f"{section}.{name}", *seeds)
    if config["scale"] != "smoke" or "smoke" not in entry:
        return cells
    tiny = dict(entry)
    for group, values in entry["smoke"].items():
        tiny[group] = values if group == "cases" else {**entry.get(group, {}), **values}
    return expand(name, tiny, f"{section}.{name}.smoke", *seeds)


def _trial_count(cell: Cell, key: str, trials: Any, scale: str) -> tuple[int, Any]:
    """The most trials of a cell, and the goal at which they stop."""
    if not isinstance(trials, Mapping):
        return trials, None
    if "cap" not in trials:
        return trials[scale], None
    if cell.entry and trials["measure"] not in MEASURES:
        raise ConfigError(f"{key}.trials.measure", suggestion(trials["measure"], MEASURES))
    return trials["cap"], dict(trials)


def _cell_steps(
    cells: list[Cell], key: str, goal: Any, keys: Keys
) -> Iterator[tuple[Step, Step | None]]:
    """Each cell's step, as yet with no batches, and that of the truth which its trials share."""
    study = cells[0].module
    code = cache(lambda *method: keys.current("trials", study.__name__, *method))
    hashed = cache(hashes)
    for cell in cells:
        data, method = cell.settings
        method = method or study.Method(**getattr(study, "ANY_METHOD", {}))
        declared = study.files(data, method) if hasattr(study, "files") else []
        files = hashed(
            (declared,) if isinstance(declared, str | Path) else tuple(declared), f"{key}.study"
        )
        truth = None
        if (settings := cell.truth_settings) is not None:
            name = f"truths/{digest(code(), cell.truth_seed, settings, files)[:12]}"
            truth = Step(name, [f"cache/{name}.npz"], {"cell": vars(cell)}, code(), files=files)
        if cell.plugged_in:
            place = f"{key}.methods.{cell.entry['name']}.files"
            files = files | hashed(tuple(cell.entry["files"]), place)
        own = code(cell.plugged_in) if cell.plugged_in else code()
        seeds = cell.seed, truth and cell.truth_seed, cell.fresh_truths
        identity = digest(own, cell.data, cell.entry, cell.method, seeds, goal, files)[:12]
        name = f"cells/{cell.experiment}/{_folder_name(cell)}-{identity}"
        settings = {"cell": vars(cell), "truth": truth is not None, "goal": goal}
        step = Step(name, [], settings, own, files=files)
        yield step, None if cell.fresh_truths else truth


def _unfinished(outdir: Path, step: Step, trials: int) -> int:
    folder = outdir / "cache" / step.name
    lacking = [b for b in cover(folder, trials, trials) if not (folder / f"{b}.npz").exists()]
    return sum(len(batch_trials(batch)) for batch in lacking)


def _batched(step: Step, cost: Cost, size: float, trials: int, config: Mapping[str, Any]) -> Step:
    """With its cost, and its batches of at most `size` trials. Rounds are all in one batch."""
    simple = not step.settings["goal"] and not step.settings["cell"]["fresh_truths"]
    # A sample too large for the disk budget is drawn where it is used.
    stores = simple and config["store_samples"] and 0 < cost.sample_bytes <= MAX_SAMPLE_BYTES
    if stores:
        size = min(size, MAX_SAMPLE_BYTES / cost.sample_bytes)
    size = trials if step.settings["goal"] else max(1, int(size))
    batches = cover(Path(config["outdir"], "cache", step.name), trials, size)
    return replace(
        step,
        outputs=[f"cache/{step.name}/{batch}.npz" for batch in batches],
        settings=step.settings | {"sample_bytes": cost.sample_bytes if stores else 0},
        seconds=cost.seconds,
        memory_bytes=cost.memory_bytes,
        disk_bytes=cost.result_bytes,
    )


def experiment_steps(
    cells: list[Cell], section: str, config: Mapping[str, Any], keys: Keys, cores: int
) -> Iterator[Step]:
    """The last is the one that collects. A stated `batch` is a job, whatever it costs."""
    name = cells[0].experiment
    entry = config[section][name]
    outdir = Path(config["outdir"])
    trials, goal = _trial_count(cells[0], f"{section}.{name}", entry["trials"], config["scale"])
    steps, truths = zip(*_cell_steps(cells, f"{section}.{name}", goal, keys), strict=True)
    left = {
        n: count for n, step in enumerate(steps) if (count := _unfinished(outdir, step, trials))
    }
    priced = dict(zip(left, costs([cells[number] for number in left]), strict=True))
    total = sum(count * priced[number].seconds for number, count in left.items())
    seconds = job_seconds(total, config["batch_minutes"], cores)
    planned = []
    for number, (step, truth) in enumerate(zip(steps, truths, strict=True)):
        cost = priced.get(number, Cost())
        size = entry.get("batch") or min(seconds, 60 * config["batch_minutes"]) / (
            cost.seconds + 1e-6
        )
        step = _batched(step, cost, size, trials, config)
        if truth:
            step = replace(step, needs=[truth.name])
            yield replace(truth, seconds=cost.seconds, memory_bytes=cost.memory_bytes)
        planned.append(step)
    yield from planned
    batches = [Batch(step, output) for step in planned for output in step.outputs]
    waiting = [batch for batch in batches if not (outdir / batch.output).exists()]
    shared = [] if "batch" in entry else list(packs(waiting, seconds))
    yield from shared
    packed = {output for pack in shared for output in pack.settings["batches"]}
    inputs = [batch.output for batch in batches if batch.output not in packed]
    inputs += [pack.outputs[0] for pack in shared]
    names = [step.name for step in planned]
    key = keys.current("collect", names, trials)
    outputs = [f"cache/trials/{name}-{key}.{kind}" for kind in ("parquet", "seconds")]
    yield Step(f"trials/{name}-{key}", outputs, {"trials": trials}, key, names, inputs=inputs)


def _folder_name(cell: Cell) -> str:
    """With no commas: Snakemake splits at them when it hands a job's wildcards to a cluster."""
    return re.sub(r"[^\w=+.-]", "_", cell.label, flags=re.ASCII)[:100]
