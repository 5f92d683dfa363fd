import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import datarich as dr
from datarich.cli import main
from tests.pipeline.harness import ROOT

STORES = ROOT / "examples" / "stores.csv"
ROLES = ["--unit", "store", "--measurement", "week", "--treatment", "promotion"]


def effects(file, out, *options):
    return main(
        ["effects", str(file), *ROLES, "--out", str(out), *(options or ["--outcome", "sales"])]
    )


def follow(tutorial, tmp_path, monkeypatch):
    """Run a page's commands and code as written."""
    page = (ROOT / "docs" / tutorial).read_text("utf-8")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    for block in re.findall(r"```sh\n(.*?)```", page, re.DOTALL):
        block = block.replace("./run snakemake", f"snakemake -s '{ROOT / 'Snakefile'}'")
        subprocess.run(block.replace("./run ", ""), shell=True, check=True, capture_output=True)
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})


def test_the_family_tutorial(tmp_path, monkeypatch):
    follow("family.md", tmp_path, monkeypatch)
    table = pd.read_csv("results/people/parameters.csv", index_col="statistic")
    assert table.loc["age owner", "lower"] < 0.05 < table.loc["age owner", "upper"]
    edges = pd.read_csv("results/people-graph/edges.csv")
    assert set(edges["variable"] + " " + edges["neighbour"]) == {"age owner", "income owner"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "column 'age' is continuous"),
        (["--bounds", "age=18-90"], "written as age=18:90"),
        (["--bounds", "agee=18:90"], "did you mean 'age'"),
        (["--columns", "age", "--bounds", "AGE=18:60"], r"age: outside Box.* in rows \d+"),
    ],
)
def test_family_errors(tmp_path, capsys, options, message):
    assert (
        main(["family", str(ROOT / "examples" / "people.csv"), "--out", str(tmp_path), *options])
        == 1
    )
    assert re.search(message, capsys.readouterr().err)


def test_the_effects_tutorial(tmp_path, monkeypatch):
    follow("effects.md", tmp_path, monkeypatch)
    command, pipeline = Path("results/stores"), Path("results/analyses/stores/sales")
    assert pd.read_csv(command / "overall.csv")["estimate"].item() == pytest.approx(5, abs=0.3)
    for name, rows in (("by_measurement.csv", 52), ("by_unit.csv", 80)):
        assert len(pd.read_csv(command / name)) == rows
        pd.testing.assert_frame_equal(pd.read_csv(command / name), pd.read_csv(pipeline / name))


def test_users_text_stays_text(tmp_path):
    name = r"<b>$\oops$</b>"
    table = pd.read_csv(STORES).rename(columns={"sales": name})
    table["store"] = table["store"].replace(
        {"S1": "=1+1", "S2": "<script>x</script>", "S3": "$\\no$"}
    )
    table.to_csv(tmp_path / "in.csv", index=False)
    assert effects(tmp_path / "in.csv", tmp_path, "--outcome", name) == 0
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "<script>" not in page
    assert "&lt;script&gt;" in page
    assert page.count("src=") == page.count('src="data:')
    assert "'=1+1" in set(pd.read_csv(tmp_path / "by_unit.csv")["store"])


def test_errors_are_one_line_and_change_nothing(tmp_path, capsys):
    shutil.copy(STORES, tmp_path / "overall.csv")
    for file, options, message in (
        (tmp_path / "overall.csv", (), "would overwrite the input"),
        (tmp_path / "absent.csv", (), "No such file"),
        (STORES, ("--outcome", "Sale"), "did you mean 'sales'"),
        (STORES, ("--outcome", "sales", "--level", "95"), "between 0 and 1"),
        (STORES, ("--outcome", "sales", "--rank", "50"), "rank 50 is above 14"),
    ):
        assert effects(file, tmp_path, *options) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert message in line
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [STORES.read_bytes()]


def test_a_failed_write_leaves_no_result(tmp_path, monkeypatch):
    write = Path.write_text

    def full_disk(path, *arguments):
        if "report" in path.name:
            raise OSError(28, "No space left on device")
        return write(path, *arguments)

    monkeypatch.setattr(Path, "write_text", full_disk)
    assert effects(STORES, tmp_path) == 1
    assert not list(tmp_path.iterdir())


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, datarich; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert not {"snakemake", "matplotlib", "numpy"} & set(loaded.split())
    assert all(getattr(dr, name) for name in dr.__all__)
