"""`datarich effects`, which the pipeline's analyses run too."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from datarich.commands.effects_report import render
from datarich.commands.files import EFFECTS_FILES, EFFECTS_TABLES
from datarich.commands.output import Results, Track, labelled_csv
from datarich.commands.source import PanelSource
from datarich.effects.cells import Estimand
from datarich.effects.diagnostics import placebo_verdict
from datarich.effects.fit import treatment_effects
from datarich.effects.switching.adjustment import FactorAdjustment


@dataclass(frozen=True, kw_only=True)
class Analysis(PanelSource):
    estimand: Estimand | None = None
    rank: int | None = None
    lags: int | None = None
    outputs = EFFECTS_FILES

    def run(self, track: Track) -> Results:
        method = FactorAdjustment(self.rank, self.lags)
        done: dict[str, Any] = {}

        def table(by: Any) -> Callable[[], pd.DataFrame]:
            return lambda: done["fit"].table(by, self.estimand, level=self.level)

        steps: dict[str, Callable[[], Any]] = {
            "panel": self.panel,
            "fit": lambda: treatment_effects(done["panel"], method=method),
            "by_measurement": table("measurement"),
            "overall": table("overall"),
            "by_unit": table("unit"),
            "by_event_time": table("event_time"),
            "by_lag": lambda: _with_sustained(table("lag")(), table("sustained")()),
            "placebo": lambda: done["fit"].placebo(self.estimand, level=self.level),
            "by_rank": lambda: done["fit"].by_rank(None, self.estimand, level=self.level),
        }
        for name in track(list(steps)):
            done[name] = steps[name]()

        files = {f"{name}.csv": labelled_csv(done[name]) for name in EFFECTS_TABLES}
        files["report.html"] = render(vars(self) | {"file": Path(self.file).name}, done)
        summary = done["fit"].summary(self.estimand, self.level)
        return Results(
            files, f"{summary}\n{placebo_verdict(done['placebo'], done['fit'].lags > 0)}"
        )


def _with_sustained(by_lag: pd.DataFrame, sustained: pd.DataFrame) -> pd.DataFrame:
    """A fit that has no lags has one row, with the reason."""
    return pd.concat([by_lag, sustained]) if len(by_lag) > 1 else by_lag
