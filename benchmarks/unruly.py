"""A study of a sample's mean, with a method that crashes or hangs on a share of its samples."""

import ctypes
import time
from dataclasses import dataclass

import numpy as np

from datarich.studies.engine.protocol import Arrays


@dataclass(frozen=True)
class Data:
    n: int = 20
    entries: int = 1


def generate(data: Data, truth: Arrays, rng: np.random.Generator) -> Arrays:
    return {"x": rng.normal(size=(data.n, data.entries)), "luck": rng.random()}


def target(sample: Arrays, data: Data, truth: Arrays) -> np.ndarray:
    return np.zeros(data.entries).squeeze()


def mean(sample: Arrays, crashes: float = 0, hangs: float = 0) -> Arrays:
    if sample["luck"] < crashes:
        ctypes.string_at(0)
    if sample["luck"] > 1 - hangs:
        time.sleep(3600)
    x = sample["x"]
    return {"estimate": x.mean(axis=0), "se": x.std(axis=0, ddof=1) / len(x) ** 0.5}
