"""The config that comes with the package, and what a user has changed in it."""

import json
from collections.abc import Mapping
from functools import cache
from typing import Any

import yaml

from datarich.core.locations import PIPELINE
from datarich.studies.engine.schema import check_config, spelt


def shipped_config() -> dict[str, Any]:
    """The files that the Snakefile names, whose sections it merges in the same way."""
    config: dict[str, Any] = {}
    for path in [PIPELINE / "config.yaml", *sorted(PIPELINE.glob("config/*.yaml"))]:
        for key, value in yaml.safe_load(path.read_bytes()).items():
            config[key] = config.get(key, {}) | value if isinstance(value, dict) else value
    return config


@cache
def _shipped() -> dict[str, Any]:
    return check_config(shipped_config())


def _plain(value: Any) -> Any:
    """However it was spelt. A list of one value is that value."""
    value = spelt(value)
    if isinstance(value, dict):
        return {name: _plain(each) for name, each in value.items()}
    if isinstance(value, list):
        return _plain(value[0]) if len(value) == 1 else list(map(_plain, value))
    return value.lower() if isinstance(value, str) else value


def _settings(grid: Mapping[str, Any]) -> dict[tuple[str, ...], Any]:
    """Those of an experiment that decide its numbers, apart from Monte Carlo error."""
    found: dict[tuple[str, ...], Any] = {
        (key,): grid[key] for key in ("study", "cases", "truth_seed") if key in grid
    }
    for group in ("data", "method"):
        found |= {(group, name): value for name, value in grid.get(group, {}).items()}
    return {place: _plain(value) for place, value in found.items()}


def _changed(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> dict[tuple[str, ...], Any]:
    before = _settings(theirs)
    return {key: new for key, new in _settings(ours).items() if new != before.get(key)}


def smoke_settings(name: str, entry: Mapping[str, Any]) -> dict[str, Any]:
    """The experiment at that scale. What the user has stated is not replaced by our tiny grids."""
    original = _shipped()["experiments"].get(name, entry)
    stated = set(_changed(entry, original)) - set(
        _changed(entry["smoke"], original.get("smoke", {}))
    )
    tiny = dict(entry)
    for group, values in entry["smoke"].items():
        if group == "cases":
            tiny[group] = entry[group] if (group,) in stated else values
        else:
            kept = {key: value for key, value in values.items() if (group, key) not in stated}
            tiny[group] = {**entry.get(group, {}), **kept}
    return tiny


def changes(config: Mapping[str, Any], figure: str) -> str:
    """How a figure of the thesis, or of one of its theorems, differs from ours, if it does.

    A figure of the user's own differs if it would judge the claims of one of the thesis's.
    """
    shipped = _shipped()
    entry = config["figures"][figure]
    if figure not in (*shipped["run"], *shipped["theorems"]):
        theirs = {shipped["figures"][name]["summary"] for name in shipped["run"]}
        own = figure not in shipped["figures"] and entry["summary"] in theirs
        return f"experiments = {', '.join(entry['experiments'])}" * own
    original = shipped["figures"][figure]
    found = {
        key: entry[key]
        for key in ("experiments", "summary", "options")
        if _plain(entry.get(key)) != _plain(original.get(key))
    }
    for name in set(entry["experiments"]) & set(original["experiments"]):
        changed = _changed(config["experiments"][name], shipped["experiments"][name])
        found |= {".".join([name, *place]): value for place, value in changed.items()}
    texts = (
        f"{key} = {json.dumps(value)}".replace('"', "") for key, value in sorted(found.items())
    )
    return "; ".join(texts)
