"""Planning an experiment: a step for each truth and each cell, and one that collects the trials."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from datarich.core.errors import ConfigError
from datarich.core.hashes import digest, file_digest
from datarich.studies.engine.cell import Cell
from datarich.studies.engine.grids import expand
from datarich.studies.engine.loaded import Keys
from datarich.studies.engine.plan import Step, cover
from datarich.studies.engine.protocol import Cost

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


def experiment_steps(
    cells: list[Cell], section: str, config: Mapping[str, Any], keys: Keys
) -> Iterator[Step]:
    """The last is the one that collects."""
    name = cells[0].experiment
    study = cells[0].module
    entry = config[section][name]
    trials = entry["trials"]
    trials = trials[config["scale"]] if isinstance(trials, Mapping) else trials
    code = keys.current("trials", entry["study"])
    hashed = cache(lambda paths: hashes(paths, f"{section}.{name}.study"))
    names = []
    for cell in cells:
        cost = study.cost(*cell.settings) if hasattr(study, "cost") else Cost()
        declared = study.files(*cell.settings) if hasattr(study, "files") else []
        files = hashed((declared,) if isinstance(declared, str | Path) else tuple(declared))
        shared: dict[str, Any] = {"key": code, "files": files}
        shared |= {"seconds": cost.seconds, "memory_bytes": cost.memory_bytes}
        needs = []
        if (settings := cell.truth_settings) is not None:
            truth = f"truths/{digest(code, cell.truth_seed, settings, files)[:12]}"
            yield Step(truth, [f"cache/{truth}.npz"], {"cell": vars(cell)}, **shared)
            needs.append(truth)
        key = digest(code, cell.data, cell.method, cell.seed, needs, files)[:12]
        names.append(step := f"cells/{name}/{_folder_name(cell)}-{key}")
        stores, size = _batching(cost, entry.get("batch"), config)
        batches = cover(Path(config["outdir"], "cache", step), trials, size)
        outputs = [f"cache/{step}/{batch}.npz" for batch in batches]
        settings = {"cell": vars(cell), "stores_samples": stores}
        yield Step(step, outputs, settings, needs=needs, **shared)
    key = keys.current("collect", names, trials)
    step = f"trials/{name}-{key}"
    yield Step(step, [f"cache/{step}.parquet"], {"trials": trials}, key, names)


def _batching(cost: Cost, batch: int | None, config: Mapping[str, Any]) -> tuple[bool, int]:
    """Whether samples are stored, and the trials in a batch."""
    # A sample too large for the disk budget is drawn where it is used.
    stores = config["store_samples"] and 0 < cost.sample_bytes <= MAX_SAMPLE_BYTES
    size = batch or 60 * config["batch_minutes"] / max(cost.seconds, 1e-6)
    if stores:
        size = min(size, MAX_SAMPLE_BYTES / cost.sample_bytes)
    return stores, max(1, int(size))


def _folder_name(cell: Cell) -> str:
    """With no commas: Snakemake splits at them when it hands a job's wildcards to a cluster."""
    return re.sub(r"[^\w=+.-]", "_", cell.label, flags=re.ASCII)[:100]
