"""Whether a run agrees with the reference run, within Monte Carlo error.

Every row of every table is tested. The threshold is Bonferroni's, so that two correct runs with
different seeds disagree anywhere at most 1% of the time.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

from datarich.core.arrays import Array
from datarich.core.errors import InputError, listing
from datarich.studies.reference import design
from datarich.studies.summaries.rows import MEASURED

EXTENSIONS_FILE = "provenance_extensions.json"
FALSE_ALARMS = 0.01


def _location(run: pd.DataFrame, reference: pd.DataFrame) -> Array:
    """A t test. A short run's own error is unreliable, so it may only widen the reference's."""
    scaled = reference["mc_se"] * np.sqrt(reference["trials"] / run["trials"])
    se = np.hypot(np.fmax(scaled, run["mc_se"]), reference["mc_se"])
    # Tables hold six digits.
    se = np.maximum(se, 1e-5 * np.abs(reference["value"]) + 1e-300)
    return 2 * stats.t.sf(np.abs(run["value"] - reference["value"]) / se, reference["trials"] - 1)


def _share(run: pd.DataFrame, reference: pd.DataFrame) -> Array:
    """Fisher's exact test."""
    ours, theirs = ((side["value"] * side["trials"]).round() for side in (run, reference))
    drawn = stats.hypergeom(run["trials"] + reference["trials"], ours + theirs, run["trials"])
    return 2 * np.minimum(drawn.cdf(ours), drawn.sf(ours - 1))


def _spread(run: pd.DataFrame, reference: pd.DataFrame) -> Array:
    """An F test, with fewer degrees of freedom where either side shows heavy tails."""
    shares = [(s["value"] / s["mc_se"]) ** 2 / (2 * s["trials"]) for s in (run, reference)]
    share = np.minimum(np.minimum(*shares), 1)
    ratio = stats.f(share * (run["trials"] - 1), share * (reference["trials"] - 1))
    observed = (run["value"] / reference["value"]) ** 2
    return 2 * np.minimum(ratio.cdf(observed), ratio.sf(observed))


def _exact(run: pd.DataFrame, reference: pd.DataFrame) -> Array:
    return np.isclose(run["value"], reference["value"], rtol=1e-4, atol=0).astype(float)


_TESTS = {"mean": _location, "exponent": _location, "share": _share, "sd": _spread, "exact": _exact}


def compare_tables(run: pd.DataFrame, reference: pd.DataFrame) -> pd.DataFrame:
    """Each comparable row with its p-value. A row or a value that one side lacks gets 0."""
    labels = [name for name in reference if name not in MEASURED]
    if set(run) != set(reference):
        raise InputError(f"the columns {listing(run)} are not the reference's")
    both = pd.concat([run, reference], keys=["run", "reference"])
    both = both[both["statistic"] != "descriptive"]
    both.index = [
        both.index.get_level_values(0),
        [
            ", ".join(f"{name}={value}" for name, value in row.items() if pd.notna(value))
            for row in both[labels].convert_dtypes().to_dict("records")
        ],
    ]
    side = both.index.get_level_values(0)
    run, reference = (both[side == name].droplevel(0) for name in ("run", "reference"))
    run, reference = run.align(reference, axis=0)
    p_value = pd.Series(0.0, index=run.index)
    for statistic, test in _TESTS.items():
        rows = (reference["statistic"] == statistic) & (run["trials"] > 0)
        p_value[rows] = np.nan_to_num(test(run[rows], reference[rows])).clip(max=1)
    # Leaving out failed fits can hide a fault, so their counts are compared too.
    failures = [
        pd.DataFrame({"trials": total, "value": side["failed"] / total})[run["failed"] > 0]
        for side in (run, reference)
        for total in [side["trials"] + side["failed"]]
    ]
    failing = failures[0].index
    p_value[failing] = np.minimum(p_value[failing], np.nan_to_num(_share(*failures)))
    columns = {"run": run["value"], "reference": reference["value"], "p_value": p_value}
    return pd.DataFrame(columns).rename_axis("row").reset_index()


def _compare_target(outdir: Path, reference: Path, record: str, key: str) -> list[pd.DataFrame]:
    """The figures that are listed under `key` in the provenance file `record`."""
    ours, theirs = (json.loads((f / record).read_bytes())["config"] for f in (outdir, reference))
    if ours["scale"] == "smoke":
        raise InputError("scale=smoke has other grids than the reference; verify quick or thesis")
    parts = []
    for figure in ours[key]:
        wanted = design(theirs, figure)
        used = design(ours, figure)
        changed = [name for name in wanted | used if wanted.get(name) != used.get(name)]
        if changed:
            raise InputError(f"the run and the reference differ in {listing(changed)}")
        tables = (pd.read_csv(f / "tables" / f"{figure}.csv") for f in (outdir, reference))
        parts.append(compare_tables(*tables).assign(table=figure))
    return parts


def compare_runs(outdir: Path, reference: Path, extensions: bool = False) -> pd.DataFrame:
    """The rows of the run's figures, and of the `extensions`, with a `mismatch` column."""
    parts = _compare_target(outdir, reference, "provenance.json", "run")
    if extensions:
        parts += _compare_target(outdir, reference, EXTENSIONS_FILE, "extensions")
    rows = pd.concat(parts, ignore_index=True)
    return rows.assign(mismatch=rows["p_value"] < FALSE_ALARMS / len(rows))


def describe(comparison: pd.DataFrame) -> str:
    """A line for each table, the worst mismatches, and the verdict."""
    tables = comparison.groupby("table", sort=False).agg(
        rows=("row", "size"), mismatches=("mismatch", "sum"), least_p_value=("p_value", "min")
    )
    lines = [tables.reset_index().to_string(index=False, float_format="{:.2g}".format), ""]
    wrong = comparison[comparison["mismatch"]].sort_values("p_value")
    if len(wrong):
        shown = wrong[["table", "row", "run", "reference", "p_value"]].head(20)
        lines += [shown.to_string(index=False, float_format="{:.4g}".format), ""]
    verdict = f"MISMATCH: {len(wrong)} of" if len(wrong) else "VERIFIED: none of"
    threshold = FALSE_ALARMS / len(comparison)
    return "\n".join(
        [
            *lines,
            f"{verdict} {len(comparison)} rows differ from the reference (p < {threshold:.1g})",
        ]
    )
