"""`datarich effects`, which the pipeline's analyses run too."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from datarich.commands.output import check_folder, write_all
from datarich.core.errors import InputError
from datarich.core.inference import critical_value
from datarich.data.panel import Panel
from datarich.data.reading import read_table
from datarich.data.tables import to_csv
from datarich.effects.adjustment import FactorAdjustment
from datarich.effects.columns import Estimand
from datarich.effects.diagnostics import placebo_verdict
from datarich.effects.fit import treatment_effects
from datarich.figures.effects import render
from datarich.studies.engine.plan import ANALYSIS_FILES


@dataclass(frozen=True)
class Analysis:
    file: str
    unit: Sequence[str]
    measurement: str
    treatment: str
    outcome: str
    covariates: Sequence[str] = ()
    cluster: str | None = None
    estimand: Estimand | None = None
    rank: int | None = None
    level: float = 0.95
    sheet: str | None = None
    encoding: str = "utf-8"
    decimal: str | None = None

    def panel(self) -> Panel:
        names = [*self.unit, self.measurement, self.treatment, self.outcome, *self.covariates]
        frame = read_table(self.file, names, sheet=self.sheet, encoding=self.encoding)
        try:
            return Panel.from_frame(
                frame,
                unit=self.unit,
                measurement=self.measurement,
                treatment=self.treatment,
                outcome=self.outcome,
                covariates=self.covariates,
                cluster=self.cluster,
                decimal=self.decimal,
            )
        except InputError as error:
            raise InputError(f"{self.file}: {error}") from None


def run(analysis: Analysis, out: Path, track: Callable[[list[Any]], Iterable[Any]] = iter) -> str:
    """Write all of the files or none, and return a summary.

    `track` wraps the list of steps, to show progress.
    """
    critical_value(analysis.level)
    method = FactorAdjustment(analysis.rank)
    check_folder(out, ANALYSIS_FILES, analysis.file)
    done: dict[str, Any] = {}

    def table(by: Any) -> Callable[[], pd.DataFrame]:
        return lambda: done["fit"].table(by, analysis.estimand, level=analysis.level)

    steps: dict[str, Callable[[], Any]] = {
        "panel": analysis.panel,
        "fit": lambda: treatment_effects(done["panel"], method=method),
        "by_measurement": table("measurement"),
        "overall": table("overall"),
        "by_unit": table("unit"),
        "by_event_time": table("event_time"),
        "placebo": lambda: done["fit"].placebo(analysis.estimand, level=analysis.level),
        "by_rank": lambda: done["fit"].by_rank(None, analysis.estimand, level=analysis.level),
    }
    for name in track(list(steps)):
        done[name] = steps[name]()

    names = ("by_measurement", "by_unit", "overall", "by_event_time")
    contents = {f"{name}.csv": to_csv(_flat(done[name])) for name in names}
    contents["report.html"] = render(vars(analysis) | {"file": Path(analysis.file).name}, done)
    write_all(out, contents)
    summary = done["fit"].summary(analysis.estimand, analysis.level)
    return f"{summary}\n{placebo_verdict(done['placebo'])}"


def _flat(table: pd.DataFrame) -> pd.DataFrame:
    """The labels as columns, renamed if a user's name is one of the table's own."""
    names = [f"{name}_label" if name in table.columns else name for name in table.index.names]
    return table.rename_axis(names).reset_index()
