"""Write patients.csv: simulated visits, where 10 more units of insulin lower blood sugar by 8.

Half of a change carries over to the next visit. Sicker patients get more insulin, so a plain
comparison says that it raises blood sugar.
"""

from pathlib import Path

import numpy as np
import pandas as pd

rng = np.random.default_rng(0)
patients, visits = 300, 12
severity = rng.standard_normal(patients)
insulin = (30 + 6 * severity + rng.normal(0, 5, (2 * visits, patients))).clip(min=0).round()
sugar = np.full(insulin.shape, 150.0)
for t in range(1, len(sugar)):
    sugar[t] = 100 + 15 * severity + 0.5 * sugar[t - 1] - 0.8 * insulin[t]
    sugar[t] += rng.normal(0, 6, patients)
table = {
    "patient": np.repeat([f"P{number + 1}" for number in range(patients)], visits),
    "visit": np.tile(np.arange(1, visits + 1), patients),
    "insulin": insulin[visits:].T.ravel().astype(int),
    "sugar": sugar[visits:].T.ravel().round(1),
}
pd.DataFrame(table).to_csv(Path(__file__).with_name("patients.csv"), index=False)
