"""Figure 2.1 and the claims of section 2.7.4."""

import pandas as pd

from datarich.studies.engine.cell import Cell
from datarich.studies.summaries import printed
from datarich.studies.summaries.claims import Claim, exponent_range
from datarich.studies.summaries.rows import by_cell, require_axes, tidy
from datarich.studies.summaries.scaling import exponent_rows, exponents

_EXPERIMENT = ["experiment", "model", "constraint"]


def check(cells: list[Cell], dimension_power: int = 1) -> None:
    require_axes(cells, "dim", "n")


def _means(trials: pd.DataFrame) -> pd.DataFrame:
    return pd.concat(cell.mean("error") for cell in by_cell(trials, [*_EXPERIMENT, "dim", "n"]))


def table(trials: pd.DataFrame, dimension_power: int = 1) -> pd.DataFrame:
    means = _means(trials)
    return tidy(
        [
            means,
            exponent_rows(means, "n", [*_EXPERIMENT, "dim"], "exponent_n"),
            exponent_rows(means, "dim", [*_EXPERIMENT, "n"], "exponent_dim"),
        ]
    )


def claims(trials: pd.DataFrame, dimension_power: int = 1) -> list[Claim]:
    """Exponents of the dimension are taken against that power of it."""
    found = []
    for (_, constraint), means in _means(trials).groupby(["experiment", "constraint"], sort=False):
        if constraint not in printed.FAMILY_DIMENSION:
            continue
        under = f"Under the {constraint.replace('frob', 'Frob')} norm constraint,"
        found += [
            Claim(
                f"2.7.4-{constraint}-n",
                f"{under} the error falls at the parametric rate in n.",
                printed.in_words(printed.FAMILY_N),
                "exponent of n",
                exponents(means, "n", ["dim"]),
                *exponent_range(*printed.FAMILY_N),
            ),
            Claim(
                f"2.7.4-{constraint}-dimension",
                f"{under} the error grows as this power of the dimension.",
                printed.in_words(printed.FAMILY_DIMENSION[constraint]),
                "exponent of the dimension",
                exponents(means.assign(dim=means["dim"] ** dimension_power), "dim", ["n"]),
                *exponent_range(*printed.FAMILY_DIMENSION[constraint]),
            ),
        ]
    return found
