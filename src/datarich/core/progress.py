"""Telling whoever is watching how far a long loop has come."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Item = TypeVar("Item")
_LISTENER: ContextVar[Callable[[float], object] | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Callable[[float], object]) -> Iterator[None]:
    """Within the block, the listener hears the share of each `tracked` loop that is done."""
    token = _LISTENER.set(listener)
    try:
        yield
    finally:
        _LISTENER.reset(token)


def tracked(items: Collection[Item]) -> Iterator[Item]:
    listener = _LISTENER.get()
    for done, item in enumerate(items, 1):
        yield item
        if listener:
            listener(done / len(items))
