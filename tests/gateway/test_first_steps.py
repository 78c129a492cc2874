"""Each of the four features, once through."""

from tests.fakes.model import Say, call
from tests.rig import OWNER, Gate, script

QUESTION = {
    "id": "db",
    "question": "Which database?",
    "options": [{"label": "Postgres"}, {"label": "SQLite"}],
}


async def test_a_greeting_is_answered_with_a_small_request(rig):
    await rig.start(model_vision=True)
    assert (await rig.reply("hi")).text == "echo: hi"
    (request,) = rig.model.requests
    tools = rig.gateway.assembly.parts.tools
    assert request.tools == [tool.name for tool in tools if not tool.tasks_only] != []
    assert len(request.raw) < 10_000


async def test_a_side_chat_knows_the_running_turn_and_leaves_it_alone(rig):
    rig.model.script = script(long_job=(gate := Gate("job done")))
    await rig.start()
    group = rig.chat.group()
    await rig.chat.say(OWNER, group, "long job", mention=True)
    await gate.reached.wait()
    await rig.chat.say(OWNER, group, "/side how goes it?")
    (thread,) = await rig.chat.until(lambda: rig.chat.threads)
    await rig.chat.shown(thread, "echo:")
    assert "long job" in rig.model.requests[-1].text
    gate.open()
    await rig.chat.shown(group, "job done")
    await rig.ask("and now?", place=group)
    assert "how goes it" not in rig.model.requests[-1].text


async def test_research_stays_out_of_the_conversation(rig):
    await rig.start()
    await rig.ask("/single-turn what is QUIC?")
    await rig.ask("/multi-turn since when?")
    assert "what is QUIC?" in rig.model.requests[-1].text
    await rig.ask("hello")
    assert rig.model.requests[-1].text == "hello"


async def test_pure_chat_takes_the_tools_away(rig):
    await rig.start()
    await rig.ask("/pure-chat")
    await rig.ask("hello")
    assert rig.model.requests[-1].tools == []


async def test_a_question_is_answered_by_direct_message_after_a_restart(rig):
    rig.model.script = script(migrate=Say(calls=[call("ask_user_question", questions=[QUESTION])]))
    await rig.start()
    group = rig.chat.group()
    card = await rig.reply("migrate", place=group)
    await rig.pass_time(20)
    ping = await rig.chat.shown(rig.chat.dm(OWNER), "Which database?")
    await rig.start()
    await rig.chat.press(OWNER, ping, "SQLite")
    await rig.chat.shown(group, '{"answers": [{"by": "owner", "id": "db", "selected": ["SQLite"]}]}')
    await rig.settle()
    assert card.buttons == ping.buttons == {}
