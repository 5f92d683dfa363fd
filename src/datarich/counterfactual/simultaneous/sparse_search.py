"""Finding the nonzero entries of a sparse Theta, by stepwise selection.

Each round fits the entries found, tries the most promising absent ones, and keeps those that are
significant (see `selection`). It ends when a round changes nothing.

A basis whose first column d is only guessed is corrected on the way. If the true column is d + e,
the log density has the further terms e_t y_t c, for the unit's coefficient c. So the units'
predicted c is added as one more variable, and its terms' coefficients are added to d. They are
tested during the search, where they could hide links, and are all fitted once it has settled.
"""

from dataclasses import replace

import numpy as np

from datarich.core.arrays import Array
from datarich.core.errors import EstimationError, listing
from datarich.counterfactual.simultaneous import terms as spelling
from datarich.counterfactual.simultaneous.exchange import Drift, partners
from datarich.counterfactual.simultaneous.model import Model
from datarich.counterfactual.simultaneous.patterns import Pattern, unlike_units
from datarich.counterfactual.simultaneous.score_matching import unit_effects
from datarich.counterfactual.simultaneous.selection import Candidates, threshold
from datarich.counterfactual.simultaneous.shared_terms import Coefficients, fit_terms
from datarich.counterfactual.simultaneous.terms import ONE, Term, term
from datarich.counterfactual.simultaneous.unit_posterior import fit_units, summaries
from datarich.counterfactual.simultaneous.variables import Variables

_ROUNDS = 35  # A Theta that has not settled by then is taken as dense.
# While the absent entries exceed chance by so many standard errors, the z that an entry needs is
# lowered by a step at a time, down to that of an ordinary 5% test.
_EXCESS = 3.0
_Z_STEP = 0.6
_LEAST_Z = 2.0
_LEEWAY = 0.5  # the prior's spread around a guessed entry of the basis, whose greatest is 1
_BASIS_SETTLED = 0.1  # a correction's squared z, so a third of its standard error
_DRIFT_SETTLED = 0.03  # the relative change in the drift's slope


class SparseSearch:
    """`found` marks the open entries accepted so far.

    `strict` is the model as it stood before the z that an entry needs was lowered, if it was.
    """

    def __init__(
        self,
        variables: Variables,
        basis: Array,
        pattern: Pattern,
        order: int,
        guessed: bool = False,
    ) -> None:
        self.variables = variables
        self.basis = basis
        self.pattern = pattern
        self.order = order
        self.guessed = guessed
        self.exact = partners(variables, basis)[1]
        self.settled = False
        self.strict: Model | None = None

        p, k = basis.shape
        self._guess = basis[:, 0].copy()
        self._effect = len(variables.scale)  # the row of the units' predicted c
        self._effect_size = 1.0  # by which that row is standardised
        self._data = replace(variables, values=np.insert(variables.values, -1, 0, axis=0))
        self._powers = np.r_[variables.highest_powers(), 3]
        self._drift = Drift(np.zeros((variables.n, k)), np.zeros((k, k)))
        self._kept = np.column_stack([pattern.kept, np.zeros(p, bool)])

        correctable = (variables.kinds == 0) & guessed
        searched = np.column_stack([pattern.open, correctable]) & (self._powers > 0)
        bands = np.column_stack([pattern.bands, np.zeros(p, int)]) * searched
        searched[:, :p] = np.triu(searched[:, :p])
        self._candidates = Candidates(pattern, searched, bands, p, variables.interventions.stop)
        self.found = np.zeros_like(searched)
        self._least_z = threshold(searched.sum())

    def run(self) -> Coefficients:
        searching = bool(self._candidates.open.any())
        visited = set[bytes]()
        corrections = self._candidates.open & (np.arange(self._effect + 1) == self._effect)
        required = corrections & unlike_units(self.variables)
        for _ in range(_ROUNDS):
            fit = self._fit(np.zeros_like(self.found))
            self._check(fit)
            basis_moved = self._correct_basis(fit)
            drift_moved = self._update_drift(fit)
            found = (self._select(fit) if searching else self.found) | required
            if (found == self.found).all() and not (basis_moved or drift_moved):
                if (corrections & ~found).any():
                    found = found | corrections
                    required = found
                elif searching and self._least_z > _LEAST_Z and self._excess(fit) > _EXCESS:
                    self.strict = self.strict or self.model(fit)
                    self._least_z = max(self._least_z - _Z_STEP, _LEAST_Z)
                    visited.clear()
                else:
                    self.settled = True
                    break
            visited.add(self.found.tobytes())
            if (found != self.found).any() and found.tobytes() in visited:
                found = found | self.found  # Keep what comes and goes.
                searching = False
            self.found = found
            self.basis = self.basis.copy()
            self.basis[:, 0] = np.where(found[:, -1], self.basis[:, 0], self._guess)
        return fit

    def _select(self, fit: Coefficients) -> Array:
        trial = self._fit(self._candidates.promising(fit, self._data.values[:-1], self.found))
        from_guess = replace(trial, theta=trial.theta + self._corrections(trial.terms))
        return self._candidates.significant(from_guess, self._least_z)

    def _excess(self, fit: Coefficients) -> float:
        return self._candidates.excess(fit, self._data.values[:-1], self.found, self.basis)

    def _fit(self, trial: Array) -> Coefficients:
        """Terms that counterfactuals hold fixed come first, so that those dropped are others."""
        p = self.variables.p_y
        stated = spelling.pairs(self._kept)
        found = spelling.pairs(self.found)
        higher = self._third_order([*stated, *found]) if self.order == 3 else []
        stated.sort(key=lambda t: (t[1] < self.variables.interventions.stop, t[1] >= p))
        terms = [*map(term, range(p)), *stated, *found, *higher, *spelling.pairs(trial)]
        terms = spelling.distinct(terms, self._powers)
        precision = self._corrects(terms) / (_LEEWAY * self._effect_size) ** 2
        centre = -self._corrections(terms)
        return fit_terms(self._data, self.basis, terms, self._drift, precision, centre)

    def _third_order(self, links: list[Term]) -> list[Term]:
        """With at most one unbounded outcome in each, or the density could not fall off."""
        unbounded = [t for t, where in enumerate(self.variables.ranges) if not where.bounded]
        triples = spelling.triples([t for t in links if t[1] != self._effect], self.variables.p_y)
        return [t for t in triples if sum(row in unbounded for row in t) < 2]

    def _corrects(self, terms: list[Term]) -> Array:
        """Whether each term corrects the basis."""
        return np.array(terms)[:, 1] == self._effect

    def _corrections(self, terms: list[Term]) -> Array:
        """Those made to the basis so far, as coefficients of their terms."""
        outcome = np.array(terms)[:, 0]
        change = self.basis[outcome, 0] - self._guess[outcome]
        return self._corrects(terms) * change * self._effect_size

    def _check(self, fit: Coefficients) -> None:
        """Refuse if a term that the user asked for, and that counterfactuals need, is not free."""
        names = self.variables.names
        stop = self.variables.interventions.stop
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
        if not self._candidates.open[:, -1].any():
            return False
        theta, covariance = fit.estimate
        own = self._corrects(fit.terms)
        self.basis = self.basis.copy()
        self.basis[np.array(fit.terms)[own, 0], 0] += theta[own] / self._effect_size
        model = self.model(fit)
        features = summaries(self.variables, self.basis)
        effects = unit_effects(self._data, model.terms, model.theta, self.basis[:, 0], features)
        self._effect_size = max(effects.std(), 1e-6)
        self._data.values[self._effect] = (effects - effects.mean()) / self._effect_size
        return bool((theta[own] ** 2 > _BASIS_SETTLED * np.diag(covariance)[own]).any())

    def _update_drift(self, fit: Coefficients) -> bool:
        """Where exchanges change D'y, estimate what that does, and say whether it has moved."""
        if self.exact or not (model := self.model(fit)).proper:
            return False
        before = self._drift.slope
        self._drift = _drift(model)
        return bool(
            np.abs(self._drift.slope - before).max() > _DRIFT_SETTLED * np.abs(before).max()
        )

    def model(self, fit: Coefficients) -> Model:
        """Without the added variable."""
        own = np.flatnonzero(~self._corrects(fit.terms))
        return Model(self.variables, [fit.terms[j] for j in own], fit.estimate[0][own], self.basis)

    def uncertainty(self, fit: Coefficients) -> tuple[Array, list[int]]:
        """The covariance of theta and then of the basis's corrected entries, and their rows."""
        added = self._corrects(fit.terms)
        order = np.argsort(added, kind="stable")
        scale = np.where(added, 1 / self._effect_size, 1)
        covariance = fit.estimate[1] * np.outer(scale, scale)
        return covariance[np.ix_(order, order)], [fit.terms[j][0] for j in np.flatnonzero(added)]


def _drift(model: Model) -> Drift:
    """The units' coefficients, as a linear function of D'y and of what no exchange changes."""
    sums = model.variables.values[: model.variables.p_y].T @ model.basis
    design = np.column_stack([sums, summaries(model.variables, model.basis)])
    slopes = np.linalg.lstsq(design, fit_units(model, np.random.default_rng(0)).mean)[0]
    return Drift(design @ slopes, slopes[: sums.shape[1]])
