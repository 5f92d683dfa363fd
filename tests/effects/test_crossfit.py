from functools import partial

import numpy as np
import pytest

import datarich as dr
from datarich.effects.cells import Cells
from datarich.effects.thesis.doubly_robust import true_standard_errors
from datarich.studies.simulations import effects as study
from tests import literal

RANKS = (3, 12, 9)


def simulate(units, measurements, seed=0):
    rng, data = np.random.default_rng(seed), study.Data(units, measurements)
    truth = study.draw_truth(rng, **{name: getattr(data, name) for name in study.TRUTH})
    sample = study.generate(data, truth, rng)
    return sample["outcomes"], sample["treatments"].astype(float)


# The last size is large enough for Lanczos iterations.
@pytest.mark.parametrize("shape", [(61, 47), (40, 130), (660, 650)])
def test_estimates_are_those_of_the_literal_algorithm(shape):
    y, a = simulate(*shape)
    expected = literal.effects(y, a, RANKS, 0.05)
    for precision, tolerance in (("double", 1e-7), ("single", 1e-3)):
        method = dr.CrossFittedSVD(RANKS, clip=0.05, precision=precision)
        table = dr.treatment_effects(dr.Panel(y, a), method=method).table()
        for name, values in expected.items():
            assert np.abs((table[name] - values) / expected["se"]).max() < tolerance


def test_tall_wide_recovers_a_low_rank_matrix_exactly():
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(30, 2)) @ rng.normal(size=(2, 20))
    hidden = matrix.copy()
    hidden[np.ix_([3, 17, 18], [0, 9])] = np.nan
    for rank in (2, 5):
        np.testing.assert_allclose(dr.tall_wide(hidden, rank), matrix, atol=1e-6)


def test_any_partition_and_any_completion_give_the_same_as_the_shared_decompositions():
    y, a = simulate(60, 50)
    rng = np.random.default_rng(1)
    partition = dr.Partition(rng.random(60) < 0.5, rng.random(50) < 0.5)
    fast = dr.CrossFittedSVD(RANKS, partition=partition).nuisances(Cells.of(y, a))
    general = dr.cross_fitted_mc(partial(dr.tall_wide, rank=3), a, partition)
    np.testing.assert_allclose(fast.propensity, general.clip(0.05, 0.95), atol=1e-9)


@pytest.mark.parametrize("rows", [slice(30), slice(30, None)])
@pytest.mark.parametrize("columns", [slice(25), slice(25, None)])
@pytest.mark.parametrize(
    "method",
    [
        dr.CrossFittedSVD(RANKS),
        dr.CrossFittedMC(lambda matrix: 0 * np.isnan(matrix) + np.nanmean(matrix)),
    ],
)
def test_a_block_does_not_enter_its_own_estimate(rows, columns, method):
    (y, a), (other_y, other_a) = simulate(60, 50), simulate(60, 50, seed=1)
    before = method.nuisances(Cells.of(y, a))
    y[rows, columns], a[rows, columns] = other_y[rows, columns], other_a[rows, columns]
    after = method.nuisances(Cells.of(y, a))
    for name, estimate in vars(after).items():
        np.testing.assert_array_equal(estimate[rows, columns], getattr(before, name)[rows, columns])
        assert not np.allclose(estimate, getattr(before, name))


def test_the_true_standard_error_is_the_spread_with_true_nuisances():
    rng = np.random.default_rng(0)
    p = np.tile(rng.uniform(0.15, 0.6, (200, 1)), 4000)
    a = rng.random(p.shape) < p
    y = np.where(a, 3, 1) * rng.standard_normal(p.shape)
    table = dr.treatment_effects(dr.Panel(y, a), method=dr.Nuisances(p, 0 * p, 0 * p)).table()
    assert true_standard_errors(p, 1, 3) == pytest.approx(table["estimate"].std(), rel=0.04)


def test_a_rank_above_the_block_size_is_refused():
    with pytest.raises(dr.InputError, match="rank 12 is above 10"):
        dr.treatment_effects(dr.Panel(*simulate(40, 20)), method=dr.CrossFittedSVD(RANKS))
