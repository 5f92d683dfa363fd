"""A folder of results, in which only files that this package wrote are replaced or removed.

Each file written has a record in `.datarich/written/`: its hash, the command that wrote it, and
what it was made from. A file that matches its record is ours, and nobody has changed it.
"""

import json
import os
import tempfile
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from datarich.core.errors import InputError, listing
from datarich.core.hashes import file_digest
from datarich.data.io.atomic import atomic, write_text

RECORDS = ".datarich"
# Release 0.2 gave this source to files that it found and did not write. They are not ours.
_FOUND = "unrecorded"


@dataclass(frozen=True)
class Record:
    sha256: str
    command: str
    source: str


class Folder:
    """`root` as the `command` sees it. Files are named by their paths from `root`."""

    def __init__(self, root: Path, command: str) -> None:
        self.root = root
        self.command = command
        self._store = root / RECORDS / "written"

    @cached_property
    def _records(self) -> dict[str, Record]:
        return {
            path.relative_to(self._store).with_suffix("").as_posix(): record
            for path in self._store.rglob("*.json")
            if (record := _read(path)) and record.source != _FOUND
        }

    def name_of(self, path: str | Path) -> str:
        return Path(path).absolute().relative_to(self.root.absolute()).as_posix()

    def source(self, name: str) -> str | None:
        """What the file was made from, if this command wrote it and it is unchanged."""
        record = self._records.get(name)
        path = self.root / name
        ours = record and record.command == self.command and path.is_file()
        return record.source if record and ours and record.sha256 == file_digest(path) else None

    def written(self) -> list[str]:
        """This command's files, changed or not."""
        return [name for name in self._present() if self._records[name].command == self.command]

    def _present(self) -> list[str]:
        return sorted(name for name in self._records if (self.root / name).is_file())

    def check(self, names: Collection[str]) -> None:
        """Raise an error unless the files can be written with nothing lost or mixed up."""
        places = {Path(name).parent for name in names}
        for place in places:
            _check_writable(self.root / place)
        for name in self._present():
            other = self._records[name].command
            if other != self.command and Path(name).parent in places:
                raise InputError(
                    f"{(self.root / name).parent} holds the results of `datarich {other}`, such as "
                    f"{Path(name).name}; choose another folder, or remove them"
                )
        existing = [name for name in names if os.path.lexists(self.root / name)]
        foreign = [self.root / name for name in existing if self.source(name) is None]
        if foreign:
            raise InputError(
                "these are in the way of the results, and datarich did not write them or they have "
                f"been changed since: {listing(foreign, 20)}; move them, or choose another folder"
            )

    def _clear(self, names: Iterable[str]) -> list[str]:
        """Take away those of the files that are ours and unchanged, and say so."""
        removed = [name for name in names if self.source(name)]
        for name in removed:
            (self.root / name).unlink()
        return (
            [f"Removed earlier results from {self.root}: {', '.join(removed)}"] if removed else []
        )

    def write(
        self,
        writers: Mapping[str, Callable[[Path], object]],
        sources: Mapping[str, str],
        obsolete: Collection[str] = (),
    ) -> list[str]:
        """Write all of the files or none, in place of the `obsolete` ones too.

        Returns a sentence on what was removed, if anything was.
        """
        with ExitStack() as stack:
            partials = {name: stack.enter_context(atomic(self.root / name)) for name in writers}
            for name, partial in partials.items():
                writers[name](partial)
            self.check([*writers, *obsolete])
            messages = self._clear([*writers, *obsolete])
            for name, partial in partials.items():
                self._record(name, Record(file_digest(partial), self.command, sources[name]))
        return messages

    def _record(self, name: str, record: Record) -> None:
        self._records[name] = record
        write_text(self._store / f"{name}.json", json.dumps(vars(record)))


def _read(path: Path) -> Record | None:
    """A damaged record shows nothing, so its file counts as someone else's."""
    try:
        return Record(**json.loads(path.read_bytes()))
    except (ValueError, TypeError):
        return None


def _check_writable(folder: Path) -> None:
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, so it cannot hold the results")
    try:
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(f"cannot write the results in {folder}: {error.strerror}") from None
