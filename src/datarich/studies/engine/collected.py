"""Reading a table of trials one cell at a time, and within a cell a piece at a time."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from datarich.studies.engine.cell import OF_THE_TRIAL
from datarich.studies.engine.finished import Piece, spread_out


def _piece(rows: pa.Table, seconds: np.ndarray) -> Piece:
    results = {}
    present = {}
    for name in rows.column_names[2:]:
        column = rows[name].combine_chunks()
        if column.null_count == len(column):
            continue
        present[name] = column.is_valid().to_numpy(zero_copy_only=False)
        if pa.types.is_list(column.type):
            flat = column.flatten().to_numpy(zero_copy_only=False)
            results[name] = spread_out(flat.reshape(present[name].sum(), -1), present[name])
        else:
            results[name] = column.to_numpy(zero_copy_only=False)
    return Piece(rows["trial"].to_numpy(), seconds, results, present)


class Collected:
    """`numbers` and `vectors` name the results of either kind."""

    def __init__(self, trials: Path, seconds: Path) -> None:
        self._file = pq.ParquetFile(trials)
        self._seconds = seconds
        fields = list(self._file.schema_arrow)
        self._results = fields[self._file.schema_arrow.get_field_index("trial_seed") + 1 :]
        own = [field for field in self._results if field.name not in OF_THE_TRIAL]
        self.vectors = [field.name for field in own if pa.types.is_list(field.type)]
        self.names = [field.name for field in own]
        self.numbers = [name for name in self.names if name not in self.vectors]

    def _pieces(self) -> Iterator[tuple[int, Piece]]:
        columns = ["cell", "trial", *(field.name for field in self._results)]
        with self._seconds.open("rb") as seconds:
            for group in range(self._file.num_row_groups):
                rows = self._file.read_row_group(group, columns, use_threads=False)
                found = np.unique(rows["cell"].to_numpy(), return_index=True, return_counts=True)
                for cell, first, count in zip(*found, strict=True):
                    spent = np.frombuffer(seconds.read(8 * count))
                    yield int(cell), _piece(rows.slice(first, count), spent)

    def cells(self, count: int) -> Iterator[Iterator[Piece]]:
        """The pieces of each of so many cells. In an unfinished run, some have none."""
        at = 0
        for cell, pieces in itertools.groupby(self._pieces(), key=lambda pair: pair[0]):
            yield from (iter(()) for _ in range(at, cell))
            yield (piece for _, piece in pieces)
            at = cell + 1
        yield from (iter(()) for _ in range(at, count))
