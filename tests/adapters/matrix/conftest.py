import pytest

from adapters.matrix import adapter as matrix_adapter
from tests.fakes.host import RecordingHost
from tests.fakes.matrix import FakeMatrix


@pytest.fixture
async def matrix(monkeypatch):
    monkeypatch.setattr(matrix_adapter, "FIRST_RETRY", 0.01)
    async with FakeMatrix() as matrix:
        yield matrix
    assert matrix.violations == []


@pytest.fixture
def host():
    return RecordingHost()


@pytest.fixture
async def bot(matrix, host):
    """This running adapter has a private room with person 101, and a group."""
    matrix.dm(101), matrix.group()
    async with host.running(matrix.adapter()) as adapter:
        yield adapter
