"""`datarich family`: a polynomial family, or a graph, for the columns of a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from datarich.commands import options
from datarich.commands.output import Results, Track
from datarich.core.errors import EstimationError, InputError, suggestion
from datarich.data.io import columns
from datarich.data.io.codes import Stated
from datarich.data.io.tables import to_csv
from datarich.data.io.values import quantities
from datarich.data.source import Source, inside
from datarich.distributions.discrete import FiniteSet, Product
from datarich.distributions.statistics import Polynomial
from datarich.distributions.supports import Box, Support
from datarich.family.degree import compare_degrees
from datarich.family.fit import fit_family
from datarich.family.graph.fit import fit_graph
from datarich.family.graph.scales import MAX_LEVELS
from datarich.family.model import Family
from datarich.plotting.page import figure_source, fill, table_cells


@dataclass(frozen=True, kw_only=True)
class Analysis(options.Family, Source):
    @property
    def outputs(self) -> Sequence[str]:
        return ["edges.csv" if self.graph else "parameters.csv", "report.html"]

    def sample(self) -> pd.DataFrame:
        frame = self.read(self.columns)
        names = self.columns or [name for name in frame.columns if name != ""]
        with inside(self.file):
            table = Stated.of(self).applied(columns.select(frame, names))
            try:
                values = {name: quantities(c, self.decimal) for name, c in table.items()}
            except InputError as error:
                hint = "" if self.columns else "; to leave it out, name the others with --columns"
                raise InputError(f"{error}{hint}") from None
            for name, column in table.items() if not self.skip_missing else ():
                columns.reject(column, np.isnan(values[name]), "is missing (see --skip-missing)")
        return pd.DataFrame(values, table[names[0]].index)

    def support(self, sample: pd.DataFrame) -> Support:
        """A column with bounds is continuous. One without takes only the few values seen."""
        names = {columns.normal(name): name for name in sample}
        parts: dict[str, Support] = {}
        for bound in self.bounds:
            name, _, limits = bound.rpartition("=")
            try:
                first, last = limits.split(":")
                lower = float(first.strip() or "-inf")
                upper = float(last.strip() or "inf")
            except ValueError:
                raise InputError(f"bounds are written as age=18:90, not {bound!r}") from None
            if columns.normal(name) not in names:
                raise InputError(
                    f"bounds name no fitted column {name!r}; {suggestion(name, sample)}"
                )
            parts[names[columns.normal(name)]] = Box(lower, upper)
        for name in sample:
            if name not in parts and sample[name].nunique() > MAX_LEVELS:
                raise InputError(
                    f"column {name!r} is continuous, so give the limits that it is confined to, as "
                    f"--bounds '{name}=LOWER:UPPER'; it runs from {sample[name].min():g} to "
                    f"{sample[name].max():g}, and a limit may be inf. To leave it out, name the "
                    "others with --columns"
                )
        return Product(*(parts.get(name) or FiniteSet(sample[name].unique()) for name in sample))

    def run(self, track: Track) -> Results:
        if self.graph and (self.bounds or self.degree != 2):
            raise InputError(
                "a graph is pairwise and needs no bounds, so leave out --degree and --bounds"
            )
        steps = iter(track(["reading", "fitting", "drawing"]))
        next(steps)
        sample = self.sample()
        notes = []
        next(steps)
        fit: Any
        if self.graph:
            fit = fit_graph(sample, missing="mean")
            table = fit.table()
            notes = list(fit.notes)
        else:
            incomplete = sample.isna().any(axis=1).sum()
            if incomplete:
                notes.append(
                    f"{incomplete:,} of {len(sample):,} rows have a missing value and are left out."
                )
            sample = sample.dropna()
            if sample.empty:
                raise InputError(f"{self.file}: every row has a missing value")
            support = self.support(sample)
            degree = self.degree
            if degree == "auto":
                scores = compare_degrees(sample, support)
                degree = int(scores["chosen"].idxmax())
                shown = ", ".join(f"{d}: {s:.4f}" for d, s in scores["score"].dropna().items())
                notes.append(f"Degree {degree} is chosen by held-out scores ({shown}).")
            fit = fit_family(sample, Family(support, Polynomial(degree)))
            if not fit.converged:
                raise EstimationError(f"the fit has {fit.notes[0]}; try a lower degree")
            table = fit.table(level=self.level).reset_index()
        next(steps)
        headline = repr(fit).partition("\n")[0]
        page = fill(
            __package__,
            "family.html",
            file=Path(self.file).name,
            graph=self.graph,
            headline=headline,
            notes=notes if self.graph else [*notes, *fit.remarks],
            image=figure_source(fit.plot()),
            network=figure_source(fit.plot("graph")) if self.graph else None,
            section=table_cells(
                table.set_index(table.columns[0]).iloc[:, : 2 if self.graph else None]
            ),
        )
        files = dict(zip(self.outputs, (to_csv(table), page), strict=True))
        next(steps, None)
        return Results(files, "\n".join([repr(fit), *([] if self.graph else notes)]))
