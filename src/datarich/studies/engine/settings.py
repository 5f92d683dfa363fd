"""A study's settings, from the values that people type."""

import dataclasses
import math
import re
import typing
from collections.abc import Mapping
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal

from datarich.core.errors import ConfigError, listing, suggestion

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_WORDS = {"true": True, "false": False, "null": None}
_NAMES = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}


def unquote(value: Any) -> Any:
    """The number or flag that a string spells: YAML's 1e-3 and `--config` values are strings."""
    if not isinstance(value, str):
        return value
    text = value.strip().lower()
    if _NUMBER.fullmatch(text):
        return int(text) if text.lstrip("+-").isdigit() else float(text)
    return _WORDS.get(text, value)


def _convert(value: Any, kind: Any, name: str) -> Any:
    is_union = typing.get_origin(kind) in (UnionType, typing.Union)
    kinds = typing.get_args(kind) if is_union else (kind,)
    plain = unquote(value)
    is_number = type(plain) in (int, float) and math.isfinite(plain)
    wanted = []
    # Text is tried last, since a number may arrive as text.
    for option in sorted(kinds, key=lambda option: option is str):
        if typing.get_origin(option) is Literal:
            for choice in typing.get_args(option):
                if str(choice).lower() == str(value).strip().lower():
                    return choice
            wanted.append(f"one of {listing(typing.get_args(option), 20)}")
        elif option in (int, float):
            if is_number and (option is float or plain == int(plain)):
                return option(plain)
        elif option is str:
            if isinstance(value, str):
                return value
        elif option in (bool, NoneType):
            if isinstance(plain, option):
                return plain
        else:
            raise ConfigError(name, f"a setting is a number, a word or a flag, not {option}")
        wanted += [_NAMES[option]] if option in _NAMES else []
    raise ConfigError(name, f"must be {' or '.join(wanted)}, not {value!r}")


@cache
def fields(settings: type) -> dict[str, Any]:
    """The name and type of each setting."""
    hints = typing.get_type_hints(settings)
    return {field.name: hints[field.name] for field in dataclasses.fields(settings)}


def parse(settings: type, values: Mapping[str, Any]) -> Any:
    """An instance of the dataclass `settings`, or a `ConfigError` that names the setting."""
    kinds = fields(settings)
    for name in values:
        if name not in kinds:
            raise ConfigError(str(name), f"unknown setting; {suggestion(name, kinds)}")
    for field in dataclasses.fields(settings):
        if field.name not in values and field.default is dataclasses.MISSING:
            raise ConfigError(field.name, "is required")
    return settings(**{name: _convert(value, kinds[name], name) for name, value in values.items()})
