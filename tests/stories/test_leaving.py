"""Someone who is removed from a group reads nothing more of it from their private chat."""

import pytest

from tests.gateway.inbox.asking import asks
from tests.rig import USER, script
from tests.stories.stage import dm, group


@pytest.mark.parametrize("name", ["telegram", "discord"])
async def test_leaving_a_group(start, model, telegram, discord, name):
    platform = {"telegram": telegram, "discord": discord}[name]
    gateway = await start(platform, users=platform.account(USER))
    shared, private = group(platform, person=USER), dm(platform, USER)
    model.script = script(migrate=lambda _: asks(timeout=0))
    await shared.mention("migrate the shop")
    await shared.shows("echo:")
    await private.command("tasks")
    await private.press(await private.shows("Which database?"), "migrate")
    card = await private.offers("Postgres")

    platform.leave(USER, shared.place)
    await gateway.restart()
    requests = len(model.requests)
    await private.press(card, "Postgres")
    await private.command("tasks", "1 what is new?")
    await private.shows("no task 1")
    await private.command("answer", "1 SQLite")
    await private.shows("a chat that you are not in")
    await private.command("pending")
    await private.shows("No questions")
    assert len(model.requests) == requests
