"""Repeated cross-sections, against least squares on their rows."""

import numpy as np
import pandas as pd
import pytest

import datarich as dr

ROLES = {"unit": "g", "measurement": "t", "treatment": "a", "outcome": "y", "average_rows": True}


def people(groups, periods, seed=0):
    rng = np.random.default_rng(seed)
    g, t, _ = np.indices((groups, periods, 200)).reshape(3, -1)
    a = (g == 0) & (t >= periods // 2)
    x = rng.normal(size=len(g)) + 0.5 * a
    y = 0.3 * a + x + g + t + rng.normal(size=len(g))
    return pd.DataFrame({"g": g, "t": t, "a": a, "x": x, "y": y})


def fit(frame, **roles):
    return dr.treatment_effects(dr.Panel.from_frame(frame, **ROLES, **roles))


def least_squares(frame, terms):
    """The slope on the treatment, and its usual error."""
    x = pd.get_dummies(frame[["a", *terms, "g", "t"]], columns=["g", "t"]).to_numpy(float)
    solver = np.linalg.pinv(x)
    residuals = frame["y"] - x @ (solver @ frame["y"])
    return solver[0] @ frame["y"], residuals.std() * np.linalg.norm(solver[0])


@pytest.mark.parametrize(("groups", "periods"), [(2, 2), (2, 6), (3, 6)])
def test_peoples_covariates_adjust_the_rows(groups, periods):
    frame = people(groups, periods)
    found = fit(frame, covariates=["x"])
    row = found.table("overall").iloc[0]
    estimate, se = least_squares(frame, ["x"])
    assert row["estimate"] == pytest.approx(estimate, abs=0.1 * se)
    assert row["se"] == pytest.approx(se, rel=0.1)
    assert "the rows were adjusted for x" in found.methods()


def test_a_cells_covariate_that_barely_differs_between_its_rows_keeps_the_cells_slope():
    frame = people(12, 6)
    rng = np.random.default_rng(1)
    z = rng.normal(size=(12, 6))[frame["g"], frame["t"]] + frame["a"]
    frame = frame.assign(y=frame["y"] + 2 * z, z=z + rng.normal(0, 0.05, len(z)))
    row = fit(frame, covariates=["x", "z"]).table("overall").iloc[0]
    assert row["estimate"] == pytest.approx(0.3, abs=0.2)


@pytest.mark.parametrize("shared", [False, True])
def test_sampling_units_within_cells_widen_the_error(shared):
    """Those that are `shared` hold people of both groups."""
    rows = []
    for seed in range(40):
        frame = people(2, 2, seed)
        place = frame.index // 10 % 20 + 20 * frame["t"] + 40 * frame["g"] * (not shared)
        shocks = np.random.default_rng(seed).normal(size=(80, 2))[place, frame["g"]]
        frame = frame.assign(y=frame["y"] + shocks, place=place)
        rows.append(fit(frame, covariates=["x"], cluster="place").table("overall").iloc[0])
    table = pd.DataFrame(rows)
    assert table["se"].mean() == pytest.approx(table["estimate"].std(), rel=0.3)


def test_shocks_to_whole_groups_are_not_left_out_of_the_error():
    frame = people(4, 8)
    shocks = np.random.default_rng(1).normal(size=(4, 8))[frame["g"], frame["t"]]
    quiet, shaken = (fit(frame.assign(y=frame["y"] + size * shocks)) for size in (0, 1))
    assert quiet.specification.errors_from_rows
    assert shaken.table("overall")["se"].item() > 3 * quiet.table("overall")["se"].item()
