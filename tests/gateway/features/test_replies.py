"""A reply to an answer goes to the conversation that gave it."""

import pytest

from core.store.places import About
from gateway.support import places
from tests.gateway.features.looking import press, screen
from tests.rig import OWNER, script


@pytest.fixture
async def old(rig):
    """An answer of a conversation that is no longer the current one."""
    rig.model.script = script()
    await rig.start()
    answer = await rig.reply("about apples")
    await rig.ask("/new")
    await rig.ask("about pears")
    return answer


def heard(rig):
    return rig.model.requests[-1].text


async def test_a_reply_goes_there_and_a_plain_message_does_not(rig, old):
    answer = await rig.reply("yes, merge", reply_to=old)
    assert "pears" not in heard(rig)
    assert answer.text.startswith("From “about apples”")
    await rig.ask("and now?")
    assert "pears" in heard(rig)
    assert "merge" not in heard(rig)


@pytest.mark.parametrize("command", ["/queue later", "/side why?", "/retry"])
async def test_a_command_given_as_a_reply_goes_there(rig, old, command):
    before = len(rig.model.requests)
    await rig.ask(command, reply_to=old)
    assert len(rig.model.requests) == before + 1
    assert "pears" not in heard(rig)


async def test_a_choice_offered_for_it_applies_to_it(rig, old, tmp_path):
    (project := tmp_path / "project").mkdir()
    await rig.start(workspaces={"project": {"path": project}})
    await press(rig, await rig.reply("/workspace", reply_to=old), "project")
    assert await rig.read(lambda tx: [tx.conversations[each].workspace for each in (1, 2)]) == ["project", ""]


async def test_a_reply_to_ones_own_reply_follows_it(rig, old):
    own = await rig.chat.say(OWNER, old.place, "yes, merge", reply_to=old)
    await rig.settle()
    await rig.ask("and push", reply_to=own)
    assert "pears" not in heard(rig)


async def test_a_reply_to_an_erased_conversation_says_where_it_goes(rig, old):
    await rig.read(lambda tx: rig.gateway.assembly.parts.engine.erase(tx, tx.conversations[1]))
    assert "without replying" in screen(await rig.ask("/undo", reply_to=old))
    assert "has been erased" in screen(await rig.ask("yes, merge", reply_to=old))
    assert "pears" in heard(rig)


async def test_an_answer_of_an_unknown_conversation_is_only_quoted(rig, old):
    await rig.read(lambda tx: places.mark(tx, old.place, [old.id], About("main")))
    assert "erased" not in screen(await rig.ask("yes, merge", reply_to=old))
    assert "pears" in heard(rig)


async def test_a_reply_never_reaches_a_conversation_of_another_place(rig, old):
    await rig.read(lambda tx: places.mark(tx, rig.chat.group(), [old.id], About("main", 1)))
    await rig.ask("yes, merge", OWNER, rig.chat.group(), reply_to=old)
    assert await rig.read(lambda tx: tx.conversations[1].turns) == 1
