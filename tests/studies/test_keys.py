"""Edits to a copy of the source change the keys that they should, and no others."""

import shutil
from importlib import metadata

import pytest

import datarich as dr
from datarich.studies.engine import keys
from tests.pipeline.harness import ROOT
from tests.studies.test_config import plan

FAMILIES = {"frobenius", "max", "nuclear"}
PANELS = {"ranks_3_3", "ranks_3_5", "ranks_5_3", "small_panel", "large_panel"}


def forget():
    for cached in (keys._file, keys._read, keys.source_key):
        cached.cache_clear()


@pytest.fixture
def source(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "src" / "datarich", tmp_path / "datarich")
    monkeypatch.setattr(keys, "_PACKAGE", tmp_path / "datarich")
    forget()
    yield tmp_path / "datarich"
    forget()


def redone(edit):
    """The experiments, tables and plots whose keys the edit changes."""
    before = plan()
    edit()
    forget()
    after = plan()
    figures = [(name, before.figures[name]) for name in before.config["run"]]
    used = {name for _, figure in figures for name in figure.experiments}
    return (
        {name for name in used if before.experiments[name] != after.experiments[name]},
        {name[7:] for name, f in figures if f.table != after.figures[name].table},
        {name[7:] for name, f in figures if f.plot != after.figures[name].plot},
    )


def append(path, text):
    return lambda: path.write_text(path.read_text() + text)


@pytest.mark.parametrize(
    ("file", "experiments", "tables", "plots"),
    [
        ("family/screening.py", FAMILIES, {"2_1"}, {"2_1"}),
        ("core/gaussian.py", {*FAMILIES, "imputation"}, {"2_1", "3_7_1"}, {"2_1", "3_7_1"}),
        ("effects/completion.py", PANELS, *[{"4_3_2", "4_6_1", "4_6_2", "4_H_1"}] * 2),
        ("studies/summaries/coverage.py", set(), {"4_6_2"}, {"4_6_2"}),
        ("figures/family.py", set(), set(), {"2_1"}),
        ("figures/results.py", set(), set(), set()),
        ("__init__.py", set(), set(), set()),
    ],
)
def test_an_edit_redoes_what_uses_it(source, file, experiments, tables, plots):
    assert redone(append(source / file, "\nEDITED = 1\n")) == (experiments, tables, plots)


def test_comments_and_docstrings_redo_nothing(source):
    edit = append(source / "core" / "seeds.py", '\n# A comment.\n"""Prose."""\n')
    assert redone(edit) == (set(), set(), set())


def test_a_new_library_redoes_the_experiments_that_import_it(source, monkeypatch):
    def upgrade(library):
        old = keys.version
        return lambda: monkeypatch.setattr(
            keys, "version", lambda n: "99" if n == library else old(n)
        )

    assert redone(upgrade("sklearn"))[0] == {"imputation"}
    assert redone(upgrade("matplotlib"))[:2] == (set(), set())
    assert redone(upgrade("numpy"))[0] == {"simpson", "imputation", *FAMILIES, *PANELS}


def test_a_library_is_known_by_the_name_that_imports_it():
    assert keys.version("yaml") == metadata.version("PyYAML")


def test_a_users_own_imports_count(source, monkeypatch):
    package = source.parent / "mine"
    package.mkdir()
    (package / "study.py").write_text("import datarich as dr\nfrom . import helper\n")
    (package / "helper.py").write_text("SCALE = 1\n")
    monkeypatch.syspath_prepend(source.parent)
    seen = {keys.source_key("mine.study")}
    for path in (package / "helper.py", source / "family" / "screening.py"):
        append(path, "\nSCALE = 2\n")()
        forget()
        seen.add(keys.source_key("mine.study"))
    assert len(seen) == 3


def test_a_job_refuses_code_that_changed_after_planning():
    with pytest.raises(dr.DatarichError, match="changed during the run"):
        keys.import_checked("datarich.core.seeds", "an earlier key")
