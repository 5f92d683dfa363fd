"""One point of an experiment's grid, and how a trial of it runs."""

import dataclasses
import importlib
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

from datarich.core.errors import DatarichError, EstimationError
from datarich.core.seeds import derive_seed
from datarich.studies.engine.protocol import Arrays

# The columns of a per-trial table that are neither settings nor results.
RESERVED = ("experiment", "study", "cell", "seed", "truth_seed", "trial", "trial_seed", "note")
# These are the machine's faults and not the method's, so another attempt may succeed.
_OF_THE_MACHINE = (MemoryError, OSError, ImportError)


@dataclass(frozen=True)
class Trial:
    """`crash` is the exception that ended the estimator, unless that was an `EstimationError`."""

    truth: Arrays
    sample: Arrays
    results: Arrays
    crash: Exception | None = None


@dataclass(frozen=True)
class Cell:
    """`data` and `method` may lack settings that have defaults, as an older table's rows do."""

    experiment: str
    study: str
    data: dict[str, Any]
    method: dict[str, Any]
    seed: int
    truth_seed: int

    @property
    def module(self) -> ModuleType:
        return importlib.import_module(self.study)

    @property
    def settings(self) -> tuple[Any, Any]:
        return self.module.Data(**self.data), self.module.Method(**self.method)

    @property
    def label(self) -> str:
        """The settings that are not defaults."""
        changed = [
            f"{field.name}={getattr(group, field.name)}"
            for group in self.settings
            for field in dataclasses.fields(group)
            if getattr(group, field.name) != field.default
        ]
        return "+".join(changed) or "defaults"

    @property
    def _seeded(self) -> dict[str, Any]:
        """The data settings that enter seeds: all but those `ADDED` later and left as they were."""
        if not (added := getattr(self.module, "ADDED", ())):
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

    def place(self, trial: int) -> str:
        return f"in trial {trial} of {self.experiment} with {self.data | self.method}"

    def draw_truth(self) -> Arrays:
        if (settings := self.truth_settings) is None:
            return {}
        seeded = {name: value for name, value in self._seeded.items() if name in settings}
        rng = np.random.default_rng(derive_seed(self.truth_seed, seeded))
        return self._arrays("draw_truth", self.module.draw_truth(rng, **settings))

    def generate(self, trial: int, truth: Arrays) -> Arrays:
        rng = np.random.default_rng(self.trial_seed(trial))
        try:
            return self._arrays("generate", self.module.generate(self.settings[0], truth, rng))
        except Exception as error:
            error.add_note(self.place(trial))
            raise

    def estimate(self, trial: int, truth: Arrays, sample: Arrays) -> Trial:
        """The results always have `converged`, and a `note` with the reason for a failure."""
        rng = np.random.default_rng([self.trial_seed(trial), 1])
        try:
            returned = self.module.estimate(sample, *self.settings, truth, rng)
        except EstimationError as error:
            return Trial(truth, sample, {"converged": False, "note": str(error)})
        except _OF_THE_MACHINE as error:
            error.add_note(self.place(trial))
            raise
        except Exception as error:
            note = f"{type(error).__name__}: {error}"
            return Trial(truth, sample, {"converged": False, "note": note}, error)
        results = self._arrays("estimate", returned)
        for name, value in results.items():
            if name in (*RESERVED, *self.data, *self.method):
                raise DatarichError(f"{self.study}.estimate: the result name {name!r} is taken")
            if value.ndim > 1 or value.dtype.kind not in "biuf":
                raise DatarichError(f"{self.study}.estimate: {name!r} is not a number or a vector")
        converged = bool(results.get("converged", True))
        verdict = {"converged": converged, "note": "" if converged else "did not converge"}
        return Trial(truth, sample, results | verdict)

    def _arrays(self, function: str, returned: Any) -> Arrays:
        if not isinstance(returned, dict):
            raise DatarichError(f"{self.study}.{function} must return a dict of arrays")
        return {name: np.asarray(value) for name, value in returned.items()}
