"""The manual's commands and code, run as written, and its links and references."""

import ast
import dataclasses
import importlib
import inspect
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import datarich as dr
from docs import methods_table, verdict_tables
from tests.pipeline.harness import ROOT

PAGES = {str(p.relative_to(ROOT / "docs")): p for p in sorted(ROOT.glob("docs/**/*.md"))}
PAGES["README.md"] = ROOT / "README.md"
TUTORIALS = (
    "study.md",
    "changing.md",
    "backtest.md",
    "effects.md",
    "family.md",
    "counterfactuals.md",
    "architecture.md",
)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page].read_text("utf-8"), re.DOTALL)


def commands(pages):
    """Each distinct command as words, with `./run snakemake` as the installed package spells it."""
    text = "".join(block for page in pages for block in blocks(page, "sh")).replace("\\\n", "")
    text = text.replace("./run snakemake", "datarich reproduce").replace("./run ", "")
    return list(
        dict.fromkeys(tuple(shlex.split(line, comments=True)) for line in text.splitlines())
    )


@pytest.fixture
def run(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)

    def run(*words):
        done = subprocess.run(words, capture_output=True, text=True)
        assert done.returncode == 0, (words, done.stdout[-2000:], done.stderr[-2000:])

    return run


def follow(page, run):
    for command in commands([page]):
        run(*command)
    exec("\n".join(blocks(page, "python")), {})


def test_the_family_tutorial(run):
    follow("family.md", run)
    table = pd.read_csv("results/people/parameters.csv", index_col="statistic")
    assert table.loc["age owner", "lower"] < 0.05 < table.loc["age owner", "upper"]
    edges = pd.read_csv("results/people-graph/edges.csv")
    assert set(edges["variable"] + " " + edges["neighbour"]) == {"age owner", "income owner"}


@pytest.mark.long
def test_the_effects_tutorial(run):
    follow("effects.md", run)
    command, pipeline = Path("results/stores"), Path("results/analyses/stores/sales")
    assert pd.read_csv(command / "overall.csv")["estimate"].item() == pytest.approx(5, abs=0.3)
    for name, rows in (("by_measurement.csv", 52), ("by_unit.csv", 80)):
        assert len(pd.read_csv(command / name)) == rows
        pd.testing.assert_frame_equal(pd.read_csv(command / name), pd.read_csv(pipeline / name))


@pytest.mark.long
def test_the_published_study_has_the_numbers_that_its_page_quotes(run):
    follow("study.md", run)
    page = PAGES["study.md"].read_text("utf-8")
    table = pd.read_csv("results/texas/comparison.csv", index_col="method")
    for method, estimate in table["estimate"].drop(["plain difference", "imputation"]).items():
        assert f"| {method} | {estimate:,.0f} |" in page
    errors = pd.read_csv("results/texas/backtest.csv", index_col="method")["rmse"]
    assert errors.idxmin().startswith("synthetic")


@pytest.mark.long
def test_the_backtest_and_power_tutorial(run):
    follow("backtest.md", run)
    power = pd.read_csv("results/power/power.csv").groupby("lift")["power"].mean()
    assert power.is_monotonic_increasing
    assert power[0] < 0.15 < 0.8 < power[4]


def test_the_counterfactuals_tutorial(run):
    follow("counterfactuals.md", run)
    cells = pd.read_csv("results/patients/what_if.csv").query("visit == 7")
    truth = -0.8 * (35 - cells["treatment"])
    assert cells["effect"].to_numpy() == pytest.approx(truth, rel=0.06)
    assert (cells["estimate"] - cells["fitted"]).to_numpy() == pytest.approx(cells["effect"])


@pytest.mark.long
def test_changing_a_figure(run):
    Path("stronger.yaml").write_text(blocks("changing.md", "yaml")[0])
    follow("changing.md", run)
    claims = pd.read_csv("results/stronger/claims.csv")
    assert set(claims["verdict"]) == {"no verdict"}
    for text in (*claims["claim"], Path("results/stronger/figures/figure_2_1.txt").read_text()):
        assert "max.data.strength = 2; max.method.radius = 1" in text


@pytest.mark.long
def test_adding_a_figure(run):
    follow("architecture.md", run)
    table = pd.read_csv("results/tables/tilt.csv")
    assert list(table["quantity"]) == ["covered", "width"] * 3
    assert table["value"][1::2].is_monotonic_increasing
    assert table["failed"].iloc[-1] > 0  # beside a result that is true or false


@pytest.mark.long
def test_the_other_commands_are_tutorials_or_plan_a_run(run):
    """Long runs are only planned. tests/pipeline runs the like of them at a small scale."""
    followed = commands([*TUTORIALS, "clusters.md"])
    others = [c for c in commands(PAGES) if c not in followed and c[0] == "datarich"]
    assert others
    shutil.copytree(ROOT / "benchmarks", "benchmarks")
    for command in others:
        assert command[1] == "reproduce"
        if "--report" not in command:
            run(*command, "--dry-run")


def test_links_lead_somewhere():
    for path in PAGES.values():
        for file, anchor in re.findall(
            r'(?:\]\(|src=")([^)#"]*)#?([^)"]*)', path.read_text("utf-8")
        ):
            target = path.parent / file if file else path
            assert target.exists(), (path.name, file)
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
                assert anchor in [
                    re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles
                ]


def test_the_map_of_the_thesis_names_real_code_and_tests():
    found = re.findall(
        r"`([\w/]+\.py)::(\w+)`", "".join(p.read_text("utf-8") for p in PAGES.values())
    )
    assert len(found) > 50
    for file, name in found:
        source = ROOT / ("tests" if name.startswith("test_") else "src/datarich") / file
        assert re.search(rf"^(def|class) {name}\b", source.read_text("utf-8"), re.MULTILINE), name


def test_the_map_of_the_thesis_has_calls_that_exist():
    calls = re.findall(r"\| `(dr\.[^`]*)` \|", (ROOT / "docs" / "methods.md").read_text("utf-8"))
    assert len(calls) > 30
    for node in (node for call in calls for node in ast.walk(ast.parse(call))):
        if isinstance(node, ast.Call) and getattr(node.func.value, "id", "") == "dr":
            keywords = dict.fromkeys(each.arg for each in node.keywords)
            inspect.signature(getattr(dr, node.func.attr)).bind(*node.args, **keywords)


def test_the_table_of_studies_lists_their_settings():
    table = PAGES["sweeps.md"].read_text("utf-8").partition("| Study, in")[2].partition("\n\n")[0]
    for row in table.splitlines()[2:]:
        (name,), data, method = (re.findall(r"`(\w+)`", cell) for cell in row.split("|")[1:4])
        study = importlib.import_module(f"datarich.studies.simulations.{name}")
        for listed, settings in ((data, study.Data), (method, study.Method)):
            assert set(listed) == {field.name for field in dataclasses.fields(settings)}, name


def test_the_table_of_methods_is_the_registrys():
    assert methods_table.table() in methods_table.PAGE.read_text(), "python -m docs.methods_table"


def test_the_verdicts_are_the_references():
    text = verdict_tables.PAGE.read_text("utf-8")
    assert verdict_tables.page() == text, "python -m docs.verdict_tables"
    text += PAGES["findings.md"].read_text("utf-8")
    reference = ROOT / "results" / "reference"
    ours = pd.read_csv(reference / "sensitivity.csv", index_col="id").query("reading == 'ours'")
    claims = pd.read_csv(reference / "claims.csv", index_col="id")
    assert ours["verdict"].equals(claims["verdict"])
    third = ours["overall"].filter(regex="^3").value_counts()
    assert f"Of the {third.sum()} claims about the chapter's own simulation, " in text
    assert f"{third['reproduced']} are reproduced. The other {third.iloc[0]} cannot be" in text
    readings = pd.read_csv(reference / "sensitivity.csv").query("not suggested_by_result")
    held = readings[readings["id"].str[0] == "3"].query("verdict == 'reproduced'")["id"].nunique()
    assert f"{third.sum() - held} of them hold under none" in text
    assert f"The thesis makes {len(ours)} claims" in text
    (exception,) = ours.filter(regex="^4", axis=0).query("overall != 'reproduced'")["measured"]
    assert f"which is {exception:.1%}" in text and f"finds {exception:.3f} close" in text
    shown = pd.read_csv(reference / "tables/figure_4_6_1.csv").groupby("quantity")["value"].last()
    assert f"has {shown['sd_dr'] / shown['true_sd']:.2f} times the spread" in text


def test_the_api_reference_has_every_public_name():
    listed = re.findall(r"(?m)^::: (.*)", PAGES["api.md"].read_text("utf-8"))
    assert {f"{module}.{name}" for name, module in dr.HOMES.items()} <= set(listed)


def test_the_readme_opens_with_the_findings_of_the_report():
    findings = PAGES["findings.md"].read_text("utf-8").partition("\n\n")[2]
    assert findings in PAGES["README.md"].read_text("utf-8")
