"""A user's file, and how to read it: the one route for the commands and for studies."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import pandas as pd

from datarich.core.errors import InputError
from datarich.core.inference import critical_value
from datarich.data.io.reading import read_table
from datarich.data.long_table import read_long
from datarich.data.options import FileOptions, Layout
from datarich.data.panel import Panel, check_panel


@contextmanager
def inside(file: str) -> Iterator[None]:
    """Name the file in errors about what it holds."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{file}: {error}") from None


@dataclass(frozen=True, kw_only=True)
class Source(FileOptions):
    @property
    def inputs(self) -> Sequence[str]:
        return [self.file]

    def read(self, names: Sequence[str]) -> pd.DataFrame:
        critical_value(self.level)  # which is an error if it is impossible, before any work
        return read_table(self.file, names, sheet=self.sheet, encoding=self.encoding)


@dataclass(frozen=True, kw_only=True)
class PanelSource(Source, Layout):
    def panel(self) -> Panel:
        return self.panel_and_labels(None)[0]

    def panel_and_labels(self, by: str | None) -> tuple[Panel, pd.Series | None]:
        """With each unit's label in that column."""
        frame = self.read(self.used_columns)
        with inside(self.file):
            table = read_long(frame, self, by)
            panel = Panel.of_table(table)
            check_panel(panel)
        return panel, table.subgroups
