"""A fitted model's expected outcomes, and how errors in its parameters move them."""

from collections.abc import Iterator, Sequence

import numpy as np

from datarich.core.arrays import Array, pairs_of
from datarich.counterfactual.intervals import Paths
from datarich.counterfactual.simultaneous.gibbs import moments, respond
from datarich.counterfactual.simultaneous.model import Model
from datarich.counterfactual.simultaneous.posterior import Posterior
from datarich.counterfactual.simultaneous.terms import Derivatives


def planned(model: Model, plan: Array, rows: Array) -> Array:
    """The state of some units with the plan, in natural units, for their interventions."""
    variables = model.variables
    acting = model.variables.interventions
    state = np.ascontiguousarray(variables.values[:, rows])
    state[acting] = ((plan - variables.centre[acting]) / variables.scale[acting]).T
    return state


def predict(
    model: Model,
    posterior: Posterior,
    plan: Array,
    rows: Array,
    tolerance: float,
    seed: int,
    corrected: Sequence[int] = (),
) -> Paths:
    """Posterior means in natural units.

    A change in the shared parameters is one in theta, then in the `corrected` entries of the
    basis, and then in every unit's coefficients.
    """
    variables = model.variables
    p = model.variables.p_y
    state = planned(model, plan, rows)
    points = posterior.points(rows)
    found = moments(model, state, points, tolerance, np.random.default_rng(seed))
    state[:p], variance, gain = (part.mean(axis=1) for part in vars(found).values())
    own = (found.mean - state[:p, None]).transpose(1, 2, 0) / np.sqrt(len(points))
    first = Derivatives(model.terms, np.arange(p))
    scale = variables.scale[:p]

    def shifts(changes: Array, chosen: Array) -> Iterator[Array]:
        units = rows[chosen]
        k = model.basis.shape[1]
        seen = np.ascontiguousarray(variables.values[:, units])
        seen[:p], weight = model.conditionals(seen, model.fields(seen, posterior.mean[units]))
        inverse = np.linalg.inv((weight.T @ pairs_of(model.basis)).reshape(len(units), k, k))
        then = first.at(seen)
        now = first.at(np.ascontiguousarray(state[:, chosen]))
        slope, gains = (np.ascontiguousarray(part[:, chosen]) for part in (variance, gain))
        effects = posterior.mean[units, 0] - posterior.mean[:, 0].mean()
        for change in changes:
            theta, loadings, common = np.split(change, [len(model.terms), -k])
            before = first.gradient(theta, then, p)
            after = first.gradient(theta, now, p)
            for fields in (before, after):
                fields[list(corrected)] += np.outer(loadings, effects)
            # A unit's coefficients make up for what the change does to its observed outcomes.
            gradient = (weight * before).T @ model.basis
            coefficients = common - np.einsum("ijk,ik->ij", inverse, gradient)
            push = slope * (after + model.basis @ coefficients.T)
            yield respond(model.coupling, gains, push).T * scale

    return Paths(variables.centre[:p] + state[:p].T * scale, own * scale, shifts)
