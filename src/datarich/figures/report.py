"""The pipeline's report: claims, figures, departures from the text and provenance."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from markdown_it import MarkdownIt

from datarich.plotting.page import fill, image_source
from datarich.studies.summaries.readings import KINDS, kind_of


def _title(name: str) -> str:
    """Such as "Figure 4.H.1" for figure_4_H_1, and "Remark 2.3" for theorem_remark_2_3."""
    kind, _, number = name.partition("_")
    if kind == "figure":
        return f"Figure {number.replace('_', '.')}"
    if kind != "theorem":
        return name
    return re.sub(
        r"(?<=\d) (?=\d)", ".", (name if number[0].isdigit() else number).replace("_", " ")
    ).capitalize()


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
    """Each chapter's counts of verdicts, and its claims that do not hold under every reading."""
    chapters = {}
    for chapter, rows in claims.groupby(claims["id"].str.extract(r"(\d)")[0]):
        doubted = rows[~rows["overall"].isin(["", "holds under all"])]
        chapters[str(chapter)] = {
            "verdicts": rows["verdict"].value_counts().to_dict(),
            "readings": rows["overall"].map(kind_of).value_counts().to_dict(),
            "doubted": doubted.to_dict("records"),
        }
    return chapters


def render(
    figures: Mapping[str, Mapping[str, Path]],
    claims: pd.DataFrame,
    reference: Sequence[Mapping[str, str]],
    departures: str,
    provenance: Mapping[str, Any],
) -> str:
    """`reference` has the full-scale rows of such claims as this run repeats."""
    claims = claims.reset_index(drop=True)
    for name, column in (("full_scale", "verdict"), ("overall", "overall")):
        claims[name] = claims["id"].map({row["id"]: row[column] for row in reference})
    claims = claims.astype(object).fillna("")
    return fill(
        __package__,
        "report.html",
        claims=claims.to_dict("records"),
        chapters=_chapters(claims),
        kinds=KINDS if reference else (),
        figures={
            name: {
                "title": _title(name),
                "caption": figure["caption"].read_text("utf-8"),
                "image": image_source(figure["image"].read_bytes(), "png"),
                **_counts(figure["table"]),
            }
            for name, figure in figures.items()
        },
        departures=_section(departures),
        provenance=provenance,
        config=json.dumps(provenance["config"], indent=1),
    )
