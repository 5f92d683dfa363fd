"""Write docs/api.md from the docstrings: `./run python docs/make_api.py`."""

import inspect
import re
import textwrap
import typing
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import datarich as dr

SECTIONS = {
    "Panels": "data",
    "Treatment effects": "effects",
    "Counterfactuals": "counterfactual",
    "Families": "family",
    "Supports, statistics and constraints": "distributions",
    "Errors": "core",
    "Studies": "studies",
}
# The other classes' methods serve the estimators.
WITH_MEMBERS = ("Panel", "Family", "TruncatedGaussian", "FactorAdjustment")
FOR_THE_ESTIMATORS = (
    "observations",
    "of_table",
    "require_binary",
    "require_even_steps",
    "rows",
    "with_observations",
)
HEAD = """# API reference

Every name is reached as `dr.NAME`, after `import datarich as dr`. This page is written from the
docstrings by `./run python docs/make_api.py`.
"""


def choices(annotation: Any) -> list[Any]:
    parts = typing.get_args(annotation)
    if typing.get_origin(annotation) is Literal:
        return list(parts)
    return [value for part in parts for value in choices(part)]


def call(name: str, function: Callable[..., Any]) -> str:
    """The signature, with no annotations but the values that an option may take."""
    words, starred = [], False
    for key, one in inspect.signature(function).parameters.items():
        words += ["*"] * (one.kind == one.KEYWORD_ONLY and not starred)
        starred |= one.kind in (one.KEYWORD_ONLY, one.VAR_POSITIONAL)
        values = [one.default] * (one.default is not one.empty) + choices(one.annotation)
        shown = "|".join(map(repr, dict.fromkeys(values)))
        word = "*" * (one.kind == one.VAR_POSITIONAL) + key + f"={shown}" * bool(shown)
        words += [word] * (key != "self" and key[0] != "_")
    return f"{name}({', '.join(words)})"


def markdown(docstring: str) -> str:
    """With each entry under Args or Attributes as a list item, and an Example as code."""
    parts = []
    for paragraph in inspect.cleandoc(docstring).split("\n\n"):
        title, _, rest = paragraph.partition(":\n")
        rest = textwrap.dedent(rest)
        if title in ("Args", "Attributes"):
            paragraph = re.sub(r"(?m)^(\w+):", r"- `\1`:", rest.replace("\n    ", "\n  "))
        elif title == "Returns":
            paragraph = f"Returns {rest[0].lower()}{rest[1:]}"
        elif title == "Example":
            paragraph = f"```pycon\n{rest}\n```"
        parts.append(paragraph)
    return "\n\n".join(parts)


def members(kind: type) -> Iterator[str]:
    """A heading and the text of each documented method and property."""
    for name in dir(kind):
        member = inspect.getattr_static(kind, name)
        value = isinstance(member, property | cached_property)
        public = not name.startswith("_") and name not in FOR_THE_ESTIMATORS
        if not (public and (value or inspect.isroutine(member)) and member.__doc__):
            continue
        yield f"#### `{kind.__name__}.{name}`"
        if not value:
            yield signature(name, getattr(kind, name))
        yield markdown(member.__doc__)


def signature(name: str, function: Callable[..., Any]) -> str:
    return f"```\n{textwrap.fill(call(name, function), 100, subsequent_indent='    ')}\n```"


def section(names: list[str]) -> Iterator[str]:
    results: dict[type, None] = {}
    for name in sorted(names, key=lambda name: (name[0].isupper(), name)):
        thing = getattr(dr, name)
        yield f"### `{name}`"
        if not (inspect.isclass(thing) and issubclass(thing, Exception)):
            yield signature(name, thing)
        yield markdown(thing.__doc__)
        if name in WITH_MEMBERS:
            yield from members(thing)
        result = getattr(thing, "__annotations__", {}).get("return")
        if hasattr(result, "table"):
            yield f"See [`{result.__name__}`](#{result.__name__.lower()})."
            results[result] = None
    for result in results:
        fields = [f"`{name}`" for name in result.__dataclass_fields__ if name[0] != "_"]
        yield f"### `{result.__name__}`"
        yield markdown(result.__doc__ or "")
        yield f"Its fields are {', '.join(fields)}."
        yield from members(result)


def page() -> str:
    parts = [HEAD.strip(), "In a signature, `a|b` lists an option's values with the default first."]
    for title, package in SECTIONS.items():
        names = [name for name, home in dr.HOMES.items() if home.split(".")[1] == package]
        parts += [f"## {title}", *section(names)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(page(), "utf-8")
