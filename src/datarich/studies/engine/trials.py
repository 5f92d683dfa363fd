"""Planning an experiment: a step for each batch, and one that collects the trials."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from datarich.core.errors import ConfigError, suggestion
from datarich.core.hashes import digest, file_digest
from datarich.studies.engine.batches import Part
from datarich.studies.engine.cell import Cell
from datarich.studies.engine.dealing import Dealer, Keyed, Sizes
from datarich.studies.engine.grids import expand
from datarich.studies.engine.loaded import Keys
from datarich.studies.engine.plan import Step
from datarich.studies.engine.protocol import method_class
from datarich.studies.engine.shipped import smoke_settings
from datarich.studies.measures import MEASURES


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


def _keyed(cells: list[Cell], place: str, trials: int, keys: Keys) -> Iterator[Keyed]:
    study = cells[0].module
    code = cache(lambda method: keys.current("trials", study.__name__, method))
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
        settings = cell.data, cell.entry, cell.method, cell.time_limit
        identity = digest(key, settings, cell.seed, truths, files)
        yield Keyed(Part(identity[:12], cell, range(trials)), key, files)


class Experiment:
    """The experiment at `section` in the config: its `cells`, and the `dealer` of its batches."""

    def __init__(
        self, name: str, section: str, config: Mapping[str, Any], keys: Keys, cores: int
    ) -> None:
        self.cells = experiment_cells(name, section, config)
        entry = config[section][name]
        place = f"{section}.{name}"
        trials, goal = _trial_count(entry, place, config["scale"])
        keyed = {cell.part.identity: cell for cell in _keyed(self.cells, place, trials, keys)}
        key = keys.current("collect", list(keyed), trials, goal)
        sizes = Sizes(entry.get("batch"), config["batch_minutes"], config["store_samples"], cores)
        self.dealer = Dealer(name, key, keyed, goal, sizes)

    def collection(self, key: str, batches: list[Step], *, partial: bool) -> Step:
        """The step that collects them."""
        settings = {
            "parts": [cell.part.stored() for cell in self.dealer.cells.values()],
            "goal": self.dealer.goal,
            "truths": self.cells[0].truth_settings is not None,
            "partial": partial,
        }
        needs = [step.name for step in batches]
        return Step(f"collect/{self.dealer.name}/{key}", key, settings, needs)
