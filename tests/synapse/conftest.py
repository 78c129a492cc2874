"""`make matrix` runs the `*_cases.py` files here. `make test` does not, since they need Synapse and Node."""

import itertools
from contextlib import AsyncExitStack
from dataclasses import dataclass

import pytest

from tests.fakes.model import FakeModel
from tests.fakes.web import FakeWeb
from tests.process import Sidegate
from tests.synapse import server
from tests.synapse.people import Chat, Person

_numbers = itertools.count(1)


@pytest.fixture(scope="session")
def synapse(tmp_path_factory):
    with server.running(tmp_path_factory.mktemp("synapse")) as running:
        yield running


@dataclass
class Stage:
    """A gateway with a bot of its own, and that bot's owner."""

    synapse: server.Synapse
    model: FakeModel
    gateway: Sidegate
    bot: str
    owner: Person
    stack: AsyncExitStack

    async def start(self):
        await self.gateway.start()
        await self.gateway.says("matrix is connected")

    async def person(self, name):
        return await self.stack.enter_async_context(Person(self.synapse, f"{name}{next(_numbers)}"))

    async def room(self, *others, host=None):
        """Nobody waits for the bot to join before writing."""
        host = host or self.owner
        room = await host.call("create", [self.bot, *(each.id for each in others)], not others)
        return Chat(host, self.bot, room)


@pytest.fixture
async def stage(synapse, tmp_path):
    async with AsyncExitStack() as stack:
        model, web = [await stack.enter_async_context(each) for each in (FakeModel(), FakeWeb())]
        bot, token = await synapse.register(f"bot{next(_numbers)}")
        owner = await stack.enter_async_context(Person(synapse, f"ann{next(_numbers)}"))
        settings = {"matrix_url": synapse.url, "matrix_token": token, "matrix_rate_limit": "false"}
        gateway = Sidegate(tmp_path, model, web, owners=f"matrix:{owner.id}", **settings)
        await stack.enter_async_context(gateway)
        yield Stage(synapse, model, gateway, bot, owner, stack)
    print(gateway.output)
    assert "Traceback" not in gateway.output
    assert token not in gateway.output
    assert model.violations == []
    assert [each.text for each in owner.messages.values() if each.sender == bot and not each.trusted] == []
