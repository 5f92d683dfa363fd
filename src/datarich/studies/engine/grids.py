"""Importing an experiment's study, and expanding its grid into checked cells."""

import importlib
import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import is_dataclass
from types import ModuleType
from typing import Any

from datarich.core.errors import ConfigError, listing
from datarich.studies.engine import settings
from datarich.studies.engine.cell import RESERVED, Cell
from datarich.studies.engine.fingerprints import locate
from datarich.studies.engine.protocol import require, setting_names

MAX_CELLS = 100_000


def require_module(name: str, key: str) -> None:
    if locate(name) is None:
        raise ConfigError(key, f"no source file for the module {name!r} here or on PYTHONPATH")


def import_module(name: str, key: str) -> ModuleType:
    require_module(name, key)
    try:
        return importlib.import_module(name)
    except Exception as error:
        raise ConfigError(key, f"importing {name} failed: {error!r}") from None


def import_study(name: str, key: str) -> ModuleType:
    module = import_module(name, key)
    missing = [n for n in ("Data", "Method") if not is_dataclass(getattr(module, n, None))]
    missing += [n for n in ("generate", "estimate") if not callable(getattr(module, n, None))]
    if missing:
        raise ConfigError(key, f"{name} is not a study: it lacks {listing(missing)}")
    names = [*RESERVED, "converged", *setting_names(module.Data), *setting_names(module.Method)]
    if repeated := {n for n in names if names.count(n) > 1}:
        raise ConfigError(key, f"{name} has settings whose names are taken: {listing(repeated)}")
    return module


def _grid(values: Mapping[str, Any], key: str) -> Iterator[dict[str, Any]]:
    """Every combination of the values given as lists."""
    axes = {name: value if isinstance(value, list) else [value] for name, value in values.items()}
    for name, axis in axes.items():
        if not axis:
            raise ConfigError(f"{key}.{name}", "is an empty list")
    if (size := math.prod(map(len, axes.values()))) > MAX_CELLS:
        raise ConfigError(key, f"makes {size:,} cells; the limit is {MAX_CELLS:,}")
    return (dict(zip(axes, point, strict=True)) for point in itertools.product(*axes.values()))


def _settings(study: ModuleType, data: Mapping[str, Any], method: Mapping[str, Any]) -> list[Any]:
    """The study's `Data` and `Method`, checked together. Errors name "group.setting"."""
    groups = {"data": (study.Data, data), "method": (study.Method, method)}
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


def expand(name: str, entry: Mapping[str, Any], key: str, seed: int, truth_seed: int) -> list[Cell]:
    """The checked cells of the experiment `entry`, which is at `key` in the config."""
    study = import_study(entry["study"], f"{key}.study")
    methods = list(_grid(entry.get("method", {}), f"{key}.method"))
    cells: dict[Any, Cell] = {}
    for number, case in enumerate(entry.get("cases", [{}])):
        grid = _grid({**entry.get("data", {}), **case}, f"{key}.data")
        for data_values, method_values in itertools.product(grid, methods):
            try:
                data, method = _settings(study, data_values, method_values)
            except ConfigError as error:
                group, _, setting = error.key.partition(".")
                place = f"cases.{number}" if group == "data" and setting in case else group
                raise ConfigError(f"{key}.{place}.{setting}", error.problem) from None
            point = (*vars(data).values(), *vars(method).values())
            if point in cells:
                raise ConfigError(key, f"lists {data_values | method_values} more than once")
            cells[point] = Cell(name, entry["study"], vars(data), vars(method), seed, truth_seed)
            if len(cells) > MAX_CELLS:
                raise ConfigError(key, f"makes more than {MAX_CELLS:,} cells, which is the limit")
    return list(cells.values())
