"""One point of an experiment's grid, and how a trial of it is drawn."""

import dataclasses
import importlib
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

from datarich.core.errors import DatarichError
from datarich.core.seeds import derive_seed
from datarich.studies.engine.protocol import Arrays, method_class

# The columns of a per-trial table that are neither settings nor results.
RESERVED = ("experiment", "study", "cell", "seed", "truth_seed", "trial", "trial_seed", "note")
# Those that it has if any trial warned: the number of warnings, and the first one's text.
WARNING_COLUMNS = ("warning_count", "first_warning")
OF_THE_TRIAL = (*WARNING_COLUMNS, "converged", "note")  # the last columns, after the results
# Those that a sweep with `methods` has besides.
METHOD_COLUMNS = ("method", "definition", "target", "estimate", "se", "lower", "upper")


def read_only(truth: Arrays) -> Arrays:
    """Trials share a truth, so a change to it would make their results depend on their batch."""
    views = {name: values.view() for name, values in truth.items()}
    for view in views.values():
        view.flags.writeable = False
    return views


@dataclass(frozen=True)
class Draw:
    """What a method is given in one trial."""

    number: int
    truth: Arrays
    sample: Arrays


@dataclass(frozen=True)
class Cell:
    """`data` and `method` may lack settings that have defaults, as an older table's rows do.

    In a sweep with `methods`, `entry` has the method's `name` and, unless it is the study's own,
    its `call`, or its `command` and `files`. It also has any `level` that the sweep states, and
    a command's `time_limit`. With `fresh_truths` each trial draws its own truth. `time_limit` is
    the seconds that a method in Python has for a trial.
    """

    experiment: str
    study: str
    data: dict[str, Any]
    method: dict[str, Any]
    seed: int
    truth_seed: int
    entry: dict[str, Any] = dataclasses.field(default_factory=dict)
    fresh_truths: bool = False
    time_limit: float | None = None

    @property
    def module(self) -> ModuleType:
        return sys.modules.get(self.study) or importlib.import_module(self.study)

    @property
    def plugged_in(self) -> str:
        """The function or command that estimates, if the study does not."""
        return self.entry.get("call") or self.entry.get("command", "")

    @property
    def estimator_name(self) -> str:
        return self.plugged_in or f"{self.study}.{'answer' if self.entry else 'estimate'}"

    @property
    def settings(self) -> tuple[Any, Any]:
        """The study's `Data` and, unless the method is plugged in, its `Method`."""
        method = None if self.plugged_in else method_class(self.module)(**self.method)
        return self.module.Data(**self.data), method

    @property
    def label(self) -> str:
        """The settings that are not defaults."""
        changed = [
            f"{field.name}={getattr(group, field.name)}"
            for group in self.settings[: 1 if self.entry else 2]
            for field in dataclasses.fields(group)
            if getattr(group, field.name) != field.default
        ]
        return "+".join(changed) or "defaults"

    @property
    def _seeded(self) -> dict[str, Any]:
        """The data settings that enter seeds: all but those `ADDED` later and left as they were."""
        added = getattr(self.module, "ADDED", ())
        if not added:
            return self.data
        defaults = {field.name: field.default for field in dataclasses.fields(self.module.Data)}
        return {n: v for n, v in self.data.items() if n not in added or v != defaults[n]}

    @property
    def truth_settings(self) -> dict[str, Any] | None:
        """What the true parameters depend on, or None if the study draws none."""
        if not hasattr(self.module, "draw_truth"):
            return None
        data = vars(self.module.Data(**self.data))
        return {name: data[name] for name in getattr(self.module, "TRUTH", data)}

    def trial_seed(self, trial: int) -> int:
        return derive_seed(self.seed, self.experiment, self._seeded, trial)

    def trial_truth_seed(self, trial: int) -> int:
        return derive_seed(self.truth_seed, trial) if self.fresh_truths else self.truth_seed

    def method_rng(self, trial: int) -> np.random.Generator:
        return np.random.default_rng([self.trial_seed(trial), 1])

    def place(self, trial: int) -> str:
        named = {"method": self.entry["name"]} if self.entry else {}
        return f"in trial {trial} of {self.experiment} with {self.data | named | self.method}"

    def draw_truth(self, trial: int = 0) -> Arrays:
        settings = self.truth_settings
        if settings is None:
            return {}
        seeded = {name: value for name, value in self._seeded.items() if name in settings}
        rng = np.random.default_rng(derive_seed(self.trial_truth_seed(trial), seeded))
        return read_only(self.arrays("draw_truth", self.module.draw_truth(rng, **settings)))

    def generate(self, trial: int, truth: Arrays) -> Arrays:
        rng = np.random.default_rng(self.trial_seed(trial))
        try:
            return self.arrays("generate", self.module.generate(self.settings[0], truth, rng))
        except Exception as error:
            error.add_note(self.place(trial))
            raise

    def draws(self, trials: Iterable[int], truth: Arrays | None = None) -> Iterator[Draw]:
        """`truth` saves drawing that which the trials share."""
        for trial in trials:
            if truth is None or self.fresh_truths:
                truth = self.draw_truth(trial)
            yield Draw(trial, truth, self.generate(trial, truth))

    def arrays(self, function: str, returned: Any) -> Arrays:
        if not isinstance(returned, dict):
            raise DatarichError(f"{self.study}.{function} must return a dict of arrays")
        return {name: np.asarray(value) for name, value in returned.items()}
