"""Panels on which an option matters: a fit that ignores it misses the planted effect."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

import datarich as dr
from datarich.core.arrays import ratio
from datarich.effects import choose, registry
from datarich.effects.estimates import Request
from datarich.effects.lagged.specification import LaggedSpecification
from datarich.effects.tables import tabulate

EFFECT = 2.0
LEVEL = 20.0
OPTIONS = (
    *("covariate", "fixed covariate", "weights", "weight zero", "clusters", "groups", "exposure"),
    *("doses", "arms", "anticipation", "lags", "rank", "log link"),
)
# Every estimator under each design that it takes. The baselines do not claim to adjust.
CASES = [
    *((registry.DEFAULT, design) for design in ("staggered", "switching", "doses")),
    *(
        (name, design)
        for name in registry.ESTIMATORS
        for design in registry.estimator(name).designs
        if name not in registry.BASELINES
    ),
]


def declaration(name):
    return registry.estimator("imputation" if name == registry.DEFAULT else name)


@dataclass(frozen=True)
class Planted:
    """A long table, with each arm's mean outcome as `m0` and `m1`, and the chance `p`."""

    frame: pd.DataFrame
    roles: dict
    fields: dict
    truth: float

    def panel(self):
        roles = {"unit": "i", "measurement": "t", "treatment": "a", "outcome": "y"}
        return dr.Panel.from_frame(self.frame, **roles | self.roles)

    def changed(self, roles=None, **columns):
        return replace(self, frame=self.frame.assign(**columns), roles=self.roles | (roles or {}))


def _treatments(design, chance, rng, periods, persistent):
    """With each cell's chance of treatment."""
    time = np.arange(periods)
    if design == "staggered":
        later = time >= rng.choice([periods - 6, periods - 3], (len(chance), 1))
        return 1.0 * later * (rng.random(chance.shape) < chance), chance * later
    if design == "doses":
        a = rng.normal(size=(len(chance), periods)) + 4 * (chance - 0.4) * time / periods
    else:
        chance = 0.4 + 2 * (chance - 0.4) * (time / periods - 0.3)
        a = 1.0 * (rng.random(chance.shape) < chance)
    if persistent:
        a[:, 1::2] = np.where(rng.random(a[:, 1::2].shape) < 0.8, a[:, ::2], a[:, 1::2])
    return a, chance + 0 * a


def plant(name, design, options=(), seed=0):
    has = set(options).__contains__
    kind = declaration(name)
    rng = np.random.default_rng(seed)
    # Cross-fitting needs a large panel, whose signal is about as large as its noise.
    large = name.startswith("cross-fitted")
    n, m = (240, 80) if large else (160, 16)
    trend = np.linspace(-1, 1, m)
    size = 4 if has("clusters") else 1
    cluster = np.arange(n) // size
    trait, factor = rng.uniform(-1, 1, (2, n // size, 1))
    group = np.arange(n // size)[:, None] % 2
    confounders = {"fixed covariate": trait, "rank": factor, "groups": group - 0.5}
    chance = 0.4 + 0.3 * sum(v for key, v in confounders.items() if has(key)) + 0 * trait
    a, chance = _treatments(design, chance.clip(0.1, 0.7), rng, m, has("lags"))
    a, chance, trait, factor, group = (v[cluster] for v in (a, chance, trait, factor, group))
    if name == "synthetic-control":  # which is for a few adopters
        a = a * (np.cumsum(a.any(axis=1)) <= 4)[:, None]
    on = a != 0
    heavy = np.arange(n)[:, None] // 8 % 2
    weights = (1 + 3 * heavy * has("weights")) * np.ones(m)
    effects = EFFECT + 4 * has("weights") * (heavy - 0.8) + 0 * a
    if has("doses"):
        a = a * rng.uniform(1, 3, (n, 1))
    if has("arms"):
        turns = np.cumsum(on.any(axis=1))[:, None] + (design != "staggered") * on.cumsum(axis=1)
        a = on * (1 + turns % 2)
    x = rng.normal(size=(n, m)) + a
    if kind.reads_covariates_once:
        x[:, : m - 6] = trait
    parts = {
        "covariate": 0 if kind.reads_covariates_once else x,
        "fixed covariate": 8 * trait * trend,
        "rank": (2 if large else 8) * factor * (trend + np.cos(6 * trend) / 2),
        "groups": 8 * group * trend,
        "anticipation": 8 * np.diff(a, append=a[:, -1:]) * (design == "staggered"),
        "lags": 3 * np.pad(a, ((0, 0), (1, 0)))[:, :-1] * (design != "staggered"),
    }
    untreated = LEVEL * (not large) + rng.normal(size=(n, 1)) + rng.normal(size=m)
    untreated = untreated + sum(values for key, values in parts.items() if has(key))
    noise = rng.normal(size=(n, m)) + has("clusters") * rng.normal(0, 0.7, (n // size, m))[cluster]
    exposure = 1 + has("exposure") * on * rng.uniform(0, 1, (n, m))
    multiplies = kind.scale == "ratio" or has("exposure") or has("log link")
    if multiplies:  # The same terms multiply.
        untreated = LEVEL * np.exp(untreated / LEVEL - 1)
        treated = untreated * np.exp(effects / LEVEL * a)
        slopes = treated * effects / LEVEL
        effects = ratio(treated - untreated, a, empty=0)
    y = exposure * (untreated + effects * a) + noise / (1 if large else 4)
    if has("weight zero"):
        weights[::10] = 0
        y[::10] += 30 * on[::10] * np.sign(a[::10]) + 30 * (np.sign(a[::10]) < 0)
    columns = {"a": a, "y": y, "w": weights, "x": x, "n": exposure, "z": trait, "g": group}
    columns |= {"c": cluster[:, None], "m0": untreated, "m1": untreated + effects, "p": chance}
    columns |= dict(zip("it", np.indices((n, m)), strict=True))
    frame = pd.DataFrame({k: np.broadcast_to(v, (n, m)).ravel() for k, v in columns.items()})
    roles = {
        "weights": ("w", has("weights") or has("weight zero")),
        "cluster": ("c", has("clusters")),
        "group": ("g", has("groups")),
        "exposure": ("n", has("exposure")),
        "control": (0, has("arms")),
    }
    roles = {role: column for role, (column, given) in roles.items() if given}
    roles["covariates"] = [*"x" * has("covariate"), *"z" * has("fixed covariate")]
    fields = {field: 1 for field in ("anticipation", "lags", "rank") if has(field)}
    fields |= {"rank": 3} if large and has("rank") else {}  # It absorbs no unit or period effects.
    if multiplies and design == "staggered" and has("rank"):
        fields["rank"] = 2  # They are found among the ratios, where the factor's square shows.
    fields |= {"link": "log"} if has("log link") else {}
    if multiplies and design == "doses":
        effects = slopes
    wanted = weights * (a == 1 if has("arms") else on)
    return Planted(frame, roles, fields, np.average(effects * exposure, weights=wanted))


def _complete(matrix):
    """Unit and period effects, by a few rounds of means."""
    fit = np.zeros(matrix.shape)
    for axis in (0, 1) * 3:
        fit += np.ma.masked_invalid(matrix - fit).mean(axis=axis, keepdims=True).filled(0)
    return fit


def fit(name, planted):
    """The estimator, through the same door as every public function."""
    panel = planted.panel()
    if name not in registry.THESIS or (name in registry.METHODS and "rank" in planted.fields):
        stated = None if name == registry.DEFAULT else name
        return choose.fit(panel, dr.FactorAdjustment(estimator=stated, **planted.fields))
    fields = dict(planted.fields)
    table = planted.frame.pivot(index="i", columns="t")
    settings = {
        "cross-fitted-svd": lambda: dr.CrossFittedSVD((1, 2, 2)),
        "cross-fitted-mc": lambda: dr.CrossFittedMC(_complete),
        "cross-fitted-regression": lambda: dr.CrossFittedRegression(2),
        "nuisances": lambda: dr.Nuisances(table["p"].clip(0.05, 0.95), table["m0"], table["m1"]),
        "lagged": lambda: LaggedSpecification(rank=fields.pop("rank", None)),
    }[name]()
    return choose.fit(panel, settings, **fields)


def rows(estimator, placebos=True):
    """Of the overall effect or, if there are arms, of the first."""
    panel = estimator.problem.panel
    estimand = estimator.estimand if panel.exposure is None else "att"  # whose exposure is larger
    request = Request("overall", estimand, clusters=panel.clusters, placebos=placebos)
    return estimator.by_arm(request)[:1] if panel.arm_names else estimator.rows(request)


def overall(name, planted, placebos=False):
    found = rows(fit(name, planted), placebos)
    return tabulate(found, pd.RangeIndex(1), 0.95).iloc[0]
