"""The reference run's tables in verdicts.md, which `python -m docs.verdict_tables` writes."""

import re
from pathlib import Path

import pandas as pd

from datarich.studies.reference import FOLDER, OURS

PAGE = Path(__file__).with_name("verdicts.md")
_HEAD = "| Claim | The thesis says | We measure | Holds, differs, unsure | Verdict |\n"
_BY_READING = "| Reading | Frobenius norm | Maximum norm | Nuclear norm |\n"
_WORDS = {"reproduced": "holds", "differs": "differs", "inconclusive": "unsure"}


def _table(head: str, rows: list[list[str]]) -> str:
    lines = (f"| {' | '.join(row)} |\n" for row in rows)
    return head + "|---" * len(rows[0]) + "|\n" + "".join(lines)


def _measured(claim: pd.Series) -> str:
    quantity = re.search(r"Measure: (.*?); accepted", claim["claim"])
    ends = re.search(r"run from (\S+) to (\S+);", claim["claim"])
    assert quantity
    values = map(float, ends.groups()) if ends else [claim["measured"]]
    digits = 3 if "coverage" in quantity[1] else 2
    return f"{quantity[1]}: " + " to ".join(dict.fromkeys(f"{v:z.{digits}f}" for v in values))


def _claims(readings: pd.DataFrame, chapter: str) -> str:
    claims = pd.read_csv(FOLDER / "claims.csv", index_col="id")
    counting = readings[~(readings["suggested_by_result"] | readings["erratum"])]
    rows = []
    for name, own in counting[counting["id"].str[0] == chapter].groupby("id", sort=False):
        counts = ", ".join(str((own["verdict"] == verdict).sum()) for verdict in _WORDS)
        claim = claims.loc[name]
        first = own.iloc[0]
        figure = f" ({first['figure'][7:].replace('_', '.')})" * (chapter == "4")
        said = first["statement"] + figure
        rows.append([said, claim["thesis"], _measured(claim), counts, first["overall"]])
    return _table(_HEAD, rows)


def _rates(readings: pd.DataFrame) -> str:
    rates = readings[readings["id"].str.fullmatch(r"2.*-n") & ~readings["suggested_by_result"]]
    rows = []
    for name, own in rates.groupby("reading", sort=False):
        found = {
            r.id.split("-")[1]: f"{r.measured:z.2f}, {_WORDS[r.verdict]}" for r in own.itertuples()
        }
        cells = [found.get(norm, "") for norm in ("frobenius", "max", "nuclear")]
        rows.append([OURS if name == OURS else f"`{name}`", *cells])
    return _table(_BY_READING, rows)


def page() -> str:
    """With each of its tables made anew."""
    readings = pd.read_csv(FOLDER / "sensitivity.csv")
    tables = iter([_claims(readings, "2"), _rates(readings), *(_claims(readings, c) for c in "34")])
    heads = "|".join(map(re.escape, (_HEAD, _BY_READING)))
    return re.sub(rf"({heads})(\|.*\n)*", lambda _: next(tables), PAGE.read_text("utf-8"))


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
