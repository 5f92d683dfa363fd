"""A study's settings, from the values that people type."""

import dataclasses
import re
import typing
from collections.abc import Mapping
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal

import pydantic

from datarich.core.errors import ConfigError, listing, suggestion
from datarich.studies.engine.protocol import setting_names

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_WORDS = {"true": True, "false": False, "null": None}
_NAMES = {
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    str: "text",
    NoneType: "",
}
_STRICT = pydantic.ConfigDict(strict=True, allow_inf_nan=False)


def unquote(value: Any) -> Any:
    """The number or flag that is spelt: YAML's 1e3 and `--config` values arrive as text."""
    if isinstance(value, str):
        text = value.strip().lower()
        if not _NUMBER.fullmatch(text):
            return _WORDS.get(text, value)
        value = int(text) if text.lstrip("+-").isdigit() else float(text)
    return int(value) if isinstance(value, float) and value.is_integer() else value


class _Setting:
    """Reads one setting of a type such as `int | Literal["auto"] | None`."""

    def __init__(self, name: str, kind: Any) -> None:
        is_union = typing.get_origin(kind) in (UnionType, typing.Union)
        options = typing.get_args(kind) if is_union else (kind,)
        literals = [option for option in options if typing.get_origin(option) is Literal]
        odd = [option for option in options if option not in (*literals, *_NAMES)]
        if odd:
            raise ConfigError(name, f"a setting is a number, a word or a flag, not {odd[0]}")
        self._name = name
        self._choices = {str(c).lower(): c for option in literals for c in typing.get_args(option)}
        wanted = [_NAMES[option] for option in options if _NAMES.get(option)]
        wanted += [f"one of {listing(self._choices.values(), 20)}"] if literals else []
        self._wanted = " or ".join(wanted)
        # A seed tells 1 from 1.0, so the first type that fits decides, as it is written.
        in_order = Annotated[kind, pydantic.Field(union_mode="left_to_right")]
        several = len([option for option in options if option is not NoneType]) > 1
        self._adapter: Any = pydantic.TypeAdapter(in_order if several else kind, config=_STRICT)

    def read(self, value: Any) -> Any:
        for reading in (self._choices.get(str(value).strip().lower(), unquote(value)), value):
            try:
                return self._adapter.validate_python(reading)
            except pydantic.ValidationError:
                continue
        raise ConfigError(self._name, f"must be {self._wanted}, not {value!r}")


@cache
def _readers(settings: type) -> dict[str, _Setting]:
    hints = typing.get_type_hints(settings)
    return {name: _Setting(name, hints[name]) for name in setting_names(settings)}


def parse(settings: type, values: Mapping[str, Any]) -> Any:
    """An instance of the dataclass `settings`, or a `ConfigError` that names the setting."""
    readers = _readers(settings)
    for name in values:
        if name not in readers:
            raise ConfigError(str(name), f"unknown setting; {suggestion(name, readers)}")
    for field in dataclasses.fields(settings):
        if field.name not in values and field.default is dataclasses.MISSING:
            raise ConfigError(field.name, "is required")
    return settings(**{name: readers[name].read(value) for name, value in values.items()})
