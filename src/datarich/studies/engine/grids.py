"""Expanding an experiment's grid into checked cells."""

import itertools
import math
from collections.abc import Iterator, Mapping
from types import ModuleType
from typing import Any

from datarich.core.errors import ConfigError, listing
from datarich.studies.engine import settings
from datarich.studies.engine.cell import METHOD_COLUMNS, Cell
from datarich.studies.engine.methods import read_entry
from datarich.studies.engine.modules import import_study
from datarich.studies.engine.protocol import method_class, require, setting_names

MAX_CELLS = 100_000


def _grid(values: Mapping[str, Any], key: str) -> Iterator[dict[str, Any]]:
    """Every combination of the values given as lists."""
    axes = {name: value if isinstance(value, list) else [value] for name, value in values.items()}
    for name, axis in axes.items():
        if not axis:
            raise ConfigError(f"{key}.{name}", "is an empty list")
    size = math.prod(map(len, axes.values()))
    if size > MAX_CELLS:
        raise ConfigError(key, f"makes {size:,} cells; the limit is {MAX_CELLS:,}")
    return (dict(zip(axes, point, strict=True)) for point in itertools.product(*axes.values()))


def _settings(study: ModuleType, data: Mapping[str, Any], method: Mapping[str, Any]) -> list[Any]:
    """The study's `Data` and `Method`, checked together. Errors name "group.setting"."""
    groups = {"data": (study.Data, data), "method": (method_class(study), method)}
    home = {name: group for group, (kind, _) in groups.items() for name in setting_names(kind)}
    parsed = []
    for group, (kind, values) in groups.items():
        try:
            for name in values:
                require(home.get(name, group) == group, name, f"belongs under {home.get(name)}")
            parsed.append(settings.parse(kind, values))
        except ConfigError as error:
            raise ConfigError(f"{group}.{error.key}", error.problem) from None
    try:
        if hasattr(study, "check"):
            study.check(*parsed)
    except ConfigError as error:
        raise ConfigError(f"{home.get(error.key, 'data')}.{error.key}", error.problem) from None
    return parsed


def _methods(entry: Mapping[str, Any], study: ModuleType, key: str) -> Iterator[tuple[Any, ...]]:
    """Each method's place in the config, its `Cell.entry` and its settings."""
    if "methods" not in entry:
        lacking = f"needs `methods`, as {study.__name__} has no `estimate`"
        require(hasattr(study, "estimate"), key, lacking)
        place = f"{key}.method"
        yield from ((place, {}, values) for values in _grid(entry.get("method", {}), place))
        return
    require("method" not in entry, key, "has both `method` and `methods`")
    require(hasattr(study, "target"), f"{key}.methods", f"{study.__name__} has no `target`")
    taken = {*setting_names(study.Data), *setting_names(method_class(study))} & {*METHOD_COLUMNS}
    require(not taken, f"{key}.methods", f"takes the names of the settings {listing(taken)}")
    for name in entry["methods"]:
        place = f"{key}.methods.{name}"
        method, axes = read_entry(name, entry, study, place)
        yield from ((place, method, values) for values in _grid(axes, place))


def _truths(entry: Mapping[str, Any], study: ModuleType, key: str, default: int) -> list[Any]:
    """Each `truth_seed`, and whether trials draw their own truths from it."""
    if "truth_seed" not in entry:
        return [(default, False)]
    draws = hasattr(study, "draw_truth")
    require(draws, f"{key}.truth_seed", f"{study.__name__} draws no truth that trials share")
    seeds = entry["truth_seed"]
    return [(default, True)] if seeds == "each" else [(seed, False) for seed in seeds]


def _checked(
    study: ModuleType, data: Mapping[str, Any], entry: Mapping[str, Any], given: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """A cell's `data` and `method`. An entry of `methods` keeps only the settings it states."""
    plugged_in = "call" in entry or "command" in entry
    own = getattr(study, "ANY_METHOD", {}) if plugged_in else given
    parsed, method = (dict(vars(group)) for group in _settings(study, data, own))
    if not entry:
        return parsed, method
    return parsed, given if plugged_in else {name: method[name] for name in given}


def expand(name: str, entry: Mapping[str, Any], key: str, seed: int, truth_seed: int) -> list[Cell]:
    """The checked cells of the experiment `entry`, which is at `key` in the config."""
    study = import_study(entry["study"], f"{key}.study")
    truths = _truths(entry, study, key, truth_seed)
    methods = list(_methods(entry, study, key))
    limit = entry.get("time_limit")
    cells: dict[Any, Cell] = {}
    for number, case in enumerate(entry.get("cases", [{}])):
        grid = _grid({**entry.get("data", {}), **case}, f"{key}.data")
        for values, (truth, fresh), (home, named, given) in itertools.product(
            grid, truths, methods
        ):
            try:
                data, method = _checked(study, values, named, given)
            except ConfigError as error:
                group, _, setting = error.key.partition(".")
                place = f"{key}.cases.{number}" if setting in case else f"{key}.data"
                place = home if group == "method" else place
                raise ConfigError(f"{place}.{setting}", error.problem) from None
            point = (*data.values(), truth, home, *method.values())
            if point in cells:
                raise ConfigError(key, f"lists {values | given} more than once")
            cells[point] = Cell(
                name, entry["study"], data, method, seed, truth, named, fresh, limit
            )
            if len(cells) > MAX_CELLS:
                raise ConfigError(key, f"makes more than {MAX_CELLS:,} cells, which is the limit")
    return list(cells.values())
