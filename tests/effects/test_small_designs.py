"""Designs with few controls, clusters or units, which plain methods answer."""

import numpy as np
import pandas as pd
import pytest

import datarich as dr
from benchmarks import packaged


def draw(rng, starts, covariates=0, clusters=None):
    """Real outcomes of some states, and an effect of 1."""
    y = packaged.real("driving", "state", "totfatrte")[:, -12:]
    y = y[rng.choice(len(y), len(starts), replace=False)]
    a = np.arange(12) >= np.array(starts)[:, None]
    x = {f"x{k}": rng.normal(size=a.shape) for k in range(covariates)}
    return dr.Panel(y + a + sum(x.values()), a, covariates=x or None, clusters=clusters)


@pytest.mark.parametrize(
    "design",
    [
        {"starts": [8] * 4 + [99] * 4},
        {"starts": [8] * 10 + [99] * 2},
        {"starts": [4, 6, 8, 10] * 3},
        pytest.param({"starts": [8] * 20 + [99] * 20, "covariates": 10}, marks=pytest.mark.long),
        {"starts": [8] * 18 + [99] * 18, "clusters": np.arange(36) % 6},
    ],
)
def test_they_are_answered_with_intervals_that_cover(design):
    panels = (draw(np.random.default_rng(seed), **design) for seed in range(80))
    rows = pd.concat(dr.treatment_effects(panel).table("overall") for panel in panels)
    assert rows["se"].notna().all()
    assert ((rows["lower"] < 1) & (rows["upper"] > 1)).mean() >= 0.9
    assert np.mean(((rows["estimate"] - 1) / rows["se"]) ** 2) > 0.5


def test_where_all_adopt_the_note_says_which_cells_are_averaged():
    fit = dr.treatment_effects(draw(np.random.default_rng(0), [4, 6, 8, 10] * 3))
    assert "averages the 36 of the 60 treated cells" in fit.table("overall")["note"].item()
    assert "leave out the treated cells of 10, 11" in repr(fit)


def test_one_control_gives_the_difference_in_differences_and_no_interval():
    panel = draw(np.random.default_rng(0), [8, 99])
    gaps = panel.outcomes[0] - panel.outcomes[1]
    row = dr.treatment_effects(panel).table("overall").iloc[0]
    assert row["estimate"] == pytest.approx(gaps[8:].mean() - gaps[:8].mean())
    assert np.isnan(row["se"])
    assert "too few for a standard error" in row["note"]


def test_the_rows_of_repeated_cross_sections_carry_the_error():
    rng = np.random.default_rng(0)
    group, wave = rng.integers(2, size=(2, 500))
    y = rng.normal(size=500) * (1 + group) + group * wave
    frame = pd.DataFrame({"g": group, "t": wave, "a": group * wave, "y": y})
    roles = {"unit": "g", "measurement": "t", "treatment": "a", "outcome": "y"}
    panel = dr.Panel.from_frame(frame, **roles, average_rows=True)
    row = dr.treatment_effects(panel).table("overall").iloc[0]
    cells = frame.groupby(["g", "t"])["y"]
    assert row["estimate"] == pytest.approx(cells.mean() @ [1, -1, -1, 1])
    assert row["se"] == pytest.approx(np.sqrt((cells.sem() ** 2).sum()))
