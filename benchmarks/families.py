"""A 100-node Ising graph against l1 logistic regression, and how a family's fit grows with n."""

from collections.abc import Iterator

import numpy as np
from sklearn.linear_model import LogisticRegression

import datarich as dr
from benchmarks.timing import Ratio, peak_memory, timed
from datarich.studies.simulations import ising


def logistic(x: np.ndarray) -> np.ndarray:
    """One penalty, of the theoretical order, with small weights cut: no time goes on tuning."""
    n, p = x.shape
    model = LogisticRegression(C=1 / np.sqrt(n * np.log(p)), l1_ratio=1, solver="liblinear")
    weights = np.zeros((p, p))
    for node in range(p):
        others = np.arange(p) != node
        weights[node, others] = model.fit(x[:, others], x[:, node]).coef_[0]
    return np.abs(weights + weights.T) / 4 > 0.1


def fit(n: int) -> float:
    """The seconds for 209 statistics."""
    x = np.random.default_rng(0).uniform(-1, 1, (n, 19))
    family = dr.Family(dr.Box(-1, 1, 19), dr.Quadratic(linear=True))
    return timed(lambda: dr.fit_family(x, family), 1)[0]


def largest() -> float:
    return fit(1_000_000)


def run() -> Iterator[Ratio | str]:
    rng = np.random.default_rng(0)
    data = ising.Data(100, 10_000 / np.log(100))
    truth = ising.draw_truth(rng, data.nodes, data.coupling)
    x = ising.generate(data, truth, rng)["x"]
    edges = truth["weights"] != 0
    (ours, graph) = timed(lambda: dr.fit_graph(x).adjacency)
    (theirs, peer) = timed(lambda: logistic(x), 2)
    wrong = f"wrong edges: {(graph != edges).sum() // 2} against {(peer != edges).sum() // 2}"
    yield Ratio("Ising graph / scikit-learn's l1 logistic regression", ours, theirs, wrong)
    large, gigabytes = peak_memory(largest)
    agreement = f"10 is linear; peak memory {gigabytes:.1f} GB"
    yield Ratio("209 statistics, n = 100,000 / n = 1,000,000", fit(100_000), large, agreement)
