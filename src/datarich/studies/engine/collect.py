"""An experiment's batches as one table, with a row for each trial."""

from pathlib import Path

import pandas as pd

from datarich.studies.engine.batches import cover, parse_range, read_arrays
from datarich.studies.engine.plan import Experiment


def collect(outdir: Path, experiment: Experiment) -> pd.DataFrame:
    """Seeds, settings and results as columns. A vector result is a column of arrays."""
    rows, flags = [], set()
    for number, task in enumerate(experiment.tasks):
        cell, folder, done = task.cell, outdir / task.folder, 0
        shared = {"experiment": cell.experiment, "study": cell.study, "cell": number}
        shared |= cell.data | cell.method | {"seed": cell.seed}
        shared |= {"truth_seed": cell.truth_seed} if task.truth else {}
        for batch in cover(folder, experiment.trials, task.batch_size):
            trials, results = parse_range(batch), read_arrays(folder / f"{batch}.npz")
            flags |= {name for name, values in results.items() if values.dtype == bool}
            for trial in range(done, min(trials.stop, experiment.trials)):
                row = {name: values[trial - trials.start] for name, values in results.items()}
                rows.append(shared | {"trial": trial, "trial_seed": cell.trial_seed(trial)} | row)
            done = trials.stop
    table = pd.DataFrame(rows).astype({"note": str})
    for name in flags:
        if table[name].dtype == object:  # Flags beside the NaN of failed trials become numbers.
            table[name] = [1.0 * value for value in table[name]]
    return table
