"""The default on ordinary designs, judged by the error of fixed effects on the same ones.

    python -m benchmarks.scoreboards.ordinary [FIRST LAST]

A design's yardstick is the spread of the errors of fixed effects over further draws of it. The
default is wrong if it is off by 4 yardsticks, and wide if its interval is 3 times what that needs.
"""

import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import datarich as dr
from benchmarks.scoreboards.designs import Design

_DRAWS = 20
_WRONG = 4
_WIDE = 3


@dataclass(frozen=True)
class Score:
    """The `error` and the standard error that the interval's `width` implies are in yardsticks."""

    design: str
    verdict: str
    error: float = np.nan
    width: float = np.nan
    covers: float = np.nan
    note: str = ""


def fixed_effects(frame: pd.DataFrame, arms: bool) -> float:
    """By weighted least squares, with each group's own period effects and slopes on the trait."""
    periods = pd.get_dummies(frame["t"]).to_numpy(float)
    treatments = [frame["a"] == 1, frame["a"] == 2] if arms else [frame["a"]]
    by_period = [periods * frame[[name]].to_numpy() for name in ("g", "z")]
    table = pd.DataFrame(
        np.column_stack([frame["y"], *treatments, frame["x"], periods, *by_period])
    )
    table -= table.groupby(frame["i"].to_numpy()).transform("mean")
    table = table.to_numpy(float) * np.sqrt(frame[["w"]].to_numpy())
    return np.linalg.lstsq(table[:, 1:], table[:, 0], rcond=1e-9)[0][0]


def _answer(design: Design, panel: dr.Panel) -> pd.Series:
    if design.door == "counterfactuals":
        return dr.fit_dynamic_panel(panel).effects(1, 0, "overall").iloc[0]
    fit = dr.treatment_effects(panel)
    if panel.arm_names:
        return fit.table("arm").loc["1"]
    return fit.table("overall", "att" if design.outcome == "count" else None).iloc[0]


def score(number: int) -> Score:
    design = Design.numbered(number)
    rng = np.random.default_rng([number, 1])
    draws = (design.draw(rng) for _ in range(_DRAWS))
    errors = [fixed_effects(frame, "control" in roles) - truth for frame, roles, truth in draws]
    yardstick = np.std(errors, ddof=1)
    frame, roles, truth = design.draw(rng)
    try:
        row = _answer(design, dr.Panel.from_frame(frame, **roles))
    except dr.DatarichError as error:
        return Score(str(design), "refused", note=str(error))
    error = abs(row["estimate"] - truth) / yardstick
    width = (row["upper"] - row["lower"]) / (2 * 1.96 * yardstick)
    faults = {
        "refused": np.isnan(error),
        "wrong": error > _WRONG,
        "no interval": np.isnan(width),
        "wide": width > _WIDE,
    }
    verdict = next((name for name, holds in faults.items() if holds), "right")
    covers = np.nan if np.isnan(width) else float(row["lower"] <= truth <= row["upper"])
    return Score(str(design), verdict, error, width, covers, row["note"])


def main(first: int = 0, last: int = 420) -> None:
    with threadpool_limits(1):
        scores = pd.DataFrame(map(score, range(first, last)), range(first, last))
    for number, row in scores.query("verdict != 'right'").iterrows():
        sizes = f"off by {row.error:.1f}, {row.width:.1f} as wide"
        print(f"{number} {row.verdict}: {row.design}: {sizes}. {row.note[:80]}")
    print(scores["verdict"].value_counts(normalize=True).round(3).to_dict())
    print(f"coverage {scores['covers'].mean():.3f}, greatest error {scores['error'].max():.1f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
