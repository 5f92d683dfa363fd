"""The default estimator: first the shared terms, and then each unit's own parameters."""

from dataclasses import dataclass

import numpy as np

from datarich.core.arrays import Array, listing
from datarich.core.errors import EstimationError
from datarich.counterfactual.conditional import Coefficients
from datarich.counterfactual.exchange import Drift, partners
from datarich.counterfactual.model import Model
from datarich.counterfactual.patterns import Pattern, overlap
from datarich.counterfactual.search import Search
from datarich.counterfactual.units import Posterior, fit_units, summaries, whitened
from datarich.counterfactual.variables import Variables

_REMEDY = (
    "add vectors to the basis, state the patterns, or, if each period follows from earlier ones, "
    "use the dynamic panel model"
)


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
    features, exact = summaries(variables, basis), partners(variables, basis)[1]
    guessed &= bool((variables.kinds == 0).any())
    search = Search(variables, basis, pattern, order, features if guessed else None)
    fit = search.run(None if exact else lambda model: _drift(model, features))
    notes = _check_sparse(search) + _check_confounding(search, fit)
    model, covariance = search.model(fit)
    _check_proper(model)
    if not exact:
        notes += (
            "Discrete outcomes have unequal rows in the basis, so the units' parameters cancel "
            "only nearly, and a small bias remains however many units there are.",
        )
    if (corrected := np.flatnonzero(search.found[:, -1])).size:
        names = listing(variables.names[t] for t in corrected)
        notes += (f"The unit effect is not equal on all outcomes; it is fitted for {names}.",)
    return Fitted(model, fit_units(model, rng, sparsity), covariance, notes)


def _drift(model: Model, features: Array) -> Drift:
    _check_proper(model)
    posterior = fit_units(model, np.random.default_rng(0))
    sums = model.variables.values[: model.variables.p_y].T @ model.basis
    design = np.column_stack([sums, features])
    slopes = np.linalg.lstsq(design, posterior.mean)[0]
    return Drift(design @ slopes, slopes[: sums.shape[1]])


def _check_sparse(search: Search) -> tuple[str, ...]:
    """Refuse if the entries found are too many for no sparser Theta to fit as well."""
    variables, p = search.variables, search.variables.p_y
    acting = variables.interventions
    touches = (search.pattern.kept | search.found[:, :-1])[:, acting]
    dense = [
        name
        for name, touched, added in zip(
            variables.names[acting], touches.T, search.found[:, acting].T, strict=True
        )
        if added.any() and touched.sum() > 3 and overlap(search.basis, touched) > 0.5
    ]
    links = search.found[:, :p].sum()
    if dense or links > max(p * (p - 1) / 4, p) or not search.settled:
        which = (
            f"{listing(dense, 3)} would touch most outcomes" if dense else "most outcomes interact"
        )
        raise EstimationError(
            f"the effect is not identified: the interactions are not sparse ({which}), so they "
            f"cannot be told from hidden confounders; {_REMEDY}"
        )
    if not search.pattern.assumed:
        return ()
    return (
        f"Sparsity is assumed for the {' and '.join(search.pattern.assumed)} patterns: "
        f"{search.found[:, :-1].sum():,} interactions were found beyond those of one period. "
        "Intervals take the others as zero.",
    )


def _check_confounding(search: Search, fit: Coefficients) -> tuple[str, ...]:
    """Refuse if a confounder shows outside the basis, or under a stated pattern only say so."""
    if not (problem := _unexplained(search, fit) or _missing_vector(search, fit)):
        return ()
    if "intervention" in search.pattern.assumed:
        raise EstimationError(f"the effect is not identified: {problem}; {_REMEDY}")
    return (f"The data contradict the stated model: {problem}.",)


def _unexplained(search: Search, fit: Coefficients) -> str:
    """Under the model, no combination of the interventions predicts one of the residuals."""
    variables, n = search.variables, search.variables.n
    left, right = whitened(fit.residuals.T), whitened(variables.values[variables.interventions].T)
    correlation = np.linalg.norm(left.T @ right / n, 2)
    chance = (np.sqrt(left.shape[1]) + np.sqrt(right.shape[1]) + 2) / np.sqrt(n)
    return (
        f"the interventions still predict what the model leaves unexplained (correlation "
        f"{correlation:.2f}, against {chance:.2f} by chance), so a confounder lies outside the "
        "basis or an intervention touches more outcomes than it may"
    ) * bool(correlation > max(1.2 * chance, 0.1))


def _missing_vector(search: Search, fit: Coefficients) -> str:
    """A confounder outside the basis would show among the interventions' leading components."""
    variables, (p, k) = search.variables, search.basis.shape
    if variables.p_a % p or p < k + 5:
        return ""
    layers = variables.values[variables.interventions].reshape(-1, p, variables.n).sum(axis=0)
    layers -= search.basis @ (np.linalg.pinv(search.basis) @ layers)
    values, vectors = np.linalg.eigh(layers @ layers.T)
    leading = values > 1.1 * values.sum() / (p - k) * (1 + np.sqrt(p / variables.n)) ** 2
    if not leading.any():
        return ""
    z, size = search.probe(fit, vectors[:, leading][:, -2:])
    return (
        "a pattern that the basis lacks runs through both interventions and outcomes "
        f"(z = {z:.1f}, and {size:.0%} as strong as an intervention's direct effect)"
    ) * bool(z > 3.5 and size > 0.1)


def _check_proper(model: Model) -> None:
    endless = [not where.bounded for where in model.variables.ranges]
    if np.linalg.eigvalsh(model.quadratic[np.ix_(endless, endless)]).max(initial=-1) >= 0:
        raise EstimationError(
            "the fitted density of the unbounded outcomes does not fall off in every direction, as "
            f"happens if they wander like a random walk; give bounds, {_REMEDY}"
        )
