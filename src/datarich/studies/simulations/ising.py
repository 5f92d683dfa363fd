"""Recovering an Ising graph of degree at most 3 from a multiple of log p samples."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from datarich.family.graph.fit import fit_graph
from datarich.studies.engine.protocol import Arrays, Cost, require, require_positive


@dataclass(frozen=True)
class Data:
    nodes: int = 16
    samples_per_log_nodes: float = 200.0
    coupling: float = 0.4


@dataclass(frozen=True)
class Method:
    pass


TRUTH = ("nodes", "coupling")


def _samples(data: Data) -> int:
    return round(data.samples_per_log_nodes * np.log(data.nodes))


def check(data: Data, method: Method) -> None:
    require_positive(data, "coupling")
    require(data.nodes >= 4 and data.nodes % 2 == 0, "nodes", "must be even, and at least 4")
    require(_samples(data) >= 30, "samples_per_log_nodes", "must give at least 30 samples")


def cost(data: Data, method: Method) -> Cost:
    return Cost(
        data.nodes * (3e-3 + 2e-6 * _samples(data)),
        8 * data.nodes * _samples(data),
        50 * data.nodes * _samples(data),
    )


def draw_truth(rng: np.random.Generator, nodes: int, coupling: float) -> Arrays:
    """A ring and a random matching, with random signs."""
    ring = np.arange(nodes)
    edges = np.hstack([[ring, np.roll(ring, 1)], rng.permutation(nodes).reshape(2, -1)])
    weights = np.zeros((nodes, nodes))
    weights[edges.min(axis=0), edges.max(axis=0)] = rng.choice(
        [-coupling, coupling], edges.shape[1]
    )
    return {"weights": weights + weights.T}


def generate(data: Data, truth: Arrays, rng: np.random.Generator) -> Arrays:
    """Each sample is the end of its own chain of 30 Gibbs sweeps."""
    spins = rng.choice([-1.0, 1.0], (data.nodes, _samples(data)))
    neighbours = [np.flatnonzero(row) for row in truth["weights"]]
    for _ in range(30):
        for i, near in enumerate(neighbours):
            mean = np.tanh(truth["weights"][i, near] @ spins[near])
            spins[i] = np.sign(mean - rng.uniform(-1, 1, len(mean)))
    return {"x": spins.T}


def target(sample: Arrays, data: Data, truth: Arrays) -> Any:
    """1 for each edge and 0 for each other pair, as a matrix."""
    return truth["weights"] != 0


def answer(
    sample: Arrays, data: Data, method: Method, truth: Arrays, rng: np.random.Generator
) -> Any:
    return fit_graph(sample["x"]).adjacency


def estimate(
    sample: Arrays, data: Data, method: Method, truth: Arrays, rng: np.random.Generator
) -> Arrays:
    adjacency = fit_graph(sample["x"]).adjacency
    edges = truth["weights"] != 0
    return {
        "exact_recovery": (adjacency == edges).all(),
        "share_of_edges_found": adjacency[edges].mean(),
    }
