"""The ablation's designs. Each draws `outcomes`, `treatments` and each cell's true `effects`."""

import os
from collections.abc import Callable
from functools import cache, partial

import numpy as np
from scipy.special import expit

import datarich as dr
from benchmarks import fake_laws, packaged, programmes
from datarich.studies.simulations import (
    assumptions,
    lagged,
    over_time,
    planted,
    staggered,
    switching,
)
from datarich.studies.simulations.designs import autoregressive

Sample = dict[str, np.ndarray]
Rng = np.random.Generator


def _sample(untreated: np.ndarray, treated: np.ndarray, effect: np.ndarray | float = 0.0) -> Sample:
    effects = effect + np.zeros(treated.shape)
    return {"outcomes": untreated + effects * treated, "treatments": treated, "effects": effects}


def _real(rng: Rng) -> np.ndarray:
    return packaged.real(*packaged.OUTCOMES[rng.integers(len(packaged.OUTCOMES))])


def _law(y: np.ndarray, rng: Rng, chances: np.ndarray | None = None) -> np.ndarray:
    return fake_laws.law(y, np.ones(len(y)) if chances is None else chances, rng)


def real_law(rng: Rng, early: float = 0.0) -> Sample:
    """No effect, but for a jump of `early` in the period before adoption."""
    y = _real(rng)
    treated = _law(y, rng)
    return _sample(y + early * np.diff(treated, append=treated[:, -1:]), treated)


def passing_jump(rng: Rng) -> Sample:
    y = rng.standard_normal((100, 8))
    treated = np.outer(np.arange(100) < 40, np.arange(8) >= 5)
    return _sample(y + 1.5 * np.diff(1.0 * treated, append=treated[:, -1:]), treated)


def real_shock(rng: Rng) -> Sample:
    """Units adopt after a fall in their own real outcome, which may last."""
    y = _real(rng)
    start = _law(y, rng).any(axis=0).argmax()
    fall = y[:, start - 4 : start - 1].mean(axis=1) - y[:, start - 1]
    chances = np.exp(2 * ((fall - fall.mean()) / fall.std()).clip(-2, 2))
    return _sample(y, _law(y, rng, chances))


@cache
def _wages() -> tuple[np.ndarray, np.ndarray]:
    designs = fake_laws.designs(os.environ["DATARICH_DATA"])
    return next((y, chances) for name, y, chances in designs if name == "cps log_wage, selected")


def selected_wages(rng: Rng) -> Sample:
    y, chances = _wages()
    return _sample(y, _law(y, rng, chances))


def real_turns(rng: Rng, lingering: float) -> Sample:
    """Every unit takes a turn, whose effect builds. So much of it stays afterwards."""
    y = _real(rng)[:50, -20:]
    effects = programmes.effects(y.shape, 1, 1, rng)
    later = lingering * np.maximum.accumulate(effects, axis=1) * (effects == 0)
    return _sample(y + later, effects > 0, effects)


def trending_factor(
    rng: Rng, units: int = 300, before: int = 10, factors: int = 2, unequal: float = 0.0
) -> Sample:
    """Units adopt by their loading on a factor that trends. Their noise may be `unequal`."""
    times = np.arange(before + 8)
    scores = rng.standard_normal((units, factors))
    loadings = rng.standard_normal((len(times), factors))
    loadings[:, 0] += np.linspace(0, 2, len(times))
    waits = rng.geometric(expit(0.8 * scores[:, 0] - 2.5)) - 1
    treated = times >= before + waits[:, None] // 2 * 2
    noise = rng.standard_normal(treated.shape) * np.exp(unequal * rng.standard_normal((units, 1)))
    return _sample(scores @ loadings.T + noise, treated, 1.0)


def gradual_adoption(rng: Rng) -> Sample:
    """The study `staggered`, whose trending factor is faint in its 4 periods before adoption."""
    data = staggered.Data(before=4)
    truth = staggered.draw_truth(rng, data.units, data.before, data.after)
    return staggered.generate(data, truth, rng) | {"effects": truth["treated"] - truth["control"]}


def real_spells(rng: Rng) -> Sample:
    y = _real(rng)
    return _sample(y, planted.assign(y, planted.Data("", "", "", ""), rng), 0.5)


def spells(rng: Rng, design: str, units: int = 150, periods: int = 30) -> Sample:
    return over_time.generate(over_time.Data(design, units, periods), {}, rng)


def unequal_chances(rng: Rng) -> Sample:
    """Units that are treated more often gain more."""
    chance = rng.choice([0.5, 0.85], (300, 1))
    treated = rng.random((300, 12)) < chance
    noise = rng.standard_normal((300, 1)) + rng.standard_normal(treated.shape)
    return _sample(noise, treated, np.where(chance > 0.5, 3.0, 1.0))


def strong_factors(rng: Rng, outcome: str = "normal") -> Sample:
    data = switching.Data(units=200, measurements=60, outcome=outcome)
    truth = switching.draw_truth(rng, *(getattr(data, name) for name in switching.TRUTH))
    return switching.generate(data, truth, rng) | {"effects": truth["treated"] - truth["control"]}


def doses(rng: Rng, design: str, units: int = 300, periods: int = 10) -> Sample:
    return assumptions.generate(assumptions.Data(design, units, periods), {}, rng)


def real_doses(rng: Rng) -> Sample:
    """A real dose, shuffled across units, with half of it added to a real outcome."""
    name, unit, *variables = packaged.DOSES[rng.integers(len(packaged.DOSES))]
    dose, y = (packaged.real(name, unit, variable)[:, -14:] for variable in variables)
    periods = min(dose.shape[1], y.shape[1])
    return _sample(y[:, -periods:], rng.permutation(dose[:, -periods:]), 0.5)


def serial_noise(rng: Rng) -> Sample:
    return _sample(autoregressive(rng, (50, 12), 0.6), rng.standard_normal((50, 12)), 0.5)


def short_feedback(rng: Rng) -> Sample:
    """The dose follows the last outcome, which persists. Its effect at once is 1."""
    level = rng.standard_normal(500)
    a, y = np.zeros((2, 16, 500))
    for t in range(1, 16):
        a[t] = -0.4 * y[t - 1] + rng.standard_normal(500)
        y[t] = level + a[t] + 0.8 * y[t - 1] + rng.standard_normal(500)
    return {"outcomes": y[-6:].T, "treatments": a[-6:].T, "effects": np.ones(1)}


def waves(rng: Rng) -> Sample:
    """Outcomes that interact with their neighbours, with a confounder of three cosines."""
    confounder = rng.uniform(-1, 1, (800, 3)) @ dr.cosines(16, 3).T
    dose = np.tanh(confounder + rng.standard_normal((800, 16)))
    covariance = np.linalg.inv(2 * np.eye(16) - 0.6 * (np.eye(16, k=1) + np.eye(16, k=-1)))
    noise = rng.multivariate_normal(np.zeros(16), covariance, 800)
    effect = covariance[8:, 8:].sum(axis=0).mean()
    outcomes = (confounder + dose) @ covariance + noise
    return {"outcomes": outcomes, "treatments": dose, "effects": np.array([effect])}


def unequal_counts(rng: Rng) -> Sample:
    """Larger units adopt, while all counts grow by the same share. Treatment adds a fifth."""
    sizes = rng.standard_normal((100, 1))
    treated = (rng.random((100, 1)) < expit(sizes - 0.5)) & (np.arange(12) >= 7)
    means = np.exp(3 + sizes + np.linspace(0, 0.5, 12))
    outcomes = 1.0 * rng.poisson(means * (1 + 0.2 * treated))
    return {"outcomes": outcomes, "treatments": treated, "effects": 0.2 * means}


def surveys(rng: Rng) -> Sample:
    """One of three groups adopts, and each has 100 respondents in each of four waves."""
    treated = np.outer(np.arange(3) == 0, np.arange(4) >= 2)
    outcomes = (
        rng.standard_normal((3, 1, 1)) + rng.standard_normal((3, 4, 100)) + treated[..., None]
    )
    return {"outcomes": outcomes, "treatments": treated, "effects": np.ones(treated.shape)}


def equal_shares(rng: Rng) -> Sample:
    """Coin flips decide, but in four periods and in nine units that are never treated."""
    treated = rng.random((100, 24)) < 0.5
    treated[:, :4] = treated[:9] = False
    return _sample(rng.standard_normal(treated.shape), treated, 1.0)


def wandering_dose(rng: Rng) -> Sample:
    """The dose persists, and acts as much in the next period as at once."""
    dose = autoregressive(rng, (100, 15), 0.7)
    untreated = dose[:, :-1] + rng.standard_normal((100, 14))
    return _sample(untreated, dose[:, 1:], 1.0)


def slow_covariate(rng: Rng) -> Sample:
    """The last period's covariate moves both the dose and the outcome."""
    x = rng.standard_normal((200, 11))
    dose, untreated = x[:, :-1] + rng.standard_normal((2, 200, 10))
    return _sample(untreated, dose, 0.5) | {"x": x[:, 1:]}


def building_adoption(rng: Rng) -> Sample:
    """The effect grows by 0.5 in each period, so its mean over the first five is 1.5."""
    treated = np.arange(10) >= rng.choice([2, 4, 6, 99], (200, 1))
    noise = rng.standard_normal((200, 1)) + rng.standard_normal(treated.shape)
    outcomes = noise + 0.5 * treated.cumsum(axis=1)
    return {"outcomes": outcomes, "treatments": treated, "effects": np.array([1.5])}


def carried_over(rng: Rng, serial: float = 0.0) -> Sample:
    """The study `lagged`."""
    data = lagged.Data(200, 60, serial=serial)
    truth = lagged.draw_truth(rng, data.units, data.periods)
    sample = lagged.generate(data, truth, rng)
    return sample | {"effects": np.array([lagged.target(sample, data, truth)])}


DESIGNS: dict[str, Callable[[Rng], Sample]] = {
    "real outcomes, a fake law": real_law,
    "real outcomes, a jump before adoption": partial(real_law, early=1.0),
    "passing noise, a jump before adoption": passing_jump,
    "real outcomes, adoption after a lasting fall": real_shock,
    "real wages, selected adopters": selected_wages,
    "real outcomes, turns whose effect ends": partial(real_turns, lingering=0),
    "real outcomes, turns whose effect stays": partial(real_turns, lingering=1),
    "a trending factor": trending_factor,
    "a trending factor, 2,000 units": partial(trending_factor, units=2000),
    "a trending factor, 6 earlier periods": partial(trending_factor, before=6),
    "a trending factor, 2 earlier periods": partial(trending_factor, before=2, factors=1),
    "a trending factor, unequal noise": partial(trending_factor, unequal=0.7),
    "gradual adoption, 4 earlier periods": gradual_adoption,
    "counts in unequal units": unequal_counts,
    "three groups in four surveys": surveys,
    "coin flips after four quiet periods": equal_shares,
    "a dose that persists and acts late": wandering_dose,
    "a covariate that acts late": slow_covariate,
    "an adoption whose effect builds": building_adoption,
    "carry-over, 200 x 60": carried_over,
    "the same with serial noise": partial(carried_over, serial=0.5),
    "real outcomes, spells": real_spells,
    **{f"spells: {name}": partial(spells, design=name) for name in over_time.DESIGNS},
    "unequal chances and effects": unequal_chances,
    "strong factors": strong_factors,
    "strong factors, binary outcomes": partial(strong_factors, outcome="binary"),
    "real doses, shuffled": real_doses,
    "doses with serial noise, 50 x 12": serial_noise,
    "doses with feedback, 500 x 6": short_feedback,
    "a confounder of three cosines": waves,
    "doses: unit-trends, 4 periods": partial(doses, design="unit-trends", periods=4),
    "doses: drift, 2,000 units": partial(doses, design="drift", units=2000),
    **{f"doses: {name}": partial(doses, design=name) for name in assumptions.DESIGNS},
}
