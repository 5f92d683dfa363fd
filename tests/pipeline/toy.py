"""A study of the sample mean. Files in the working folder shift it, or make it fail in some way."""

import os
import resource
import signal
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import datarich.core.errors


@dataclass(frozen=True)
class Data:
    n: int = 10


@dataclass(frozen=True)
class Method:
    shift: float = 0.0
    fail_above: float | None = None


def files(data, method):
    return list(Path().glob("offset"))


def generate(data, truth, rng):
    if Path("full").exists():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
    if Path("barren").exists():
        raise ValueError("no sample")
    return {"x": rng.normal(size=data.n)}


def estimate(sample, data, method, truth, rng):
    if Path("crash").exists():
        raise ZeroDivisionError("a fault in the study")
    if Path("singular").exists() and sample["x"][0] > 0:
        np.linalg.inv(np.zeros((2, 2)))
    if Path("greedy").exists() and sample["x"][0] > 0:
        os.kill(os.getpid(), signal.SIGKILL)
    if Path("rare.py").exists() and sample["x"][1] > 1.5:
        __import__("rare")
    if Path("swap").exists():
        Path("offset").write_text(Path("offset").read_text())
    if Path("hang").exists() and len(list(Path("results").rglob("*.npz"))) >= 2:
        Path("hang").unlink()
        Path("hanging").touch()
        time.sleep(120)
    mean = sample["x"].mean() + sum(float(file.read_text()) for file in files(data, method))
    if method.fail_above is not None and mean < -method.fail_above:
        raise datarich.core.errors.EstimationError("too low")
    converged = method.fail_above is None or mean <= method.fail_above
    return {"mean": mean + method.shift, "converged": converged}


def target(sample, data, truth):
    return 0.0
