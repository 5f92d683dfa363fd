"""Looking after an output folder: one run at a time, nothing stale and nothing lost."""

import secrets
from collections.abc import Iterable
from pathlib import Path

from filelock import FileLock, Timeout

from datarich.core.errors import ConfigError, DatarichError
from datarich.core.locations import PACKAGE
from datarich.data.io.atomic import SUFFIX, write_text
from datarich.data.io.folder import RECORDS, UNRECORDED, Folder
from datarich.studies.engine.plan import COMMAND, Step, write_steps


def package_link(root: Path) -> Path:
    """A conda job imports this package here, away from the libraries installed beside it."""
    return root.absolute() / RECORDS / "import" / "datarich"


class Outdir:
    """`identity` enters every key, so that a cache is never used without its records."""

    def __init__(self, root: Path) -> None:
        if "{" in str(root) or "}" in str(root):
            raise ConfigError("outdir", "must not contain braces, which Snakemake reads specially")
        if blocked := [p for p in (root, *root.parents) if p.exists() and not p.is_dir()]:
            raise ConfigError("outdir", f"{blocked[0]} is a file, not a folder")
        self.root = root
        self._folder = Folder(root, COMMAND)
        self._identity_file = root / RECORDS / "identity"
        known = self._identity_file.exists()
        self.identity = self._identity_file.read_text() if known else secrets.token_hex(8)

    def is_current(self, step: Step) -> bool:
        """Whether the publishing step's files are unchanged copies of files in the cache."""
        return all(
            self._folder.source(name) == source and (self.root / source).exists()
            for name, source in step.copies.items()
        )

    def begin(self, steps: dict[str, Step], outputs: Iterable[str], *, conda: bool) -> list[str]:
        """Get ready to write `outputs`, and say what was removed. The lock ends with the process.

        Results of other settings or code are removed, whether or not this run replaces them.
        """
        published = {n: source for step in steps.values() for n, source in step.copies.items()}
        wanted = published.keys() & {Path(p).relative_to(self.root).as_posix() for p in outputs}
        self._folder.check(sorted(wanted))
        self._lock()
        folder = Folder(self.root, COMMAND)
        stale = [
            name
            for name, source in published.items()
            if (made_from := folder.source(name)) != source
            and (made_from != UNRECORDED or name in wanted)
        ]
        replaced = [name for step in steps.values() for name in step.replaces]
        messages = folder.clear([*stale, *replaced])
        for partial in self._partials(published):
            partial.unlink(missing_ok=True)
        write_text(self._identity_file, self.identity)
        write_steps(self.root, steps.values())
        if conda:
            link = package_link(self.root)
            link.parent.mkdir(exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(PACKAGE)
        return messages

    def _lock(self) -> None:
        """Where there is no flock, as on Lustre, the lock is a file that names its process."""
        path = self.root / RECORDS / "lock"
        self._held = FileLock(path, timeout=1)
        try:
            self._held.acquire()
        except Timeout:
            raise DatarichError(
                f"another run is using {self.root}; wait for it, or choose another outdir. If it "
                f"was killed on another machine, delete {path}"
            ) from None

    def _partials(self, published: Iterable[str]) -> Iterable[Path]:
        """Those that killed jobs left."""
        yield from (self.root / "cache").rglob(f".*{SUFFIX}")
        for place in {Path(name).parent for name in published}:
            yield from (self.root / place).glob(f".*{SUFFIX}")
