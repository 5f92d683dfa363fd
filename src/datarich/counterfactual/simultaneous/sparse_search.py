"""Finding the nonzero entries of a sparse Theta: try the promising, keep the significant."""

from dataclasses import dataclass, field, replace
from statistics import NormalDist

import numpy as np
from scipy.special import chdtri

from datarich.core.arrays import Array
from datarich.core.errors import EstimationError, listing
from datarich.counterfactual.simultaneous import terms as spelling
from datarich.counterfactual.simultaneous.exchange import Drift, partners
from datarich.counterfactual.simultaneous.model import Model
from datarich.counterfactual.simultaneous.patterns import Pattern, unlike_units
from datarich.counterfactual.simultaneous.score_matching import unit_effects
from datarich.counterfactual.simultaneous.shared_terms import Coefficients, fit_terms
from datarich.counterfactual.simultaneous.terms import ONE, Term, term
from datarich.counterfactual.simultaneous.unit_posterior import fit_units, summaries
from datarich.counterfactual.simultaneous.variables import Variables

_ROUNDS = 35
_FALSE_FINDS = 0.01  # the chance of any, among entries and among bands
# While the entries left out are clearly not all zero, the bar for one is lowered, down to this z.
_LOOSEST, _EXCESS = 2.0, 3.0
_LEEWAY = 0.5  # the prior's spread around a guessed entry of the basis, whose greatest is 1


def _threshold(tests: int) -> float:
    return -NormalDist().inv_cdf(_FALSE_FINDS / (2 * max(tests, 1)))


@dataclass
class Search:
    """`found` marks the open entries accepted so far.

    If the first column of `basis` is only `guessed`, the units' predicted coefficients of it are
    one more variable, whose terms correct its entries for continuous outcomes. They are tested
    during the search, where they could hide links, and are all fitted once it has settled.
    """

    variables: Variables
    basis: Array
    pattern: Pattern
    order: int
    guessed: bool = False
    found: Array = field(init=False)
    settled: bool = False
    strict: Model | None = None  # as it stood before the bar was lowered, if it was

    def __post_init__(self) -> None:
        variables, p = self.variables, self.variables.p_y
        self._powers = np.r_[variables.highest_powers(), 3]
        self._effect = len(variables.scale)  # the added variable's row
        self._effect_size, self._guess, k = 1.0, self.basis[:, 0].copy(), self.basis.shape[1]
        self._drift = Drift(np.zeros((variables.n, k)), np.zeros((k, k)))
        self._data = replace(variables, values=np.insert(variables.values, -1, 0, axis=0))
        self.exact = partners(variables, self.basis)[1]
        guessed = (variables.kinds == 0) & self.guessed
        self._kept = np.column_stack([self.pattern.kept, np.zeros(p, bool)])
        self._open = np.column_stack([self.pattern.open, guessed]) & (self._powers > 0)
        self._bands = np.column_stack([self.pattern.bands, np.zeros(p, int)]) * self._open
        self._open[:, :p] = np.triu(self._open[:, :p])
        self.found, self._single = np.zeros_like(self._open), _threshold(self._open.sum())

    def _fit(self, trial: Array) -> Coefficients:
        """Terms that counterfactuals hold fixed come first, so that those dropped are others."""
        p, acting = self.variables.p_y, self.variables.interventions
        linked = spelling.pairs(self._kept)
        found = spelling.pairs(self.found)
        higher = spelling.triples([*linked, *(t for t in found if t[1] != self._effect)], p)
        endless = [t for t, where in enumerate(self.variables.ranges) if not where.bounded]
        higher = [t for t in higher if self.order == 3 and sum(row in endless for row in t) < 2]
        linked.sort(key=lambda t: (t[1] < acting.stop, t[1] >= p))
        terms = [*map(term, range(p)), *linked, *found, *higher, *spelling.pairs(trial)]
        terms = spelling.distinct(terms, self._powers)
        precision = (np.array(terms)[:, 1] == self._effect) / (_LEEWAY * self._effect_size) ** 2
        return fit_terms(self._data, self.basis, terms, self._drift, precision, -self._made(terms))

    def _made(self, terms: list[Term]) -> Array:
        """The corrections to the basis so far, as coefficients of their terms."""
        t, u, _ = np.array(terms).T
        return (u == self._effect) * (self.basis[t, 0] - self._guess[t]) * self._effect_size

    def run(self) -> Coefficients:
        searching, seen = self._open.any(), set[bytes]()
        loadings = self._open & (np.arange(self._effect + 1) == self._effect)
        floor = loadings & unlike_units(self.variables)
        for _ in range(_ROUNDS):
            fit = self._fit(np.zeros_like(self.found))
            self._check(fit)
            moved, found = self._correct_basis(fit), self.found
            if not self.exact and (model := self.model(fit)[0]).proper:
                before, self._drift = self._drift.slope, _drift(model)
                moved |= bool(
                    np.abs(self._drift.slope - before).max() > 0.03 * np.abs(before).max()
                )
            if searching:
                trial = self._fit(self._promising(fit))
                found = self._significant(
                    replace(trial, theta=trial.theta + self._made(trial.terms))
                )
            found = found | floor
            if (found == self.found).all() and not moved:
                if (loadings & ~found).any():
                    floor = found = found | loadings
                elif searching and self._single > _LOOSEST and self._excess(fit) > _EXCESS:
                    self.strict = self.strict or self.model(fit)[0]
                    self._single, seen = max(self._single - 0.6, _LOOSEST), set()
                else:
                    self.settled = True
                    break
            seen.add(self.found.tobytes())
            if (found != self.found).any() and found.tobytes() in seen:  # Keep what comes and goes.
                searching, found = False, found | self.found
            self.found, self.basis = found, self.basis.copy()
            self.basis[:, 0] = np.where(found[:, -1], self.basis[:, 0], self._guess)
        return fit

    def _check(self, fit: Coefficients) -> None:
        """Refuse if a term that the user asked for, and that counterfactuals need, is not free."""
        names, stop = self.variables.names, self.variables.interventions.stop
        lost = [
            f"{names[t]} with {names[u]}"
            for (t, u, w), free in zip(fit.terms, fit.free, strict=True)
            if not free and w == ONE and ONE < u < stop and self._kept[t, u]
        ]
        if lost:
            raise EstimationError(
                f"the effect is not identified: the interaction of {listing(lost, 3)} cannot be "
                "told from the other terms and each unit's own parameters. That happens if every "
                "outcome may touch every other, if interventions never vary within a unit or "
                "repeat a covariate, or if there are too few outcomes; state narrower patterns"
            )

    def _correct_basis(self, fit: Coefficients) -> bool:
        """Move the guessed column by its terms' coefficients, and say whether that mattered."""
        if not self._open[:, -1].any():
            return False
        theta, covariance = fit.restricted(fit.free)
        own = [j for j, rows in enumerate(fit.terms) if rows[1] == self._effect]
        self.basis = self.basis.copy()
        self.basis[[fit.terms[j][0] for j in own], 0] += theta[own] / self._effect_size
        model, features = self.model(fit)[0], summaries(self.variables, self.basis)
        effects = unit_effects(self._data, model.terms, model.theta, self.basis[:, 0], features)
        self._effect_size = max(effects.std(), 1e-6)
        self._data.values[self._effect] = (effects - effects.mean()) / self._effect_size
        return bool((theta[own] ** 2 > 0.1 * np.diag(covariance)[own]).any())

    def _scores(self, fit: Coefficients, values: Array) -> Array:
        """About the z of each absent entry, and zero for the others."""
        p, residuals = self.variables.p_y, fit.residuals
        gradient, variance = residuals @ values.T, residuals**2 @ (values**2).T
        gradient[:, :p] += gradient[:, :p].T + fit.cross
        own = residuals * values[:p]
        variance[:, :p] += variance[:, :p].T + 2 * own @ own.T
        return (self._open & ~self.found) * gradient / np.sqrt(variance.clip(min=1e-300))

    def _excess(self, fit: Coefficients) -> float:
        """By how many standard errors the absent entries' squared z's exceed chance, in a block."""
        p, values = self.variables.p_y, self._data.values[:-1].copy()
        stop = self.variables.interventions.stop
        for layer in values[: p if stop % p else stop].reshape(-1, p, self.variables.n):
            layer -= self.basis @ (np.linalg.pinv(self.basis) @ layer)  # or the z's move together
        blocks = (z[z != 0] for z in np.split(self._scores(fit, values)[:, :stop], [p], axis=1))
        return max((z**2 - 1).sum() / np.sqrt(2 * z.size + 1) for z in blocks)

    def _promising(self, fit: Coefficients) -> Array:
        """Each outcome's best entry of each block, and the best or the nearest whole bands."""
        p, absent = self.variables.p_y, self._open & ~self.found
        z = self._scores(fit, self._data.values[:-1])
        trial = np.zeros_like(absent)
        trial[:, -1] = True
        for block in np.split(np.arange(self._effect), [p, self.variables.interventions.stop]):
            if block.size:
                best = block[np.abs(z[:, block]).argmax(axis=1)]
                trial[np.arange(p), best] = True
        bands = self._bands * absent
        counts = np.bincount(bands.ravel())
        pooled = np.abs(np.bincount(bands.ravel(), z.ravel())) / np.sqrt(counts.clip(min=1))
        pooled[0] = 0
        best = np.argsort(-pooled)[:3]
        own_period = self.pattern.bands[self.pattern.kept & (self.pattern.bands > 0)]
        chosen = np.r_[best[pooled[best] > 3], own_period + 1]
        return absent & (trial | np.isin(bands, chosen[chosen > 0]))

    def _significant(self, fit: Coefficients) -> Array:
        """Drop the weakest open entries until each is significant, or is in a band that is."""
        t, u, w = np.array(fit.terms).T
        optional = (w == ONE) & (u != ONE) & self._open[t, u]
        bands, kept = self._bands[t, u] * optional, fit.free.copy()
        sizes = np.bincount((self._bands * self._open).ravel())
        joint, entries = _threshold((sizes > 0).sum()), optional & (u == self._effect)
        while True:
            theta, covariance = fit.restricted(kept)
            z = np.abs(theta) / np.sqrt(np.diag(covariance).clip(min=1e-300))
            weak = kept & optional & (z < self._single)
            if (rest := weak & entries).sum() > 2:
                square = theta[rest] @ np.linalg.pinv(covariance[np.ix_(rest, rest)]) @ theta[rest]
                weak &= ~(rest & (square > chdtri(rest.sum(), _FALSE_FINDS)))
                z[rest] = np.sqrt(abs(square) / rest.sum())
            for band in np.unique(bands[weak & (bands > 0)]):
                members = kept & (bands == band)
                rest = members & weak
                pooled = theta[rest].sum() ** 2 > joint**2 * covariance[np.ix_(rest, rest)].sum()
                mostly = 2 * rest.sum() < members.sum()
                if members.sum() >= max(0.9 * sizes[band], 3) and (pooled or mostly):
                    weak &= ~rest
                elif members.sum() >= max(0.9 * sizes[band], 3):
                    z[rest] = np.sqrt(np.mean(z[rest] ** 2))  # so that a band goes as a whole
            if not weak.any():
                break
            kept &= ~(weak & (z <= np.quantile(z[weak], 0.6)))
        found = np.zeros_like(self.found)
        found[t[kept & optional], u[kept & optional]] = True
        return found

    def model(self, fit: Coefficients) -> tuple[Model, Array]:
        """The model, without the added variable, and the covariance of its coefficients."""
        theta, covariance = fit.restricted(fit.free)
        own = [j for j, rows in enumerate(fit.terms) if rows[1] != self._effect]
        model = Model(self.variables, [fit.terms[j] for j in own], theta[own], self.basis)
        return model, covariance[np.ix_(own, own)]

    def uncertainty(self, fit: Coefficients) -> tuple[Array, list[int]]:
        """The covariance of theta and then of the basis's corrected entries, and their rows."""
        added = np.array(fit.terms)[:, 1] == self._effect
        order = np.argsort(added, kind="stable")
        scale = np.where(added, 1 / self._effect_size, 1)
        covariance = fit.restricted(fit.free)[1] * np.outer(scale, scale)
        return covariance[np.ix_(order, order)], [fit.terms[j][0] for j in np.flatnonzero(added)]


def _drift(model: Model) -> Drift:
    """The units' coefficients, as a linear function of D'y and of what no exchange changes."""
    sums = model.variables.values[: model.variables.p_y].T @ model.basis
    design = np.column_stack([sums, summaries(model.variables, model.basis)])
    slopes = np.linalg.lstsq(design, fit_units(model, np.random.default_rng(0)).mean)[0]
    return Drift(design @ slopes, slopes[: sums.shape[1]])
