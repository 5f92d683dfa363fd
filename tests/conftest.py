from pathlib import Path

import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="session")
def one_thread():
    """Tests run two at a time, and their small matrices gain nothing from more threads."""
    with threadpool_limits(1):
        yield


def pytest_collection_modifyitems(items):
    """What is known to be wrong must fail its assertion, so that a cure or a crash shows."""
    lines = Path(__file__).with_name("expected_failures.txt").read_text().splitlines()
    known = {line for line in lines if line and not line.startswith("#")}
    for item in items:
        if item.nodeid.removeprefix("tests/") in known:
            item.add_marker(pytest.mark.xfail(strict=True, raises=AssertionError, reason="known"))
