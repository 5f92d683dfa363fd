"""`datarich power`: how large a lift a planned test would detect, on a panel with no treatment."""

from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from datarich.commands import options
from datarich.commands.output import Results, Track, labelled_csv
from datarich.commands.power_report import headline, report_files
from datarich.core.arrays import Array, check_count
from datarich.core.errors import EstimationError, InputError, suggestion
from datarich.core.progress import listening, tracked
from datarich.data.io.columns import normal
from datarich.data.panel import Panel
from datarich.data.source import PanelSource, inside
from datarich.effects.backtest.measures import detectable, with_error
from datarich.effects.fit import treatment_effects
from datarich.studies.simulations import planted

_LEAST_DATES = 5  # of which four make a power of 80%
_MOST_FITS = 100_000  # which is about an hour. A sweep of the study `planted` can take more.


@dataclass(frozen=True, kw_only=True)
class Analysis(options.Power, PanelSource):
    outputs = ("power.csv", "detectable.csv", "report.html", "figure.pdf")

    def _lifts(self) -> Array:
        """From 0, in order of size."""
        lifts = np.array(sorted({0.0, *self.lift}, key=abs))
        if not np.isfinite(lifts).all() or lifts.min() <= -100 or len(lifts) < 2:
            raise InputError("a --lift is a percentage above -100, and one must differ from 0")
        if lifts.min() < 0 < lifts.max():
            raise InputError("the --lifts must all be rises, or all be falls")
        return lifts

    def _named(self, panel: Panel) -> Array:
        """Whether each unit is among the `units`."""
        labels = [", ".join(map(str, u)) if isinstance(u, tuple) else str(u) for u in panel.units]
        known = [normal(label) for label in labels]
        for name in self.units:
            if normal(name) not in known:
                hint = suggestion(name, labels)
                raise InputError(f"--units names {name!r}, which is no untreated unit; {hint}")
        return np.isin(known, [normal(name) for name in self.units])

    def _tests(
        self, untreated: planted.Untreated, data: planted.Data
    ) -> list[tuple[planted.Untreated, Array]]:
        """Each draw's periods and treated cells. Named units are treated at each earlier date."""
        if not self.units:
            draws = map(np.random.default_rng, range(self.draws))
            return [(untreated, planted.assign(untreated.outcomes, data, rng)) for rng in draws]
        periods = untreated.panel.shape[1]
        duration = data.duration or 1
        ends = np.arange(duration + max((periods - duration) // 2, 2), periods + 1)
        if len(ends) < _LEAST_DATES:
            raise InputError(
                f"named units are tried at each date in the later half of the periods. A "
                f"--duration of {duration} leaves {len(ends)}, and {_LEAST_DATES} are needed. "
                "Give more periods, or use --treated-units"
            )
        ends = np.unique(np.linspace(ends[-1], ends[0], self.draws).round().astype(int))
        named = self._named(untreated.panel)
        return [
            (untreated.until(end), np.outer(named, np.arange(end) >= end - duration))
            for end in ends.tolist()
        ]

    def _clearances(
        self, untreated: planted.Untreated, data: planted.Data, treated: Array
    ) -> Array:
        """For each lift, how far its interval is past zero in the lift's direction, and whether it
        excludes zero. The default's choices are made once, without a lift.
        """
        lifts = self._lifts()
        method: Any = self.method
        ends = []
        for lift in lifts:
            outcomes = untreated.outcomes + planted.effects(
                untreated, replace(data, lift=lift), treated
            )
            fit = treatment_effects(untreated.panel_of(outcomes, treated), method=method)
            method = fit.specification
            row = fit.table("overall", level=self.level).iloc[0]
            if np.isnan(row["se"]):
                raise EstimationError(row["note"])
            ends.append([row["lower"], -row["upper"]])
        past_zero = np.array(ends)
        return np.array([past_zero[:, int(lifts[-1] < 0)], past_zero.max(axis=1) > 0])

    def _measure(
        self, untreated: planted.Untreated, data: planted.Data
    ) -> tuple[pd.DataFrame, dict[str, float | str]]:
        """The power at each lift, and the smallest lift that is detected."""
        lifts = self._lifts()
        draws = []
        reason = ""
        tests = self._tests(untreated, data)
        for earlier, treated in tracked(tests):
            try:
                with listening(lambda _: None):
                    draws.append(self._clearances(earlier, data, treated))
            except EstimationError as error:
                reason = str(error)
        note = f"{len(tests) - len(draws)} draws have no interval: {reason}" if reason else ""
        clearances, excludes = np.reshape(draws, (-1, 2, len(lifts))).swapaxes(0, 1)
        found = np.where(lifts == 0, excludes, clearances > 0)
        power = [with_error("power", np.mean, column) for column in found.T]
        rising = np.maximum.accumulate(clearances, axis=1)
        thresholds = np.array([np.interp(0, each, np.abs(lifts), right=np.inf) for each in rising])
        least = with_error("detectable_lift", detectable, thresholds)
        table = pd.DataFrame(power, pd.Index(lifts, name="lift")).assign(note=note)
        if np.isinf(least["detectable_lift"]):
            least["detectable_lift"] = np.nan
            note = "it is beyond the largest lift tried"
        if self.units:  # Dates whose periods overlap count as one.
            span = tests[-1][1].shape[1] - tests[0][1].shape[1] + 1
            overlap = np.sqrt(max(len(tests) * (data.duration or 1) / span, 1))
            table["power_mc_se"] *= overlap
            least["detectable_lift_mc_se"] *= overlap
        least["detectable_lift"] *= np.sign(lifts[-1])
        return table, {**least, "note": note}

    def run(self, track: Track) -> Results:
        if bool(self.units) == bool(self.treated_units):
            raise InputError(
                "state either --treated-units, for a number of them, or --units by name"
            )
        counts = {*self.treated_units} or {len({*map(normal, self.units)})}
        designs = list(product(sorted(counts), sorted({*self.duration})))
        names = [f"{units} treated for {periods} periods" for units, periods in designs]
        steps = iter(track(["reading", *names, "drawing"]))
        next(steps)
        check_count(self.draws, "--draws", 2)
        if len(designs) * len(self._lifts()) * self.draws > _MOST_FITS:
            raise InputError(
                f"this would take over {_MOST_FITS:,} fits; ask for fewer, or run a sweep of the "
                "study `planted`"
            )
        panel = self.panel()
        base = planted.Data(self.file, "", "", "", lift=0.0)
        cells = {key: replace(base, treated_units=key[0], duration=key[1]) for key in designs}
        with inside(self.file):
            untreated = planted.Untreated.of(panel)
            panel.gaps()  # which is an error if the periods have no order
            for data in cells.values():
                for name, problem in planted.problems(untreated, data).items():
                    option = f"--{name.replace('_', '-')}"
                    if self.units and name == "treated_units":
                        option = "the number of --units"
                    raise InputError(f"{option} {problem}")
        powers = {}
        smallest = {}
        for key, data in cells.items():
            next(steps)
            with threadpool_limits(1):  # In such small fits, more threads only wait.
                powers[key], smallest[key] = self._measure(untreated, data)
        next(steps)
        keys = ["treated_units", "duration"]
        power = pd.concat(powers, names=keys)
        least = pd.DataFrame.from_dict(smallest, "index").rename_axis(keys)
        if power["power"].isna().all():
            raise EstimationError(power["note"].iloc[0])
        settings = vars(self) | {"file": Path(self.file).name}
        report = report_files(settings, untreated, power, least)
        next(steps, None)
        files = {"power.csv": labelled_csv(power), "detectable.csv": labelled_csv(least)}
        lines = [*headline(least), *panel.notes, report.summary]
        return Results({**files, **report.files}, "\n".join(filter(None, lines)))
