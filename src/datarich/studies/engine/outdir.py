"""Looking after an output folder: one run at a time, and nothing of the user's lost."""

import secrets
from collections.abc import Iterable
from pathlib import Path

from filelock import FileLock, Timeout

from datarich.core.errors import ConfigError, DatarichError
from datarich.core.locations import PACKAGE
from datarich.data.io.atomic import SUFFIX, write_text
from datarich.data.io.folder import RECORDS, Folder
from datarich.studies.engine.plan import COMMAND


def package_link(root: Path) -> Path:
    """A conda job imports this package here, away from the libraries installed beside it."""
    return root.absolute() / RECORDS / "import" / "datarich"


class Outdir:
    """`identity` enters every key, so that a cache is never used without its records."""

    def __init__(self, root: Path) -> None:
        if "{" in str(root) or "}" in str(root):
            raise ConfigError("outdir", "must not contain braces, which Snakemake reads specially")
        blocked = [p for p in (root, *root.parents) if p.exists() and not p.is_dir()]
        if blocked:
            raise ConfigError("outdir", f"{blocked[0]} is a file, not a folder")
        self.root = root
        self._folder = Folder(root, COMMAND)
        self._identity_file = root / RECORDS / "identity"
        known = self._identity_file.exists()
        self.identity = self._identity_file.read_text() if known else secrets.token_hex(8)

    def is_current(self, results: Iterable[str], key: str) -> bool:
        """Whether these files were made under the key, and have not been changed since."""
        return all(self._folder.source(self._folder.name_of(path)) == key for path in results)

    def begin(self, results: Iterable[str], *, conda: bool) -> None:
        """Get ready to write the `results`. The lock ends with the process."""
        names = sorted(map(self._folder.name_of, results))
        self._folder.check(names)
        self._lock()
        for partial in self._partials(names):
            partial.unlink(missing_ok=True)
        write_text(self._identity_file, self.identity)
        if conda:
            link = package_link(self.root)
            link.parent.mkdir(exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(PACKAGE)

    def _lock(self) -> None:
        """Snakemake's own lock outlives a killed run, and guards the working folder and not this.

        Where there is no flock, as on Lustre, the lock is a file that names its process.
        """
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
