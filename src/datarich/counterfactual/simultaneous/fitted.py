"""What each estimator of the simultaneous model returns."""

from collections.abc import Sequence
from dataclasses import dataclass

from datarich.core.arrays import Array
from datarich.core.results import Check
from datarich.counterfactual.simultaneous.model import Model
from datarich.counterfactual.simultaneous.posterior import Posterior


@dataclass(frozen=True)
class Fitted:
    """`covariance`, if the estimator has one, is that of the model's theta and then of the
    `corrected` entries in the first column of its basis.
    """

    model: Model
    posterior: Posterior
    covariance: Array | None
    notes: tuple[str, ...]
    corrected: Sequence[int] = ()
    checks: Sequence[Check] = ()
