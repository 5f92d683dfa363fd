"""Effects of treatment sequences when each outcome carries over into the next (appendix 4.I)."""

from dataclasses import dataclass, replace

import numpy as np

from datarich.core.arrays import Array
from datarich.core.errors import EstimationError
from datarich.core.inference import Estimates
from datarich.effects.adjustment import Adjuster, outcome_variables
from datarich.effects.columns import Cells
from datarich.effects.factors import FactorModel, fit_factors, pairs_of, refit
from datarich.effects.rows import Rows

NEGLIGIBLE = 0.01  # the weight in a sequence's effect that periods without overlap may have


def _innovations(cells: Cells, lagged: Array, alpha: Array) -> Cells:
    return replace(
        cells, outcomes=cells.outcomes - np.where(cells.treated, alpha[1], alpha[0]) * lagged
    )


def _partial_out(values: Array, mask: Array, factors: Array) -> tuple[Array, Array]:
    """Each row's residuals and slopes, on the (units, rank) factors where the mask is one."""
    rank = factors.shape[1]
    design = np.column_stack([factors, np.ones(len(factors))])
    gram = (mask @ pairs_of(design)).reshape(len(mask), rank + 1, rank + 1)
    ridge = np.diag([1e-6] * rank + [1e-30])
    fitted = np.linalg.solve(gram + ridge, ((values * mask) @ design)[..., None])[..., 0]
    return mask * (values - fitted @ design.T), fitted[:, :rank]


def _likelihood(model: FactorModel, lags: Array) -> tuple[Array, Array]:
    """Each unit's (units, 2) derivative of the factor model's log likelihood by alpha, and the
    information that is left once the loadings and the units' factors are estimated too.
    """
    shape, rank, sd = lags.shape, model.rank, np.sqrt(model.noise)[:, None]
    lags = lags.reshape(model.mask.shape) / (model.scale[:, None] * sd)
    lags, slopes = _partial_out(lags, model.mask, model.scores)
    lags, loadings = lags.reshape(shape), (model.loadings / sd).reshape(*shape[:2], rank)
    absorbed = (lags.mT @ loadings).transpose(1, 2, 0)
    information = np.diag((lags**2).sum(axis=(1, 2)))
    information -= (absorbed.mT @ model.spread @ absorbed).sum(axis=0)
    scores = np.einsum("amn,amn->na", lags, model.residuals().reshape(shape))
    # Taking the fitted part out of the lags takes out scores of the loadings, which have this term.
    pairs = slopes.reshape(loadings.shape)[..., None] * loadings[:, :, None]
    sums = model.mask.reshape(shape).mT @ pairs.reshape(*shape[:2], rank * rank)
    scores += np.vecdot(sums, model.spread.reshape(shape[2], rank * rank)).T
    return scores[:, :2], information[:2, :2]


def _maximise(
    outcomes: Array, lags: Array, arms: Array, alpha: Array, model: FactorModel
) -> tuple[Array, Array, FactorModel]:
    """Newton's method from `alpha`: the estimate, each unit's share of its error, and the model."""
    for _ in range(40):
        model = refit(model, outcomes - np.r_[alpha, 0][:, None, None] * lags, arms)
        scores, information = _likelihood(model, lags)
        if np.linalg.eigvalsh(information)[0] < 1e-6:
            raise EstimationError("past outcomes vary too little within an arm to estimate alpha")
        influence = scores @ np.linalg.inv(information)
        step = influence.sum(axis=0)
        alpha = alpha + step
        if (np.abs(step) < 0.2 * np.linalg.norm(influence, axis=0) + 1e-9).all():
            return alpha, influence, model
    raise EstimationError("the estimate of alpha does not settle")


def _estimate_alpha(cells: Cells, lagged: Array, rank: int | None) -> tuple[Array, Array]:
    """Alpha, and each unit's share of its error.

    Maximum likelihood with the factors integrated out, as the thesis suggests after Bai (2024),
    which avoids the bias of order 1/T that fitting them as fixed effects has. The treatments are a
    third layer of the model, since they tell of the factors too.
    """
    (values, arms), alpha = outcome_variables(cells), np.zeros(2)
    past = outcome_variables(replace(cells, outcomes=lagged))[0]
    outcomes, lags = np.stack([values, values, cells.treated.T]), np.stack([past, past, 0 * past])
    arms = np.concatenate([arms, cells.observed.T[None]])
    model = fit_factors(outcomes, arms, rank=rank, spare=1)
    for _ in range(3):
        alpha, influence, model = _maximise(outcomes, lags, arms, alpha, model)
        # A wrong alpha looks like more factors, so choose their number again.
        chosen = fit_factors(
            outcomes - np.r_[alpha, 0][:, None, None] * lags, arms, rank=rank, spare=1
        )
        if chosen.rank == model.rank:
            break
        model = chosen
    return alpha, influence


@dataclass(frozen=True)
class Sequence:
    """A policy's mean outcome in the last period, and its derivatives."""

    mean: float
    by_means: Array  # (2, periods): by each arm's mean innovation
    by_alpha: Array


class Lagged:
    """Eq. 4.93 with every period, on the innovations y_t - alpha y_(t-1).

    The first measurement is the initial outcome y_0, and its treatment is not used.
    """

    def __init__(
        self, outcomes: Array, treatments: Array, covariates: Array, rank: int | None
    ) -> None:
        centred = outcomes - np.nanmean(outcomes)
        lagged = centred[:, :-1]
        cells = Cells.of(centred[:, 1:] + 0 * lagged, treatments[:, 1:], covariates[..., 1:])
        lagged = np.where(cells.observed, lagged, 0)
        self.alpha, self.alpha_scores = _estimate_alpha(cells, lagged, rank)
        self.cells = _innovations(cells, lagged, self.alpha)
        adjuster = Adjuster(self.cells, rank)
        self.ranks, self.effects = adjuster.ranks, adjuster.effects("ate", None)
        counts = cells.observed.sum(axis=0).clip(min=1)
        self._before, after = lagged.sum(axis=0) / counts, cells.outcomes.sum(axis=0) / counts
        # A period without overlap is taken as observed, which matters only if it is recent.
        as_observed = after - self.alpha[:, None] * self._before
        self._means = np.where(self.effects.notes == "", self.effects.means, as_observed)

    def _follow(self, chances: Array) -> Sequence:
        """Treat with these chances in the last periods, after the outcomes actually observed."""
        periods = len(self._before)
        mean, by_means, by_alpha = self._before[-len(chances)], np.zeros((2, periods)), np.zeros(2)
        for t, chance in enumerate(chances, periods - len(chances)):
            arms = np.array([1 - chance, chance])
            carry = arms @ self.alpha
            by_alpha = carry * by_alpha + arms * (mean - self._before[t])
            by_means *= carry
            by_means[:, t] = arms
            mean = carry * mean + arms @ self._means[:, t]
        return Sequence(mean, by_means, by_alpha)

    def rows(self, contrasts: list[tuple[Array, Array]], clusters: Array | None) -> Rows:
        values, scores, beyond, refusals = [], [], [], []
        for pair in contrasts:
            one, other = map(self._follow, pair)
            weights = one.by_means - other.by_means
            _, unit_scores, variance = self.effects.combine(weights, self.cells.treated)
            values.append(one.mean - other.mean)
            scores.append(unit_scores + self.alpha_scores @ (one.by_alpha - other.by_alpha))
            beyond.append(variance)
            lacking = np.abs(weights).sum(axis=0) * (self.effects.notes != "")
            worst = int(lacking.argmax())
            reason = (
                f"{len(lacking) - 1 - worst} periods before the last, {self.effects.notes[worst]}"
            )
            refusals.append(reason if lacking.sum() > NEGLIGIBLE * np.abs(weights).sum() else "")
        estimates = Estimates.from_scores(
            np.array(values),
            np.array(scores).T,
            clusters=clusters,
            small_sample=True,
            other_variance=np.array(beyond),
        )
        return Rows(estimates, np.array(refusals, dtype=object))
