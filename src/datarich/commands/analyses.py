"""Planning the analyses of users' files that a config lists: a job for each outcome."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, create_model

from datarich.commands.options import Declared, Effects, declared
from datarich.core.errors import ConfigError
from datarich.studies.engine.loaded import Keys
from datarich.studies.engine.plan import Step
from datarich.studies.engine.schema import Number, Section, Whole
from datarich.studies.engine.trials import hashes

# Bytes of memory for each byte of the file. A packed file holds far more cells than text does.
_MEMORY_FOR_TEXT = 15
_MEMORY_FOR_PACKED = 50
_LEAST_MEMORY = 3e8
_SECONDS_PER_GIGABYTE = 150  # of that memory


def _listed(value: Any) -> list[str]:
    return [str(item) for item in (value if isinstance(value, list) else [value])]


def _name(value: Any) -> str:
    if isinstance(value, bool):
        raise ValueError("must be in quotes, since YAML reads words such as no as flags")
    return str(value)


Columns = Annotated[list[str], BeforeValidator(_listed), Field(min_length=1)]


def _in_config(option: Declared) -> tuple[Any, Any]:
    """Its type, and a default if it is optional. Only what a config states is kept."""
    metadata = option.field.metadata
    kind: Any = {int: Whole, float: Number, Any: Annotated[str, BeforeValidator(_name)]}
    kind = Literal[option.choices] if option.choices else kind.get(option.kind, option.kind)
    lowest, highest = metadata.get("between", (None, None))
    kind = Annotated[kind, Field(ge=metadata.get("least"), gt=lowest, lt=highest)]
    if option.count == "+" or option.field.name == "outcome":
        kind = Columns
    elif option.count:
        kind = Annotated[list[kind], Field(min_length=option.count, max_length=option.count)]
    return kind, ... if option.required else None


# The options of `datarich effects`, with any number of outcomes.
_OPTIONS: Any = {option.field.name: _in_config(option) for option in declared(Effects)}
Entry = create_model("Entry", __base__=Section, **_OPTIONS)


def analysis_steps(config: Mapping[str, Any], keys: Keys) -> Iterator[Step]:
    """Their wildcard is their folder, "name/outcome". The key covers the file's contents."""
    folders = set()
    for name, given in config.get("analyses", {}).items():
        entry = Entry.check(given, "analyses", name)
        if ("treatment" in entry) == ("adopted" in entry):
            raise ConfigError(f"analyses.{name}.treatment", "give this or `adopted`, and not both")
        path = Path(entry["file"]).expanduser()
        files = hashes([path], f"analyses.{name}.file")
        if "specification" in entry:
            stated = Path(entry["specification"]).expanduser()
            entry["specification"] = str(stated)
            files |= hashes([stated], f"analyses.{name}.specification")
        text = path.suffix.lower() in (".csv", ".tsv", ".txt")
        size = path.stat().st_size * (_MEMORY_FOR_TEXT if text else _MEMORY_FOR_PACKED)
        for outcome in entry["outcome"]:
            options = entry | {"file": str(path), "outcome": outcome}
            folder = f"{name}/" + re.sub(r"[^\w-]", "_", outcome)[:80]
            if folder.casefold() in folders:
                raise ConfigError(f"analyses.{name}.outcome", f"two share the folder {folder}")
            folders.add(folder.casefold())
            key = keys.current("analyses", options, files)
            memory = _LEAST_MEMORY + size
            seconds = _SECONDS_PER_GIGABYTE * memory / 1e9
            yield Step(
                f"analyse/{folder}",
                key,
                options,
                files=files,
                published=True,
                seconds=seconds,
                memory_bytes=memory,
            )
