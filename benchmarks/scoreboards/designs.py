"""Ordinary designs, drawn at random on real outcomes, with an effect that is planted and known."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.packaged import OUTCOMES, real

SWITCHING = ("coin flips", "spells", "arms that switch")
ADOPTED = ("together", "staggered", "three adopt", "all adopt", "ends", "go dark", "adopted arms")
DOSES = ("wandering dose", "dose once", "dose raised", "dose cut")
PATTERNS = (*SWITCHING, *ADOPTED, *DOSES)
OPTIONS = ("weights", "cluster", "group", "covariate", "fixed covariate", "gaps", "people")
_OPTION_CHANCE = 0.2
_LOG_RATIO = 0.3  # of the effect on counts
_RISE = 0.2  # in the chance of a binary outcome


@dataclass(frozen=True)
class Design:
    """An `outcome` is a level, a count or binary. An effect that `builds` grows in each period."""

    base: np.ndarray
    pattern: str
    options: tuple[str, ...]
    outcome: str = "level"
    builds: bool = False
    door: str = "effects"

    @classmethod
    def numbered(cls, number: int) -> "Design":
        rng = np.random.default_rng(number)
        base = real(*OUTCOMES[rng.integers(len(OUTCOMES))])
        units = rng.permutation(len(base))[: rng.choice([24, 40, 60])]
        base = base[units, -rng.choice([6, 10, 20]) :]
        pattern = PATTERNS[number % len(PATTERNS)]
        options = tuple(name for name in OPTIONS if rng.random() < _OPTION_CHANCE)
        variant = rng.choice(["level", "count", "binary", "builds", "plan"], p=[0.6] + 4 * [0.1])
        if rng.random() < _OPTION_CHANCE:
            options += ("noisier if treated",)
        if pattern == "staggered" and rng.random() < 0.5:
            options += ("one adopts long before",)
        simple = pattern in ("coin flips", "spells", "together", "staggered")
        if variant in ("count", "binary") and simple:
            kept = tuple(name for name in options if name in ("weights", "cluster", "gaps"))
            return cls(base, pattern, kept, str(variant))
        if variant == "plan" and (simple or pattern == "wandering dose"):
            kept = tuple(name for name in options if name not in ("group", "fixed covariate"))
            return cls(base, pattern, kept, door="counterfactuals")
        builds = variant == "builds" and pattern in ("together", "staggered", "three adopt")
        return cls(base, pattern, options, builds=bool(builds))

    def __str__(self) -> str:
        kind = "building effect" if self.builds else self.outcome
        size = " x ".join(map(str, self.base.shape))
        return ", ".join([self.pattern, kind, self.door, size, *self.options])

    def treatments(self, order: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Units that are early in the `order` are those that are treated."""
        n, m = self.base.shape
        time = np.arange(m)
        picked = (order < 0.4 * n)[:, None]
        after = picked & (time >= m - m // 3)
        since = time - rng.integers(m // 2, m, (n, 1))
        if "one adopts long before" in self.options:
            since[order == 0] = time - 2
        redrawn = np.maximum.accumulate(time * (rng.random((n, m)) < 0.3), axis=1)
        coins = rng.random((n, m)) < 0.4
        undosed = rng.choice([0, 1, 3, n // 4])
        dose = rng.uniform(0.2, 2, (n, 1)) * (order < n - undosed)[:, None]
        return (
            1.0
            * {
                "coin flips": coins,
                "spells": np.take_along_axis(coins, redrawn, axis=1),
                "arms that switch": rng.integers(3, size=(n, m)),
                "together": after,
                "staggered": picked & (since >= 0),
                "three adopt": after & (order < 3)[:, None],
                "all adopt": since >= 0,
                "ends": picked & (since >= 0) & (since < 2),
                "go dark": ~after,
                "adopted arms": after * (1 + order % 2)[:, None],
                "wandering dose": rng.normal(0, 0.5, (n, m)).cumsum(axis=1),
                "dose once": dose * (time >= m - m // 3),
                "dose raised": 100 + 50 * after,
                "dose cut": -dose * (picked & (since >= 0)),
            }[self.pattern]
        )

    def _outcomes(self, a: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """With each cell's effect, for one unit of treatment."""
        if self.outcome == "count":
            untreated = np.exp(2 + 0.7 * (self.base - self.base.mean()) / self.base.std())
            return rng.poisson(untreated * np.exp(_LOG_RATIO * a)), untreated * np.expm1(_LOG_RATIO)
        if self.outcome == "binary":
            chance = 0.4 + 0.3 * np.tanh((self.base - self.base.mean()) / self.base.std())
            return 1 * (rng.random(a.shape) < chance + _RISE * a), np.full(a.shape, _RISE)
        effects = a.cumsum(axis=1) if self.builds else np.ones(a.shape)
        if "noisier if treated" in self.options:
            return self.base + effects * a + 2 * (a != 0) * rng.normal(size=a.shape), effects
        return self.base + effects * a, effects

    def draw(self, rng: np.random.Generator) -> tuple[pd.DataFrame, dict[str, Any], float]:
        """A long table, the options that read it, and the effect on the treated."""
        n, m = self.base.shape
        has = self.options.__contains__
        trait = rng.normal(size=n)
        order = np.argsort(np.argsort(has("fixed covariate") * trait + 2 * rng.normal(size=n)))
        a = self.treatments(order, rng)
        y, effects = self._outcomes(a, rng)
        i, t = np.indices((n, m)).reshape(2, -1)
        columns = {"i": i, "t": t, "a": a.ravel(), "y": y.ravel(), "effect": effects.ravel()}
        frame = pd.DataFrame(columns).assign(w=1.0, g=0, z=0.0, x=0.0, c=i // 2)
        roles = {"unit": "i", "measurement": "t", "treatment": "a", "outcome": "y"}
        roles |= {role: role[0] for role in ("weights", "cluster", "group") if has(role)}
        named = {"fixed covariate": "z", "covariate": "x"}
        options: dict[str, Any] = {"covariates": [named[name] for name in named if has(name)]}
        if has("weights"):
            frame["w"] = rng.lognormal(0, 0.7, n)[i]
        if has("group"):
            frame["g"] = frame["c"] % 2
            frame["y"] += rng.normal(size=(2, m))[frame["g"], t]
        if has("fixed covariate"):
            frame["z"] = trait[i]
            frame["y"] += trait[i] * np.linspace(0, 3, m)[t]
        if has("gaps"):
            frame = frame[rng.random(len(frame)) > 0.1]
        if has("people"):
            frame = frame.iloc[np.repeat(range(len(frame)), rng.integers(2, 9, len(frame)))]
            frame = frame.assign(y=frame["y"] + rng.normal(size=len(frame)))
            options["average_rows"] = True
        if has("covariate"):
            x = rng.normal(size=len(frame)) + (frame["a"] - frame["a"].mean()) / (2 * np.ptp(a))
            frame = frame.assign(x=x, y=frame["y"] + x)
        if "arms" in self.pattern:
            options["control"] = 0
        truth = np.average(frame["effect"], weights=frame["w"] * (frame["a"] != 0))
        return frame, roles | options, float(truth)
