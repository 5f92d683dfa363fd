"""The default estimator: first the shared terms, and then each unit's own parameters."""

from dataclasses import dataclass

import numpy as np

from datarich.core.arrays import Array, listing
from datarich.counterfactual.simultaneous.checks import check
from datarich.counterfactual.simultaneous.model import Model
from datarich.counterfactual.simultaneous.patterns import Pattern
from datarich.counterfactual.simultaneous.search import Search
from datarich.counterfactual.simultaneous.units import Posterior, fit_units
from datarich.counterfactual.simultaneous.variables import Variables


@dataclass(frozen=True)
class Fitted:
    """`covariance` is that of the model's theta, if the estimator has one."""

    model: Model
    posterior: Posterior
    covariance: Array | None
    notes: tuple[str, ...]


def fit_conditional(
    variables: Variables,
    basis: Array,
    pattern: Pattern,
    *,
    order: int,
    sparsity: int | None,
    guessed: bool,
    rng: np.random.Generator,
) -> Fitted:
    """If the basis is only `guessed`, its entries for continuous outcomes may be corrected."""
    search = Search(variables, basis, pattern, order, guessed)
    fit = search.run()
    notes = check(search, fit)
    if pattern.assumed:
        notes += (
            f"Sparsity is assumed for each pattern not stated ({listing(pattern.assumed)}): "
            f"{search.found[:, :-1].sum():,} interactions were found beyond those of one period. "
            "Intervals take the others as zero.",
        )
    if not search.exact:
        notes += (
            "Discrete outcomes have unequal rows in the basis, so the units' parameters cancel "
            "only nearly, and a small bias remains however many units there are.",
        )
    if (corrected := np.flatnonzero(search.found[:, -1])).size:
        names = listing(variables.names[t] for t in corrected)
        notes += (
            f"The unit effect is not equal on all outcomes, so its size is fitted for {names}.",
        )
    model, covariance = search.model(fit)
    if search.strict is not None:
        earlier = dict(zip(search.strict.terms, search.strict.theta, strict=True))
        doubt = model.theta - [earlier.get(rows, 0) for rows in model.terms]
        covariance += np.outer(doubt, doubt)
        notes += (
            "Some interactions are barely significant, and what they change is counted as error too.",
        ) * bool(doubt.any())
    return Fitted(model, fit_units(model, rng, sparsity), covariance, notes)
