"""Keys that follow what jobs really load, so that a result's path changes when the result might.

Each job records, under its key, the fingerprint of everything that it loaded. A key holds while all
of its records do. Once one fails, the key gives way to a hash of itself and of the changed things'
new fingerprints. Undoing the change therefore leads back to the old key, and to its results.
"""

import hashlib
import json
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from datarich.core.errors import DatarichError
from datarich.core.hashes import digest
from datarich.core.locations import PACKAGE
from datarich.data.io.atomic import write_text
from datarich.data.io.folder import RECORDS
from datarich.studies.engine import fingerprints

_of_contents = cache(fingerprints.of_contents)


def _folder(outdir: Path, key: str) -> Path:
    return outdir / RECORDS / "loaded" / key


def _recorded(outdir: Path, key: str) -> set[tuple[str, str]]:
    records = (json.loads(path.read_bytes()) for path in _folder(outdir, key).glob("*.json"))
    return {pair for record in records for pair in record.items()}


class Keys:
    """The keys of an output folder. `context` enters them all."""

    def __init__(self, outdir: Path, *context: str) -> None:
        self._outdir = outdir
        self._context = context
        self._present = cache(fingerprints.present)

    def current(self, *settings: Any) -> str:
        """The key of work with these settings, given the code as it is now."""
        key = digest(self._context, settings)[:12]
        while changed := {
            item: self._present(item)
            for item, fingerprint in _recorded(self._outdir, key)
            if self._present(item) != fingerprint
        }:
            key = digest(key, changed)[:12]
        return key


class Watch:
    """Keeps the text of each source file that this process runs, as it was when it ran.

    Python's audit events show files that `sys.modules` does not, such as those run by path.
    `before_users_code` is called as each of a user's files is about to run.
    """

    def __init__(self) -> None:
        self._sources: dict[Path, bytes] = {}
        self._on_record = (0, 0)
        self.before_users_code: Callable[[], None] = lambda: None
        for path in _modules().values():
            self._read(path)
        sys.addaudithook(self._heard)

    def _heard(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "exec" and getattr(arguments[0], "co_name", "") == "<module>":
            path = Path(arguments[0].co_filename).absolute()
            is_new = path not in self._sources
            self._read(path)
            if is_new and path in self._sources and not path.is_relative_to(PACKAGE):
                self.before_users_code()

    def _read(self, path: Path) -> None:
        if path not in self._sources and not fingerprints.is_installed(path) and path.is_file():
            self._sources[path] = path.read_bytes()

    def _items(self) -> tuple[dict[str, bytes], set[str]]:
        """The text of each source, and the libraries."""
        names = {}
        libraries = set()
        for name, path in _modules().items():
            if fingerprints.is_installed(path):
                libraries.add(f"module:{name.partition('.')[0]}")
            else:
                self._read(path)
                if fingerprints.locate(name) == path:
                    names[path] = f"module:{name}"
        sources = list(self._sources.items())
        return {names.get(p) or fingerprints.file_item(p): text for p, text in sources}, libraries

    def record(self, outdir: Path, key: str, *, with_libraries: bool) -> None:
        """Add what was loaded to the key's records, or raise an error if it contradicts them."""
        if self._on_record == (len(sys.modules), len(self._sources)):
            return
        sources, libraries = self._items()
        state = len(sys.modules), len(self._sources)
        libraries = libraries if with_libraries else set()
        hashes = {item: hashlib.sha256(text).hexdigest() for item, text in sources.items()}
        path = _folder(outdir, key) / f"{digest(hashes, sorted(libraries))[:12]}.json"
        if path.exists():
            self._on_record = state
            return
        record = {item: fingerprints.present(item) for item in libraries}
        record |= {item: _of_contents(text) for item, text in sources.items()}
        for item, earlier in _recorded(outdir, key):
            if record.get(item, earlier) != earlier:
                name = item.partition(":")[2]
                raise DatarichError(f"{name} changed during the run; start the run again")
        write_text(path, json.dumps(record))
        self._on_record = state


def _modules() -> dict[str, Path]:
    """The file of each module that has been imported."""
    # Reading a module's own dictionary does not wake a lazy one.
    spaces = {name: getattr(module, "__dict__", {}) for name, module in list(sys.modules.items())}
    return {
        name: Path(file).absolute()
        for name, space in spaces.items()
        if isinstance(file := space.get("__file__"), str)
    }
