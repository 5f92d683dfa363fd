"""`datarich effects`, which the pipeline's analyses run too."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from datarich.commands.output import Track, check_folder, labelled_csv, write_all
from datarich.commands.source import PanelSource
from datarich.effects.adjustment import FactorAdjustment
from datarich.effects.columns import Estimand
from datarich.effects.diagnostics import placebo_verdict
from datarich.effects.fit import treatment_effects
from datarich.figures.effects import render
from datarich.studies.engine.plan import ANALYSIS_FILES


@dataclass(frozen=True, kw_only=True)
class Analysis(PanelSource):
    estimand: Estimand | None = None
    rank: int | None = None


def run(analysis: Analysis, out: Path, track: Track = iter) -> str:
    """Write all of the files or none, and return a summary.

    `track` wraps the list of steps, to show progress.
    """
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
    contents = {f"{name}.csv": labelled_csv(done[name]) for name in names}
    contents["report.html"] = render(vars(analysis) | {"file": Path(analysis.file).name}, done)
    write_all(out, contents)
    summary = done["fit"].summary(analysis.estimand, analysis.level)
    return f"{summary}\n{placebo_verdict(done['placebo'])}"
