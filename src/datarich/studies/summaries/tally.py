"""One pass over a sweep's trials, which counts what its report says of them."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from datarich.core.arrays import Array
from datarich.core.words import counted
from datarich.studies.engine.batches import Part
from datarich.studies.engine.cell import WARNING_COLUMNS
from datarich.studies.engine.collect import settings_table
from datarich.studies.engine.collected import Collected
from datarich.studies.engine.finished import Piece

_KINDS = 1000  # of message that are kept. One that holds a number may differ in every trial.


@dataclass
class Messages:
    """`kinds` has the count and the first row of each message in each cell."""

    total: int = 0
    kinds: dict[tuple[int, str], list[int]] = field(default_factory=dict)

    def add(self, cell: int, texts: Array, first_row: int) -> None:
        for row in np.flatnonzero(texts != ""):
            self.total += 1
            if (cell, texts[row]) in self.kinds or len(self.kinds) < _KINDS:
                self.kinds.setdefault((cell, texts[row]), [0, first_row + int(row)])[0] += 1


class Tally:
    """`settings` has a row for each cell. `data` names those of the data, and any `truth_seed`.

    The counts are whole once `cells` has been read to its end.
    """

    def __init__(self, parts: list[Part], trials: Collected) -> None:
        self.grid = [part.cell for part in parts]
        self.planned = len(parts[0].trials)
        self.trials = trials
        self.settings = settings_table(self.grid)
        self.data = list(self.grid[0].data)
        seeds = [cell.truth_seed for cell in self.grid]
        if len(set(seeds)) > 1:
            self.settings.insert(len(self.data) + 3, "truth_seed", seeds)
            self.data.append("truth_seed")
        self.counts = np.zeros(len(parts), int)
        self.failures = Messages()
        self.warnings = Messages()
        self._row = 0
        self._constant = 0

    def cells(self) -> Iterator[Iterator[Piece]]:
        """Each one's pieces, which must be read before the next one's."""
        return (self._counted(*each) for each in enumerate(self.trials.cells(len(self.grid))))

    def _counted(self, cell: int, pieces: Iterator[Piece]) -> Iterator[Piece]:
        seen: dict[str, Array] = {}
        for piece in pieces:
            results = piece.results
            notes = np.where(results["note"] == "", "no reason given", results["note"])
            self.failures.add(cell, np.where(results["converged"], "", notes), self._row)
            self.warnings.add(cell, results.get(WARNING_COLUMNS[1], notes[:0]), self._row)
            self._row += len(piece.numbers)
            self.counts[cell] += len(piece.numbers)
            for name in set(self.trials.numbers) & set(results) - {"target"}:
                values = np.r_[seen.get(name, []), results[name]]
                values = values[~np.isnan(values)]
                seen[name] = np.array([values.min(), values.max()]) if len(values) > 1 else values
            yield piece
        ranges = [ends for ends in seen.values() if len(ends) == 2]
        same = all(low == high for low, high in ranges)
        self._constant += same and any(not float(low).is_integer() for low, _ in ranges)

    def notes(self) -> list[str]:
        """On cells whose trials all give the same results, and what the study says of its data."""
        repeated = (
            f"In {counted(self._constant, 'cell')} every trial gives the same results, so their "
            "Monte Carlo errors mean nothing. Does the study draw all of its random numbers from "
            "`rng`?"
        )
        notes = [repeated] if self._constant else []
        study = self.grid[0].module
        for cell in self.grid if hasattr(study, "notes") else ():
            notes += study.notes(cell.settings[0])
        return list(dict.fromkeys(notes))

    @property
    def cell_settings(self) -> pd.DataFrame:
        """Those that tell cells apart for a reader."""
        return self.settings.iloc[:, 3:].drop(columns=["definition", "seed"], errors="ignore")
