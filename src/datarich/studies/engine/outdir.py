"""Looking after an output folder: one run at a time, and no stale file under a stable name."""

import fcntl
import filecmp
import os
import tempfile
from functools import cached_property
from pathlib import Path

from datarich.core.errors import ConfigError, DatarichError
from datarich.data.atomic import SUFFIX, write_text
from datarich.studies.engine.plan import PLAN_FILE, Plan


class Outdir:
    def __init__(self, path: str, plan: Plan) -> None:
        if "{" in path or "}" in path:
            raise ConfigError(
                "outdir", "must not contain braces, which Snakemake reads as wildcards"
            )
        self.root, self.plan = Path(path).expanduser(), plan
        blocked = [p for p in (self.root, *self.root.parents) if p.exists() and not p.is_dir()]
        if blocked:
            raise ConfigError("outdir", f"{blocked[0]} is a file, not a folder")
        self.published = plan.published()
        self.plan_file = self.root / PLAN_FILE

    @cached_property
    def stale(self) -> set[str]:
        """The stable names that hold something other than the current plan's files."""
        return {
            name
            for name, source in self.published.items()
            if (self.root / name).exists()
            and not (
                (self.root / source).exists()
                and filecmp.cmp(self.root / name, self.root / source, shallow=False)
            )
        }

    def reminder(self, names: list[str]) -> list[str]:
        """If any of `names` is stale, an input newer than it, so that Snakemake makes it again.

        Deleting the file at once would do the same, but a dry run must change nothing.
        """
        if not self.stale.intersection(names):
            return []
        os.utime(self._reminder.name, ns=(self._newest + 1_000_000,) * 2)
        return [self._reminder.name]

    @cached_property
    def _reminder(self) -> "tempfile._TemporaryFileWrapper[bytes]":
        return tempfile.NamedTemporaryFile(prefix="datarich-", suffix=".stale")

    @cached_property
    def _newest(self) -> int:
        return max((self.root / name).stat().st_mtime_ns for name in self.stale)

    def begin(self) -> None:
        """Lock the folder until this process ends, clear out leftovers and record the plan."""
        self.plan_file.parent.mkdir(parents=True, exist_ok=True)
        lock = os.open(self.plan_file.with_name("lock"), os.O_CREAT | os.O_RDWR, 0o666)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise DatarichError(
                f"another run is using {self.root}; wait for it, or choose another outdir"
            ) from None
        for name in self.stale:
            (self.root / name).unlink(missing_ok=True)
        for folder in {"cache", *(name.partition("/")[0] for name in self.published)}:
            for partial in (self.root / folder).rglob(f".*{SUFFIX}"):
                partial.unlink(missing_ok=True)
        write_text(self.plan_file, self.plan.to_json())
