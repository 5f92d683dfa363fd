import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import datarich as dr
from datarich.studies.simulations.designs import autoregressive
from tests.effects.panels import repeat


def test_ising_graphs_are_recovered():
    assert repeat(4, "ising", nodes=32, samples_per_log_nodes=400)["exact_recovery"] == 1


def test_a_chain_of_mixed_variables_is_recovered_with_its_weights():
    support = dr.Product(
        dr.Box(-1, 1), dr.FiniteSet([0, 1]), dr.FiniteSet([0, 1, 2]), dr.Box(0, 10), dr.Box(-1, 1)
    )
    chain = np.eye(5, dtype=int)[:3] + np.eye(5, dtype=int)[1:4]
    x = dr.Family(support, dr.Monomials(chain)).sample([1.2, -0.8, 0.15], 8000, 0, sweeps=12)
    fit = dr.fit_graph(pd.DataFrame(x, columns=list("abcde")).assign(constant=0.1))
    table = fit.table()
    assert list(table["variable"] + table["neighbour"]) == ["ab", "bc", "cd"]
    np.testing.assert_allclose(table["weight"], [1.2, -0.8, 0.15], rtol=0.15)
    assert "constant" in fit.notes[0]
    residuals = x - fit.predict(np.c_[x, np.full(len(x), 0.1)])[:, :5]
    assert np.abs(residuals.mean(axis=0) / x.std(axis=0)).max() < 0.02
    assert len(fit.plot().axes) == 2


def test_independent_variables_have_no_edge_and_nan_is_refused():
    x = np.random.default_rng(0).normal(size=(500, 20))
    assert not dr.fit_graph(x).adjacency.any()
    x[3, 4] = np.nan
    with pytest.raises(dr.InputError, match=r"x\[3, 4\] is nan"):
        dr.fit_graph(x)


@pytest.mark.skipif(not os.environ.get("DATARICH_DATA"), reason="DATARICH_DATA is not set")
def test_senators_votes_are_predicted_better_than_by_independence():
    table = pd.read_csv(Path(os.environ["DATARICH_DATA"], "senate109.csv"))
    votes = table.select_dtypes("number").to_numpy().T
    held_out = np.arange(len(votes)) % 5 == 0
    train, test = votes[~held_out], votes[held_out]
    predictions = dr.fit_graph(train, missing="mean").predict(test), np.nanmean(train, axis=0)
    graph, independence = (np.nanmean(-np.log((1 + test * p) / 2)) for p in predictions)
    assert graph < 0.5 * independence


def test_a_tightly_correlated_chain_has_no_further_edge():
    x = autoregressive(np.random.default_rng(0), (2000, 6), 0.99)
    fit = dr.fit_graph(x)
    np.testing.assert_allclose(fit.weights, 49.7 * (np.eye(6, k=1) + np.eye(6, k=-1)), rtol=0.12)
    x[0, 3] = 999
    with pytest.raises(dr.InputError, match="x3: a value is over 10"):
        dr.fit_graph(x, ranks=False)


@pytest.mark.parametrize("kind", ["t", "lognormal"])
def test_heavy_tails_and_skew_add_no_edge(kind):
    chain = np.eye(8, k=1) + np.eye(8, k=-1) > 0
    for seed in range(5):
        rng = np.random.default_rng(seed)
        x = autoregressive(rng, (1000, 8), 0.5)
        x = x / np.sqrt(rng.chisquare(5, (1000, 1)) / 5) if kind == "t" else np.exp(0.8 * x)
        fit = dr.fit_graph(x)
        np.testing.assert_array_equal(fit.adjacency, chain)
    assert "ranks" in fit.notes[0]
    assert (fit.predict(x) - x).var() < 0.85 * x.var()
