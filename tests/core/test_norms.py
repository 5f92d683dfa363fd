import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import datarich as dr
from datarich.distributions.norms import l1_support, project_l1

MATRICES = arrays(float, (3, 4), elements=st.floats(-10, 10, allow_subnormal=False, width=32))
quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)


# p is the projection of v exactly when no point of the set is further than p along v - p.
@pytest.mark.parametrize(
    "kind",
    [
        *(dr.FrobeniusBall, dr.MaxNormBall, dr.NuclearNormBall, dr.SpectralNormBall),
        *(dr.GroupNormBall, dr.ColumnSumBall, dr.RowSumBall),
    ],
)
@quick
@given(MATRICES, st.floats(0.1, 20))
def test_projection_is_feasible_and_nearest(kind, theta, radius):
    ball = kind(radius)
    nearest = ball.project(theta)
    assert ball.norm(nearest) <= radius * (1 + 1e-9)
    residual = theta - nearest
    assert (residual * nearest).sum() == pytest.approx(radius * ball.dual_norm(residual), abs=1e-7)


@quick
@given(MATRICES, st.floats(0.1, 20), st.floats(0.1, 20))
def test_capped_l1_projection_is_feasible_and_nearest(rows, radius, cap):
    nearest = project_l1(rows, radius, cap)
    assert np.abs(nearest).sum(axis=1).max() <= radius + 1e-9
    assert np.abs(nearest).max() <= cap
    residual = rows - nearest
    np.testing.assert_allclose(
        np.vecdot(residual, nearest), l1_support(residual, radius, cap), atol=1e-7
    )
