"""`/forget`, and the retention setting."""

import asyncio

from gateway.conversation.hooks import on_wipe
from tests import database
from tests.gateway.inbox.asking import NAME, asked, press
from tests.rig import OTHER, USER, Gate, script

DAY = 24 * 3600


def on_disk(rig, text):
    return text.encode() in database.on_disk(rig.data)


async def age(rig, seconds):
    """Pass the time, and let the upkeep that falls due finish."""
    await rig.pass_time(seconds)
    await rig.clock.armed(within=300)
    await rig.settle()


async def test_forget_erases_what_is_ones_own_from_the_files_and_nothing_else(rig):
    await rig.start()
    group = rig.chat.group()
    await rig.ask("kept-shared", USER, group)
    await rig.ask("kept-private", OTHER)
    await rig.ask("/single-turn kept-research", OTHER, group)
    await rig.ask("/side gone-side", USER, group)
    await rig.ask("/single-turn gone-research", USER, group)
    await rig.ask("gone-earlier", USER)
    await rig.ask("/new gone-title", USER)
    card = await asked(rig, NAME | {"question": "gone-question"}, person=USER)
    offer = await rig.reply("/forget", USER)
    gone = [f"gone-{each}" for each in ("side", "research", "earlier", "title", "question")]
    assert all(on_disk(rig, each) for each in gone)
    await press(rig, USER, offer, "Erase")
    assert "private conversations (2)" in rig.chat.messages(offer.place)[-1].text
    assert [each for each in gone if on_disk(rig, each)] == []
    assert all(on_disk(rig, f"kept-{each}") for each in ("shared", "private", "research"))
    assert (card.text, rig.chat.closed_threads) == ("#1 was withdrawn.", rig.chat.threads)
    await rig.ask("hello", USER)
    assert rig.model.requests[-1].text == "hello"


async def test_forget_ends_a_running_turn(rig):
    rig.model.script = script(long_job=(gate := Gate("the result")))
    await rig.start()
    offer = await rig.reply("/forget", USER)
    await rig.chat.say(USER, offer.place, "long job")
    await gate.reached.wait()
    await press(rig, USER, offer, "Erase")
    gate.open()
    assert [each.text for each in await rig.ask("hello", USER)] == ["echo: hello"]
    assert not on_disk(rig, "long job")


async def test_an_old_offer_to_forget_erases_nothing(rig):
    await rig.start()
    await rig.ask("remember me", USER)
    offer = await rig.reply("/forget", USER)
    await rig.pass_time(601)
    assert "no longer works" in await press(rig, USER, offer, "Erase")
    await rig.ask("hello", USER)
    assert "remember me" in rig.model.requests[-1].text


async def test_nothing_is_erased_by_default(rig):
    await rig.start()
    await rig.ask("remember me")
    await age(rig, 1000 * DAY)
    await rig.ask("hello")
    assert "remember me" in rig.model.requests[-1].text


async def test_retention_erases_only_what_has_been_idle_that_long(rig):
    await rig.start(retention_days=2)
    await rig.ask("gone-idle")
    await rig.ask("kept-active", USER)
    await age(rig, DAY)
    await rig.ask("still here", USER)
    assert on_disk(rig, "gone-idle")
    wiped = asyncio.Queue()
    rig.gateway.assembly.parts.hooks[on_wipe].append(lambda: wiped.put(True))
    await age(rig, DAY + 1)
    await wiped.get()
    assert not on_disk(rig, "gone-idle")
    assert on_disk(rig, "kept-active")
    await rig.ask("hello")
    assert rig.model.requests[-1].text == "hello"


async def test_retention_spares_a_conversation_while_its_question_is_open(rig):
    await rig.start(retention_days=1)
    card = await asked(rig, person=USER, timeout=0)
    await age(rig, 3 * DAY)
    await press(rig, USER, card, "SQLite")
    assert rig.model.requests[-1].text.startswith("migrate")
