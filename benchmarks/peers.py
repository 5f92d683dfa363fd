"""The default estimators beside causaltensor and diff-diff.

The peers need an older NumPy, so uv runs them in an environment of their own.
"""

import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import datarich as dr
from benchmarks.timing import Ratio, timed
from datarich.studies.simulations import staggered, switching

PANELS = 3
PEERS = ["causaltensor==0.1.12", "diff-diff==3.13.0", "numpy<2"]
DESIGNS = {
    "Switching 300 x 300": (switching, switching.Data("strong", 300, 300)),
    "Staggered 300 x 50": (staggered, staggered.Data(300, 40, 10)),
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


def run() -> Iterator[Ratio]:
    for design, (study, data) in DESIGNS.items():
        runs: dict[str, list[tuple[float, float]]] = {}
        for seed in range(PANELS):
            rng = np.random.default_rng(seed)
            truth = study.draw_truth(rng, **{name: getattr(data, name) for name in study.TRUTH})
            panel = dr.Panel(**study.generate(data, truth, rng))
            att = (truth["treated"] - truth["control"])[panel.treatments == 1].mean()
            seconds, table = timed(
                lambda p=panel: dr.treatment_effects(p).table("overall", "att"), 1
            )
            results = {"ours": [table["estimate"].item(), seconds], **ask_peers(panel)}
            for name, (estimate, seconds) in results.items():
                runs.setdefault(name, []).append(((estimate - att) ** 2, seconds))
        means = {name: np.mean(values, axis=0) for name, values in runs.items()}
        our_error, our_seconds = means.pop("ours")
        for name, (error, seconds) in means.items():
            accuracy = f"RMSE of the ATT {our_error**0.5:.3f} against {error**0.5:.3f}"
            yield Ratio(f"{design} / {name}", our_seconds, seconds, accuracy)
