"""Reports say what happened, with numbers as people write them."""

import re
import subprocess

import matplotlib
import numpy as np
import pandas as pd
import pytest

import datarich as dr
from datarich.commands import effects_answer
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


@pytest.mark.parametrize("percent", [False, True])
def test_an_interval_is_written_finely_enough_to_show_its_width(percent):
    rng = np.random.default_rng(0)
    for _ in range(200):
        value = rng.choice([-1, 1]) * 10 ** rng.uniform(-2, 5)
        margin = abs(value) * 10 ** rng.uniform(-5, -0.5)
        row = pd.Series({"lower": value - margin, "estimate": value, "upper": value + margin})
        lower, upper = effects_answer.interval(row, percent).split(" to ")
        written = lower, effects_answer.estimate(row, percent), upper
        read = np.array([float(re.sub("[,%]", "", text)) for text in written]) / 100**percent
        assert (np.diff(read) > 0).all()
        assert read == pytest.approx(row.to_numpy(), abs=margin / 2)


def test_the_latex_table_shows_a_narrow_interval():
    row = {"estimate": 2.0013, "se": 0.0004, "lower": 2.0005, "upper": 2.0021, "note": ""}
    text = page.estimates_latex(pd.DataFrame([row]), "", "")
    assert "$2.0013$ & $0.000400$ & $2.0005$ & $2.0021$" in text


def test_rounding_error_is_not_written_out():
    row = pd.Series({"lower": 2 - 1e-12, "upper": 2 + 1e-12})
    assert effects_answer.interval(row) == "2 to 2"


@pytest.mark.tools
def test_a_long_label_stays_within_the_page(tmp_path):
    row = {"estimate": 303.4, "se": 0.4, "lower": 302.6, "upper": 304.2, "note": ""}
    table = pd.DataFrame([row], ["region: counties outside the metropolitan areas of the south"])
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\begin{document}"
        + page.estimates_latex(table, "Effects", "tab:effects")
        + r"\end{document}"
    )
    command = ["pdflatex", "-halt-on-error", "paper.tex"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    assert "Overfull" not in log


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
