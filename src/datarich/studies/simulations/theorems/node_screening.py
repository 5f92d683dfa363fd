"""Remark 2.3: each node of a sparse Ising model by screening in an l1 ball.

Node i minimises mean exp(-x_i theta' x_-i), in the least ball that holds its truth. That is
the penalised form of eq. 2.15 at some penalty.
"""

import numpy as np

from datarich.core.arrays import Array
from datarich.core.solvers import projected_gradient
from datarich.distributions.norms import l1_support, project_l1
from datarich.studies.engine.protocol import Arrays, Cost
from datarich.studies.simulations.ising import TRUTH, Data, Method, check, draw_truth, generate

__all__ = ["TRUTH", "Data", "Method", "check", "draw_truth", "generate"]


def cost(data: Data, method: Method) -> Cost:
    cells = data.nodes * data.samples_per_log_nodes * np.log(data.nodes)
    return Cost(0.02 + 2e-6 * cells, 8 * cells, 1e8 + 50 * cells)


def estimate(
    sample: Arrays, data: Data, method: Method, truth: Arrays, rng: np.random.Generator
) -> Arrays:
    x = sample["x"].T
    radius = np.abs(truth["weights"]).sum(axis=1, keepdims=True)

    def objective(points: Array, nodes: Array) -> tuple[Array, Array]:
        """Each point is theta over the node's radius."""
        terms = np.exp(-x[nodes] * (radius[nodes] * points @ x)) / x.shape[1]
        gradient = -(terms * x[nodes]) @ x.T * radius[nodes]
        gradient[np.arange(len(nodes)), nodes] = 0  # so a node's weight on itself stays 0
        return terms.sum(axis=1), gradient

    solution = projected_gradient(
        objective,
        lambda points: project_l1(points, 1),
        lambda directions: l1_support(directions, 1),
        np.zeros_like(truth["weights"]),
        tolerance=1e-7,
        max_iterations=2000,
    )
    errors = np.linalg.norm(radius * solution.point - truth["weights"], axis=1)
    return {"worst_node_error": errors.max(), "converged": solution.converged.all()}
