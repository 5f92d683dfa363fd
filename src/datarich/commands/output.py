"""A command's folder of results."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path

from datarich.core.errors import InputError
from datarich.data.atomic import atomic


def check_folder(out: Path, names: Iterable[str], source: str) -> None:
    """Before any work: the results can go there, and none would replace the input."""
    if blocked := [path for path in (out, *out.parents) if path.exists() and not path.is_dir()]:
        raise InputError(f"{blocked[0]} is a file, so it cannot hold the results")
    for path in (out / name for name in names):
        if path.is_dir():
            raise InputError(f"{path} is a folder, where a result has to go")
        if path.exists() and Path(source).exists() and path.samefile(source):
            raise InputError(
                f"the results would overwrite the input, {path}; choose another folder"
            )


def write_all(out: Path, contents: Mapping[str, str]) -> None:
    """All of the files or none."""
    with ExitStack() as stack:
        for name, text in contents.items():
            stack.enter_context(atomic(out / name)).write_text(text, "utf-8")
