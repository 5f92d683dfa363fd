"""The `datarich` command."""

import argparse
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from datarich import __version__
from datarich.core.errors import DatarichError
from datarich.core.progress import listening

_MANY: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "COLUMN"}
_METHODS = [
    "default",
    "synthetic-control",
    "synthetic-did",
    "callaway-santanna",
    "imputation",
    "two-way-fixed-effects",
]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="datarich", description="Data-rich causal inference.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    for add_command in (_reproduce, _effects, _power, _counterfactuals, _family):
        add_command(commands)
    return parser


def _reproduce(commands: Any) -> None:
    commands.add_parser(
        "reproduce",
        help="the thesis's figures, into the current folder",
        description="Run the pipeline in this folder. Every other argument goes to Snakemake, "
        "such as --cores 2, --config scale=thesis, --configfile FILE or --profile slurm. The "
        "targets are all (the default), verify, theorems, sensitivity and extensions.",
        allow_abbrev=False,
    )


def _analysis(commands: Any, name: str, summary: str, description: str, rows: str) -> Any:
    """A command that reads a file and writes a folder, and the function that adds its options."""
    parser = commands.add_parser(name, help=summary, description=description)
    parser.add_argument(
        "file", help=f"a table, one row a {rows}: CSV, TSV, Parquet, Stata or Excel"
    )
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="for the results")
    parser.add_argument("--level", type=float, default=0.95, help="of intervals (default: 0.95)")
    add = parser.add_argument_group("reading").add_argument
    add("--sheet", help="of a workbook that has several")
    add("--encoding", default="utf-8", help="of a text file (default: utf-8)")
    add("--decimal", choices=[".", ","], metavar="MARK", help="'.' or ',', where 1,234 is unclear")
    codes = _MANY | {"metavar": "COLUMN=VALUE"}
    add("--missing", default=[], help="a code for no record, such as age=-999", **codes)
    add("--as-is", default=[], help="whose values only look like such codes", **_MANY)
    return parser.add_argument


def _cells(add: Any) -> None:
    add("--unit", required=True, help="the column, or columns, that name a unit", **_MANY)
    add("--measurement", required=True, metavar="COLUMN", help="periods: numbers, dates or labels")
    add("--outcome", required=True, metavar="COLUMN", help="numbers; an empty cell is missing")
    add("--average-rows", action="store_true", help="if a cell has several rows, take their mean")
    add(
        "--order",
        default=[],
        help="if the periods' labels do not show it: 'rows' if each unit's rows run in order of "
        "time, the periods themselves, or 'none' if the measurements are not periods",
        **_MANY | {"metavar": "PERIOD"},
    )


def _method(add: Any) -> None:
    add(
        "--method", choices=_METHODS, type=str.lower, help="a published estimator, in place of ours"
    )


def _roles(add: Any) -> None:
    _cells(add)
    add(
        "--covariates",
        default=[],
        help="numbers or categories that treatment does not affect",
        **_MANY,
    )
    add("--cluster", metavar="COLUMN", help="groups of units whose noise may be correlated")
    add(
        "--weights",
        metavar="COLUMN",
        help="population or survey weights, which define the averages",
    )
    add(
        "--specification",
        metavar="FILE",
        help="an earlier run's specification.yaml, whose choices are held fixed; you may edit it",
    )


def _effects(commands: Any) -> None:
    add = _analysis(
        commands,
        "effects",
        "treatment effects under hidden confounding",
        "Treatment effects by measurement, by unit, by lag and overall, with a report. "
        "Staggered adoption is recognised, and gets its own estimator.",
        "cell",
    )
    _roles(add)
    either = commands.choices["effects"].add_mutually_exclusive_group(required=True).add_argument
    either("--treatment", metavar="COLUMN", help="0/1, yes/no, a dose, or the names of arms")
    either("--adopted", metavar="COLUMN", help="each unit's first treated period; empty if never")
    add("--control", metavar="NAME", help="if the treatments are named arms, that of the control")
    add("--group", metavar="COLUMN", help="groups of units, each with its own period effects")
    add(
        "--estimand",
        choices=["ate", "att"],
        type=str.lower,
        help="default: att if adoption is staggered or the data cannot show the ate",
    )
    add("--lags", type=int, help="earlier periods to allow for (default: chosen from the data)")
    add(
        "--anticipation",
        type=int,
        metavar="N",
        help="periods before adoption in which units may already react (default: 1 if the last "
        "shows a dip or a jump)",
    )
    add("--leads", type=int, help="periods before treatment in the event study (default: up to 5)")
    add(
        "--rank", type=int, help="hidden factors, or 0 for parallel trends (default: from the data)"
    )
    _method(add)
    add(
        "--backtest",
        action="store_true",
        help="try every method on this design, in units or periods that are untreated",
    )
    add(
        "--label",
        default=[],
        help="a variable's name in figures and text",
        **_MANY | {"metavar": "COLUMN=TEXT"},
    )
    add("--window", type=int, nargs=2, metavar=("FIRST", "LAST"), help="the event times to show")


def _power(commands: Any) -> None:
    add = _analysis(
        commands,
        "power",
        "the lift that a planned test would detect",
        "The power of a test in which some units are treated, from their earlier outcomes.",
        "cell",
    )
    _cells(add)
    add("--treatment", metavar="COLUMN", help="a real one; units that ever have it are left out")
    numbers: dict[str, Any] = {"required": True, "nargs": "+", "action": "extend"}
    add("--treated-units", type=int, metavar="N", help="how many are treated", **numbers)
    add("--duration", type=int, metavar="N", help="the periods of treatment", **numbers)

    def percentage(text: str) -> float:
        return float(text.removesuffix("%"))

    add("--lift", type=percentage, metavar="PERCENT", help="the effect, such as 5", **numbers)
    _method(add)
    add("--draws", type=int, default=100, help="of the treated units (default: 100)")


def _counterfactuals(commands: Any) -> None:
    add = _analysis(
        commands,
        "counterfactuals",
        "each unit's outcomes under other treatments",
        "Each unit's expected outcomes under a plan, with intervals and a report.",
        "cell",
    )
    _roles(add)
    add("--treatment", required=True, metavar="COLUMN", help="numbers, true/false or yes/no")
    add(
        "--plan",
        required=True,
        metavar="FILE",
        help="the new treatments, under the same column names; with no unit column, for all units",
    )
    add("--exposure", metavar="COLUMN", help="dynamic: the time or the population behind a count")
    add("--plan-sheet", metavar="SHEET", help="if the plan is in a workbook that has several")
    add("--plan-encoding", metavar="ENCODING", help="if it is not that of the data")
    add(
        "--model",
        choices=["dynamic", "simultaneous"],
        type=str.lower,
        help="dynamic: each period follows from earlier ones (the default); "
        "simultaneous: a unit's outcomes all influence each other",
    )
    add(
        "--lags", type=int, help="earlier periods that act directly (default: chosen from the data)"
    )
    for variable in ("outcome", "treatment", "covariate"):
        add(f"--{variable}-lags", type=int, metavar="N", help="in place of --lags")
    for name, choices, meaning in (
        ("link", ["linear", "logit", "poisson"], "the outcome's model"),
        ("slopes", ["common", "unit", "time", "both"], "what the coefficients vary by"),
        (
            "allow",
            ["feedback", "drift", "feedback-or-drift", "serial-correlation", "neither"],
            "treatment reacts to past outcomes, a confounder drifts, or the errors are correlated",
        ),
    ):
        words = f"dynamic: {meaning} (default: chosen from the data)"
        add(f"--{name}", choices=choices, type=str.lower, help=words)
    add(
        "--ignore-checks", action="store_true", help="give answers that a check contradicts, marked"
    )
    add(
        "--bounds",
        type=float,
        nargs=2,
        metavar=("LOWER", "UPPER"),
        help="simultaneous: of the outcome",
    )
    add(
        "--drift",
        type=int,
        metavar="N",
        help="cosines in a unit's confounder; with no --model, this chooses the simultaneous one",
    )


def _family(commands: Any) -> None:
    add = _analysis(
        commands,
        "family",
        "a distribution, or a graph, for bounded or discrete columns",
        "Fit a log density that is a polynomial in the columns, or find their graph.",
        "sample",
    )
    add("--columns", default=[], help="to fit (default: all)", **_MANY)
    limits = _MANY | {"metavar": "NAME=LOWER:UPPER"}
    add("--bounds", default=[], help="of each continuous column", **limits)

    def degree(text: str) -> int | str:
        return "auto" if text.lower() == "auto" else int(text)

    add(
        "--degree",
        type=degree,
        default=2,
        help="of the polynomial (default: 2), or auto, for the best up to 4 on held-out rows",
    )
    add("--graph", action="store_true", help="find which columns depend on each other instead")
    add(
        "--skip-missing", action="store_true", help="drop incomplete rows; in a graph, use the mean"
    )


@contextmanager
def _progress_bar() -> Iterator[Callable[[list[str]], Iterable[str]]]:
    """A wrapper for a command's steps, which shows them if a person is watching."""
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    columns = SpinnerColumn(), *Progress.get_default_columns()[:2], TimeElapsedColumn()
    hidden = not sys.stderr.isatty()
    with Progress(*columns, console=Console(stderr=True), transient=True, disable=hidden) as bar:
        task = bar.add_task("")
        step = 0

        def within(share: float) -> None:
            bar.update(task, completed=max(bar.tasks[0].completed, step + share))

        def track(steps: list[str]) -> Iterator[str]:
            nonlocal step
            for step, name in enumerate(steps):
                bar.update(
                    task, description=name.replace("_", " "), total=len(steps), completed=step
                )
                yield name

        with listening(within):
            yield track


def _run(arguments: list[str]) -> None:
    """Imports wait until here, so that --help is quick and Ctrl-C is caught."""
    if arguments[:1] == ["reproduce"] and not {"-h", "--help"} & set(arguments):
        import_module("datarich.commands.reproduce").run(arguments[1:])
    options = vars(_parser().parse_args(arguments))
    name = options.pop("command")
    out = options.pop("out")
    analysis = import_module(f"datarich.commands.{name}").Analysis(**options)
    with _progress_bar() as track:
        summary = import_module("datarich.commands.output").run_into(out, name, analysis, track)
    print(summary)


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        _run(list(sys.argv[1:] if arguments is None else arguments))
    except (DatarichError, OSError) as error:
        print(f"datarich: error: {error}", file=sys.stderr)
        return 1
    except MemoryError:
        print("datarich: error: these data need more memory than there is", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
