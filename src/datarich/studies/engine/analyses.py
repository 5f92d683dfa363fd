"""Planning the analyses of users' files that a config lists: a job for each outcome."""

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from datarich.core.errors import ConfigError
from datarich.core.seeds import digest
from datarich.studies.engine import keys
from datarich.studies.engine.plan import Analysis, Step

MODULE = "datarich.commands.effects"


def _listed(value: Any) -> list[str]:
    return [str(item) for item in (value if isinstance(value, list) else [value])]


def plan_analyses(config: Mapping[str, Any], environment: str, pages: str) -> dict[str, Analysis]:
    """By "name/outcome". The key covers the file's contents, so new data are analysed again."""
    analyses: dict[str, Analysis] = {}
    for name, entry in config.get("analyses", {}).items():
        path = Path(entry["file"]).expanduser()
        try:
            with path.open("rb") as file:
                contents = hashlib.file_digest(file, "sha256").hexdigest()
        except OSError as error:
            raise ConfigError(f"analyses.{name}.file", f"{path}: {error.strerror}") from None
        lists = {role: _listed(entry.get(role, [])) for role in ("unit", "covariates")}
        for outcome in _listed(entry["outcome"]):
            options = {**entry, **lists, "file": str(path), "outcome": outcome}
            folder = f"{name}/" + re.sub(r"[^\w-]", "_", outcome)[:80]
            if folder.casefold() in map(str.casefold, analyses):
                raise ConfigError(f"analyses.{name}.outcome", f"two share the folder {folder}")
            key = digest(options, contents, keys.code_key(MODULE), environment, pages)[:12]
            step = Step(f"{name}-{key}", MODULE, keys.source_key(MODULE), options)
            # A packed file holds far more cells for its size than text does.
            packed = path.suffix.lower() not in (".csv", ".tsv", ".txt")
            memory = 1000 + path.stat().st_size * (50 if packed else 15) // 10**6
            analyses[folder] = Analysis(step, memory)
    return analyses
