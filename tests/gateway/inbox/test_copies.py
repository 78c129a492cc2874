"""Cards that are refused, repeated or no longer needed."""

from adapters.contract import Rejected, Unavailable
from tests.gateway.inbox.asking import answers, asked, asks, cards, press
from tests.rig import OWNER, script


async def test_a_refused_card_is_reported_and_comes_again_as_the_ping(rig):
    await rig.start()
    rig.chat.failures["send"].append(Rejected("bad buttons"))
    rig.model.script = script(migrate=asks())
    assert "could not be shown here (bad buttons)" in (await rig.reply("migrate")).text
    await rig.pass_time(20)
    await press(rig, OWNER, rig.chat.seen[-1], "SQLite")
    assert answers(rig) == [{"id": "db", "selected": ["SQLite"]}]


async def test_pending_replaces_its_last_copy_and_keeps_the_original(rig):
    await rig.start()
    original = await asked(rig)
    for _ in range(5):
        newest = await rig.reply("/pending")
    assert cards(rig.chat, rig.chat.dm(OWNER)) == [original, newest]


async def test_a_ping_links_to_the_card_itself(rig):
    rig.chat.link = lambda place, message_id="": f"https://chat.example/{message_id}"
    await rig.start()
    card = await asked(rig, place=rig.chat.group())
    await rig.pass_time(20)
    assert f"(https://chat.example/{card.id})" in rig.chat.seen[-1].text


async def test_a_ping_is_not_tried_again_once_its_question_is_answered(rig):
    await rig.start()
    card = await asked(rig, place=rig.chat.group())
    rig.chat.failures["open_dm"] += [Unavailable("502")] * 2
    await rig.pass_time(20)
    await press(rig, OWNER, card, "SQLite")
    await rig.pass_time(1)
    assert len(rig.chat.failures["open_dm"]) == 1
    assert await rig.read(lambda tx: tx.deferred.of_kind("send_ping")) == []


async def test_a_toggle_on_a_long_card_edits_only_its_controls(rig):
    await rig.start()
    options = [{"label": f"option {number}", "description": "word " * 199} for number in range(20)]
    question = {"id": "x", "question": "word " * 1599, "options": options, "multi_select": True}
    controls = await asked(rig, question)
    before = len(rig.chat.writes)
    for number in range(10, 20):
        await press(rig, OWNER, controls, f"option {number}")
    assert [method for _, method, _ in rig.chat.writes[before:]] == ["edit"] * 10
    assert (controls.text, sum("☑" in label for label in controls.buttons)) == ("**Question #1**", 10)
    await press(rig, OWNER, controls, "Done")
    card, _answer = rig.chat.messages(controls.place)
    assert "✓ owner: option 10" in card.text
    assert len(card.text) < 700
