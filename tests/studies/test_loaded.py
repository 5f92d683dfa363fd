"""A key holds while what its jobs really loaded does."""

import subprocess
import sys

import pytest

from datarich.studies.engine import fingerprints
from datarich.studies.engine.loaded import Keys

JOB = """
import importlib, pathlib, runpy, sys
from datarich.studies.engine.loaded import Watch
watch = Watch()
sys.path[:0] = ["", "elsewhere"]
{code}
watch.record(pathlib.Path("out"), sys.argv[1], with_libraries=True)
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [str(tmp_path), str(tmp_path / "elsewhere"), *sys.path])
    return tmp_path


def key(folder):
    return Keys(folder / "out").current("settings")


def job(code, under):
    command = [sys.executable, "-B", "-c", JOB.format(code=code), under]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("file", "code"),
    [
        ("helper.py", "importlib.import_module('hel' + 'per')"),
        ("elsewhere/editable.py", "import editable"),
        ("colorsys.py", "import colorsys"),
        ("script.py", "runpy.run_path('script.py')"),
    ],
)
def test_an_edit_gives_a_new_key_and_undoing_it_the_old_one(folder, file, code):
    (folder / file).write_text("SCALE = 1\n")
    (folder / "unused.py").write_text("SCALE = 1\n")
    first = key(folder)
    assert job(code, first).returncode == 0
    (folder / "unused.py").write_text("SCALE = 2\n")
    (folder / file).write_text('"""Prose."""\nSCALE = 1  # A comment.\n')
    assert key(folder) == first
    (folder / file).write_text("SCALE = 2\n")
    assert key(folder) != first
    assert "changed during the run" in job(code, first).stderr
    (folder / file).write_text("SCALE = 1\n")
    assert key(folder) == first


def test_a_library_counts_by_its_installed_files(folder, monkeypatch):
    site = folder / "site-packages"
    (site / "tool-1.dist-info").mkdir(parents=True)
    (site / "tool.py").touch()
    (site / "tool-1.dist-info" / "RECORD").write_text("tool.py,sha256=one,0\n")
    monkeypatch.syspath_prepend(site)
    first = key(folder)
    job(f"sys.path.append({str(site)!r}); import tool", first)
    assert key(folder) == first
    (site / "tool-1.dist-info" / "RECORD").write_text("tool.py,sha256=two,0\n")
    fingerprints._installers_lists.cache_clear()
    assert key(folder) != first
