"""Planning an experiment: a step for each batch, and one that collects the trials."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from datarich.core.errors import ConfigError, suggestion
from datarich.core.hashes import digest, file_digest
from datarich.studies.engine import batching
from datarich.studies.engine.batches import Part, read_contents
from datarich.studies.engine.cell import Cell
from datarich.studies.engine.costs import costs
from datarich.studies.engine.grids import expand
from datarich.studies.engine.loaded import Keys
from datarich.studies.engine.plan import Step
from datarich.studies.engine.protocol import Cost, method_class
from datarich.studies.engine.shipped import smoke_settings
from datarich.studies.measures import MEASURES

RESULTS = "cache/results"  # where the rule `estimate` writes, in a folder for each experiment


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
    return expand(name, smoke_settings(name, entry), f"{section}.{name}.smoke", *seeds)


def _trial_count(entry: Mapping[str, Any], key: str, scale: str) -> tuple[int, Any]:
    """The most trials of a cell, and the goal at which they stop."""
    trials = entry["trials"]
    if not isinstance(trials, Mapping):
        return trials, None
    if "cap" not in trials:
        return trials[scale], None
    own = entry.get("measures", {})
    if "methods" in entry and trials["measure"] not in (known := [*MEASURES, *own]):
        raise ConfigError(f"{key}.trials.measure", suggestion(trials["measure"], known))
    return trials["cap"], {**trials, "call": own.get(trials["measure"])}


@dataclass(frozen=True)
class _Keyed:
    """A cell with all of its trials, the key of its code, and the hashes of its data files."""

    part: Part
    key: str
    files: dict[str, str]


def _keyed(cells: list[Cell], place: str, trials: int, goal: Any, keys: Keys) -> Iterator[_Keyed]:
    study = cells[0].module
    code = cache(lambda method: keys.current("trials", study.__name__, method, goal))
    hashed = cache(hashes)
    for cell in cells:
        data, method = cell.settings
        method = method or method_class(study)(**getattr(study, "ANY_METHOD", {}))
        declared = study.files(data, method) if hasattr(study, "files") else []
        declared = [declared] if isinstance(declared, str | Path) else declared
        files = hashed(tuple(declared), f"{place}.study")
        if cell.plugged_in:
            own = f"{place}.methods.{cell.entry['name']}.files"
            files = files | hashed(tuple(cell.entry["files"]), own)
        key = code(cell.plugged_in)
        truths = None if cell.truth_settings is None else (cell.truth_seed, cell.fresh_truths)
        identity = digest(key, cell.data, cell.entry, cell.method, cell.seed, truths, files)[:12]
        yield _Keyed(Part(identity, cell, range(trials)), key, files)


class Experiment:
    """The batches of the experiment at `section` in the config, and the step that collects them."""

    def __init__(self, name: str, section: str, config: Mapping[str, Any], keys: Keys) -> None:
        self.name = name
        self.cells = experiment_cells(name, section, config)
        self._config = config
        self._entry = config[section][name]
        place = f"{section}.{name}"
        self._trials, self._goal = _trial_count(self._entry, place, config["scale"])
        keyed = _keyed(self.cells, place, self._trials, self._goal, keys)
        self._keyed = {cell.part.identity: cell for cell in keyed}
        self.key = keys.current("collect", list(self._keyed), self._trials)

    def _step(self, batch: str, parts: list[Part], **needs: Any) -> Step:
        cells = [self._keyed[part.identity] for part in parts]
        files = {name: found for cell in cells for name, found in cell.files.items()}
        settings = {"parts": [part.stored() for part in parts], "goal": self._goal}
        return Step(f"estimate/{self.name}/{batch}", cells[0].key, settings, files=files, **needs)

    def _finished_step(self, batch: str, parts: list[Part], contents: Mapping[str, Any]) -> Step:
        """In the order that its samples had, in case they were kept."""
        order = {(identity, start): n for n, (identity, start, _) in enumerate(contents["parts"])}
        parts = sorted(parts, key=lambda part: order[part.identity, part.trials.start])
        return self._step(batch, parts, **contents["needs"])

    def _new_step(self, number: int, parts: list[Part], priced: Mapping[str, Cost]) -> Step:
        pairs = [(part, priced[part.identity]) for part in parts]
        batch = f"{number:03d}-{digest([(part.identity, str(part.trials)) for part in parts])[:8]}"
        in_python = [c.startup_seconds for part, c in pairs if "command" not in part.cell.entry]
        return self._step(
            batch,
            parts,
            seconds=sum(batching.part_seconds(*pair) for pair in pairs) + max(in_python, default=0),
            memory_bytes=max(cost.memory_bytes for _, cost in pairs),
            disk_bytes=sum(len(part.trials) * cost.result_bytes for part, cost in pairs),
            guessed=any(cost.guessed for _, cost in pairs),
        )

    def _deal(
        self, parts: list[Part], priced: Mapping[str, Cost], cores: int
    ) -> Iterator[list[Part]]:
        """A batch holds cells of one key, since what a job loads is recorded under its key."""
        if "batch" in self._entry:
            yield from batching.of_size(parts, self._trials if self._goal else self._entry["batch"])
            return
        total = sum(batching.part_seconds(part, priced[part.identity]) for part in parts)
        seconds = batching.job_seconds(total, self._config["batch_minutes"], cores)
        by_key = defaultdict(list)
        for part in parts:
            by_key[self._keyed[part.identity].key].append(part)
        stored = self._config["store_samples"]
        for some in by_key.values():
            yield from batching.of_equal_work(
                some, priced, seconds, stored=stored, whole=bool(self._goal)
            )

    def batches(self, cores: int) -> list[Step]:
        """Those that are finished and hold trials that are wanted, and then new ones."""
        folder = Path(self._config["outdir"], RESULTS, self.name)
        contents = {path.stem: read_contents(path) for path in sorted(folder.glob("[0-9]*.npz"))}
        finished: dict[str, dict[range, str]] = defaultdict(dict)
        for batch, held in contents.items():
            for identity, start, stop in held["parts"]:
                finished[identity][range(start, stop)] = batch
        parts: dict[str | None, list[Part]] = defaultdict(list)
        for identity, cell in self._keyed.items():
            for trials, holder in batching.cover(self._trials, finished[identity]):
                parts[holder].append(replace(cell.part, trials=trials))
        lacking = parts.pop(None, [])
        steps = [self._finished_step(b, parts[b], contents[b]) for b in contents if b in parts]
        cells = {part.identity: part.cell for part in lacking}
        priced = dict(zip(cells, costs(list(cells.values())), strict=True))
        first = max((int(batch.partition("-")[0]) + 1 for batch in contents), default=0)
        dealt = enumerate(self._deal(lacking, priced, cores), first)
        return steps + [self._new_step(number, batch, priced) for number, batch in dealt]

    def collection(self, batches: list[Step]) -> Step:
        cells = {identity: vars(cell.part.cell) for identity, cell in self._keyed.items()}
        truths = self.cells[0].truth_settings is not None
        settings = {"cells": cells, "trials": self._trials, "truths": truths}
        needs = [step.name for step in batches]
        return Step(f"collect/{self.name}/{self.key}", self.key, settings, needs)
