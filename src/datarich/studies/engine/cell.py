"""One point of an experiment's grid, and how a trial of it runs."""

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


@dataclass(frozen=True)
class Cell:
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
    def truth_settings(self) -> dict[str, Any] | None:
        """What the true parameters depend on, or None if the study draws none."""
        if not hasattr(self.module, "draw_truth"):
            return None
        return {name: self.data[name] for name in getattr(self.module, "TRUTH", self.data)}

    def trial_seed(self, trial: int) -> int:
        return derive_seed(self.seed, self.experiment, self.data, trial)

    def draw_truth(self) -> Arrays:
        settings = self.truth_settings
        if settings is None:
            return {}
        rng = np.random.default_rng(derive_seed(self.truth_seed, settings))
        return self._arrays("draw_truth", rng, **settings)

    def generate(self, trial: int, truth: Arrays) -> Arrays:
        rng = np.random.default_rng(self.trial_seed(trial))
        return self._arrays("generate", self.module.Data(**self.data), truth, rng)

    def estimate(self, trial: int, truth: Arrays, sample: Arrays) -> Arrays:
        """The study's results, always with `converged` and with the reason for a failure."""
        rng = np.random.default_rng([self.trial_seed(trial), 1])
        settings = self.module.Data(**self.data), self.module.Method(**self.method)
        try:
            results = self._arrays("estimate", sample, *settings, truth, rng)
        except EstimationError as error:
            return {"converged": False, "note": str(error)}
        for name, value in results.items():
            if name in (*RESERVED, *self.data, *self.method):
                raise DatarichError(f"{self.study}.estimate: the result name {name!r} is taken")
            if value.ndim > 1 or value.dtype.kind not in "biuf":
                raise DatarichError(f"{self.study}.estimate: {name!r} is not a number or a vector")
        converged = bool(results.get("converged", True))
        return results | {"converged": converged, "note": "" if converged else "did not converge"}

    def _arrays(self, function: str, /, *args: Any, **kwargs: Any) -> Arrays:
        returned = getattr(self.module, function)(*args, **kwargs)
        if not isinstance(returned, dict):
            raise DatarichError(f"{self.study}.{function} must return a dict of arrays")
        return {name: np.asarray(value) for name, value in returned.items()}
