"""Outcomes and binary treatments of units across measurements."""

import numpy as np
from numpy.typing import ArrayLike

from datarich.core.arrays import as_matrix
from datarich.core.errors import InputError


class Panel:
    """`outcomes` and `treatments` are (units, measurements), with NaN in missing cells."""

    def __init__(self, outcomes: ArrayLike, treatments: ArrayLike) -> None:
        self.outcomes = as_matrix(outcomes, "outcomes", allow_nan=True)
        self.treatments = as_matrix(treatments, "treatments", allow_nan=True)
        if self.outcomes.shape != self.treatments.shape:
            raise InputError(
                f"outcomes have shape {self.outcomes.shape} and treatments {self.treatments.shape}"
            )
        other = np.argwhere((self.treatments * (1 - self.treatments)) ** 2 > 0)
        if len(other):
            row, column = other[0]
            value = self.treatments[row, column]
            raise InputError(f"treatments[{row}, {column}] is {value:g}, which is neither 0 nor 1")
