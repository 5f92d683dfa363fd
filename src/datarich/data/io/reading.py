"""Reading a table from a file, with each row indexed by its line.

What a file declares and a data type cannot hold is kept in the table's `attrs`:

`separator`         of delimited text, which bears on its decimal mark
`hides_formats`     whether a workbook's errors look like its empty cells, and 10% like 0.1
`value_labels`      for a Stata column, the label of each code
`zero_dates`        for a Stata column of dates, the date that its zeros became
"""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import pyarrow.dataset

from datarich.core.errors import InputError
from datarich.data.io.delimited import read_delimited
from datarich.data.io.headers import has_all, wanted_columns
from datarich.data.io.limits import check_size
from datarich.data.io.workbooks import read_workbook

_NOT_READ = {
    "an archive; unpack it": (".zip", ".xz", ".7z", ".rar", ".tar", ".tgz", ".lzma", ".z"),
    "an SPSS file; save it as CSV or for Stata": (".sav", ".zsav", ".por"),
    "a SAS file; save it as CSV or for Stata": (".sas7bdat", ".xpt"),
    "a file of R's; save it as CSV or Parquet": (".rds", ".rda", ".rdata", ".fst", ".qs"),
    "an Arrow file; save it as Parquet": (".feather", ".arrow", ".ipc"),
    "JSON; save it as CSV": (".json", ".jsonl", ".ndjson"),
    "a database; export the table as CSV": (".db", ".sqlite", ".duckdb", ".mdb", ".accdb", ".dbf"),
    "a file of arrays or objects; save it as CSV or Parquet": (
        *(".pkl", ".pickle", ".npy", ".npz", ".mat", ".h5", ".hdf5", ".nc", ".orc", ".avro"),
    ),
    "a document; save its table as CSV": (".numbers", ".pdf", ".docx", ".html", ".htm", ".xml"),
}
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
_PARQUET = (".parquet", ".pq")
_PACKED = (".gz", ".bz2", ".zst", ".lz4")


def _refuse_other_formats(path: Path) -> None:
    suffix = path.suffix.lower()
    if suffix in _PACKED:
        suffix = path.with_suffix("").suffix.lower()
        if suffix in (*_WORKBOOKS, *_PARQUET, ".dta"):
            raise InputError(f"{path} is a packed {suffix} file; only text may be, so unpack it")
    for words, suffixes in _NOT_READ.items():
        if suffix in suffixes:
            raise InputError(f"{path}: the format {suffix} is not read. It is {words}")


def _numbered(table: pd.DataFrame) -> pd.DataFrame:
    table = table.reset_index([name for name in table.index.names if name and name not in table])
    return table.set_axis(range(1, len(table) + 1))


def _parquet(path: Path, names: Sequence[str], others: bool) -> pd.DataFrame:
    """A file, or a folder of them."""
    dataset = pyarrow.dataset.dataset(path, partitioning="hive")
    check_size(path, 0, dataset.count_rows())
    header = dataset.schema.names
    if not has_all(header, names):
        return pd.DataFrame(columns=header)  # which is enough to say what is lacking
    kept = None if others else [header[i] for i in wanted_columns(header, names, others)]
    return _numbered(pd.read_parquet(path, columns=kept))


def _stata(path: Path) -> pd.DataFrame:
    """Codes, which keep their order and their 0 and 1, where their labels may be any words."""
    with pd.read_stata(path, convert_categoricals=False, iterator=True) as reader:
        table = reader.read()
        labels = reader.value_labels()
        label_sets = dict(zip(table, reader._lbllist, strict=True))  # It has no public name.
    dates = list(table.select_dtypes("datetime"))
    zeros = {}
    if dates:
        stored = pd.read_stata(path, columns=dates, convert_dates=False, convert_categoricals=False)
        zeros = {name: table[name][stored[name] == 0].min() for name in dates}
    table = _numbered(table)
    table.attrs["value_labels"] = {c: labels[s] for c, s in label_sets.items() if s in labels}
    table.attrs["zero_dates"] = {name: date for name, date in zeros.items() if pd.notna(date)}
    return table


def read_table(
    path: str | Path,
    names: Sequence[str],
    *,
    sheet: str | None = None,
    encoding: str = "utf-8",
    others: bool = False,
) -> pd.DataFrame:
    """A Parquet, Stata or Excel file, by its suffix, or else delimited text.

    `names` are the columns wanted (all, if none), by which the header is found under any title.
    `others` asks for the remaining columns too.
    Text is kept as typed, since only a column's role says whether "NA" is missing or Namibia.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    others = others or not names
    try:
        check_size(path, path.stat().st_size)
        _refuse_other_formats(path)
        if suffix in _WORKBOOKS:
            return read_workbook(path, names, sheet, others)
        if sheet is not None:
            raise InputError(f"{path} is not a workbook, so it has no sheet {sheet!r}")
        if suffix in _PARQUET:
            return _parquet(path, names, others)
        if suffix == ".dta":
            return _stata(path)
        return read_delimited(path, names, encoding, others)
    except (InputError, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A damaged file may make a library in Rust panic.
        if isinstance(error, UnicodeError) and suffix not in (*_WORKBOOKS, *_PARQUET, ".dta"):
            raise InputError(
                f"{path} is not {encoding} text ({error}); set `encoding`, say to cp1252 or utf-16"
            ) from None
        doubt = "it may be damaged, or not of the format that its suffix says"
        reason = getattr(error, "strerror", None) or f"{doubt} ({error})"
        raise InputError(f"cannot read {path}: {reason}") from None
