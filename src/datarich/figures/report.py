"""The pipeline's report: claims, figures, departures from the text and provenance."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from markdown_it import MarkdownIt

from datarich.plotting.page import fill, image_source
from datarich.studies.summaries.claims import NO_VERDICT
from datarich.studies.summaries.readings import VERDICTS


def _title(name: str) -> str:
    """Such as "Figure 4.H.1" for figure_4_H_1, and "Remark 2.3" for theorem_remark_2_3."""
    kind, _, number = name.partition("_")
    if kind == "figure":
        return f"Figure {number.replace('_', '.')}"
    if kind != "theorem":
        return name
    words = (name if number[0].isdigit() else number).replace("_", " ")
    words = re.sub(r"(?<=\d) (?=\d)", ".", words)
    return re.sub(r"(?<=\d) (?=[a-z])", ": the ", words).capitalize()


def _counts(path: Path) -> dict[str, int]:
    table = pd.read_csv(path)
    cells = table[table["statistic"] != "exponent"]
    return {"trials": (cells["trials"] + cells["failed"]).max(), "failed": cells["failed"].max()}


def _section(markdown: str) -> str:
    """A page of the manual as HTML, with its headings one level down."""
    parser = MarkdownIt("js-default")
    tokens = parser.parse(markdown)
    for token in tokens:
        if token.type.startswith("heading"):
            token.tag = f"h{int(token.tag[1]) + 1}"
    return parser.renderer.render(tokens, parser.options, {})


def _chapters(claims: pd.DataFrame) -> dict[str, Any]:
    """Each chapter's counts of verdicts, and its claims that are not reproduced at full scale."""
    chapters = {}
    for chapter, rows in claims.groupby(claims["id"].str.extract(r"(\d)")[0]):
        chapters[str(chapter)] = {
            "verdicts": rows["verdict"].value_counts().to_dict(),
            "overall": rows["overall"].value_counts().to_dict(),
            "doubted": rows[~rows["overall"].isin(["", "reproduced"])].to_dict("records"),
        }
    return chapters


def render(
    figures: Mapping[str, Mapping[str, Path]],
    claims: pd.DataFrame,
    reference: Sequence[Mapping[str, str]],
    pages: Mapping[str, str],
    provenance: Mapping[str, Any],
) -> str:
    """`reference` has the full-scale rows of such claims as this run repeats, and `pages` are
    the manual's findings and departures.
    """
    claims = claims.reset_index(drop=True)
    columns = {"full_scale": "measured", "overall": "overall", "reason": "reason"}
    for name, column in columns.items():
        claims[name] = claims["id"].map({row["id"]: row[column] for row in reference})
    claims = claims.astype(object).fillna("")
    return fill(
        __package__,
        "report.html",
        claims=claims.to_dict("records"),
        chapters=_chapters(claims),
        changed=int((claims["verdict"] == NO_VERDICT).sum()),
        overall=VERDICTS if reference else (),
        findings=_section(pages["findings"]),
        figures={
            name: {
                "title": _title(name),
                "caption": figure["caption"].read_text("utf-8"),
                "image": image_source(figure["image"].read_bytes(), "png"),
                **_counts(figure["table"]),
            }
            for name, figure in figures.items()
        },
        departures=_section(pages["departures"]),
        provenance=provenance,
        config=json.dumps(provenance["config"], indent=1),
    )
