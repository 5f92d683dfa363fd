"""Estimated effects of treatment sequences."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from datarich.core.alignment import align
from datarich.core.arrays import Array, as_rows
from datarich.core.errors import InputError
from datarich.core.inference import Estimates
from datarich.core.results import Fit, brief, checks_table
from datarich.data.panel import Panel
from datarich.effects import diagnostics
from datarich.effects.describe import describe
from datarich.effects.estimates import Request, Rows, few_clusters
from datarich.effects.lagged.estimator import Lagged
from datarich.effects.lagged.sequences import Sequences
from datarich.effects.lagged.specification import LaggedSpecification
from datarich.effects.switching.placebo import next_treatment
from datarich.effects.tables import heading, tabulate

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False)
class LaggedFit(Fit):
    """Effects on the last period's mean outcome, of one sequence of treatments against another."""

    panel: Panel
    _estimator: Lagged

    @property
    def specification(self) -> LaggedSpecification:
        """Every choice, which prints with its reason. As `method`, it gives the same numbers."""
        return self._estimator.spec

    @property
    def ranks(self) -> dict[str, int]:
        """The numbers of factors used."""
        return self._estimator.ranks

    @property
    def notes(self) -> tuple[str, ...]:
        """What was assumed, and what was left out."""
        return describe(self._estimator)

    def _tabulate(
        self, rows: Callable[[Sequences], Rows], labels: pd.Index, level: float
    ) -> pd.DataFrame:
        sequences = self._estimator.sequences
        if sequences is None:
            return tabulate(Rows.refused(len(labels), self._estimator.refusal), labels, level)
        thin = few_clusters(
            np.ones((len(self.panel.units), len(labels)), bool), self.panel.clusters
        )
        return tabulate(rows(sequences).without_errors(thin), labels, level)

    def _chances(self, sequence: ArrayLike, name: str) -> Array:
        periods = max(len(self.panel.measurements) - 1, 1)
        if np.ndim(sequence) == 0:
            sequence = np.full(periods, sequence)
        last = self.panel.measurements[-np.size(sequence) :]
        chances = as_rows(align(sequence, name, last), name)[0]
        if len(chances) > periods or chances.min() < 0 or chances.max() > 1:
            raise InputError(f"{name}: a sequence is at most {periods} values from 0 to 1")
        return chances

    def table(
        self,
        contrasts: Mapping[str, tuple[ArrayLike, ArrayLike]] | None = None,
        *,
        level: float = 0.95,
    ) -> pd.DataFrame:
        """Compare sequences of treatments.

        A sequence gives the chance of treatment in each period after the first: 0, 1 or anything
        between. One number stands for all periods. A shorter sequence covers the last periods, and
        starts from the outcomes as observed.

        Args:
            contrasts: Pairs of sequences, by name.
            level: That of the intervals.

        Returns:
            A row for always against never treated, and then one for each contrast.
        """
        named = {"always - never": (1, 0), **(contrasts or {})}
        bad = [
            name
            for name, pair in named.items()
            if not isinstance(pair, tuple | list) or len(pair) != 2
        ]
        if bad:
            raise InputError(f"{bad[0]}: a contrast is a pair of sequences")
        pairs = [
            (self._chances(one, n), self._chances(other, n)) for n, (one, other) in named.items()
        ]
        labels = pd.Index(named, name="contrast")
        return self._tabulate(lambda fit: fit.rows(pairs, self.panel.clusters), labels, level)

    def alpha(self, *, level: float = 0.95) -> pd.DataFrame:
        """Estimate the share of an outcome that carries over.

        Args:
            level: That of the intervals.

        Returns:
            A row for control, and one for treatment.
        """

        def rows(fit: Sequences) -> Rows:
            carry_over = fit.carry_over
            estimates = Estimates.from_scores(
                carry_over.alpha, carry_over.influence, clusters=self.panel.clusters
            )
            return Rows(estimates, np.array(["", ""], dtype=object))

        return self._tabulate(rows, pd.Index(["control", "treated"], name="alpha"), level)

    def plot(self) -> "Figure":
        """Draw the effect of treating, against not treating, in each number of final periods.

        Returns:
            A Matplotlib figure.
        """
        from datarich.plotting.estimates import intervals

        lengths = range(1, min(len(self.panel.measurements), 21))
        table = self.table({str(k): (np.ones(k), np.zeros(k)) for k in lengths})[1:]
        return intervals(
            table.rename_axis("Periods treated"), f"Effect on the last {self.panel.outcome_name}"
        )

    def checks(self, *, level: float = 0.95) -> pd.DataFrame:
        """Check the placebo: the next treatment's slope, beside this one's and the past.

        Args:
            level: That of the intervals.

        Returns:
            A row for each check, with its `p_value`, whether it `passed`, and a failure's
            `meaning`.
        """
        rows = Rows.refused(1, self._estimator.refusal)
        sequences = self._estimator.sequences
        if sequences is not None:
            fit = sequences.carry_over.fit
            request = Request("overall", "ate", clusters=self.panel.clusters)
            rows = next_treatment(sequences.history, fit, None, request)
        placebo = tabulate(rows, pd.RangeIndex(1), level)
        return checks_table([diagnostics.placebo_check(placebo, level, given_past=True)])

    def summary(self) -> str:
        """Describe always against never treated, the carry-over and the notes.

        Returns:
            The text that printing the fit shows.
        """
        tables = pd.concat([self.table(), self.alpha().rename("alpha, {}".format)])
        return "\n".join([heading(self.panel), brief(tables), *self.notes])
