"""Importing the modules that a config names."""

import importlib
from collections.abc import Callable
from dataclasses import is_dataclass
from types import ModuleType
from typing import Any

from datarich.core.errors import ConfigError, listing, suggestion
from datarich.studies.engine.cell import RESERVED
from datarich.studies.engine.fingerprints import locate
from datarich.studies.engine.protocol import method_class, setting_names


def require_module(name: str, key: str) -> None:
    if locate(name) is None:
        raise ConfigError(key, f"no source file for the module {name!r} here or on PYTHONPATH")


def import_module(name: str, key: str) -> ModuleType:
    require_module(name, key)
    try:
        return importlib.import_module(name)
    except Exception as error:
        raise ConfigError(key, f"importing {name} failed: {error!r}") from None


def import_function(call: Any, key: str) -> Callable[..., Any]:
    module, _, name = str(call).rpartition(".")
    if not module:
        raise ConfigError(key, f"must be written as module.function, not {call!r}")
    imported = import_module(module, key)
    function = getattr(imported, name, None)
    if not callable(function):
        known = [n for n, value in vars(imported).items() if callable(value) and n[0] != "_"]
        raise ConfigError(key, f"{module} has no function {name!r}; {suggestion(name, known)}")
    return function


def import_study(name: str, key: str) -> ModuleType:
    module = import_module(name, key)
    classes = {"Data": getattr(module, "Data", None), "Method": method_class(module)}
    missing = [n for n, kind in classes.items() if not is_dataclass(kind)]
    functions = ["generate"] if hasattr(module, "target") else ["generate", "estimate"]
    missing += [n for n in functions if not callable(getattr(module, n, None))]
    if missing:
        raise ConfigError(key, f"{name} is not a study: it lacks {listing(missing)}")
    names = [*RESERVED, "converged", *(n for c in classes.values() for n in setting_names(c))]
    repeated = {n for n in names if names.count(n) > 1}
    if repeated:
        raise ConfigError(key, f"{name} has settings whose names are taken: {listing(repeated)}")
    return module
