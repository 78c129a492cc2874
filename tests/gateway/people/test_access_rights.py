"""The access table's rows for raising a cap and taking a schedule over."""

import pytest

from gateway.chat.declare import tag_of
from tests.gateway.people.access import forge, unpressed
from tests.gateway.schedules.scheduling import HOURLY, add
from tests.rig import OTHER, OWNER, STRANGER, USER

COMMANDS = []
ROUTES = {"adopt", "raise_cap"}
REFUSED = [(OTHER, "Only an owner"), (STRANGER, "not allowed")]


@pytest.mark.parametrize(("person", "toast"), [*REFUSED, (USER, "Only an owner"), (OWNER, "")])
async def test_only_an_owner_raises_a_cap(rig, person, toast):
    await rig.start(daily_tokens_per_user=1)
    await rig.ask("hello", USER)
    button = f"raise_cap:{tag_of('chat:102')}"
    assert toast in await forge(rig, person, rig.chat.dm(person), button)
    await rig.ask("again", USER)
    assert len(rig.model.requests) == 1 + (person == OWNER)
    assert unpressed({"raise_cap"}, [button]) == []


@pytest.mark.parametrize("action", ["take", "delete"])
async def test_only_an_owner_who_was_shown_a_schedule_takes_or_deletes_it(rig, action):
    await rig.start()
    await add(rig, USER, rig.chat.group(), cron=HOURLY, text="Tea")
    _, offer = await rig.ask("/users revoke chat:102")
    button = offer.buttons["Take over"].replace("take", action)
    before = await rig.read(lambda tx: tx.schedules[1])
    for person, toast in [*REFUSED, (USER, "not allowed")]:
        assert toast in await forge(rig, person, rig.chat.group(), button)
    assert await forge(rig, OWNER, rig.chat.group(2), button)
    assert "no longer works" in await forge(rig, OWNER, offer.place, f"adopt:1:{tag_of('')}:{action}")
    assert await rig.read(lambda tx: tx.schedules[1]) == before
    await forge(rig, OWNER, offer.place, button)
    assert await rig.read(lambda tx: tx.schedules.find(1)) != before
