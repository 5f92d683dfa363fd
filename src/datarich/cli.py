"""The `datarich` command."""

import argparse
import sys
from collections.abc import Iterable, Sequence
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

from datarich.core.errors import DatarichError


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="datarich", description="Data-rich causal inference.")
    parser.add_argument("--version", action="version", version=metadata.version("datarich"))
    commands = parser.add_subparsers(dest="command", required=True)
    effects = commands.add_parser(
        "effects",
        help="treatment effects under hidden confounding",
        description="Treatment effects by measurement, by unit and overall, with a report. "
        "Staggered adoption is recognised, and gets its own estimator.",
    )
    add = effects.add_argument
    add("file", help="a long table, one row a cell: CSV, TSV, Parquet, Stata or Excel")
    many: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "COLUMN"}
    add("--unit", required=True, help="the column, or columns, that name a unit", **many)
    add("--measurement", required=True, metavar="COLUMN", help="periods: numbers, dates or labels")
    add("--treatment", required=True, metavar="COLUMN", help="0/1, true/false or yes/no")
    add("--outcome", required=True, metavar="COLUMN", help="numbers; an empty cell is missing")
    add("--covariates", default=[], help="numbers that treatment does not affect", **many)
    add("--cluster", metavar="COLUMN", help="groups of units whose noise may be correlated")
    add(
        "--estimand",
        choices=["ate", "att"],
        type=str.lower,
        help="default: att if staggered, else ate",
    )
    add("--rank", type=int, help="the number of hidden factors (default: chosen from the data)")

    family = commands.add_parser(
        "family",
        help="a distribution, or a graph, for bounded or discrete columns",
        description="Fit a log density that is a polynomial in the columns, or find their graph.",
    )
    add = family.add_argument
    add("file", help="a table, one row a sample: CSV, TSV, Parquet, Stata or Excel")
    add("--columns", default=[], help="to fit (default: all)", **many)
    limits: dict[str, Any] = many | {"metavar": "NAME=LOWER:UPPER"}
    add(
        "--bounds",
        default=[],
        help="of each continuous column",
        **limits,
    )
    add("--degree", type=int, default=2, help="of the polynomial (default: 2)")
    add("--graph", action="store_true", help="find which columns depend on each other instead")
    add(
        "--skip-missing",
        action="store_true",
        help="leave out incomplete rows; in a graph, use the mean",
    )

    for add in (effects.add_argument, family.add_argument):
        add("--out", required=True, type=Path, metavar="DIR", help="the folder for the results")
        add("--level", type=float, default=0.95, help="of intervals and bands (default: 0.95)")
        add("--sheet", help="of a workbook that has several")
        add("--encoding", default="utf-8", help="of a text file (default: utf-8)")
        add(
            "--decimal",
            choices=[".", ","],
            metavar="MARK",
            help="'.' or ',', where 1,234 is unclear",
        )
    return parser


def _track(steps: list[str]) -> Iterable[str]:
    """A progress bar, if a person is watching."""
    from rich.console import Console
    from rich.progress import Progress

    with Progress(
        console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    ) as bar:
        task = bar.add_task("", total=len(steps))
        for step in steps:
            bar.update(task, description=step.replace("_", " "))
            yield step
            bar.advance(task)


def main(arguments: Sequence[str] | None = None) -> int:
    options = vars(_parser().parse_args(arguments))
    command, out = import_module(f"datarich.commands.{options.pop('command')}"), options.pop("out")
    try:
        print(command.run(command.Analysis(**options), out, _track))
    except (DatarichError, OSError) as error:
        print(f"datarich: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    print(f"Wrote the results and report.html in {out}")
    return 0
