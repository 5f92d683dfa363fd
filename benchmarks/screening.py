"""The screening fit at p = 7 and n = 10,000, against a conic solver and projected gradient."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import datarich as dr
from benchmarks.timing import Ratio, timed
from datarich.distributions.norms import NormBall
from datarich.studies.simulations import family as study
from tests import literal


def centre(x: np.ndarray, family: dr.Family) -> np.ndarray:
    squares = family.support.moments(2 * np.eye(x.shape[1], dtype=int))
    return x[:, :, None] * x[:, None] - np.diag(squares)


def step_size(flat: np.ndarray, ball: NormBall, safe: bool) -> float:
    """One over the loss's curvature: at most anywhere in the ball if `safe`, else at zero.

    The second has no guarantee, but it converges on these data and is far longer.
    """
    terms = np.exp([ball.radius * ball.dual_norm(row) * safe for row in flat])
    return len(flat) / np.linalg.eigvalsh(flat.T @ (terms[:, None] * flat))[-1]


def projected_gradient(x: np.ndarray, family: dr.Family, ball: NormBall, step: float) -> np.ndarray:
    """The thesis's algorithm, run to our own stopping rule."""
    flat = centre(x, family).reshape(len(x), -1)
    theta = np.zeros(flat.shape[1])
    while True:
        terms = np.exp(-flat @ theta)
        gradient = -terms @ flat / len(x)
        if gradient @ theta + ball.radius * ball.dual_norm(gradient) < 1e-9 * terms.mean():
            return theta.reshape(x.shape[1], -1)
        theta = ball.project(theta - step * gradient)


def run() -> Iterator[Ratio]:
    models = {"frobenius": study.Data("star", 7), "max": study.Data("banded", 7, support="box")}
    for norm, data in models.items():
        family = study.family(data)
        theta = study.true_theta(data)
        x = family.sample(theta, data.n, 0)
        ball = study.BALLS[norm](study.BALLS[norm].norm(theta))
        ours, fit = timed(
            partial(dr.fit_family, x, family, constraint=ball, method="screening"), 20
        )
        centred = centre(x, family)
        baselines = {
            "cvxpy with Clarabel": partial(
                literal.screening_by_cvxpy, centred, norm, ball.radius, symmetric=True
            ),
        }
        for name, safe in (("safe", True), ("bold", False)):
            step = step_size(centred.reshape(data.n, -1), ball, safe)
            if step > 1e-3:  # A shorter one would take hours.
                descent = partial(projected_gradient, x, family, ball, step)
                baselines[f"projected gradient, {name} step"] = descent
        for name, baseline in baselines.items():
            theirs, peer = timed(baseline, 2 if "cvxpy" in name else 20)
            excess = literal.screening_loss(centred, fit.theta) - literal.screening_loss(
                centred, peer
            )
            agreement = f"loss {excess:+.0e}, theta within {np.abs(fit.theta - peer).max():.0e}"
            yield Ratio(f"Screening, {norm} norm / {name}", ours, theirs, agreement)
