"""Figure 2.1 and the claims of section 2.7.4."""

import pandas as pd

from datarich.studies.engine.cell import Cell
from datarich.studies.summaries.claims import Claim, exponent_range
from datarich.studies.summaries.rows import by_cell, require_axes, tidy
from datarich.studies.summaries.scaling import exponent_rows, exponents

_EXPERIMENT = ["experiment", "model", "constraint"]
_DIMENSION_EXPONENTS = {"frobenius": (1.15, 1.20), "max": (1.64, 1.66), "nuclear": (1.11, 1.17)}


def check(cells: list[Cell]) -> None:
    require_axes(cells, "dim", "n")


def _means(trials: pd.DataFrame) -> pd.DataFrame:
    return pd.concat(cell.mean("error") for cell in by_cell(trials, [*_EXPERIMENT, "dim", "n"]))


def table(trials: pd.DataFrame) -> pd.DataFrame:
    means = _means(trials)
    return tidy(
        [
            means,
            exponent_rows(means, "n", [*_EXPERIMENT, "dim"], "exponent_n"),
            exponent_rows(means, "dim", [*_EXPERIMENT, "n"], "exponent_dim"),
        ]
    )


def claims(trials: pd.DataFrame) -> list[Claim]:
    found = []
    for (name, constraint), means in _means(trials).groupby(
        ["experiment", "constraint"], sort=False
    ):
        if constraint not in _DIMENSION_EXPONENTS:
            continue
        under = f"Under the {constraint.replace('frob', 'Frob')} norm constraint,"
        low, high = _DIMENSION_EXPONENTS[constraint]
        in_dimension = "exponent of the dimension", exponents(means, "dim", ["n"])
        found += [
            Claim(
                f"2.7.4-{name}-n",
                f"{under} the error falls at the parametric rate in n.",
                "between -0.50 and -0.44",
                "exponent of n",
                exponents(means, "n", ["dim"]),
                *exponent_range(-0.50, -0.44),
            ),
            Claim(
                f"2.7.4-{name}-dimension",
                f"{under} the error grows as this power of the dimension.",
                f"between {low:.2f} and {high:.2f}",
                *in_dimension,
                *exponent_range(low, high),
            ),
            # The thesis reads an error exponent e as a sample size of dimension^round(2e).
            Claim(
                f"2.7.4-{name}-theory",
                f"{under} the samples needed grow as Corollary 2.2 says.",
                "k1^2 log k1",
                *in_dimension,
                0.75,
                1.25,
            )
            if constraint == "nuclear"
            else Claim(
                f"2.7.4-{name}-theory",
                f"{under} the samples needed grow more slowly than Corollary 2.2 allows.",
                "below p^4 log p",
                *in_dimension,
                high=2,
            ),
        ]
    return found
