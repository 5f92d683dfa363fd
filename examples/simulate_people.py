"""Write people.csv: simulated ages, incomes and home ownership.

Older and richer people are likelier to own, and given that, age and income are independent.
"""

from pathlib import Path

import pandas as pd

import datarich as dr

support = dr.Product(dr.Box(18, 90), dr.Box(0, 200_000), dr.FiniteSet([0, 1]))
family = dr.Family(support, dr.Polynomial(2))
# age, income, owner, age^2, age income, age owner, income^2, income owner
theta = [0.08, 5e-5, -3.5, -0.0015, 0, 0.05, -6e-10, 2e-5]
people = pd.DataFrame(family.sample(theta, 2000, 0, sweeps=50), columns=["age", "income", "owner"])
people = people.round({"age": 1, "income": 0}).astype({"income": int, "owner": int})
people.to_csv(Path(__file__).with_name("people.csv"), index=False)
