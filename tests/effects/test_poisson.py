"""Poisson fixed effects, held to pyfixest."""

import warnings

import numpy as np
import pandas as pd
import pyfixest
import pytest

import datarich as dr
from datarich.cli import main
from datarich.studies.estimators import att_of_panel

METHOD = "poisson-fixed-effects"
ROLES = {"unit": "i", "measurement": "t", "treatment": "a", "outcome": "y"}


def counts(design):
    rng = np.random.default_rng(0)
    i, t = np.indices((40, 9)).reshape(2, -1)
    a = {
        "staggered": t >= np.resize([4, 6, 99], 40)[i],
        "switching": rng.random(len(i)) < 0.4,
        "doses": rng.normal(size=len(i)),
    }[design]
    x, n = rng.normal(size=len(i)), rng.uniform(1, 5, len(i))
    means = n * np.exp(rng.normal(size=40)[i] + t / 9 + 0.3 * a + 0.2 * x)
    y = rng.negative_binomial(3, 3 / (3 + means)) * (i != 7)
    frame = pd.DataFrame({"i": i, "t": t, "a": 1.0 * a, "y": y, "x": x, "n": n, "c": i // 2})
    return frame.assign(g=i // 2 % 2, log_n=np.log(n), w=1.0 + i % 3).sample(
        frac=0.95, random_state=0
    )


@pytest.mark.parametrize("design", ["staggered", "switching", "doses"])
@pytest.mark.parametrize(
    ("options", "formula", "more"),
    [
        ({}, "y ~ a | i + t", {}),
        ({"covariates": "x", "exposure": "n"}, "y ~ a + x | i + t", {"offset": "log_n"}),
        ({"group": "g", "cluster": "c", "weights": "w"}, "y ~ a | i + g^t", {"weights": "w"}),
    ],
)
def test_the_log_ratio_and_its_error(design, options, formula, more):
    frame = counts(design)
    fit = dr.treatment_effects(dr.Panel.from_frame(frame, **ROLES, **options), method=METHOD)
    with warnings.catch_warnings(action="ignore"):
        clustered = {"CRV1": options.get("cluster", "i")}
        peer = pyfixest.fepois(formula, frame, clustered, ssc=pyfixest.ssc(k_adj=False), **more)
    row = fit.table("overall").iloc[0]
    assert [row["log_ratio"], row["log_ratio_se"]] == pytest.approx(
        [peer.coef()["a"], peer.se()["a"]], rel=1e-3
    )
    if design != "doses":
        share = fit.table("overall", scale="relative")["estimate"].item()
        assert share == pytest.approx(np.expm1(row["log_ratio"]))


@pytest.mark.long
def test_it_has_the_command_the_report_the_backtest_and_sweeps(tmp_path):
    frame = counts("staggered")
    frame.to_csv(tmp_path / "a.csv")
    roles = [f"--{role}={column}" for role, column in ROLES.items()]
    more = "--method", METHOD, "--exposure", "n", "--backtest", "--out", str(tmp_path / "out")
    assert main(["effects", str(tmp_path / "a.csv"), *roles, *more]) == 0
    assert "Wooldridge, J. M. (1999)" in (tmp_path / "out" / "report.html").read_text()
    backtest = pd.read_csv(tmp_path / "out" / "backtest.csv", index_col="method")
    assert backtest.loc[METHOD, "coverage"] > 0.8
    assert att_of_panel(dr.Panel.from_frame(frame, **ROLES), METHOD)["se"].item() > 0
