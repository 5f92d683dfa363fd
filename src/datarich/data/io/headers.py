"""Finding a table's header, and the columns wanted in it, whatever their letter case."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from datarich.data.io.columns import normal

TOP = 50  # lines in which to look for the header


def find_header(candidates: Mapping[Any, Sequence[Any]], names: Sequence[str]) -> Any:
    """The key of the first line with the most of the names, or failing that the most fields."""
    wanted = set(map(normal, names))

    def merit(key: Any) -> tuple[int, int]:
        found = set(map(normal, candidates[key])) - {""}
        return (len(found & wanted), 0) if found & wanted else (0, len(found))

    return max(candidates, key=merit)


def has_all(header: Iterable[Any], names: Sequence[str]) -> bool:
    return set(map(normal, names)) <= set(map(normal, header))


def wanted_columns(header: Sequence[Any], names: Sequence[str], others: bool) -> list[int]:
    wanted = set(map(normal, names))
    return [i for i, name in enumerate(header) if others or normal(name) in wanted]
