"""People talking in threads, to each other and to the agent."""

from adapters.contract import Place, Quote
from tests.gateway.inbox.asking import press
from tests.rig import OTHER, USER


async def test_in_a_tasks_thread_a_message_for_someone_else_starts_no_turn(rig):
    await rig.start()
    await rig.ask("/task paint", USER, rig.chat.group())
    thread, before = rig.chat.threads[-1], len(rig.model.requests)
    assert await rig.ask("@other lunch?", USER, thread, mention=False, mentions_others=True) == []
    assert len(rig.model.requests) == before
    assert await rig.ask("@other is right", USER, thread, mention=True, mentions_others=True)
    assert await rig.ask("go on", USER, thread, mention=False)
    assert "lunch" not in str(rig.model.requests[-1].messages)


async def test_words_in_a_thread_under_an_answer_are_heard_and_can_be_sent_on(rig):
    await rig.start()
    answer = await rig.reply("make a plan", USER, group := rig.guild.group())
    thread = Place(group.platform, group.chat, "t7")
    under = {"mention": False, "offshoot": True, "anchor": Quote(answer.id, "bot", answer.text, ours=True)}
    assert await rig.ask("@other look", USER, thread, mentions_others=True, **under) == []
    opening, *_ = await rig.ask("Good, do it", USER, thread, **under)
    assert "Only whoever wrote" in await press(rig, OTHER, opening, "Send my message")
    assert "Sent to the main" in await press(rig, USER, opening, "Send my message")
    assert "Good, do it" in rig.guild.messages(group)[-1].text
    assert "sent already" in await press(rig, USER, opening, "Send my message")
