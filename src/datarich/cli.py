"""The `datarich` command."""

import argparse
import gc
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from datarich import __version__
from datarich.commands.options import COMMANDS, Declared, declared
from datarich.core.errors import DatarichError
from datarich.core.progress import listening
from datarich.data.options import Reading


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="datarich", description="Data-rich causal inference.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    _reproduce(commands)
    for name, options in COMMANDS.items():
        summary, _, description = (options.__doc__ or "").partition("\n\n")
        command = commands.add_parser(name, help=summary, description=description)
        command.add_argument(
            "--out", required=True, type=Path, metavar="DIR", help="For the results."
        )
        reading = command.add_argument_group("reading")
        for option in declared(options):
            of_file = option.field.name in ("sheet", "encoding", *Reading.__annotations__)
            _add(reading if of_file else command, option)
    return parser


def _add(parser: Any, option: Declared) -> None:
    field = option.field
    settings: dict[str, Any] = {"help": field.metadata["meaning"]}
    if field.name == "file":
        parser.add_argument(field.name, **settings)
        return
    if option.kind is bool:
        settings["action"] = "store_true"
    else:
        kind = str.lower if option.choices else str if option.kind is Any else option.kind
        metavar = field.metadata["metavar"]
        settings |= {
            "type": field.metadata.get("parse", kind),
            "choices": option.choices or None,
            "nargs": option.count,
            "action": "extend" if option.count == "+" else "store",
            "metavar": tuple(metavar.split()) if isinstance(option.count, int) else metavar,
            "required": option.required,
        }
    parser.add_argument(f"--{field.name.replace('_', '-')}", default=argparse.SUPPRESS, **settings)


def _reproduce(commands: Any) -> None:
    commands.add_parser(
        "reproduce",
        help="the thesis's figures, into the current folder",
        description="Run the pipeline in this folder. Every other argument goes to Snakemake, "
        "such as --cores 2, --config scale=thesis, --configfile FILE or --profile slurm. The "
        "targets are all (the default), verify, theorems, sensitivity, extensions and partial.",
        allow_abbrev=False,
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


def analysis_of(arguments: Sequence[str]) -> tuple[str, Path, Any]:
    """The command's name, its output folder, and what it is to run."""
    options = vars(_parser().parse_args(arguments))
    name = options.pop("command")
    out = options.pop("out")
    return name, out, import_module(f"datarich.commands.{name}").Analysis(**options)


def _run(arguments: list[str]) -> None:
    """Imports wait until here, so that --help is quick and Ctrl-C is caught."""
    if arguments[:1] == ["reproduce"] and not {"-h", "--help"} & set(arguments):
        import_module("datarich.commands.reproduce").run(arguments[1:])
    name, out, analysis = analysis_of(arguments)
    if not gc.isenabled():
        gc.freeze()
        gc.enable()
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


def program() -> int:
    """As a process of its own. Looking for cycles among what it imports, and again as it ends,
    would take a seventh of a small analysis's time.
    """
    gc.disable()
    status = main()
    gc.freeze()
    return status
