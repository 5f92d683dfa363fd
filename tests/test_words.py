"""Reports say what happened, with numbers as people write them."""

import matplotlib
import numpy as np
import pandas as pd
import pytest

import datarich as dr
from datarich.core.words import number, table_number
from datarich.plotting import page, style


@pytest.mark.parametrize(
    ("value", "in_a_sentence", "in_a_table"),
    [
        (18_912.4, "18,900", "18,912"),
        (999.96, "1,000", "1,000"),
        (-0.041234, "-0.0412", "-0.04123"),
        (0.00002, "0.00002", "0.00002"),
        (2.5, "2.5", "2.5"),
        (-0.0, "0", "0"),
        (3e-12, "3e-12", "3e-12"),
    ],
)
def test_numbers(value, in_a_sentence, in_a_table):
    assert (number(value), table_number(value)) == (in_a_sentence, in_a_table)


def test_latex_numbers():
    row = {"estimate": 999.9, "se": 2.0, "lower": 18_912.4, "upper": 3e-12, "note": ""}
    text = page.estimates_latex(pd.DataFrame([row]), "", "")
    for cell in ("$999.9$", "$2.00$", "$18{,}912$", r"$3 \times 10^{-12}$"):
        assert cell in text


def adopting(starts, periods=12, units=20):
    y = np.random.default_rng(0).normal(size=(units, periods))
    a = np.arange(periods) >= np.r_[starts, [periods] * (units - len(starts))][:, None]
    return dr.treatment_effects(dr.Panel(y, a))


def test_the_design_is_named_for_what_it_is():
    assert "with 1 treated cell.\nOne unit adopts" in repr(adopting([11]))
    assert "Units adopt the treatment together" in repr(adopting([8, 8]))
    assert "Adoption is staggered" in repr(adopting([8, 9]))


@pytest.mark.parametrize(("starts", "count"), [([8], 19), ([8, 8], 153), ([8, 9], 306)])
def test_no_placebo_is_counted_twice(starts, count):
    assert len(adopting(starts).placebo_distribution()) == 1 + count


def test_a_refusal_names_its_cause_and_the_least_that_would_do():
    fit = adopting([8] * 20)
    reason = "too few units are still untreated: 0, and 2 are needed"
    for table in (fit.table("overall"), fit.table("unit")[:1], fit.table("event_time")):
        assert set(table["note"]) == {reason}


def test_the_observed_path_is_drawn_before_the_history_that_is_used():
    observed = adopting([80], periods=90).plot("paths").axes[0].lines[0]
    assert np.isfinite(observed.get_ydata()).all()


def test_the_users_font_is_kept_and_what_it_lacks_is_named():
    with matplotlib.rc_context({"font.family": "DejaVu Serif", "text.usetex": True}):
        with style.styled():
            figure, ((axes,),) = style.grid(1, 1, 2)
            label = axes.set_xlabel("销售")
        _, advice = page.pdf([figure])
    assert label.get_fontname() == "DejaVu Serif"
    assert "The font DejaVu Serif lacks '销', '售'" in advice
