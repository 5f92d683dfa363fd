"""Importing the modules that a config names."""

import importlib
from dataclasses import is_dataclass
from types import ModuleType

from datarich.core.errors import ConfigError, listing
from datarich.studies.engine.cell import RESERVED
from datarich.studies.engine.fingerprints import locate
from datarich.studies.engine.protocol import setting_names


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
