"""A specification as a YAML file, with each choice's reason as a comment."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from datarich.commands.config_options import refuse_duplicate_keys
from datarich.core.choices import Choices, brief_value
from datarich.core.errors import InputError, suggestion

_HEADER = """\
# Every choice of this fit, with its reason. Pass a copy as --specification to hold them fixed.
# You may edit any value. A line that you remove is chosen from the data again.
"""


def _plain(value: Any) -> Any:
    """With Python's own lists and numbers, which are all that YAML knows."""
    if isinstance(value, tuple | list):
        return list(map(_plain, value))
    return value.item() if hasattr(value, "item") else value


def _text(name: str, value: Any) -> str:
    flow = yaml.safe_dump({name: _plain(value)}, default_flow_style=True, width=float("inf"))
    return flow.strip()[1:-1]


def to_yaml(choices: Choices) -> str:
    reasons = choices.reasons()
    lines = [
        f"{_text(name, value)}  # {reasons[name]}\n" for name, value in choices.values().items()
    ]
    return _HEADER + "".join(lines)


def read_fields(file: str | None, known: Collection[str]) -> dict[str, Any]:
    """Those that the file states, if there is one."""
    if file is None:
        return {}
    try:
        fields = yaml.safe_load(Path(file).read_text("utf-8")) or {}
    except (yaml.YAMLError, ValueError, RecursionError) as error:  # as of an impossible date
        raise InputError(f"{file} is not YAML: {' '.join(str(error).split())}") from None
    if not isinstance(fields, dict):
        raise InputError(f"{file} must have a line `name: value` for each choice")
    refuse_duplicate_keys(Path(file))
    for name in fields:
        if name not in known:
            raise InputError(f"{file}: there is no choice {name!r}; {suggestion(name, known)}")
    return fields


def choices_table(choices: Choices) -> pd.DataFrame:
    values = {name: brief_value(value) for name, value in choices.values().items()}
    table = pd.DataFrame({"value": values, "reason": choices.reasons()})
    return table.rename_axis("choice")
