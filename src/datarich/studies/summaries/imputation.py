"""Figure 3.7.1 and the claims of sections 3.7.2.2 to 3.7.2.5."""

import numpy as np
import pandas as pd

from datarich.studies.engine.cell import Cell
from datarich.studies.summaries import printed
from datarich.studies.summaries.claims import Claim, Measure, exponent_range
from datarich.studies.summaries.rows import by_cell, require_axes, tidy
from datarich.studies.summaries.scaling import exponent, exponent_rows, exponents, steps

_AXES = ["covariates", "dim", "n"]
_DRAWN = ["interaction_error", "worst_field_error", "worst_covariate_error"]
_BESIDE = ["worst_uncorrected_error", "mean_covariate_error", "mean_uncorrected_error"]


def check(cells: list[Cell]) -> None:
    require_axes(cells, *_AXES)


def _means(trials: pd.DataFrame, result: str) -> pd.DataFrame:
    return pd.concat(cell.mean(result) for cell in by_cell(trials, _AXES))


def table(trials: pd.DataFrame) -> pd.DataFrame:
    means = {result: _means(trials, result) for result in _DRAWN + _BESIDE}
    slopes = [exponent_rows(means[name], "n", _AXES[:2], f"{name}_exponent") for name in _DRAWN]
    return tidy([*means.values(), *slopes])


def claims(trials: pd.DataFrame) -> list[Claim]:
    means = _means(trials, "interaction_error")
    return [
        Claim(
            "3.7.2.3-n",
            "The error of Theta falls at the parametric rate in n.",
            printed.in_words(printed.POPULATION_N),
            "exponent of n",
            exponents(means, "n", ["covariates", "dim"]),
            *exponent_range(*printed.POPULATION_N),
        ),
        Claim(
            "3.7.2.3-covariates",
            "The error of Theta does not depend on the number of covariates.",
            "no dependence",
            "log ratio of neighbouring errors",
            steps(means, "covariates", ["dim", "n"]),
            -0.1,
            0.1,
        ),
        Claim(
            "3.7.2.3-dimension",
            "The error of Theta increases with the dimension.",
            "increases",
            "exponent of the dimension",
            exponents(means, "dim", ["covariates", "n"]),
            low=0,
        ),
        *_unit_claims("3.7.2.4", "parameter", _means(trials, "worst_field_error")),
        *_unit_claims("3.7.2.5", "measurement error", _means(trials, "worst_covariate_error")),
    ]


def _change_of_exponent(means: pd.DataFrame, x: str, across: str) -> list[Measure]:
    """With the fewest covariates, the exponent of x at the largest less the least `across`."""
    means = means[means["covariates"] == means["covariates"].min()]
    if means[across].nunique() < 2:
        return []
    least, largest = (
        exponent("", means[means[across] == end(means[across])], x) for end in (np.min, np.max)
    )
    return [largest.minus(least, f"covariates = {means['covariates'].min()}")]


def _unit_claims(section: str, estimand: str, means: pd.DataFrame) -> list[Claim]:
    error = f"The worst error in a unit's {estimand}"
    return [
        Claim(
            f"{section}-n",
            f"{error} depends weakly on n.",
            printed.in_words(printed.UNIT_N),
            "exponent of n",
            exponents(means, "n", ["covariates", "dim"]),
            *exponent_range(*printed.UNIT_N),
        ),
        Claim(
            f"{section}-dimension",
            f"{error} decreases with the dimension, at any n and number of covariates.",
            "decreases",
            "log ratio of neighbouring errors",
            steps(means, "dim", ["covariates", "n"]),
            high=0,
        ),
        Claim(
            f"{section}-covariates",
            f"{error} increases with the number of covariates, at any n and dimension.",
            "increases",
            "log ratio of neighbouring errors",
            steps(means, "covariates", ["dim", "n"]),
            low=0,
        ),
        Claim(
            f"{section}-decay",
            f"{error} decays more slowly with the dimension when n is small.",
            "slower at n = 2^11 than at 2^14",
            "exponent of the dimension at the largest n, less that at the least",
            _change_of_exponent(means, "dim", "n"),
            high=0,
        ),
        Claim(
            f"{section}-dependence",
            f"{error} falls faster with n when the dimension is large.",
            "faster at dimension 128 than at 16",
            "exponent of n at the largest dimension, less that at the least",
            _change_of_exponent(means, "n", "dim"),
            high=0,
        ),
    ]
