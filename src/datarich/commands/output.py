"""A command's results, and writing them into its folder."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import pandas as pd

from datarich.core.errors import InputError
from datarich.data.io.folder import Folder
from datarich.data.io.tables import to_csv

Track = Callable[[list[str]], Iterable[str]]  # wraps the names of a command's steps


@dataclass(frozen=True)
class Results:
    """The contents of each file, and what to print."""

    files: Mapping[str, str | bytes]
    summary: str

    def write(self, name: str, path: Path) -> None:
        contents = self.files[name]
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())


class Command(Protocol):
    @property
    def inputs(self) -> Sequence[str]: ...

    @property
    def outputs(self) -> Sequence[str]: ...

    def run(self, track: Track) -> Results: ...


def run_into(out: Path, name: str, command: Command, track: Track) -> str:
    """Check the folder before any work, then write all of the files or none. Returns a summary."""
    folder = Folder(out, name)
    earlier = [file for file in folder.written() if file not in command.outputs]
    for path in (out / file for file in (*command.outputs, *earlier)):
        if path.exists() and any(Path(s).exists() and path.samefile(s) for s in command.inputs):
            raise InputError(
                f"the results would overwrite the input, {path}; choose another folder"
            )
    folder.check([*command.outputs, *earlier])
    results = command.run(track)
    writers = {file: partial(results.write, file) for file in results.files}
    messages = folder.write(writers, dict.fromkeys(writers, name), earlier)
    return "\n".join([results.summary, *messages, f"Wrote the results and report.html in {out}"])


def labelled_csv(table: pd.DataFrame) -> str:
    """With the labels as columns, renamed if a user's name is one of the table's own."""
    names: list[Any] = []
    for name in table.index.names:
        while name in table.columns or name in names:
            name = f"{name}_label"
        names.append(name)
    return to_csv(table.rename_axis(names).reset_index())
