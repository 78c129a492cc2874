import pytest

from adapters.contract import Outgoing
from adapters.slack import retries, socket_mode
from tests.fakes.host import RecordingHost
from tests.fakes.slack import FakeSlack


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(retries, "FIRST_PAUSE", 0.01)
    monkeypatch.setattr(socket_mode, "WATCH_SECONDS", 0.01)


@pytest.fixture
async def fake():
    async with FakeSlack() as fake:
        yield fake
    assert fake.violations == []


@pytest.fixture
def host():
    return RecordingHost()


@pytest.fixture
async def adapter(fake, host):
    async with host.running(fake.adapter()) as adapter:
        yield adapter


@pytest.fixture
def send(adapter):
    async def send(place, markdown, **fields):
        (body,) = adapter.split(markdown)
        return await adapter.send(place, Outgoing(body=body, **fields))

    return send
