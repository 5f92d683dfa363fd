"""Every choice that the default estimator of treatment effects makes."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal

import numpy as np

from datarich.core.arrays import check_choice, check_count, check_share
from datarich.core.choices import Choices
from datarich.core.errors import InputError
from datarich.effects import registry

_COUNTS = ("rank", "lags", "anticipation", "factor_periods", "assignment_rank")
_SHARES = ("serial_correlation", "weighted_share")
_LISTS = ("ranks_by_unit", "completion_ranks", "modifiers", "omitted")
_FLAGS = (
    "later_cells",
    "errors_from_rows",
    "drop_short_cohorts",
    "equalize_noise",
    "correct_noise",
    "varying_effect",
    "average_cells",
    "outcome_lags",
)


@dataclass(frozen=True, repr=False)
class FactorAdjustment(Choices):
    """The default estimator's specification. A field that is None is chosen from the data.

    A fit's `specification` is one of these, with every field filled that its estimator uses. Passed
    back as `method`, it gives the same numbers, and on other data it holds every choice fixed.

    Args:
        rank: The number of hidden factors in the outcomes. At 0, trends are taken as parallel.
        lags: Switching and doses: the number of earlier periods in the regression.
        estimator: For staggered adoption "cohorts", which compares each cohort with the units not
            yet treated, "dose-response", or the name of a published estimator. For a switching
            treatment "by-period" or "pooled". For a dose that is not adopted once,
            "distributed-lag".
        link: "identity" if the treatment and the confounders add to the outcome's mean, and "log"
            if they multiply it. With a stated `estimator` and no exposure, it is "identity".
        anticipation: Staggered: the periods before adoption that are left out of the history.
        later_cells: Staggered: whether a unit's cells after its treatment ends serve as controls.
        errors_from_rows: Imputation: whether errors are from the rows that each cell averages, and
            not from the spread between units.
        serial_correlation: Cohorts: the noise's autocorrelation. At 0 a unit is measured from the
            mean of its history, and at 1 from its last period. Doses: likewise, up to 0.99.
        weighted_share: Cohorts: the share of the estimate that comes from weighted controls.
        drop_short_cohorts: Cohorts: whether one that cannot hold all the factors gets no estimate.
        factor_periods: Cohorts: the length to which a shorter history is continued, by the units
            that stay untreated, to learn the factors.
        equalize_noise: Cohorts: whether noisy units count for less when factors are learnt.
        correct_noise: Cohorts and by-period: whether regressions allow for the factors' errors.
        assignment_rank: By-period: the number of hidden factors in the treatments.
        ranks_by_unit: By-period: both ranks in the transposed panel, which gives units' effects.
        completion_ranks: Cross-Fitted-SVD: those of the treatments and of each arm's outcomes.
        varying_effect: Pooled: whether the effect follows time and the unit's mean outcome.
        modifiers: Pooled: what else it varies with, among the covariates' names, "propensity",
            "last treatment", "last outcome", "the unit's treated share" and "the period's treated
            share". A share that is named here enters with its inverses.
        omitted: Pooled: the terms that the effect does not vary with after all, as the fit's own
            estimand would be extrapolated along them. Any other average finds its own.
        average_cells: Pooled: whether all cells count alike, and not by their treatment's variance.
        outcome_lags: Doses: whether earlier outcomes are regressors, for feedback and for effects
            that persist.

    Example:
        >>> FactorAdjustment(rank=0, anticipation=1).values()
        {'rank': 0, 'anticipation': 1}
    """

    rank: int | None = None
    lags: int | None = None
    _: KW_ONLY
    estimator: str | None = None
    link: Literal["identity", "log"] | None = None
    anticipation: int | None = None
    later_cells: bool | None = None
    errors_from_rows: bool | None = None
    serial_correlation: float | None = None
    weighted_share: float | None = None
    drop_short_cohorts: bool | None = None
    factor_periods: int | None = None
    equalize_noise: bool | None = None
    correct_noise: bool | None = None
    assignment_rank: int | None = None
    ranks_by_unit: tuple[int, int] | None = None
    completion_ranks: tuple[int, int, int] | None = None
    varying_effect: bool | None = None
    modifiers: tuple[str, ...] | None = None
    omitted: tuple[str, ...] | None = None
    average_cells: bool | None = None
    outcome_lags: bool | None = None

    def __post_init__(self) -> None:
        check_choice(
            self.estimator, "estimator", [None, *registry.METHODS[1:], *registry.BASELINES]
        )
        check_choice(self.link, "link", [None, "identity", "log"])
        for name, value in self.values().items():
            if name in _COUNTS:
                check_count(value, name, least=0)
            if name in _SHARES:
                check_share(value, name)
            if name in _FLAGS:
                check_choice(value, name, [True, False])
            if name in _LISTS:
                if not (isinstance(value, tuple | list) and all(map(np.isscalar, value))):
                    raise InputError(f"{name} must be a list, not {value!r}")
                object.__setattr__(self, name, tuple(value))
        if self.ranks_by_unit is not None and len(self.ranks_by_unit) != 2:
            raise InputError(f"ranks_by_unit must be two ranks, not {self.ranks_by_unit!r}")
        if self.completion_ranks is not None and len(self.completion_ranks) != 3:
            raise InputError(f"completion_ranks must be three, not {self.completion_ranks!r}")
        for rank in self.ranks_by_unit or ():
            check_count(rank, "each of ranks_by_unit", least=0)
