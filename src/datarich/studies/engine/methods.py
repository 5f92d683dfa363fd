"""Checking the entries of a sweep's `methods`."""

import inspect
import math
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from datarich.core.errors import ConfigError, listing, suggestion
from datarich.studies.engine.cell import METHOD_COLUMNS, RESERVED
from datarich.studies.engine.modules import import_function
from datarich.studies.engine.protocol import require, setting_names
from datarich.studies.engine.settings import unquote

_TAKEN = (
    *RESERVED,
    *METHOD_COLUMNS,
    "converged",
    "rng",
    "label",
    "measure",
    "value",
    "mc_se",
    "trials",
)


def _call(call: Any, settings: Mapping[str, Any], stated: Mapping[str, Any], key: str) -> None:
    """Raise an error unless the function can be called with what it will be given."""
    signature = inspect.signature(import_function(call, f"{key}.call"))
    given = {name: None for name in ("rng", *stated) if name in signature.parameters}
    try:
        signature.bind_partial(None, **settings, **given)  # A misspelling is the cause of a lack.
        signature.bind(None, **settings, **given)
    except TypeError as error:
        problem = f"{call}{signature} cannot take a sample and these settings: {error}"
        raise ConfigError(key, problem) from None


def _command(command: Any, files: list[str], key: str) -> dict[str, Any]:
    """A file that the command itself names counts among its `files`."""
    try:
        words = shlex.split(command) if isinstance(command, str) else []
    except ValueError as error:
        raise ConfigError(f"{key}.command", str(error).lower()) from None
    require(bool(words), f"{key}.command", "must be a program and its arguments, as one text")
    require(bool(shutil.which(words[0])), f"{key}.command", f"no program {words[0]!r} on the path")
    named = [word for word in words if len(word) < 256 and Path(word).is_file()]
    return {"command": command, "files": sorted({*files, *named})}


def _built_in(name: str, values: Mapping[str, Any], key: str) -> dict[str, Any]:
    """One of the library's estimators, named by `estimator` or by the method's own name."""
    from datarich.studies import estimators

    chosen = values.get("estimator", name)
    for one in chosen if isinstance(chosen, list) else [chosen]:
        advice = suggestion(one, estimators.ESTIMATORS)
        problem = f"needs a call or a command, as no built-in estimator is called {one!r}; {advice}"
        require(one in estimators.ESTIMATORS, key, problem)
    return {**values, "call": f"{estimators.__name__}.att", "estimator": chosen}


def _plain(value: Any, key: str) -> Any:
    value = unquote(value) if isinstance(value, str) else value
    is_plain = value is None or isinstance(value, str | int | float)
    require(is_plain, key, f"a setting is a number, a word or a flag, not {value!r:.60}")
    require(not isinstance(value, float) or math.isfinite(value), key, "must be finite")
    return value


def read_entry(
    name: str, sweep: Mapping[str, Any], study: ModuleType, key: str
) -> tuple[dict[str, Any], dict[str, Any]]:
    """A cell's `entry`, and the method's settings, in which a list is still an axis."""
    values = sweep["methods"][name] or {}
    level = {"level": sweep["level"]} if "level" in sweep else {}
    if not hasattr(study, "answer") and not values.keys() & {"call", "command"}:
        values = _built_in(name, values, key)
    settings = {str(n): v for n, v in values.items() if n not in ("call", "command", "files")}
    kinds = [kind for kind in ("call", "command") if kind in values]
    require(len(kinds) < 2, key, "has both a call and a command")
    if not kinds:
        require("files" not in values, f"{key}.files", "is only for a call or a command")
        return {"name": name} | level, settings
    taken = [n for n in settings if n in (*_TAKEN, *level, *setting_names(study.Data))]
    require(not taken, key, f"has settings whose names are taken: {listing(taken)}")
    for setting, value in settings.items():
        axis = value if isinstance(value, list) else [value]
        settings[setting] = [_plain(item, f"{key}.{setting}") for item in axis]
    listed = values.get("files", [])
    files = [str(file) for file in (listed if isinstance(listed, list) else [listed])]
    if "command" in values:
        limit = {"time_limit": sweep["time_limit"]} if "time_limit" in sweep else {}
        return {"name": name} | _command(values["command"], files, key) | level | limit, settings
    _call(values["call"], settings, level, key)
    return {"name": name, "call": values["call"], "files": files} | level, settings
