"""The default on real studies, beside the estimate of the method that suits each.

    DATARICH_DATA=FOLDER python -m benchmarks.scoreboards.studies

The folder has the data, which are not ours to distribute, and a table `studies.csv`. That has each
study's `name`, `file` and command's `arguments`, and its `peer`, `peer_estimate` and `peer_se`.
"""

import os
import shlex
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import datarich as dr
from datarich.cli import analysis_of

_APART = 2  # of the larger standard error
_WIDE = 1.5  # times the peer's
_COUNTIES = "--unit county --measurement year"
# Further ones, whose peer is Poisson fixed effects for the log ratio, or a triple difference.
_FURTHER = {
    "tx_clinics_counts": (
        "tx_clinics.csv",
        f"{_COUNTIES} --treatment distance --outcome abortions --exposure women",
        *(-0.2159, 0.0518),
    ),
    "executions_counts": (
        "executions.csv.gz",
        f"{_COUNTIES} --treatment anyexec --outcome murders --exposure pop",
        *(-0.0716, 0.0692),
    ),
    "aca_mortality_counts": (
        "aca_mortality.csv.gz",
        f"{_COUNTIES} --adopted expansion --outcome deaths --exposure pop --cluster state",
        *(0.0035, 0.0127),
    ),
    "gonorrhea_ddd": (
        "gonorrhea_ddd.csv",
        "--unit state age --measurement year --treatment treated --outcome lnr --weights totpop "
        "--cluster state --group state age",
        *(-0.1511, 0.0945),
    ),
}


def studies() -> pd.DataFrame:
    folder = os.environ.get("DATARICH_DATA")
    if not folder:
        return pd.DataFrame()
    table = pd.read_csv(Path(folder, "studies.csv"), index_col="name")
    columns = ["file", "arguments", "peer_estimate", "peer_se"]
    table = pd.concat([table, pd.DataFrame.from_dict(_FURTHER, "index", columns=columns)])
    return table.assign(file=[str(Path(folder, file)) for file in table["file"]])


def score(study: pd.Series) -> pd.Series:
    """The paragraph and the checks are made too, so that a crash in them shows."""
    arguments = ["effects", study["file"], *shlex.split(study["arguments"]), "--out", "."]
    fit = dr.treatment_effects(analysis_of(arguments)[2].panel())
    fit.methods()
    fit.checks()
    row = fit.table("overall").iloc[0]
    if fit.panel.exposure is not None:
        row = row[["log_ratio", "log_ratio_se"]].set_axis(["estimate", "se"])
    distance = abs(row["estimate"] - study["peer_estimate"]) / np.fmax(row["se"], study["peer_se"])
    ratio = row["se"] / study["peer_se"]
    faults = {"no interval": np.isnan(ratio), "apart": distance > _APART, "wide": ratio > _WIDE}
    verdict = next((name for name, holds in faults.items() if holds), "right")
    ours = {"estimate": row["estimate"], "se": row["se"], "ratio": ratio, "verdict": verdict}
    return pd.Series({**study[["peer_estimate", "peer_se"]], **ours})


if __name__ == "__main__":
    if studies().empty:
        sys.exit("set DATARICH_DATA to the folder of the studies")
    with threadpool_limits(1):
        scores = studies().apply(score, axis=1)
    print(scores.to_string(float_format="{:.4g}".format))
    print(
        scores["verdict"].value_counts().to_dict(), f"median ratio {scores['ratio'].median():.2f}"
    )
