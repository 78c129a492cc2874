"""What depends on how Synapse treats an account: its login, its identity and its rate."""

import asyncio
import re

import pytest

from adapters.matrix.spec import MATRIX
from adapters.spec import Surroundings
from tests.adapters.matrix.acts import Operator
from tests.synapse import server
from tests.synapse.people import Person


@pytest.fixture(scope="module")
def synapse(tmp_path_factory):
    with server.running(tmp_path_factory.mktemp("synapse"), limit_messages=True) as running:
        yield running


async def test_setup_logs_in_and_takes_over_from_another_client(stage):
    async with Person(stage.synapse, "used") as other_client:
        stage.bot = other_client.id
    operator = Operator(stage.synapse.url, stage.bot, server.PASSWORD, "y")
    around = Surroundings(None, stage.gateway.data / "platforms/matrix")
    values = await asyncio.to_thread(MATRIX.ask, operator, around)
    assert "Replace that identity?" in operator.asked[-1][0]
    stage.gateway.env["SIDEGATE_MATRIX_TOKEN"] = token = values["matrix_token"].get_secret_value()
    del stage.gateway.env["SIDEGATE_OWNERS"]

    await stage.start()
    chat = await stage.room()
    await chat.say((await stage.gateway.says(r"start (\S+)\n"))[1])
    await chat.say("hello")
    assert (await chat.shows("echo: hello")).trusted
    await stage.synapse.call("POST", "logout", token, json={})
    await stage.gateway.says("rejected the token")


async def test_a_burst_stays_within_the_default_rate(stage):
    del stage.gateway.env["SIDEGATE_MATRIX_RATE_LIMIT"]
    bob = await stage.person("bob")
    stage.gateway.env["SIDEGATE_OWNERS"] += f",matrix:{bob.id}"
    await stage.start()
    chats = [await stage.room(), await stage.room(host=bob)]
    for chat in chats * 7:
        await chat.say("!jobs")
    for chat in chats:
        await chat.person.until(lambda chat=chat: len(chat.messages) == 7)
    statuses = re.findall(rf'{{{stage.bot}}} .* (\d+) "PUT \S+/send/', stage.synapse.log.read_text())
    assert len(statuses) >= 13 and set(statuses) == {"200"}
