"""Recognising results in a folder that has no record of them, as release 0.1 left its folders."""

import json
from pathlib import Path

from datarich.core.hashes import file_digest

_STYLE = b".reproduced { color: #00684c"  # in every report's head
_AVERAGES = ("by_measurement.csv", "by_unit.csv", "overall.csv")
# For each command, words that only its report has, and its other files.
_REPORTS = {
    "reproduce": (b"<h2>Provenance</h2>", ("claims.csv", "provenance.json")),
    "effects": (b"<h2>Treatment pattern</h2>", (*_AVERAGES, "by_event_time.csv")),
    "counterfactuals": (
        b"counterfactual paths</h2>",
        (*_AVERAGES, "what_if.csv", "parameters.csv"),
    ),
    "family": (_STYLE, ("parameters.csv", "edges.csv")),
}
_PUBLISHED = ("figures/*", "tables/*", "sweeps/*/*", "analyses/*/*/*", "*.*")
_CACHED = ("figures/*/*", "tables/*/*", "trials/*", "analyses/*/*", "reports/*/*")
_SWEEP = ("plot.pdf", "plot.png", "summary.csv", "trials.parquet")
# A report is written within moments of its tables, so a table this much newer has been edited.
_SECONDS_APART = 10


def recognise(root: Path) -> dict[str, str]:
    """Each result under `root`, with the command that wrote it."""
    command, files = _beside_report(root)
    found = {} if command == "reproduce" else dict.fromkeys(files, command)
    cached = [path for pattern in _CACHED for path in (root / "cache").glob(pattern)]
    found |= dict.fromkeys(_copies(root, cached) if cached else _by_layout(root), "reproduce")
    return {path.relative_to(root).as_posix(): by for path, by in found.items() if path.is_file()}


def _beside_report(folder: Path) -> tuple[str, list[Path]]:
    """The command whose report is in the folder, and its files."""
    report = folder / "report.html"
    page = report.read_bytes() if report.is_file() else b""
    if _STYLE not in page:
        return "", []
    command, names = next((c, names) for c, (words, names) in _REPORTS.items() if words in page)
    latest = report.stat().st_mtime + _SECONDS_APART
    tables = [folder / name for name in names if (folder / name).is_file()]
    return command, [report, *(path for path in tables if path.stat().st_mtime <= latest)]


def _copies(root: Path, cached: list[Path]) -> list[Path]:
    """The pipeline's results are copies of files in its cache."""
    present = [path for pattern in _PUBLISHED for path in root.glob(pattern) if path.is_file()]
    sizes = {path.stat().st_size for path in present} & {path.stat().st_size for path in cached}
    known = {file_digest(p) for p in cached if p.is_file() and p.stat().st_size in sizes}
    return [p for p in present if p.stat().st_size in sizes and file_digest(p) in known]


def _by_layout(root: Path) -> list[Path]:
    """The pipeline's results when its cache has been deleted."""
    command, files = _beside_report(root)
    files = files if command == "reproduce" else []
    if root / "provenance.json" in files:
        config = json.loads((root / "provenance.json").read_bytes())["config"]
        for name in (*config["run"], *config["extensions"]):
            files += [root / "figures" / f"{name}.{suffix}" for suffix in ("pdf", "png")]
            files.append(root / "tables" / f"{name}.csv")
    for folder in root.glob("sweeps/*/"):
        if all((folder / name).is_file() for name in _SWEEP):
            files += [folder / name for name in _SWEEP]
    for folder in root.glob("analyses/*/*/"):
        files += _beside_report(folder)[1]
    return files
