"""Who may press the progress message's buttons."""

from dataclasses import replace

import pytest

from tests.fakes.model import Say, call
from tests.gateway.delivery.stage import elapse, rest
from tests.gateway.people.access import ALLOWED, stored, unpressed
from tests.rig import OTHER, OWNER, STRANGER, USER, Gate

COMMANDS = []
ROUTES = ("halt", "fork")
STALE = ("halt:1:2", "halt:9:1", "fork:9")


async def running(rig, person, place):
    gate = Gate()
    rig.model.script = lambda r: gate(r) if len(rig.model.requests) > 1 else Say(calls=[call("job_list")])
    await rig.start()
    await rig.chat.say(person, place, "go", mention=True)
    await gate.reached.wait()
    await elapse(rig, 1)
    return rig.chat.seen[0]


def test_every_button_is_pressed_here():
    assert unpressed(ROUTES, STALE) == []


@pytest.mark.parametrize(
    ("starter", "presser", "stops"),
    [
        (OWNER, OWNER, True),
        (OWNER, USER, False),
        (USER, OWNER, True),
        (USER, USER, True),
        (USER, OTHER, True),
    ],
)
async def test_stop_goes_by_rank(rig, starter, presser, stops):
    await rig.chat.press(presser, await running(rig, starter, rig.chat.group()), "Stop")
    assert bool(await rig.read(lambda tx: tx.conversations.at_work())) != stops


@pytest.mark.parametrize("person", ALLOWED.values())
async def test_anyone_allowed_may_open_a_side_chat(rig, person):
    await rig.chat.press(person, await running(rig, OWNER, rig.chat.group()), "Side")
    await rig.chat.until(lambda: rig.chat.threads)


async def test_forged_and_stale_ids_and_strangers_change_nothing(rig):
    message = await running(rig, USER, group := rig.chat.group())
    before = stored(rig)
    for button in message.buttons.values():
        await rig.chat.press(STRANGER, message, forged_id=button)
    for person in ALLOWED.values():
        for place, buttons in ((group, STALE), (rig.chat.dm(person), message.buttons.values())):
            for button in buttons:
                assert await rig.chat.press(person, replace(message, place=place), forged_id=button)
    await rest(rig)
    assert stored(rig) == before and not rig.chat.threads
