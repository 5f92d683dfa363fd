"""Labelled arguments in another order give the same answers."""

import numpy as np
import pandas as pd
import pytest

import datarich as dr
from tests.effects.panels import draw


def labelled(values, columns="m"):
    units = [f"u{i}" for i in range(len(values))]
    return pd.DataFrame(values, units, [f"{columns}{j}" for j in range(np.shape(values)[1])])


def shuffled(values):
    values = values.sample(frac=1, random_state=0)
    return values if values.ndim == 1 else values.sample(frac=1, random_state=1, axis=1)


@pytest.fixture(scope="module")
def panel():
    y, a, truth = draw("switching", units=120, measurements=30)
    y[:40] += 5 * a[:40]
    return labelled(y), labelled(a), truth


def test_a_panels_parts(panel):
    y, a, _ = panel
    size, group = y["m0"], pd.Series(np.arange(120) // 10, y.index)
    plain = dr.Panel(y, a, covariates={"size": size, "y": y}, clusters=group)
    mixed = dr.Panel(
        y,
        shuffled(a),
        covariates={"size": shuffled(size), "y": shuffled(y)},
        clusters=shuffled(group),
    )
    for part in ("treatments", "covariates", "clusters"):
        np.testing.assert_array_equal(getattr(mixed, part), getattr(plain, part))
    with pytest.raises(dr.InputError, match="treatments and the data have different labels"):
        dr.Panel(y, a.rename({"u3": "other"}))


def test_a_subset_given_as_flags(panel):
    y, a, _ = panel
    fit = dr.treatment_effects(dr.Panel(y, a))
    flags = shuffled(pd.Series(np.arange(120) < 40, y.index))
    pd.testing.assert_frame_equal(
        fit.table("overall", units=flags), fit.table("overall", units=y.index[:40])
    )


def test_nuisances_and_partitions(panel):
    y, a, truth = panel
    parts = [labelled(truth[name]) for name in ("propensity", "control", "treated")]
    sides = [pd.Series(np.arange(len(axis)) % 3 == 0, axis) for axis in y.axes]
    for plain, mixed in (
        (dr.Nuisances(*parts), dr.Nuisances(*map(shuffled, parts))),
        [
            dr.CrossFittedSVD((2, 2, 2), partition=dr.Partition(*map(order, sides)))
            for order in (np.asarray, shuffled)
        ],
    ):
        tables = (dr.treatment_effects(dr.Panel(y, a), method=m).table() for m in (plain, mixed))
        pd.testing.assert_frame_equal(*tables)


def test_plans(panel):
    y, a, _ = panel
    fit = dr.fit_dynamic_panel(dr.Panel(y, a), lags=1)
    row = pd.Series(np.arange(30) % 2, y.columns)
    for plan in (1 - a, row):
        expected = fit.expected_outcomes(plan.to_numpy())
        np.testing.assert_array_equal(fit.expected_outcomes(shuffled(plan)), expected)


def test_mismeasured_covariates(panel):
    y, a, _ = panel
    v, clean = (
        labelled(y.to_numpy()[:, :2] + a.to_numpy()[:, :2], "v"),
        pd.Series(np.arange(len(y)) % 2 == 0, y.index),
    )
    plain = dr.impute_covariates(y, a, v, clean=clean)
    mixed = dr.impute_covariates(shuffled(y), shuffled(a), v, clean=shuffled(clean))
    np.testing.assert_allclose(mixed.covariates, plain.covariates)


def test_supports_and_distributions():
    lower, upper = pd.Series({"a": 0, "b": 10}), pd.Series({"b": 12, "a": 1})
    box = dr.Box(lower, upper)
    assert box.upper.tolist() == [1, 12]
    precision = pd.DataFrame([[9, 0], [0, 1]], ["b", "a"], ["b", "a"])
    gaussian = dr.TruncatedGaussian(upper, precision, box)
    assert (gaussian.mean.tolist(), np.diag(gaussian.precision).tolist()) == ([1, 12], [1, 9])
    family = dr.Family(dr.Box(0 * lower, upper), dr.Quadratic())
    x = family.sample(-precision / 900, 300, 0)
    np.testing.assert_array_equal(x, family.sample(-np.diag([1, 9]) / 900, 300, 0))
    frame = pd.DataFrame(x, columns=["a", "b"])
    fits = (dr.fit_family(sample, family).table() for sample in (frame, frame[["b", "a"]]))
    pd.testing.assert_frame_equal(*fits)
