"""Noticing a study whose random numbers do not come from `rng`.

Its trials would be copies of each other, or could not be replayed.
"""

import random
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from datarich.core.errors import DatarichError
from datarich.studies.engine.cell import Cell, Draw
from datarich.studies.engine.protocol import Arrays

_ADVICE = "Draw every random number from the `rng` that it is given, as in rng.normal(size=n)"
_WATCHED_TRIALS = 100  # of a cell. Reading the global generators takes longer than a small trial.


def _same(one: Arrays, other: Arrays) -> bool:
    """But for rounding, which may differ between two calls of a library."""

    def alike(first: Any, second: Any) -> bool:
        if first.shape != second.shape or first.dtype.kind not in "fc":
            return repr(first.tolist()) == repr(second.tolist()) or " at 0x" in repr(first)
        return bool(np.allclose(first, second, rtol=1e-9, atol=1e-12, equal_nan=True))

    return one.keys() == other.keys() and all(alike(one[name], other[name]) for name in one)


def _state(rng: np.random.Generator) -> Any:
    return rng.bit_generator.state, getattr(rng.bit_generator.seed_seq, "n_children_spawned", 0)


def _draws_from(rng: np.random.Generator, call: Callable[[np.random.Generator], Any]) -> bool:
    before = _state(rng)
    call(rng)
    return bool(_state(rng) != before)


def check_draw(cell: Cell, draw: Draw) -> None:
    """Trial 0 must come out the same again, and trial 1 must have something new.

    The shipped studies are held to that by their golden trials.
    """
    if draw.number > 1 or cell.study.startswith("datarich."):
        return
    truth = cell.draw_truth(0)
    first = Draw(0, truth, cell.generate(0, truth))
    if draw.number == 0:
        function = "generate" if _same(first.truth, draw.truth) else "draw_truth"
        if not (_same(first.truth, draw.truth) and _same(first.sample, draw.sample)):
            raise DatarichError(
                f"{cell.study}.{function} gave other numbers when it was run again with the same "
                f"seed, so its trials could not be replayed. {_ADVICE}"
            )
    elif _same(first.truth, draw.truth) and _same(first.sample, draw.sample):
        _require_some_use(cell, draw)


def _require_some_use(cell: Cell, draw: Draw) -> None:
    """Equal samples may be chance, or be fixed data for a method that draws numbers itself."""
    data, method = cell.settings
    rng = np.random.default_rng(cell.trial_seed(1))
    if _draws_from(rng, lambda rng: cell.module.generate(data, draw.truth, rng)):
        return
    if cell.fresh_truths and cell.truth_settings is not None:
        settings = cell.truth_settings
        if _draws_from(rng, lambda rng: cell.module.draw_truth(rng, **settings)):
            return
    if getattr(cell.module, "FIXED_SAMPLE", False):
        return
    if not cell.entry:
        arguments = draw.sample, data, method, draw.truth
        if _draws_from(cell.method_rng(1), lambda rng: cell.module.estimate(*arguments, rng)):
            return
    raise DatarichError(
        f"{cell.study}.generate ignores `rng`, so every trial has the same sample. {_ADVICE}. If "
        "the sample is meant to be fixed, set FIXED_SAMPLE = True in that module"
    )


def _global_state() -> Any:
    _, key, position, *_ = np.random.get_state()  # noqa: NPY002
    return np.asarray(key).tobytes(), position, random.getstate()


def watched(cell: Cell, number: int, method: Callable[[Any], Any], *, takes_rng: bool) -> Any:
    """The method's answer in that trial, with a warning if it drew from a global generator."""
    if number >= _WATCHED_TRIALS:
        return method(cell.method_rng(number) if takes_rng else None)
    rng = cell.method_rng(number)
    before = _state(rng), _global_state()
    answer = method(rng)
    if _state(rng) == before[0] and _global_state() != before[1]:
        warnings.warn(
            f"{cell.estimator_name} drew from a global generator and not from `rng`, so its trials "
            "cannot be replayed",
            stacklevel=1,
        )
    return answer
