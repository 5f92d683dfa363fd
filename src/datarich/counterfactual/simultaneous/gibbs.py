"""Means and draws of a model's outcomes, by Gibbs chains that start at opposite extremes.

A mean averages conditional means, and then subtracts the part of their error that is linear in
the draws. That is exact for a Gaussian, and leaves little error otherwise.
"""

from dataclasses import dataclass

import numpy as np

from datarich.core.arrays import Array
from datarich.core.errors import EstimationError
from datarich.counterfactual.simultaneous.model import Model

MAX_SWEEPS = 4096  # in one round; each round is as long as all before it
_CHAINS = 8192  # at a time, to stay in the processor's cache
_CHAINS_TO_JUDGE = 128  # pairs, at the least, from which to estimate the Monte Carlo error
_FIRST_SWEEPS = 4
_FIRST_BLOCK = 128  # units
_GAIN_PRIOR = 0.05  # the weight of the variance as a gain, where the neighbours hardly vary
_WORST_UNIT = 3  # times the tolerance
_MET = 0.01  # the distance between two chains, in standard deviations of the outcome


def _unmixed() -> EstimationError:
    return EstimationError(
        f"the Gibbs chains have not mixed after {2 * MAX_SWEEPS:,} sweeps: those started from low "
        "and from high outcomes still disagree. The fitted outcomes hold each other in place so "
        "strongly that their distribution has separate modes"
    )


def respond(coupling: Array, gain: Array, push: Array) -> Array:
    """Solve x = push + gain (coupling x) in each column, by conjugate gradients."""
    root = np.sqrt(gain)
    residual = push / root
    solution = np.zeros_like(push)
    direction = residual.copy()
    size = np.einsum("ij,ij->j", residual, residual)
    enough = 1e-8 * size + 1e-30
    for _ in range(2 * len(push)):
        if (size <= enough).all():
            break
        image = direction - root * (coupling @ (root * direction))
        curvature = np.einsum("ij,ij->j", direction, image)
        # Noise in the gains can leave a column with no solution; it keeps what it has.
        going = (size > enough) & (curvature > 1e-6 * size)
        length = going * size / np.where(going, curvature, 1)
        solution += length * direction
        residual -= length * image
        previous = size
        size = going * np.einsum("ij,ij->j", residual, residual)
        direction = residual + size / (previous + 1e-300) * direction
    return root * solution


@dataclass(frozen=True)
class Moments:
    """Each (p_y, points, units). Fields moved by h move the means by respond(gain, variance h)."""

    mean: Array
    variance: Array
    gain: Array


def _start(model: Model, values: Array, copies: int) -> Array:
    """Copies of the units, half with the least outcomes seen and half with the greatest."""
    state = np.tile(values, 2 * copies)
    y = model.variables.values[: model.variables.p_y]
    low, high = np.split(state[: len(y)], 2, axis=1)
    low[:] = y.min(axis=1, keepdims=True)
    high[:] = y.max(axis=1, keepdims=True)
    return state


def _round(
    model: Model, state: Array, fields: Array, sweeps: int, rng: np.random.Generator
) -> Array:
    """Each chain's mean draws, conditional means, variances, local fields and their products."""
    sums = np.zeros((6, *fields.shape))
    for _ in range(sweeps):
        for t, (local_field, one) in enumerate(
            model.sweep(state, fields, rng.random(fields.shape))
        ):
            parts = (
                one.draw,
                one.mean,
                one.variance,
                local_field,
                local_field * local_field,
                local_field * one.mean,
            )
            for total, part in zip(sums[:, t], parts, strict=True):
                total += part
    return sums / sweeps


def _gain(means: Array, sweeps: int) -> Array:
    """The slope of a conditional mean on its neighbours' field; the variance if that is steady."""
    _, mean, variance, local_field, square, product = means.reshape(6, means.shape[1], 2, -1).mean(
        axis=2
    )
    ridge = _GAIN_PRIOR / (sweeps * variance.clip(min=1e-6))
    slope = (product - local_field * mean + ridge * variance) / (square - local_field**2 + ridge)
    return slope.clip(min=1e-9)


def _settle(
    model: Model, values: Array, points: Array, tolerance: float, rng: np.random.Generator
) -> Array:
    p = model.variables.p_y
    (count, n, k) = points.shape
    state = _start(model, values, count)
    fields = model.fields(state, np.tile(points.reshape(-1, k), (2, 1)))
    spread = model.variables.values[:p].std(axis=1)[:, None, None]
    found = np.empty((3, p, count, n))
    errors = np.zeros(n)
    active = np.arange(n)
    sweeps = _FIRST_SWEEPS
    gain = _gain(_round(model, state, fields, sweeps, rng), sweeps)
    while sweeps <= MAX_SWEEPS:
        means = _round(model, state, fields, sweeps, rng)
        gains = np.tile(gain, 2)
        push = means[1] - means[0] + gains * (model.coupling @ means[0] - means[3])
        estimates = means[0] + respond(model.coupling, gains, push)
        low, high = estimates.reshape(p, 2, count, -1).swapaxes(0, 1)
        gain = _gain(means, sweeps)
        variance = means[2].reshape(p, 2, count, -1).mean(axis=1)
        found[..., active] = (low + high) / 2, variance, gain.reshape(p, count, -1)
        errors[active] = np.mean(((high - low) / (2 * spread)) ** 2, axis=(0, 1)) / count
        # Stopping each unit at its first agreement would favour chance agreements.
        most = (_WORST_UNIT * tolerance) ** 2
        going = ~(errors[active] <= most) | (errors.clip(max=most).mean() > tolerance**2)
        if not going.any():
            return found
        active = active[going]
        chains = np.tile(going, 2 * count)
        state = state[:, chains]
        fields = fields[:, chains]
        gain = gain[:, np.tile(going, count)]
        state = np.ascontiguousarray(state)
        sweeps = 2 * sweeps
    raise _unmixed()


def _blocks(n: int, chains: int) -> list[slice]:
    """The first is small, so that chains which never mix are found out quickly."""
    size = max(_CHAINS // chains, 1)
    starts = [0, *range(min(_FIRST_BLOCK, size), n - min(_FIRST_BLOCK, size) + 1, size)]
    return [slice(*ends) for ends in zip(starts, [*starts[1:], n], strict=True)]


def moments(
    model: Model, values: Array, points: Array, tolerance: float, rng: np.random.Generator
) -> Moments:
    """Eq. 3.14 for each unit's column of `values`, at each of its (points, units, k) coefficients.

    The Monte Carlo error of the mean over points is at most `tolerance` times an outcome's standard
    deviation, in root mean square, and no unit's own estimate of it is above three times that.
    """
    copies = -(-_CHAINS_TO_JUDGE // points[..., 0].size)
    points = np.tile(points, (copies, 1, 1))
    parts = [
        _settle(model, values[:, block], points[:, block], tolerance, rng)
        for block in _blocks(values.shape[1], 2 * len(points))
    ]
    mean, variance, gain = np.mean(np.split(np.concatenate(parts, axis=-1), copies, 2), axis=0)
    ends = np.array([[where.lower, where.upper] for where in model.variables.ranges]).T
    return Moments(mean.clip(*ends[..., None, None]), variance, gain)


def draws(model: Model, values: Array, coefficients: Array, rng: np.random.Generator) -> Array:
    """A (p_y, units) draw from eq. 3.13.

    A unit's two chains share their random numbers. They run until they have met, and as long again.
    """
    p = model.variables.p_y
    found = []
    near = _MET * model.variables.values[:p].std(axis=1, keepdims=True)
    for block in _blocks(values.shape[1], 2):
        state = _start(model, values[:, block], 1)
        fields = model.fields(state, np.tile(coefficients[block], (2, 1)))
        n = state.shape[1] // 2
        met = np.zeros((p, n), bool)
        sweeps = 0
        while not met.all():
            sweeps = sweeps + 1
            if sweeps > 2 * MAX_SWEEPS:
                raise _unmixed()
            model.run(state, fields, np.tile(rng.random((p, n)), 2))
            met |= (np.abs(state[:p, :n] - state[:p, n:]) < near).all(axis=0)
        state = state[:, :n].copy()
        fields = fields[:, :n]
        for left in range(sweeps, -1, -1):
            model.run(state, fields, rng.random((p, n)), smooth=not left)
        found.append(state[:p])
    return np.hstack(found)
