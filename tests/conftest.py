import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="session")
def one_thread():
    """Tests run two at a time, and their small matrices gain nothing from more threads."""
    with threadpool_limits(1):
        yield
