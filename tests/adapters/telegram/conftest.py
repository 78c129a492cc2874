import pytest

import adapters.telegram.lazy_models  # noqa: F401 (A test module may import aiogram before the adapter.)
from tests.fakes.host import RecordingHost
from tests.fakes.telegram import FakeTelegram


@pytest.fixture
async def telegram(monkeypatch):
    monkeypatch.setattr("adapters.telegram.retries.FIRST_PAUSE", 0.001)
    async with FakeTelegram(private_topics=True) as fake:
        yield fake
    assert fake.violations == []


@pytest.fixture
def host():
    return RecordingHost()


@pytest.fixture
async def adapter(telegram, host):
    async with host.running(telegram.adapter()) as running:
        yield running
