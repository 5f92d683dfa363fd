"""Whether a claim's verdict survives each defensible reading of what the thesis leaves open."""

from collections.abc import Mapping

import pandas as pd

from datarich.studies.reference import OURS

COLUMNS = ["id", "figure", "statement", "reading", "choice", "measured", "mc_se", "verdict"]
KINDS = ("holds under all", "depends on a choice", "fails under all", "undecided under some")


def kind_of(overall: str) -> str:
    if overall.startswith("depends"):
        return "depends on a choice"
    return "undecided under some" if overall.endswith("none") else overall


def _overall(rows: pd.DataFrame) -> str:
    """A choice is named if a reading of it contradicts ours or, where ours is undecided, holds."""
    verdicts = set(rows["verdict"])
    if {"reproduced", "differs"} <= verdicts:
        ours = rows.loc[rows["reading"] == OURS, "verdict"].item()
        other = "differs" if ours == "reproduced" else "reproduced"
        return "depends on " + "; ".join(rows.loc[rows["verdict"] == other, "choice"].unique())
    if verdicts == {"reproduced"}:
        return "holds under all"
    if verdicts == {"differs"}:
        return "fails under all"
    if "differs" in verdicts:
        return "holds under none"
    return "fails under none"


def sensitivity(claims: Mapping[str, pd.DataFrame], choices: Mapping[str, str]) -> pd.DataFrame:
    """A row for each claim under each reading that bears on it, with an `overall` verdict.

    `claims` has those of each reading, and of `OURS`. "holds under none" and "fails under none"
    are for claims that are inconclusive under some reading.
    """
    parts = [
        table.assign(reading=name, choice=choices.get(name, "")) for name, table in claims.items()
    ]
    rows = pd.concat(parts, ignore_index=True)[COLUMNS]
    return pd.concat(
        claim.assign(figure=claim["figure"].iloc[0], overall=_overall(claim))
        for _, claim in rows.groupby("id", sort=False)
    )
