"""The errors that the package raises on purpose, and words for their messages."""

import difflib
from collections.abc import Iterable
from typing import Any


class DatarichError(Exception):
    """Base class. The message names the cause and is meant for the user."""


class InputError(DatarichError, ValueError):
    """Data or arguments that the method cannot take."""


class EstimationError(DatarichError):
    """A question that these data cannot answer."""


class ConfigError(DatarichError):
    """A pipeline setting that is unknown, of the wrong type or impossible."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f"{key}: {problem}")
        self.key = key
        self.problem = problem


def listing(items: Iterable[Any], limit: int = 8) -> str:
    """The first few items, for a message."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest


def sentence(text: str) -> str:
    return text if text.endswith("?") else f"{text}."


def suggestion(name: Any, known: Iterable[Any]) -> str:
    """The nearest known name, or all of them, for a message about an unknown one."""
    names = {str(item).lower(): str(item) for item in known}
    near = difflib.get_close_matches(str(name).lower(), names, n=1)
    return f"did you mean {names[near[0]]!r}?" if near else f"known: {listing(names.values(), 20)}"
