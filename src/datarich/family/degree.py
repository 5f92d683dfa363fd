"""Choosing a polynomial's degree by how well it predicts rows that were held out."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from datarich.core.arrays import check_count
from datarich.core.errors import DatarichError, EstimationError
from datarich.core.seeds import Seed
from datarich.distributions.statistics import Polynomial
from datarich.distributions.supports import Support
from datarich.family.fit import fit_family
from datarich.family.model import Family
from datarich.family.validation import read_sample

_FOLDS = 5
_SCORED = 2000  # rows of a fold; more would only tell apart degrees that look the same


def compare_degrees(
    x: ArrayLike, support: Support, most: int = 4, *, seed: Seed = 0
) -> pd.DataFrame:
    """Compare polynomial families by five-fold cross-validation.

    Args:
        x: The (n, dim) sample. Its columns lend their names, if they have any.
        support: Where the sample lies.
        most: The greatest degree to try.
        seed: It splits the rows.

    Returns:
        For each degree, the held-out `score`, as in `FamilyFit.log_scores`, and the `se` of its
        shortfall from the best. The least degree within one of these is `chosen`.
    """
    check_count(most, "most")
    data = read_sample(x, Family(support, Polynomial(1)))[0]
    folds = np.random.default_rng(seed).permutation(len(data)) % _FOLDS
    scores = {}
    notes = {}
    for degree in range(1, most + 1):
        try:
            family = Family(support, Polynomial(degree))
            parts = [
                fit_family(data[folds != k], family).log_scores(data[folds == k][:_SCORED])
                for k in range(_FOLDS)
            ]
            scores[degree] = np.concatenate(parts)
        except DatarichError as error:
            notes[degree] = str(error)
    if not scores:
        raise EstimationError(f"no degree can be fitted: {notes[1]}")
    rows = pd.DataFrame(scores)
    table = pd.DataFrame({"score": rows.mean()}, pd.RangeIndex(1, most + 1, name="degree"))
    table["se"] = rows.sub(rows[table["score"].idxmax()], axis=0).sem()
    close = table["score"] + table["se"] >= table["score"].max()
    return table.assign(
        chosen=table.index == close.idxmax(), note=[notes.get(d, "") for d in table.index]
    )
