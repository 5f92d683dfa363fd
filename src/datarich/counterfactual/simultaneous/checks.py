"""Signs in a fitted model that its assumptions fail, so that its effects would be wrong."""

import itertools
from dataclasses import replace
from functools import partial
from statistics import NormalDist

import numpy as np

from datarich.core.arrays import Array
from datarich.core.errors import EstimationError, listing
from datarich.core.linear import whitened
from datarich.core.results import Check
from datarich.counterfactual.dynamic.checks import judged
from datarich.counterfactual.dynamic.evidence import Evidence
from datarich.counterfactual.dynamic.unit_slopes import spread_between_halves
from datarich.counterfactual.materiality import EffectScale
from datarich.counterfactual.simultaneous.model import Model
from datarich.counterfactual.simultaneous.patterns import overlap
from datarich.counterfactual.simultaneous.score_matching import weights
from datarich.counterfactual.simultaneous.shared_terms import Coefficients
from datarich.counterfactual.simultaneous.sparse_search import SparseSearch
from datarich.counterfactual.simultaneous.terms import ONE, Derivatives
from datarich.counterfactual.simultaneous.variables import Variables
from datarich.panel_models.poisson import looks_like_counts

_REMEDY = (
    "add vectors to the basis (such as cosines, for confounders that drift), state the patterns, "
    "or, if each period follows from earlier ones, use the dynamic panel model"
)
_IMPROPER = (
    "the fitted density of the unbounded outcomes does not fall off in every direction, as if they "
    "wandered like a random walk"
)
_EXTRA = 2  # vectors that the basis is tried with
_FEW_OUTCOMES = 4  # Among so few, any one link is a large share of all.
# A found pattern is dense past this share of the pairs of outcomes, or of a unit parameter's size.
_DENSE = 0.5
# Chance gives a canonical correlation of (sqrt(p) + sqrt(q)) / sqrt(n), to which these are added.
_MARGIN_OF_ALL = 4
_MARGIN_OF_LEADING = 1
_LEAST_CORRELATION = 0.1  # A smaller one cannot move an effect much.
_LINEARISED_UNITS = 1000  # whose mean conditional variances stand for all
# Hausman's test fails on a sure change that matters, or on a likely one that is large.
_SURE_Z = 3
_MATERIAL_SHARE = 0.1
_LIKELY_Z = 2
_LARGE_SHARE = 0.5
_CLEAR_EFFECT_Z = 4  # Below it, a share of the effect is a share of noise.
_LEAST_VARIANCE_SHARE = 1 / 3  # of the wider fit's, since neither estimator is efficient


def run_checks(search: SparseSearch, fit: Coefficients) -> list[Check]:
    dense = _dense(search)
    improper = not search.model(fit).proper
    checks = [
        Check("sparsity", f"{dense or 'the interactions are not sparse'}; {_REMEDY}", not dense),
        Check("density", f"{_IMPROPER}; {_REMEDY}", not improper),
    ]
    if dense or improper:
        return checks
    unexplained = _unexplained(search, fit)
    meaning = "a confounder lies outside the basis, or an intervention touches more outcomes"
    checks.append(Check("residuals", f"{meaning}; {_REMEDY}", not unexplained, note=unexplained))
    meaning = (
        "the effect differs between units, and this model has one for all; "
        "the dynamic model (fit_dynamic_panel) gives each unit its own"
    )
    unequal = judged("equal slopes", meaning, lambda: _unequal_slopes(search, fit))
    return [*checks, _missing_vectors(search, fit), unequal, _counts(search.variables)]


def _counts(variables: Variables) -> Check:
    meaning = (
        "the outcomes are counts, which vary more where they are larger, and this model gives all "
        "one spread; the dynamic model (fit_dynamic_panel) takes them as Poisson"
    )
    y = variables.natural_outcomes(variables.values[: variables.p_y])[:, variables.kinds == 0]
    return Check("outcomes' spread", meaning, not (y.size and looks_like_counts(y.round(6))))


def _unequal_slopes(search: SparseSearch, fit: Coefficients) -> Evidence:
    """Do a unit's scores for the direct effect agree between the halves of its outcomes?"""
    variables = search.variables
    p = variables.p_y
    rows = np.flatnonzero(variables.kinds == 0)
    least = 2 * (search.basis[rows].any(axis=0).sum() + 1)
    direct = [j for j, (t, u, w) in enumerate(fit.terms) if u == p + t and w == ONE and t in rows]
    if variables.p_a != p or len(rows) < least or not direct:
        raise EstimationError(
            "it needs several continuous outcomes, each with its own intervention"
        )
    weight = weights(variables)[0]
    scores = []
    information = []
    for half in np.array_split(rows, 2):
        basis = search.basis[half]
        a = variables.values[p + half]
        a = a - basis @ (np.linalg.pinv(basis) @ a)
        scores.append((a * fit.residuals[half]).sum(axis=0))
        information.append((a**2 * weight[half]).sum(axis=0))
    spread = spread_between_halves(np.array(scores), np.array(information))
    theta, covariance = fit.estimate
    size = np.abs(theta[direct]).mean(keepdims=True)
    se = np.sqrt(covariance[np.ix_(direct, direct)].mean(keepdims=True)[0])
    return Evidence(spread.p_value, spread.sd, EffectScale(size, se, variables.n * len(rows)))


def _dense(search: SparseSearch) -> str:
    """With so many entries found, a sparser Theta might fit as well."""
    variables = search.variables
    p = search.variables.p_y
    acting = search.variables.interventions
    touches = (search.pattern.kept | search.found[:, :-1])[:, acting].T
    dense = [
        name
        for name, touched, added in zip(
            variables.names[acting], touches, search.found[:, acting].T, strict=True
        )
        if added.any()
        and touched.sum() >= _FEW_OUTCOMES
        and overlap(search.basis, touched) > _DENSE
    ]
    links = search.found[:, :p].sum()
    if links and p <= _FEW_OUTCOMES:
        return f"among {p} outcomes, the pairs that interact cannot be told from those that do not"
    if search.settled and not dense and links < _DENSE * p * (p - 1) / 2:
        return ""
    which = f"{listing(dense, 3)} would touch most outcomes" if dense else "most outcomes interact"
    return f"the interactions are not sparse ({which}), and look like hidden confounders"


def _unexplained(search: SparseSearch, fit: Coefficients) -> str:
    """Under the model, no combination of the interventions predicts one of the residuals.

    A confounder shows first in the leading components of both, where chance explains less.
    """
    variables = search.variables
    n = search.variables.n
    residuals = fit.residuals.T
    acting = whitened(variables.values[variables.interventions].T)
    leading = residuals @ _components(variables, search.basis)
    for left, right, margin in (
        (whitened(residuals), acting, _MARGIN_OF_ALL),
        (whitened(leading), acting[:, : search.basis.shape[1] + _EXTRA], _MARGIN_OF_LEADING),
    ):
        correlation = np.linalg.norm(left.T @ right / n, 2) if left.size else 0
        chance = (np.sqrt(left.shape[1]) + np.sqrt(right.shape[1]) + margin) / np.sqrt(n)
        if correlation > max(chance, _LEAST_CORRELATION):
            return (
                "the interventions still predict what the model leaves unexplained (correlation "
                f"{correlation:.2f}, against at most {chance:.2f} by chance), so a confounder lies "
                "outside the basis or an intervention touches more outcomes than it may"
            )
    return ""


def total_effect(model: Model, natural: bool = False) -> tuple[float, Array]:
    """To first order, the outcomes' summed response to all interventions, and its gradient in
    theta.

    Each intervention moves one standard deviation, in the direction that raises outcomes, or else
    rises by one `natural` unit.
    """
    p = model.variables.p_y
    acting = model.variables.interventions
    rows = np.array(model.terms)
    state = np.ascontiguousarray(model.variables.values[:, :_LINEARISED_UNITS])
    fields = model.fields(state, np.zeros((state.shape[1], model.basis.shape[1])))
    stiffness = np.diag(1 / model.conditionals(state, fields)[1].mean(axis=1)) - model.coupling
    second = np.flatnonzero((rows[:, 1] >= 0) & (rows[:, 2] < 0))
    first = Derivatives(rows[second].tolist(), np.arange(p))
    move = np.zeros((len(state), 1))
    signs = np.sign(np.bincount(rows[second, 1], model.theta[second], len(state)))
    scale = model.variables.scale
    move[acting, 0] = 1 / scale[acting] if natural else signs[acting]
    sizes = scale[:p] if natural else np.ones(p)
    push = first.gradient(model.theta[second], first.at(move), p)
    move[:p] = np.linalg.solve(stiffness, push)
    weights = np.linalg.solve(stiffness, sizes)
    gradient = np.bincount(
        second[first.term], weights[first.outcome] * first.at(move)[:, 0], len(rows)
    )
    return float(sizes @ move[:p, 0]), gradient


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


def _missing_vectors(search: SparseSearch, fit: Coefficients) -> Check:
    """Hausman's test: the same terms, with the outcomes' leading components added to the basis.

    Each half of the units is fitted with the components of the other half.
    """
    verdict = partial(Check, "basis", f"a confounder lies outside the basis; {_REMEDY}")
    variables = search.variables
    halves = [replace(variables, values=variables.values[:, i::2].copy()) for i in (0, 1)]
    kept = search.pattern.kept | search.found[:, :-1]
    pattern = replace(search.pattern, kept=kept, open=np.zeros_like(kept))
    model = search.model(fit)
    effect, gradient = total_effect(model)
    change = 0.0
    wider_variance = 0.0
    for half, other in itertools.permutations(halves):
        vectors = _components(other, search.basis)
        if not vectors.size:
            return verdict(None, note="there are too few outcomes to add vectors to it")
        rival = SparseSearch(half, np.hstack([search.basis, vectors]), pattern, search.order)
        try:
            wider = rival.run()
            order = [wider.terms.index(rows) for rows in model.terms]
        except (EstimationError, ValueError):
            return verdict(None, note="half of the units cannot fit a larger one")
        theta, covariance = wider.estimate
        change += gradient @ (theta[order] - model.theta) / 2
        wider_variance += gradient @ covariance[np.ix_(order, order)] @ gradient / 4
    own = slice(len(model.terms))
    variance = gradient @ search.uncertainty(fit)[0][own, own] @ gradient
    of_change = max(wider_variance - variance, _LEAST_VARIANCE_SHARE * wider_variance)
    z = abs(change) / np.sqrt(of_change + 1e-300)
    share = change / (effect or 1)
    clear = abs(effect) > _CLEAR_EFFECT_Z * np.sqrt(variance)
    sure = z > _SURE_Z and abs(share) > _MATERIAL_SHARE
    likely = clear and z > _LIKELY_Z and abs(share) > _LARGE_SHARE
    note = (
        "with the outcomes' leading components added to the basis, the effect changes by "
        f"{share:+.0%} (z = {z:.1f})"
    )
    return verdict(not (sure or likely), 2 * NormalDist().cdf(-z), note)
