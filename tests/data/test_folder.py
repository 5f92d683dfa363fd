"""A command's folder: only what it wrote, and nobody has changed, is replaced."""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from datarich.cli import main
from tests.pipeline.harness import ROOT
from tests.release import unpack

PEOPLE = ["family", str(ROOT / "examples" / "people.csv")]
GRAPH = [*PEOPLE, "--graph"]
STORES = ["effects", str(ROOT / "examples" / "stores.csv"), "--unit=store", "--measurement=week"]
STORES += ["--treatment=promotion", "--outcome=sales"]


def run(command, out):
    return main([*command, "--out", str(out)])


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_a_changed_or_foreign_file_stops_the_command_by_name(tmp_path, capsys):
    (tmp_path / "notes.txt").write_text("mine")
    assert run(GRAPH, tmp_path) == run(GRAPH, tmp_path) == 0
    (tmp_path / "edges.csv").write_text("edited")
    before = contents(tmp_path)
    assert run(GRAPH, tmp_path) == 1
    assert "edges.csv; move them" in capsys.readouterr().err
    assert contents(tmp_path) == before


def test_a_report_never_stands_beside_other_tables(tmp_path, capsys):
    assert run(GRAPH, tmp_path) == 0
    assert run(STORES, tmp_path) == 1
    assert "holds the results of `datarich family`" in capsys.readouterr().err
    assert run([*PEOPLE, "--columns", "owner"], tmp_path) == 0
    assert "Removed earlier results" in capsys.readouterr().out
    assert set(contents(tmp_path)) == {"parameters.csv", "report.html"}


def test_a_folder_of_release_0_1_stops_the_command_and_loses_nothing(tmp_path, capsys):
    out = unpack(tmp_path) / "graph"
    before = contents(out)
    assert run(GRAPH, out) == 1
    assert re.search(r"in the way .*edges\.csv.*report\.html; move them", capsys.readouterr().err)
    assert contents(out) == before


def test_files_that_release_0_2_only_found_are_not_ours(tmp_path, capsys):
    assert run(GRAPH, tmp_path) == 0
    record = tmp_path / ".datarich" / "written" / "edges.csv.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"source": "unrecorded"}))
    assert run(GRAPH, tmp_path) == 1
    assert "edges.csv; move them" in capsys.readouterr().err


def test_a_folder_that_cannot_be_written_is_refused_before_the_work(tmp_path, capsys, monkeypatch):
    def read_only(**_):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(tempfile, "TemporaryFile", read_only)
    assert run(["family", "absent.csv"], tmp_path) == 1
    assert f"cannot write the results in {tmp_path}" in capsys.readouterr().err


def test_a_users_matplotlibrc_does_not_reach_the_report(tmp_path):
    (tmp_path / "matplotlibrc").write_text("text.usetex: True")
    command = [Path(sys.executable).with_name("datarich"), *GRAPH, "--out", "out"]
    subprocess.run(command, cwd=tmp_path, check=True, env=os.environ | {"PATH": ""})
    assert (tmp_path / "out" / "report.html").exists()
