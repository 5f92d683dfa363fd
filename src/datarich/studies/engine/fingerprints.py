"""The present state of things that a job can load, each named so that it is found again.

`module:NAME` is whatever importing NAME would load now. Any other file is `ANCHOR:PATH`, from the
package, the workflow, the working folder or the root, so that a project may move or be copied.

Python source counts by its syntax tree, less comments and docstrings. An installed library counts
by its installer's list of file hashes. Any other file counts by its bytes.
"""

import ast
import hashlib
import sys
import sysconfig
from collections import defaultdict
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from datarich.core.hashes import digest
from datarich.core.locations import PACKAGE, PIPELINE

_STANDARD = Path(sysconfig.get_path("stdlib"))
_SITES = ("site-packages", "dist-packages")


def anchors() -> dict[str, Path]:
    workflow = PIPELINE / "workflow"
    return {"workflow": workflow, "package": PACKAGE, "here": Path.cwd(), "root": Path("/")}


def file_item(path: Path) -> str:
    path = path.resolve()
    name, anchor = next(pair for pair in anchors().items() if path.is_relative_to(pair[1]))
    return f"{name}:{path.relative_to(anchor).as_posix()}"


def _places(module: str) -> tuple[str | None, list[str]]:
    """A module's file and, for a package, its folders. Nothing is imported to find them."""
    parent, _, name = module.rpartition(".")
    if parent:
        spec = PathFinder.find_spec(name, _places(parent)[1])
    else:
        spec = next(filter(None, (finder.find_spec(name, None) for finder in sys.meta_path)), None)
    if spec is None:
        return None, []
    return spec.origin if spec.has_location else None, list(spec.submodule_search_locations or [])


def locate(module: str) -> Path | None:
    file, folders = _places(module)
    return next((Path(place) for place in (file, *folders) if place), None)


def _site(path: Path) -> Path | None:
    """The folder of installed packages that holds the file, unless the file is this package's."""
    site = next((parent for parent in path.parents if parent.name in _SITES), None)
    return None if site is None or path.relative_to(site).parts[0] == "datarich" else site


def is_installed(path: Path) -> bool:
    """Whether the file belongs to a library or to Python itself."""
    if any(site in path.parts for site in _SITES):
        return _site(path) is not None
    return path.is_relative_to(_STANDARD)


@cache
def _installers_lists(site: Path) -> dict[str, list[str]]:
    """For each entry of the folder, its files with their hashes."""
    files = defaultdict(list)
    for record in site.glob("*.dist-info/RECORD"):
        for line in record.read_text("utf-8").splitlines():
            if ",sha256=" in line:
                files[line.partition(",")[0].partition("/")[0]].append(line)
    return files


def _of_library(path: Path) -> str:
    site = _site(path)
    if site is None:
        return ""  # Python's own modules
    top = site / path.relative_to(site).parts[0]
    listed = _installers_lists(site).get(top.name)
    # System packages come with no list, so their sources' sizes stand in.
    return digest(sorted(listed or (str(p.stat().st_size) for p in (top, *top.rglob("*.py")))))


def _canonical(node: Any) -> Any:
    """The tree as nested lists, in the same form on every version of Python."""
    if isinstance(node, ast.JoinedStr):  # Some versions of Python pad these with empty strings.
        return ["f", _canonical([part for part in node.values if getattr(part, "value", 0) != ""])]
    if isinstance(node, list):
        return [_canonical(item) for item in node if not _is_docstring(item)]
    if not isinstance(node, ast.AST):
        return repr(node)
    fields = [(name, value) for name, value in ast.iter_fields(node) if value not in (None, [])]
    return [type(node).__name__, *([name, _canonical(value)] for name, value in fields)]


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def of_contents(contents: bytes) -> str:
    try:
        return digest(_canonical(ast.parse(contents)))
    except (SyntaxError, ValueError):
        return hashlib.sha256(contents).hexdigest()


def present(item: str) -> str:
    """The item's fingerprint as things stand, which is empty if it is absent."""
    kind, _, name = item.partition(":")
    path = locate(name) if kind == "module" else anchors()[kind] / name
    if path is not None and is_installed(path):
        return _of_library(path)
    return of_contents(path.read_bytes()) if path is not None and path.is_file() else ""
