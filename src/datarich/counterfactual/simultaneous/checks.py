"""Signs in a fitted model that its assumptions fail, so that its effects would be wrong."""

import itertools
from dataclasses import replace

import numpy as np

from datarich.core.arrays import Array
from datarich.core.errors import EstimationError, listing
from datarich.core.linear import whitened
from datarich.counterfactual.simultaneous.model import Model
from datarich.counterfactual.simultaneous.patterns import overlap
from datarich.counterfactual.simultaneous.shared_terms import Coefficients
from datarich.counterfactual.simultaneous.sparse_search import Search
from datarich.counterfactual.simultaneous.terms import Derivatives
from datarich.counterfactual.simultaneous.variables import Variables

_REMEDY = (
    "add vectors to the basis (such as cosines, for confounders that drift), state the patterns, "
    "or, if each period follows from earlier ones, use the dynamic panel model"
)
_EXTRA = 2  # vectors that the basis is tried with


class _CannotRun(Exception):
    """A check that the data are too few for, which has neither passed nor failed."""


def check(search: Search, fit: Coefficients) -> tuple[str, ...]:
    """Refuse, or return a note if the data contradict a basis and pattern that the user stated."""
    problem = _dense(search) or _improper(search.model(fit)[0])
    stated = not (problem or search.guessed) and "intervention" not in search.pattern.assumed
    try:
        problem = problem or _unexplained(search, fit) or _missing_vectors(search, fit)
    except _CannotRun as reason:
        return (f"The check for a confounder outside the basis could not be run: {reason}.",)
    if not problem:
        return ()
    if stated:
        return (f"The data contradict the stated model: {problem}.",)
    raise EstimationError(f"the effect is not identified: {problem}; {_REMEDY}")


def _dense(search: Search) -> str:
    """With so many entries found, a sparser Theta might fit as well."""
    variables, p, acting = search.variables, search.variables.p_y, search.variables.interventions
    touches = (search.pattern.kept | search.found[:, :-1])[:, acting].T
    dense = [
        name
        for name, touched, added in zip(
            variables.names[acting], touches, search.found[:, acting].T, strict=True
        )
        if added.any() and touched.sum() > 3 and overlap(search.basis, touched) > 0.5
    ]
    links = search.found[:, :p].sum()
    if links and p <= 4:
        return f"among {p} outcomes, the pairs that interact cannot be told from those that do not"
    if search.settled and not dense and links < p * (p - 1) / 4:
        return ""
    which = f"{listing(dense, 3)} would touch most outcomes" if dense else "most outcomes interact"
    return f"the interactions are not sparse ({which}), and look like hidden confounders"


def _improper(model: Model) -> str:
    return (
        "the fitted density of the unbounded outcomes does not fall off in every direction, as if "
        "they wandered like a random walk"
    ) * (not model.proper)


def _unexplained(search: Search, fit: Coefficients) -> str:
    """Under the model, no combination of the interventions predicts one of the residuals.

    A confounder shows first in the leading components of both, where chance explains less.
    """
    variables, n, residuals = search.variables, search.variables.n, fit.residuals.T
    acting = whitened(variables.values[variables.interventions].T)
    leading = residuals @ _components(variables, search.basis)
    for left, right, margin in (
        (whitened(residuals), acting, 4),
        (whitened(leading), acting[:, : search.basis.shape[1] + _EXTRA], 1),
    ):
        correlation = np.linalg.norm(left.T @ right / n, 2) if left.size else 0
        chance = (np.sqrt(left.shape[1]) + np.sqrt(right.shape[1]) + margin) / np.sqrt(n)
        if correlation > max(chance, 0.1):
            return (
                "the interventions still predict what the model leaves unexplained (correlation "
                f"{correlation:.2f}, against at most {chance:.2f} by chance), so a confounder lies "
                "outside the basis or an intervention touches more outcomes than it may"
            )
    return ""


def _total_effect(model: Model) -> tuple[float, Array]:
    """To first order, the outcomes' summed response to all interventions, and its gradient in
    theta.

    Each intervention moves one standard deviation, in the direction that raises outcomes.
    """
    p, acting, rows = model.variables.p_y, model.variables.interventions, np.array(model.terms)
    state = np.ascontiguousarray(model.variables.values[:, :1000])
    fields = model.fields(state, np.zeros((state.shape[1], model.basis.shape[1])))
    stiffness = np.diag(1 / model.conditionals(state, fields)[1].mean(axis=1)) - model.coupling
    second = np.flatnonzero((rows[:, 1] >= 0) & (rows[:, 2] < 0))
    first, move = Derivatives(rows[second].tolist(), np.arange(p)), np.zeros((len(state), 1))
    signs = np.sign(np.bincount(rows[second, 1], model.theta[second], len(state)))
    move[acting, 0] = signs[acting]
    push = first.gradient(model.theta[second], first.at(move), p)
    move[:p], weights = np.linalg.solve(stiffness, push), np.linalg.solve(stiffness, np.ones(p))
    gradient = np.bincount(
        second[first.term], weights[first.outcome] * first.at(move)[:, 0], len(rows)
    )
    return move[:p].sum(), gradient


def _components(variables: Variables, basis: Array) -> Array:
    """The leading components outside the basis, for each kind with outcomes to spare."""
    vectors = [np.empty((len(basis), 0))]
    for kind in np.unique(variables.kinds):
        rows = variables.kinds == kind
        if rows.sum() >= 2 * (np.count_nonzero(basis[rows].any(axis=0)) + _EXTRA) + 2:
            y = variables.values[: len(rows)] * rows[:, None]
            y -= basis @ (np.linalg.pinv(basis) @ y)
            vectors.append(np.linalg.eigh(y @ y.T)[1][:, -_EXTRA:] * rows[:, None])
    return np.hstack(vectors)


def _missing_vectors(search: Search, fit: Coefficients) -> str:
    """Hausman's test: the same terms, with the outcomes' leading components added to the basis.

    Each half of the units is fitted with the components of the other half.
    """
    variables, basis = search.variables, search.basis
    halves = [replace(variables, values=variables.values[:, i::2].copy()) for i in (0, 1)]
    kept = search.pattern.kept | search.found[:, :-1]
    pattern = replace(search.pattern, kept=kept, open=np.zeros_like(kept))
    model, covariance = search.model(fit)
    (effect, gradient), change, variance = _total_effect(model), 0.0, 0.0
    for half, other in itertools.permutations(halves):
        if not (vectors := _components(other, basis)).size:
            raise _CannotRun("there are too few outcomes to add vectors to the basis")
        rival = Search(half, np.hstack([basis, vectors]), pattern, search.order)
        try:
            wider, spread = rival.model(rival.run())
            order = [wider.terms.index(rows) for rows in model.terms]
        except (EstimationError, ValueError):
            raise _CannotRun("half of the units cannot fit a larger basis") from None
        change += gradient @ (wider.theta[order] - model.theta) / 2
        variance += gradient @ spread[np.ix_(order, order)] @ gradient / 4
    variance = max(variance - gradient @ covariance @ gradient, variance / 3)
    z, share = abs(change) / np.sqrt(variance + 1e-300), change / (effect or 1)
    clear = abs(effect) > 4 * np.sqrt(gradient @ covariance @ gradient)
    return (
        "the units differ in a way that the basis lacks: with the outcomes' leading components "
        f"added to it, the effect changes by {share:+.0%} (z = {z:.1f})"
    ) * bool((z > 3 and abs(share) > 0.1) or (clear and z > 2 and abs(share) > 0.5))
