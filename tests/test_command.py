import html
import json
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


def counterfactuals(tmp_path, plan, *options, data=ROOT / "examples" / "patients.csv"):
    (tmp_path / "plan.csv").write_text(plan)
    roles = [
        "--unit",
        "patient",
        "--measurement",
        "visit",
        "--treatment",
        "insulin",
        "--outcome",
        "sugar",
    ]
    files = [str(data), "--plan", str(tmp_path / "plan.csv"), "--out", str(tmp_path)]
    return main(["counterfactuals", *files, *roles, *options])


@pytest.mark.parametrize("model", ["dynamic", "simultaneous"])
def test_a_plan_for_one_unit_as_people_type_it(tmp_path, model):
    data = pd.read_csv(ROOT / "examples" / "patients.csv")
    data["visit"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(7 * data["visit"], "D")
    data.to_parquet(tmp_path / "data.parquet")
    plan = "Our plan\n\nVisit;PATIENT;Insulin;Why\n19.02.2024;p2;50,5;a trial\n"
    assert counterfactuals(tmp_path, plan, "--model", model, data=tmp_path / "data.parquet") == 0
    cells = pd.read_csv(tmp_path / "what_if.csv")
    changed = cells[cells["planned"] != cells["treatment"]]
    assert changed[["patient", "visit", "planned"]].to_numpy().tolist() == [
        ["P2", "2024-02-19", 50.5]
    ]
    assert set(cells.loc[cells["effect"].abs() > 0, "patient"]) == {"P2"}


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        (
            "visit,insulin\n13,30\n",
            "plan.csv: column 'visit' has a value that the data lack .* in line 2",
        ),
        ("visit,insulin\n7,30\n7,40\n", "planned twice in lines 2, 3"),
        ("patiant,visit,insulin\nP1,7,30\n", "no column 'patient'; did you mean 'patiant'"),
        ("who,visit,insulin\nP1,7,30\n", "no column 'patient'"),
        ("id,visit,insulin\n17,7,30\n", "no column 'patient'.* remove the column 'id'"),
        (",visit,insulin\nP1,7,30\n", "remove the column with no name"),
        ("visit,insulin\n7,+10%\n", "not changes to them, in line 2"),
        ("visit,insulin\n7,+5\n", "not changes to them, in line 2"),
        ("visit,insulin\n7,-10%\n", "is in % and the data's is not .* in line 2"),
        ("visit,insulin\n1,30\n", "changes only cells without an answer: it comes before"),
        ("visit,insulin\n7,yes\n", "needs a number, as in the data, in line 2"),
    ],
)
def test_plan_errors(tmp_path, capsys, plan, message):
    assert counterfactuals(tmp_path, plan) == 1
    assert re.search(message, capsys.readouterr().err)


def test_the_cluster_column_is_read(tmp_path):
    table = pd.read_csv(STORES)
    table.assign(region=table["store"].str[-1]).to_csv(tmp_path / "in.csv", index=False)
    assert effects(tmp_path / "in.csv", tmp_path, "--outcome", "sales", "--cluster", "region") == 0
    assert "clustered by region" in (tmp_path / "report.html").read_text("utf-8")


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
    assert (
        r"\textless{}b\textgreater{}\$\textbackslash{}oops" in (tmp_path / "table.tex").read_text()
    )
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
        out = tmp_path if "overwrite" in message else tmp_path / "out"
        assert effects(file, out, *options) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert message in line
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [STORES.read_bytes()]


def test_a_failed_write_leaves_no_result(tmp_path, monkeypatch):
    write = Path.write_bytes

    def full_disk(path, *arguments, **options):
        if "report" in path.name:
            raise OSError(28, "No space left on device")
        return write(path, *arguments, **options)

    monkeypatch.setattr(Path, "write_bytes", full_disk)
    assert effects(STORES, tmp_path) == 1
    assert not list(tmp_path.iterdir())


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, datarich; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert not {"snakemake", "matplotlib", "numpy"} & set(loaded.split())
    assert all(getattr(dr, name) for name in dr.__all__)


@pytest.mark.parametrize(
    ("text", "message"), [(None, "No such file"), ("seed: 1\n\trun: []", 'c.yaml", line 2')]
)
def test_reproduce_names_a_bad_config_file(tmp_path, text, message):
    if text:
        (tmp_path / "c.yaml").write_text(text)
    command = [Path(sys.executable).with_name("datarich"), "reproduce", "--configfile", "c.yaml"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert message in line


def test_reproduce_takes_json_indented_with_tabs(tmp_path):
    (tmp_path / "c.json").write_text('{\n\t"run": ["figure_1_1"]\n}')
    command = [Path(sys.executable).with_name("datarich"), "reproduce", "--configfile", "c.json"]
    done = subprocess.run([*command, "-n"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "figure_2_1.png" not in done.stdout + done.stderr


@pytest.mark.long
def test_reproduce_merges_repeated_options_and_keeps_its_profile(tmp_path):
    (tmp_path / "profiles" / "default").mkdir(parents=True)
    (tmp_path / "profiles" / "default" / "config.yaml").write_text("cores: 1")
    (tmp_path / "a.yaml").write_text("run: [figure_1_1]")
    (tmp_path / "b.yaml").write_text("scale: smoke")
    options = "--configfile a.yaml --config outdir=2026_12_31 --configfile b.yaml --config seed=4"
    command = [Path(sys.executable).with_name("datarich"), "reproduce", *options.split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    config = json.loads((tmp_path / "2026_12_31" / "provenance.json").read_bytes())["config"]
    assert (config["run"], config["scale"], config["seed"]) == (["figure_1_1"], "smoke", 4)
    assert f"{ROOT}/profiles/default" in done.stdout + done.stderr


def test_a_panel_with_no_answer_gets_a_report_that_says_why_once(tmp_path):
    frame = pd.read_csv(STORES)
    frame.assign(promotion=frame["week"].factorize()[0] % 2).to_csv(tmp_path / "all.csv")
    assert effects(tmp_path / "all.csv", tmp_path / "out") == 0
    reason = pd.read_csv(tmp_path / "out" / "overall.csv")["note"].item()
    assert html.unescape((tmp_path / "out" / "report.html").read_text()).count(reason) == 1
