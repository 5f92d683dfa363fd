import pytest

from datarich.studies import golden

pytestmark = pytest.mark.golden
CELLS = list(golden.golden_cells())


@pytest.mark.parametrize("cell", CELLS, ids=lambda cell: f"{cell.experiment}-{cell.label}")
def test_no_number_has_moved(cell):
    assert not golden.differences(cell), "if that is meant: python -m datarich.studies.golden"


def test_every_stored_trial_is_replayed():
    files = golden.FOLDER.glob("*.json")
    labels = {(file.stem, label) for file in files for label in golden.stored(file.stem)}
    assert labels == {(cell.experiment, cell.label) for cell in CELLS}
