"""The default estimator: first the shared terms, and then each unit's own parameters."""

import numpy as np

from datarich.core.arrays import Array
from datarich.core.errors import listing
from datarich.counterfactual.simultaneous.checks import check_notes, run_checks
from datarich.counterfactual.simultaneous.fitted import Fitted
from datarich.counterfactual.simultaneous.patterns import Pattern
from datarich.counterfactual.simultaneous.sparse_search import Search
from datarich.counterfactual.simultaneous.unit_posterior import fit_units
from datarich.counterfactual.simultaneous.variables import Variables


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
    checks = run_checks(search, fit)
    notes = check_notes(checks)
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
    model = search.model(fit)
    covariance, corrected = search.uncertainty(fit)
    if corrected:
        notes += ("The unit effect has its own fitted size on each continuous outcome.",)
    if search.strict is not None:
        earlier = dict(zip(search.strict.terms, search.strict.theta, strict=True))
        change = model.theta - [earlier.get(rows, 0) for rows in model.terms]
        covariance[: len(change), : len(change)] += np.outer(change, change)
        if change.any():
            notes += (
                "Some interactions are barely significant; what they change counts as error.",
            )
    return Fitted(model, fit_units(model, rng, sparsity), covariance, notes, corrected, checks)
