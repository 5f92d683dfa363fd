"""A command's folder of results."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path

import pandas as pd

from datarich.core.errors import InputError
from datarich.data.atomic import atomic
from datarich.data.tables import to_csv

Track = Callable[[list[str]], Iterable[str]]  # wraps the names of a command's steps


def check_folder(out: Path, names: Iterable[str], *sources: str) -> None:
    """Before any work: the results can go there, and none would replace the input."""
    if blocked := [path for path in (out, *out.parents) if path.exists() and not path.is_dir()]:
        raise InputError(f"{blocked[0]} is a file, so it cannot hold the results")
    for path in (out / name for name in names):
        if path.is_dir():
            raise InputError(f"{path} is a folder, where a result has to go")
        if path.exists() and any(Path(s).exists() and path.samefile(s) for s in sources):
            raise InputError(
                f"the results would overwrite the input, {path}; choose another folder"
            )


def labelled_csv(table: pd.DataFrame) -> str:
    """With the labels as columns, renamed if a user's name is one of the table's own."""
    names = [f"{name}_label" if name in table.columns else name for name in table.index.names]
    return to_csv(table.rename_axis(names).reset_index())


def write_all(out: Path, contents: Mapping[str, str]) -> None:
    """All of the files or none."""
    with ExitStack() as stack:
        for name, text in contents.items():
            stack.enter_context(atomic(out / name)).write_text(text, "utf-8")
