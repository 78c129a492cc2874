"""Each fixture fails its story if the fake saw a bad request, or the process wrote a traceback."""

from contextlib import AsyncExitStack, ExitStack

import pytest

from tests.fakes.discord import FakeDiscord
from tests.fakes.model import FakeModel
from tests.fakes.telegram import FakeTelegram
from tests.fakes.web import FakeWeb
from tests.stories.stage import Fifo, Gateway


@pytest.fixture
async def model():
    async with FakeModel() as model:
        yield model
    assert model.violations == []


@pytest.fixture
async def web():
    async with FakeWeb() as web:
        yield web
    assert web.violations == []


@pytest.fixture
async def telegram():
    async with FakeTelegram() as telegram:
        yield telegram
    assert telegram.violations == []


@pytest.fixture
async def discord():
    async with FakeDiscord() as discord:
        yield discord
    assert discord.violations == []


@pytest.fixture
async def start(tmp_path, model, web, telegram, discord):
    """`await start(telegram, question_wait=1)` gives a connected `Gateway`. It ends before the fakes do."""
    started = []

    async def start(*platforms, **settings):
        started.append(gateway := Gateway(tmp_path, model, web, platforms, **settings))
        await (await stack.enter_async_context(gateway)).start()
        return gateway

    async with AsyncExitStack() as stack:
        yield start
    for gateway in started:
        print(gateway.output)
        assert "Traceback" not in gateway.output


@pytest.fixture
def fifo():
    with ExitStack() as stack:
        yield lambda path: stack.enter_context(Fifo(path))
