"""`/pure-chat`, as seen from a chat."""

import pytest

from tests.core.engine.driving import calling, use
from tests.fakes.model import Say, call
from tests.rig import OWNER, Gate, script


def is_pure(request):
    assert ("don't call any tool" in request.system) == (request.tools == [])
    return request.tools == []


@pytest.mark.parametrize("off", ["/pure-chat off", "/Pure_Chat  OFF.", "／pure-chat：“off”", "/pure-chat 关"])
async def test_it_survives_a_restart_until_it_is_turned_off(rig, off):
    await rig.start()
    await rig.ask("/pure-chat")
    await rig.start()
    for text in "hello", off, "hello":
        await rig.ask(text)
    assert list(map(is_pure, rig.model.requests)) == [True, False]


async def test_it_holds_for_that_conversation_and_its_side_chats_alone(rig):
    await rig.start()
    await rig.ask("/pure-chat on")
    await rig.ask("hello", place=rig.chat.group())
    await rig.ask("/single-turn apples")
    side = await rig.reply("/side pears")
    assert "never has more" in (await rig.reply("/pure-chat off", reply_to=side)).text
    await rig.ask("/new")
    await rig.ask("hello")
    assert list(map(is_pure, rig.model.requests)) == [False, False, True, False]


async def test_set_during_a_turn_it_refuses_the_next_call(rig):
    rig.model.script = script(go=(gate := Gate(Say(calls=[call("write", file_path="x", content="y")]))))
    await rig.start()
    await rig.chat.say(OWNER, rig.chat.dm(OWNER), "go")
    await gate.reached.wait()
    await rig.chat.say(OWNER, rig.chat.dm(OWNER), "/pure-chat")
    gate.open()
    await rig.settle()
    assert is_pure(rig.model.requests[-1]) and "pure chat" in rig.model.requests[-1].last
    assert not (rig.workspace() / "x").exists()


async def test_an_unclear_argument_changes_nothing(rig):
    await rig.start()
    assert "`/pure-chat on`" in (await rig.reply("/pure-chat maybe")).text
    await rig.ask("hello")
    assert not is_pure(rig.model.requests[-1])


async def test_a_call_written_as_plain_json_is_refused_and_is_not_the_answer(rig):
    await rig.start()
    await use(rig, calling("write", file_path="a", content="x"))
    await rig.ask("/pure-chat")
    imitation = '{"name": "write", "arguments": {"file_path": "b", "content": "x"}}'
    assert "pure chat" in await use(rig, imitation)
    assert not any("file_path" in each.text for each in rig.chat.messages(rig.chat.dm(OWNER)))
