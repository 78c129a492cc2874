"""A write that hangs in one chat must not hold up what comes in."""

import asyncio

import pytest

from tests.rig import OWNER, STRANGER, USER


@pytest.fixture
async def hanging(hasty_stop, rig):
    """A group with an answer and a reply about nothing on screen, whose next send never ends."""
    await rig.start()
    group, send, reached = rig.chat.group(), rig.chat.send, asyncio.Event()
    shown = await rig.reply("hi", place=group), await rig.reply("/help", place=group)

    async def hang(place, message):
        if place == group:
            reached.set()
            await asyncio.Event().wait()
        return await send(place, message)

    rig.chat.send = hang
    await rig.chat.say(OWNER, group, "/help")
    await reached.wait()
    return group, *shown


async def test_a_stranger_s_reply_and_a_reply_to_a_known_message_do_not_wait(rig, hanging):
    group, answer, unknown = hanging
    await rig.chat.say(STRANGER, group, "psst", reply_to=unknown)
    await rig.chat.say(USER, group, "more", reply_to=answer)
    await rig.model.until(lambda: "more" in rig.model.requests[-1].last)
    assert "psst" not in rig.model.requests[-1].text


async def test_replies_to_an_unknown_message_wait_only_once(rig, hanging):
    group, _, unknown = hanging
    first = asyncio.create_task(rig.chat.say(USER, group, "/status", reply_to=unknown))
    await rig.clock.armed(0.5)
    assert not first.done()
    rig.clock.advance(0.5)
    await first
    await rig.chat.say(USER, group, "again", reply_to=unknown)
    await rig.model.until(lambda: "again" in rig.model.requests[-1].last)
