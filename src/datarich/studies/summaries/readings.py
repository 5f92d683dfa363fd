"""A claim's overall verdict, from those under each reading of what the thesis leaves open.

reproduced                     it holds under some reading, and differs under none
differs                        it differs under every reading
not decidable from the text    the readings disagree, or none has the trials to tell

A reading that a result suggested, or an erratum, is shown and does not count.
"""

from collections.abc import Collection, Mapping

import pandas as pd

from datarich.core.words import counted, in_a_row
from datarich.studies.reference import OURS
from datarich.studies.summaries.claims import NO_VERDICT

COLUMNS = ["id", "figure", "statement", "reading", "choice", "measured", "mc_se", "verdict"]
UNDECIDABLE = "not decidable from the text"
VERDICTS = ("reproduced", "differs", UNDECIDABLE)


def _choices(rows: pd.DataFrame) -> str:
    return "; ".join(rows["choice"].unique())


def _overall(rows: pd.DataFrame) -> tuple[str, str]:
    """The verdict, and its reason."""
    verdicts = set(rows["verdict"])
    others = rows[rows["reading"] != OURS]
    tried = "our reading"
    if len(others):
        tried += f", and under {counted(len(others), 'other')} ({_choices(others)})"
    if NO_VERDICT in verdicts:
        return NO_VERDICT, "The experiment was changed, and is not the thesis's."
    if verdicts == {"differs"}:
        return "differs", f"It differs under {tried}."
    if verdicts == {"reproduced"}:
        return "reproduced", f"It holds under {tried}."
    if verdicts == {"inconclusive"}:
        return UNDECIDABLE, f"The trials are too few to tell, under {tried}."
    ours = rows.loc[rows["reading"] == OURS, "verdict"].item()
    state = {"reproduced": "holds", "differs": "differs", "inconclusive": "is undecided"}
    changes = [
        f"{state[verdict]} under {counted(len(group), 'other')} ({_choices(group)})"
        for verdict, group in others[others["verdict"] != ours].groupby("verdict")
    ]
    reason = f"It {state[ours]} under our reading, but {in_a_row(changes)}."
    return UNDECIDABLE if "differs" in verdicts else "reproduced", reason


def _judged(rows: pd.DataFrame) -> pd.DataFrame:
    figure = rows["figure"].iloc[0]
    counting = rows[~(rows["suggested_by_result"] | rows["erratum"])]
    overall, reason = _overall(counting)
    afterwards = rows[rows["suggested_by_result"] & (rows["verdict"] == "reproduced")]
    if len(afterwards) and "reproduced" not in set(counting["verdict"]):
        reason += f" It holds under a reading of {_choices(afterwards)} that the result suggested."
    return rows.assign(figure=figure, overall=overall, readings=len(counting), reason=reason)


def sensitivity(
    claims: Mapping[str, pd.DataFrame],
    choices: Mapping[str, str],
    suggested: Collection[str],
    errata: Collection[str],
) -> pd.DataFrame:
    """A row for each claim under each reading that bears on it.

    `claims` has those of each reading, and of `OURS`. Each row has its claim's `overall` verdict,
    the number of `readings` that count, and the `reason`.
    """
    parts = [
        table.assign(reading=name, choice=choices.get(name, "")) for name, table in claims.items()
    ]
    rows = pd.concat(parts, ignore_index=True)[COLUMNS]
    rows["suggested_by_result"] = rows["reading"].isin(suggested)
    rows["erratum"] = rows["reading"].isin(errata)
    return pd.concat(_judged(claim) for _, claim in rows.groupby("id", sort=False))
