"""The default estimator: first the shared terms, and then each unit's own parameters."""

from collections.abc import Callable

import numpy as np

from datarich.core.arrays import Array
from datarich.core.errors import EstimationError, listing
from datarich.core.results import Check
from datarich.counterfactual.simultaneous.checks import run_checks
from datarich.counterfactual.simultaneous.fitted import Fitted
from datarich.counterfactual.simultaneous.patterns import Pattern
from datarich.counterfactual.simultaneous.shared_terms import Coefficients
from datarich.counterfactual.simultaneous.sparse_search import SparseSearch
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
    in_time: Callable[[SparseSearch, Coefficients], list[Check]],
    refuse: bool,
    rng: np.random.Generator,
) -> Fitted:
    """If the basis is only `guessed`, its entries for continuous outcomes may be corrected.

    `in_time` gives the checks that an order of time allows. A failed check is an
    error if the caller says to `refuse`, or if the density has no finite mass.
    """
    search = SparseSearch(variables, basis, pattern, order, guessed)
    fit = search.run()
    model = search.model(fit)
    checks = [*in_time(search, fit), *run_checks(search, fit)]
    failed = [c for c in checks if c.passed is False]
    if failed and (refuse or not model.proper):
        raise EstimationError(f"the effect is not identified. {failed[0].warning}")
    notes: tuple[str, ...] = ()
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
