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
from datarich.data.io.unrecorded import recognise

RECORDS = ".datarich"
# The source of a file that was recognised and not recorded. It may have been edited, so it is
# set aside and never deleted.
UNRECORDED = "unrecorded"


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
        if not self._store.exists():
            found = recognise(self.root).items()
            return {n: Record(file_digest(self.root / n), by, UNRECORDED) for n, by in found}
        return {
            path.relative_to(self._store).with_suffix("").as_posix(): record
            for path in self._store.rglob("*.json")
            if (record := _read(path))
        }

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
        if foreign := [self.root / name for name in existing if self.source(name) is None]:
            raise InputError(
                "these are in the way of the results, and datarich did not write them or they have "
                f"been changed since: {listing(foreign, 20)}; move them, or choose another folder"
            )

    def clear(self, names: Iterable[str]) -> list[str]:
        """Take away those of the files that are ours and unchanged, and say what was done."""
        self._keep_records()
        sources = {name: source for name in names if (source := self.source(name))}
        earlier = [name for name, source in sources.items() if source == UNRECORDED]
        removed = [name for name in sources if name not in earlier]
        messages = []
        if earlier:
            aside = Path(tempfile.mkdtemp(prefix="earlier-", dir=self.root / RECORDS))
            for name in earlier:
                (aside / name).parent.mkdir(parents=True, exist_ok=True)
                (self.root / name).rename(aside / name)
            messages.append(f"Moved results of an earlier release to {aside}: {', '.join(earlier)}")
        if removed:
            for name in removed:
                (self.root / name).unlink()
            messages.append(f"Removed earlier results from {self.root}: {', '.join(removed)}")
        return messages

    def write(
        self,
        writers: Mapping[str, Callable[[Path], object]],
        sources: Mapping[str, str],
        obsolete: Collection[str] = (),
    ) -> list[str]:
        """Write all of the files or none, in place of the `obsolete` ones too.

        Returns what `clear` says.
        """
        with ExitStack() as stack:
            partials = {name: stack.enter_context(atomic(self.root / name)) for name in writers}
            for name, partial in partials.items():
                writers[name](partial)
            self.check([*writers, *obsolete])
            messages = self.clear([*writers, *obsolete])
            for name, partial in partials.items():
                self._record(name, Record(file_digest(partial), self.command, sources[name]))
        return messages

    def _keep_records(self) -> None:
        """Store what was recognised, before the files that showed it go."""
        if not self._store.exists():
            for name, record in list(self._records.items()):
                self._record(name, record)
            self._store.mkdir(parents=True, exist_ok=True)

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
