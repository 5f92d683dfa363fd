"""Each mechanism of the defaults helps on the design that it is for. The manual has the sizes."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import yaml

import datarich as dr
from benchmarks.ablation import study
from datarich.counterfactual.dynamic.specification import Specification
from datarich.effects.lagged.specification import LaggedSpecification
from tests.pipeline.harness import ROOT


def trials(mechanism, design, count):
    """With the mechanism, and without."""
    data = study.Data(mechanism, design)
    samples = [study.generate(data, {}, np.random.default_rng(seed)) for seed in range(count)]
    return (
        pd.DataFrame(study.estimate(s, data, study.Method(enabled), {}, None) for s in samples)
        for enabled in (True, False)
    )


@pytest.mark.parametrize(
    ("mechanism", "design", "count"),
    [
        ("staggered: rank", "a trending factor", 4),
        ("staggered: serial_correlation", "real outcomes, adoption after a lasting fall", 30),
        ("staggered: anticipation", "passing noise, a jump before adoption", 10),
        ("staggered: factor_periods", "gradual adoption, 4 earlier periods", 15),
        ("staggered: correct_noise", "a trending factor, 2,000 units", 6),
        ("switching: rank", "strong factors", 4),
        ("switching: correct_noise", "strong factors", 12),
        ("switching: lags", "spells: carry-over", 3),
        ("switching: modifiers", "spells: novelty", 3),
        ("switching: average_cells", "unequal chances and effects", 8),
        ("dynamic: treatment_lags", "doses with serial noise, 50 x 12", 6),
    ],
)
@pytest.mark.long
def test_the_error_is_larger_without_it(mechanism, design, count):
    on, off = trials(mechanism, design, count)
    assert on["error"].notna().mean() > 0.8
    assert np.mean(off["error"] ** 2) > 1.15**2 * np.mean(on["error"] ** 2)


def test_weighting_periods_by_the_noise_gains_much_if_dose_and_noise_wander():
    dose, noise = np.random.default_rng(0).normal(size=(2, 60, 14)).cumsum(axis=2)
    panel = dr.Panel(dose + noise, dose)
    weighted = dr.fit_dynamic_panel(panel)
    assert weighted.specification.serial_correlation > 0.7
    levels = replace(weighted.specification, serial_correlation=0)
    unweighted = dr.fit_dynamic_panel(panel, method=levels)
    assert weighted.long_run()["se"].item() < 0.7 * unweighted.long_run()["se"].item()


@pytest.mark.long
def test_fake_laws_in_real_outcomes_have_calibrated_intervals():
    """Coverage of 0.985 would give 4 misses in 300, and 0.90 would give 30."""
    data = study.Data("staggered: rank", "real outcomes, a fake law")
    rngs = map(np.random.default_rng, range(300))
    rows = [study.estimate(study.generate(data, {}, r), data, study.Method(), {}, r) for r in rngs]
    assert 7 <= sum(row["missed"] for row in rows) <= 25


@pytest.mark.long
def test_the_check_of_sparsity_refuses_answers_that_would_be_wrong():
    on, off = trials("simultaneous: sparsity", "doses: drift, 2,000 units", 10)
    refused = on["error"].isna() & off["error"].notna()
    assert refused.any()
    assert off["missed"][refused].all()


def test_every_field_of_a_specification_has_a_row_or_a_reason_for_none():
    page = (ROOT / "docs/methods/ablation.md").read_text("utf-8")
    tried = {name.partition(": ")[2] for name in study.MECHANISMS}
    excused = re.findall(r"`(\w+)`", page.partition("have no row")[2].partition("\n\n")[0])
    kinds = dr.FactorAdjustment, LaggedSpecification, Specification
    assert {name for kind in kinds for name in kind.names()} - tried == set(excused)
    cases = yaml.safe_load((ROOT / "benchmarks/ablation/sweep.yaml").read_text())
    swept = {case["mechanism"] for case in cases["sweeps"]["ablation"]["cases"]}
    assert swept == set(study.MECHANISMS)
    shown = re.findall(r"^\| `?([\w ]+)`? \|.*%", page, re.MULTILINE)
    assert sorted(shown) == sorted(name.partition(": ")[2] for name in study.MECHANISMS)
