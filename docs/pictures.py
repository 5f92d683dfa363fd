"""Draw the walk-throughs' pictures again: `./run --group test python -m docs.pictures`.

It runs their commands in a temporary folder, and needs pdftoppm.
"""

import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.test_manual import commands

ROOT = Path(__file__).parents[1]
PAGES = ("study.md", "effects.md", "backtest.md", "counterfactuals.md")
# Each picture's file under results/, and its page there.
PICTURES = {
    "texas_paths": ("texas/figures.pdf", 1),
    "texas_placebos": ("texas/figures.pdf", 3),
    "texas_weights": ("texas/figures.pdf", 5),
    "texas_backtest": ("texas/figures.pdf", 6),
    "texas_synthetic": ("texas-synthetic/figure.pdf", 1),
    "stores": ("stores/figure.pdf", 1),
    "power": ("power/figure.pdf", 1),
    "patients": ("patients/figure.pdf", 1),
    "sweep": ("sweeps/box/plot.pdf", 1),
}

with tempfile.TemporaryDirectory() as folder:
    shutil.copytree(ROOT / "examples", Path(folder, "examples"))
    for command in [*commands(PAGES), commands(["sweeps.md"])[0]]:
        subprocess.run(command, cwd=folder, check=True)
    for name, (file, page) in PICTURES.items():
        options = ["-png", "-r", "130", "-singlefile", "-f", str(page)]
        target = ROOT / "docs" / "figures" / f"tutorial_{name}"
        subprocess.run(["pdftoppm", *options, Path(folder, "results", file), target], check=True)
