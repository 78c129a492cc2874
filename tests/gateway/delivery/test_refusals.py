"""Answers that their place will never take."""

import pytest

from adapters.contract import Forbidden, Gone, Place, Rejected, Unavailable
from gateway import texts
from tests.fakes.memory import PART
from tests.gateway.delivery.stage import answered, elapse, screen
from tests.gateway.features.looking import kind
from tests.rig import USER


def refusing(platform, refused_place, error):
    send = platform.send

    async def refuse(place, message):
        if place == refused_place:
            raise error
        return await send(place, message)

    platform.send = refuse


@pytest.mark.parametrize(
    ("place", "error", "cause"),
    [
        (Place("chat", "g1"), Forbidden("it needs Send Messages"), " it needs Send Messages"),
        (Place("chat", "g1", "topic"), Gone("no such thread"), ""),
        (Place("chat", str(USER), "topic", private=True), Gone("no such thread"), ""),
    ],
)
async def test_the_person_who_asked_gets_it_in_private(rig, place, error, cause):
    rig.model.script = lambda _: "The answer"
    await rig.start()
    refusing(rig.chat, place, error)
    (answer,) = await rig.ask("go", USER, place)
    assert (answer.place, answer.reply_to) == (rig.chat.dm(USER), None)
    assert answer.text == f"Could not be posted there.{cause}\nThe answer"


async def test_a_reply_to_it_there_quotes_it(rig):
    rig.model.script = lambda _: "The answer"
    await rig.start()
    refusing(rig.chat, group := rig.chat.group(), Forbidden("muted"))
    await rig.ask("why?", USER, reply_to=await rig.reply("go", USER, group))
    assert "The answer" in rig.model.requests[-1].last


async def test_a_reply_to_research_there_goes_on_with_research_and_reaches_no_main_conversation(rig):
    rig.model.script = lambda _: "The finding"
    await rig.start()
    refusing(rig.chat, group := rig.chat.group(), Forbidden("muted"))
    answer = await rig.reply("/multi-turn apples", USER, group)
    assert answer.text.startswith(f"{texts.plain('en', 'label.research')} · Could not be posted")
    await rig.ask("and pears?", USER, reply_to=answer)
    assert "The finding" in rig.model.requests[-1].last
    assert [kind(each) for each in rig.model.requests] == ["research", "research"]


async def test_its_parts_stay_in_order_though_the_private_chat_is_slow_to_open(rig):
    rig.model.script = lambda _: "a" * PART + "b" * PART + "c"
    await rig.start()
    refusing(rig.chat, group := rig.chat.group(), Forbidden("muted"))
    rig.chat.failures["open_dm"].append(Unavailable("502"))
    await rig.chat.say(USER, group, "go", mention=True)
    await answered(rig)
    await elapse(rig, 2)
    assert [text[-1] for text in screen(rig.chat, rig.chat.dm(USER))] == ["a", "b", "c"]


async def test_with_nowhere_to_go_it_is_logged_and_holds_nothing_up(rig, caplog):
    await rig.start()
    rig.chat.failures["send"].append(Forbidden("muted"))
    rig.chat.closed_dms.add(USER)
    assert await rig.ask("first", USER, group := rig.chat.group()) == []
    assert caplog.text.count("refused a message") == 2
    assert "first" not in caplog.text
    assert "second" in (await rig.reply("second", USER, group)).text


async def test_a_rejected_answer_is_reported_with_the_way_to_its_text(rig):
    await rig.start()
    rig.chat.failures["send"].append(Rejected("blocked by a filter"))
    notice = await rig.reply("go")
    assert "blocked by a filter" in notice.text and "/export" in notice.text


async def test_a_rejected_report_is_not_reported_in_turn(rig):
    await rig.start()
    rig.chat.failures["send"] += [Rejected("no")] * 3
    assert await rig.ask("go") == []
    assert len(rig.chat.failures["send"]) == 1


async def test_a_message_that_breaks_the_adapter_is_reported_and_the_next_one_lands(rig, caplog):
    await rig.start()
    rig.chat.failures["send"].append(KeyError("oops"))
    assert "KeyError" in (await rig.reply("first")).text
    assert (await rig.reply("second")).text == "echo: second"
    assert "could not be written" in caplog.text
    caplog.clear()


async def test_a_side_chat_whose_thread_is_gone_closes_and_its_answer_lands_nowhere(rig):
    await rig.start()
    await rig.ask("/side", place=rig.chat.group())
    await rig.chat.delete_thread(thread := rig.chat.threads[0], announced=False)
    assert await rig.ask("go", place=thread) == []
    assert await rig.read(lambda tx: tx.conversations.in_place(thread.key, "side")) == []
