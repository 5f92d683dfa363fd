"""Every choice that `lagged_effects` makes."""

from dataclasses import dataclass

from datarich.core.arrays import check_choice, check_count
from datarich.core.choices import Choices


@dataclass(frozen=True, repr=False)
class LaggedSpecification(Choices):
    """The specification of `lagged_effects`. A field that is None is chosen from the data.

    Args:
        rank: The number of hidden factors in the regression that gives alpha.
        serial: Whether the noise is serially correlated, so that alpha comes from effects by lag.
        pooled: Whether all periods share one effect.
        period_rank: If not, the number of factors in the innovations, which give each period's.
        assignment_rank: And the number in the treatments.
    """

    estimator = "lagged"
    rank: int | None = None
    serial: bool | None = None
    pooled: bool | None = None
    period_rank: int | None = None
    assignment_rank: int | None = None

    def __post_init__(self) -> None:
        for name, value in self.values().items():
            if name in ("serial", "pooled"):
                check_choice(value, name, [True, False])
            else:
                check_count(value, name, least=0)
