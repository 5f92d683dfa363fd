"""A user's file, and how to read it: the one route for the commands and for studies."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import pandas as pd

from datarich.core.errors import InputError
from datarich.core.inference import critical_value
from datarich.data.io.codes import Stated
from datarich.data.io.reading import read_table
from datarich.data.long_table import Roles, read_long
from datarich.data.panel import Panel, check_panel


@contextmanager
def inside(file: str) -> Iterator[None]:
    """Name the file in errors about what it holds."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{file}: {error}") from None


@dataclass(frozen=True, kw_only=True)
class Source:
    """The options that every analysis has."""

    file: str
    level: float = 0.95
    sheet: str | None = None
    encoding: str = "utf-8"
    decimal: str | None = None
    missing: Sequence[str] = ()
    as_is: Sequence[str] = ()

    def __post_init__(self) -> None:
        critical_value(self.level)

    @property
    def inputs(self) -> Sequence[str]:
        return [self.file]

    @property
    def stated(self) -> Stated:
        return Stated.of_options(self.missing, self.as_is)

    def read(self, names: Sequence[str]) -> pd.DataFrame:
        return read_table(self.file, names, sheet=self.sheet, encoding=self.encoding)


@dataclass(frozen=True, kw_only=True)
class PanelSource(Source):
    unit: Sequence[str]
    measurement: str
    treatment: str | None = None
    adopted: str | None = None
    outcome: str
    covariates: Sequence[str] = ()
    cluster: str | None = None
    weights: str | None = None
    average_rows: bool = False
    order: Sequence[str] = ()
    group: str | None = None
    exposure: str | None = None
    control: str | None = None

    def panel(self) -> Panel:
        roles = Roles(
            self.unit,
            self.measurement,
            self.outcome,
            self.treatment,
            self.adopted,
            self.covariates,
            self.cluster,
            self.weights,
            self.group,
            self.exposure,
            self.control,
        )
        stated = self.stated
        frame = self.read(roles.columns)
        with inside(self.file):
            table = read_long(frame, roles, self.decimal, self.order, self.average_rows, stated)
            panel = Panel.of_table(table)
            check_panel(panel)
        return panel
