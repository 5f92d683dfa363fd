"""The pipeline's report: claims, figures, departures from the text and provenance."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from markdown_it import MarkdownIt

from datarich.plotting.page import fill, image_source


def _title(name: str) -> str:
    """Such as "Figure 4.H.1" for figure_4_H_1."""
    return name.replace("figure_", "Figure ").replace("_", ".") if name[:7] == "figure_" else name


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


def render(
    outdir: Path,
    figures: Mapping[str, Mapping[str, str]],
    claims: pd.DataFrame,
    departures: str,
    provenance: Mapping[str, Any],
) -> str:
    return fill(
        __package__,
        "report.html",
        claims=claims.fillna("").to_dict("records"),
        verdicts=claims["verdict"].value_counts().to_dict(),
        figures={
            name: {
                "title": _title(name),
                "caption": figure["caption"],
                "image": image_source((outdir / figure["image"]).read_bytes(), "png"),
                **_counts(outdir / figure["table"]),
            }
            for name, figure in figures.items()
        },
        departures=_section(departures),
        provenance=provenance,
        config=json.dumps(provenance["config"], indent=1),
    )
