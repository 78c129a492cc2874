import logging

import pytest

from adapters.contract import MenuCommand
from adapters.discord import connection, intake, session
from tests.fakes.discord import FakeDiscord
from tests.fakes.host import RecordingHost

COMMANDS = [
    MenuCommand(name="pending", description={"en": "Open questions", "zh": "待答问题"}),
    MenuCommand(
        name="single-turn",
        description={"en": "Research a question", "zh": "查一个问题"},
        argument="question",
        argument_description={"en": "What to find out", "zh": "要查什么"},
        required=True,
    ),
    MenuCommand(
        name="pure-chat", description={"en": "No tools " * 20}, argument="On|off", choices=("on", "off")
    ),
]


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(session, "IDENTIFY_GAP", 0)
    monkeypatch.setattr(session, "SERVERS_WAIT", 0.005)
    monkeypatch.setattr(connection, "FIRST_PAUSE", 0.001)
    monkeypatch.setattr(connection, "LONGEST_PAUSE", 0.01)
    monkeypatch.setattr(intake, "FIRST_PAUSE", 0.001)


@pytest.fixture
async def fake(caplog):
    """Also holds every test to breaking no rule and logging no token."""
    caplog.set_level(logging.INFO)
    async with FakeDiscord() as fake:
        token = fake.token
        fake.group()
        yield fake
    assert fake.violations == []
    logged = "\n".join(map(caplog.handler.format, caplog.get_records("call")))
    assert token not in logged
    assert "interaction-token" not in logged


@pytest.fixture
def host():
    return RecordingHost(COMMANDS)


@pytest.fixture
async def adapter(fake, host):
    async with host.running(fake.adapter()) as adapter:
        yield adapter
