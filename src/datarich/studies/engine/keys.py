"""Fingerprints of code, so that a result's path changes exactly when the result might.

A module's fingerprint covers its syntax tree, less comments and docstrings, and those of all it
imports from this package or from the user's own files. Installed libraries count by version.
"""

import ast
import importlib
import sys
from collections.abc import Iterator
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

import datarich
from datarich.core.errors import DatarichError
from datarich.core.seeds import digest

_PACKAGE = Path(__file__).parents[2]
_DISTRIBUTIONS = {"sklearn": "scikit-learn", "markdown_it": "markdown-it-py"}
# Results import these to show themselves, which changes no number.
PRESENTATION = ("datarich.figures", "pandas", "matplotlib")


@cache
def _file(module: str) -> Path | None:
    """The module's source, if it is ours or the user's. Nothing is imported to find it."""
    top, *rest = module.split(".")
    if top == "datarich":
        roots = [_PACKAGE]
    elif top in sys.stdlib_module_names or not (spec := PathFinder.find_spec(top)):
        return None
    else:
        places = spec.submodule_search_locations or [str(spec.origin).removesuffix(".py")]
        roots = [Path(place) for place in places]
    for root in roots:
        installed = {"site-packages", "dist-packages"} & set(root.parts)
        base = root.joinpath(*rest)
        for path in (base / "__init__.py", base.with_name(f"{base.name}.py")):
            if path.is_file() and (top == "datarich" or not installed):
                return path
    return None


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


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parents = package.rsplit(".", node.level - 1)[:1] if node.level else []
            base = ".".join([*parents, *filter(None, [node.module])])
            yield base
            yield from (f"{base}.{alias.name}" for alias in node.names)


@cache
def _read(module: str, path: Path) -> tuple[str, frozenset[str]]:
    tree = ast.parse(path.read_bytes(), path)
    parent = module.rpartition(".")[0]
    imports = set(_imports(tree, module if path.stem == "__init__" else parent))
    # Importing a submodule runs its package, but this package's own only lists exports.
    return digest(_canonical(tree)), frozenset(imports | {parent} - {"", "datarich"})


def _closure(modules: tuple[str, ...], skip: tuple[str, ...]) -> tuple[dict[str, str], set[str]]:
    """The fingerprints of the source files reached, and the other packages that they import."""
    sources: dict[str, str] = {}
    libraries: set[str] = set()
    pending = list(modules)
    while pending:
        module = pending.pop()
        if module in sources or f"{module}.".startswith(tuple(f"{name}." for name in skip)):
            continue
        if module == "datarich":  # It exports lazily, so follow the exports and not its text.
            sources[module] = ""
            pending.extend(datarich.HOMES.values())
        elif path := _file(module):
            sources[module], imports = _read(module, path)
            pending.extend(imports)
        elif not _file(top := module.partition(".")[0]):
            libraries.add(top)
    return sources, libraries - sys.stdlib_module_names


def exists(module: str) -> bool:
    return _file(module) is not None


@cache
def source_key(*modules: str, skip: tuple[str, ...] = ()) -> str:
    return digest(_closure(modules, skip)[0])[:16]


@cache
def version(library: str) -> str | None:
    from importlib import metadata

    try:
        return metadata.version(_DISTRIBUTIONS.get(library, library))
    except metadata.PackageNotFoundError:  # Such as yaml, from PyYAML. This search is slow.
        names = metadata.packages_distributions().get(library, [])
        return " ".join(map(metadata.version, names)) or None


def code_key(*modules: str, skip: tuple[str, ...] = ()) -> str:
    """The source key together with the versions of the libraries imported."""
    libraries = {name: version(name) for name in _closure(modules, skip)[1]}
    return digest(source_key(*modules, skip=skip), libraries)[:16]


def import_checked(
    module: str, expected: str, *also: str, skip: tuple[str, ...] = ()
) -> ModuleType:
    """Import a module, unless its code has changed since a run named its outputs after it."""
    imported = importlib.import_module(module)
    if source_key(module, *also, skip=skip) != expected:
        raise DatarichError(f"the code of {module} changed during the run; start the run again")
    return imported
