"""An experiment's batches as one table, with a row for each trial, written a group at a time."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from datarich.studies.engine.cell import METHOD_COLUMNS, OF_THE_TRIAL, WARNING_COLUMNS, Cell
from datarich.studies.engine.finished import Piece

PARTIAL = "partial_results"  # the column that marks a table as one of an unfinished run
_GROUP_ROWS = 2**14  # at most, in one group of the file, which is all that a reader need hold
_GROUP_VALUES = 2**19
# What stands in these columns for a trial that has nothing to say.
_NOTHING: dict[str, Any] = {WARNING_COLUMNS[0]: 0, WARNING_COLUMNS[1]: "", "note": ""}

Pieces = Callable[[], Iterable[tuple[int, Piece]]]  # each with its cell's number, in order


def _shared(number: int, cell: Cell) -> dict[str, Any]:
    """A method's `definition` is all that `replay` needs of it."""
    shared = {"experiment": cell.experiment, "study": cell.study, "cell": number} | cell.data
    if cell.entry:
        shared["method"] = cell.entry["name"]
        shared["definition"] = json.dumps({"entry": cell.entry, "settings": cell.method})
    return shared | cell.method | {"seed": cell.seed}


def _setting(values: list[Any]) -> list[Any]:
    """A column has one type, so a setting that mixes words, flags and numbers becomes text."""
    kinds = {float if type(value) is int else type(value) for value in values if value is not None}
    return values if len(kinds) < 2 else [None if v is None else str(v) for v in values]


def settings_table(cells: list[Cell]) -> pd.DataFrame:
    """The columns that a cell's trials share, with a row for each cell."""
    rows = [_shared(number, cell) for number, cell in enumerate(cells)]
    names = list(dict.fromkeys(name for row in rows for name in row))
    last = ["definition", "seed"] if cells[0].entry else ["seed"]
    names = [*(name for name in names if name not in last), *last]
    return pd.DataFrame({name: _setting([row.get(name) for row in rows]) for name in names})


@dataclass
class _Column:
    """What the trials have shown of one result. `width` is 0 unless it is a vector in some."""

    dtype: Any
    width: int = 0
    count: int = 0

    def type(self, trials: int) -> pa.DataType:
        """Flags and whole numbers beside the gaps of failed trials become floats."""
        if self.width:
            return pa.list_(pa.from_numpy_dtype(self.dtype))
        whole = self.count == trials or self.dtype.kind == "f"
        return pa.from_numpy_dtype(self.dtype) if whole else pa.float64()


def _result_types(pieces: Pieces, compared: bool) -> tuple[dict[str, pa.DataType], int]:
    """In the table's order, and the number of values in a row."""
    columns: dict[str, _Column] = {}
    trials = 0
    for _, piece in pieces():
        trials += len(piece.numbers)
        for name, values in piece.results.items():
            column = columns.setdefault(name, _Column(values.dtype))
            column.dtype = np.result_type(column.dtype, values.dtype)
            column.width = max(column.width, values.shape[1] or 1 if values.ndim > 1 else 0)
            column.count += piece.present[name].sum()
    own = {name: column for name, column in columns.items() if name not in OF_THE_TRIAL}
    types = {name: column.type(trials) for name, column in own.items()}
    types |= {name: pa.null() for name in METHOD_COLUMNS[2:] if compared and name not in types}
    if WARNING_COLUMNS[0] in columns:
        types |= dict(zip(WARNING_COLUMNS, (pa.int64(), pa.string()), strict=True))
    types |= {"converged": pa.bool_(), "note": pa.string()}
    return types, sum(column.width or 1 for column in columns.values())


def _array(piece: Piece, name: str, kind: pa.DataType) -> pa.Array:
    count = len(piece.numbers)
    if name not in piece.results:
        return pa.repeat(pa.scalar(_NOTHING.get(name), kind), count)
    values = piece.results[name]
    present = piece.present[name]
    if name in _NOTHING:
        return pa.array(np.where(present, values.astype(object), _NOTHING[name])).cast(kind)
    if not pa.types.is_list(kind):
        return pa.array(values, from_pandas=True).cast(kind, safe=False)
    rows = values.reshape(count, -1)
    ends = np.r_[0, present.cumsum() * rows.shape[1]].astype(np.int32)
    flat = pa.array(rows[present].ravel()).cast(kind.value_type, safe=False)
    return pa.ListArray.from_arrays(ends, flat, kind, mask=pa.array(~present))


def _own_columns(
    number: int, cell: Cell, piece: Piece, types: dict[str, pa.DataType], truths: bool
) -> pa.Table:
    trials = piece.numbers.tolist()
    seeds = {"cell": [number] * len(trials)}
    if truths:
        seeds["truth_seed"] = list(map(cell.trial_truth_seed, trials))
    seeds |= {"trial": trials, "trial_seed": list(map(cell.trial_seed, trials))}
    columns = {name: pa.array(values, pa.int64()) for name, values in seeds.items()}
    return pa.table(columns | {name: _array(piece, name, kind) for name, kind in types.items()})


def _groups(pieces: Pieces, rows: int) -> Iterator[list[tuple[int, Piece]]]:
    """Of so many rows each, wherever the batches ended, so that the file is always the same."""
    group = []
    room = rows
    for number, piece in pieces():
        at = 0
        while at < len(piece.numbers):
            some = piece[at : at + room]
            group.append((number, some))
            at += room
            room -= len(some.numbers)
            if not room:
                yield group
                group = []
                room = rows
    if group:
        yield group


def collect(
    cells: list[Cell], pieces: Pieces, files: list[Path], *, truths: bool, partial: bool
) -> None:
    """Write seeds, settings and results to the first file, and each trial's seconds to the second.

    `truths` says whether the study draws any. A vector result is a column of arrays.
    """
    types, width = _result_types(pieces, compared=bool(cells[0].entry))
    settings = settings_table(cells)
    if partial:
        settings.insert(0, PARTIAL, True)
    shared = pa.Table.from_pandas(settings, preserve_index=False)
    writer = None
    with files[1].open("wb") as seconds:
        for group in _groups(pieces, max(1, min(_GROUP_ROWS, _GROUP_VALUES // width))):
            parts = (_own_columns(n, cells[n], piece, types, truths) for n, piece in group)
            own = pa.concat_tables(parts).combine_chunks()
            repeated = shared.take(own["cell"])
            columns = {n: t[n] for t in (repeated, own) for n in t.column_names}
            table = pa.table(columns)
            writer = writer or pq.ParquetWriter(files[0], table.schema)
            writer.write_table(table)
            seconds.writelines(piece.seconds.tobytes() for _, piece in group)
    assert writer is not None
    writer.close()
