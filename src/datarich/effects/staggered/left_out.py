"""The cohorts whose histories cannot support an estimate."""

from datarich.effects.staggered.cohorts import Cohort, Imputed

_CLEARLY = 3  # standard errors by which the factors must move an effect, to count as confounding


def unsupported(whole: Imputed) -> list[int]:
    """Their starts. If factors confound the cohorts that show them, none can do with too few."""
    adjusted = [start for start, cohort in whole.cohorts.items() if cohort.rank]
    # A faint factor brings so large an error that it would hide the others' confounding.
    precise = [start for start in adjusted if not whole.cohorts[start].faint]
    confounded = _confounded(whole, adjusted) or _confounded(whole, precise)
    most = max((cohort.rank for cohort in whole.cohorts.values()), default=0)
    return [
        start
        for start, cohort in whole.cohorts.items()
        if cohort.unadjusted or (confounded and _too_few_factors(cohort, most))
    ]


def _too_few_factors(cohort: Cohort, most: int) -> bool:
    """It has none, or its history is too short for its own, or for the `most` that others show."""
    return not cohort.rank or cohort.spare < 0 or (cohort.spare == 0 and cohort.rank < most)


def _confounded(whole: Imputed, starts: list[int]) -> bool:
    adjustment = sum(whole.cohorts[start].adjustment for start in starts)
    return abs(adjustment) > _CLEARLY * whole.error_of(starts)
