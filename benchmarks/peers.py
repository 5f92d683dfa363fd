"""The default estimators beside causaltensor, diff-diff, pyfixest and R's fect.

The Python peers need an older NumPy, so uv runs them in an environment of their own. fect is
included if the `Rscript` on the path has it.
"""

import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import datarich as dr
from benchmarks.timing import Ratio, timed
from datarich.studies.simulations import over_time, staggered, switching

PANELS = 3
FECT_PERIODS = 100  # With more, its cross-validation takes minutes.
PEERS = ["causaltensor==0.1.12", "diff-diff==3.13.0", "pyfixest", "numpy<2"]
DESIGNS = {
    "Switching 300 x 300": (switching, switching.Data("strong", 300, 300)),
    "Staggered 300 x 50": (staggered, staggered.Data(300, 40, 10)),
    "Carry-over 300 x 40": (over_time, over_time.Data("carry-over")),
    "Feedback 300 x 40": (over_time, over_time.Data("feedback")),
}


def ask_peers(panel: dr.Panel) -> dict[str, list[float]]:
    script = Path(__file__).with_name("peer_estimators.py")
    command = [os.environ.get("UV", "uv"), "run", "--quiet", "--isolated", "--no-project"]
    command += [*(f"--with={peer}" for peer in PEERS), "python", str(script), "panel.npy"]
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "panel.npy"), [panel.outcomes, panel.treatments])
        one_thread = os.environ | {"OMP_NUM_THREADS": "1", "PYTHONWARNINGS": "ignore"}
        output = subprocess.check_output(command, cwd=folder, env=one_thread, text=True)
    return json.loads(output.splitlines()[-1])


def ask_fect(panel: dr.Panel) -> dict[str, list[float]]:
    has_fect = shutil.which("Rscript") and not subprocess.call(
        ["Rscript", "-e", "library(fect)"], stderr=subprocess.DEVNULL
    )
    if not has_fect or panel.shape[1] > FECT_PERIODS:
        return {}
    rows = panel.observations()
    frame = pd.DataFrame(
        {"unit": rows.unit, "period": rows.time, "y": rows.outcomes, "a": rows.treatments}
    )
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        frame.to_csv(file.name)
        command = ["Rscript", str(Path(__file__).with_name("peer_fect.R")), file.name]
        one_thread = os.environ | {"OMP_NUM_THREADS": "1"}
        done = subprocess.run(command, env=one_thread, text=True, stdout=subprocess.PIPE)
    # It refuses a panel whose untreated spells are too short to cross-validate.
    return {} if done.returncode else {"fect": list(map(float, done.stdout.split()[-2:]))}


def draw(study: Any, data: Any, seed: int) -> tuple[dr.Panel, float]:
    """A panel and its ATT."""
    rng = np.random.default_rng(seed)
    settings = {name: getattr(data, name) for name in getattr(study, "TRUTH", ())}
    truth = study.draw_truth(rng, **settings) if settings else {}
    sample = study.generate(data, truth, rng)
    effects = truth["treated"] - truth["control"] if truth else sample["effects"]
    return dr.Panel(sample["outcomes"], sample["treatments"]), effects[
        sample["treatments"] == 1
    ].mean()


def run() -> Iterator[Ratio]:
    for design, (study, data) in DESIGNS.items():
        runs: dict[str, list[tuple[float, float]]] = {}
        for seed in range(PANELS):
            panel, att = draw(study, data, seed)
            seconds, table = timed(
                lambda p=panel: dr.treatment_effects(p).table("overall", "att"), 1
            )
            results = {
                "ours": [table["estimate"].item(), seconds],
                **ask_peers(panel),
                **ask_fect(panel),
            }
            for name, (estimate, seconds) in results.items():
                runs.setdefault(name, []).append(((estimate - att) ** 2, seconds))
        means = {name: np.mean(values, axis=0) for name, values in runs.items()}
        partial = [name for name, values in runs.items() if len(values) < PANELS]
        our_error, our_seconds = means.pop("ours")
        for name, (error, seconds) in means.items():
            accuracy = f"RMSE of the ATT {our_error**0.5:.3f} against {error**0.5:.3f}"
            accuracy += ", on those that it does not refuse" * (name in partial)
            yield Ratio(f"{design} / {name}", our_seconds, seconds, accuracy)
