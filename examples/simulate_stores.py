"""Write stores.csv: simulated weekly sales, in which a promotion adds 5 on average.

Stores run promotions when hidden demand is high, so a plain comparison overstates the effect.
"""

from pathlib import Path

import numpy as np
import pandas as pd

rng = np.random.default_rng(0)
stores, weeks = 80, 52
size, seaside = rng.standard_normal((2, stores, 1))
summer = -np.cos(2 * np.pi * np.arange(weeks) / weeks)
demand = 0.8 * size + seaside * summer
promotion = rng.random((stores, weeks)) < 1 / (1 + np.exp(-0.8 * demand))
sales = 100 + 10 * demand + (5 + 2 * summer) * promotion + rng.normal(0, 3, (stores, weeks))
sales[rng.random((stores, weeks)) < 0.02] = np.nan
table = {
    "store": np.repeat([f"S{number + 1}" for number in range(stores)], weeks),
    "week": np.tile(pd.date_range("2024-01-01", periods=weeks, freq="7D"), stores),
    "promotion": np.where(promotion, "yes", "no").ravel(),
    "sales": sales.ravel().round(1),
}
pd.DataFrame(table).to_csv(Path(__file__).with_name("stores.csv"), index=False)
