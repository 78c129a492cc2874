"""What is on the screen while a turn runs, and that none of it stays once the turn has ended."""

import asyncio

import pytest

from adapters.contract import Gone, Rejected, RetryAfter
from tests.fakes.model import Fail, Say, call
from tests.gateway.delivery.stage import Writer, answered, crash, elapse, screen
from tests.rig import OWNER, Gate

GLOB = Say(calls=[call("glob", pattern="*_a_*")])


async def streaming(rig, place, text="go", platform=None):
    """A turn whose first words are on the screen."""
    rig.model.script = writer = Writer(rig)
    await (platform or rig.chat).say(OWNER, place, text, mention=True)
    await writer.write("First words")
    await elapse(rig, 0.1)
    return writer


async def after_a_tool(rig, place):
    """A turn that has run a tool, and whose model has been silent since."""
    gate = Gate("All done")
    rig.model.script = lambda request: GLOB if request.last.endswith("go") else gate(request)
    await rig.chat.say(OWNER, place, "go", mention=True)
    await gate.reached.wait()
    await elapse(rig, 1)
    return gate


async def test_a_quick_answer_is_one_write(rig):
    rig.model.script = lambda request: GLOB if request.last == "go" else "Done"
    await rig.start()
    await rig.ask("go")
    await elapse(rig, 10)
    assert ([method for _, method, _ in rig.chat.writes], rig.chat.previews) == (["send"], [])


async def test_a_private_chat_streams_by_drafts(rig):
    await rig.start()
    writer = await streaming(rig, dm := rig.chat.dm(OWNER))
    await writer.write(" and **more")
    await elapse(rig, 0.5)
    assert rig.chat.previews == [(dm, "First words"), (dm, "First words and **more**")]
    assert rig.chat.seen == []
    await writer.write("**.")
    writer.end()
    await rig.settle()
    await elapse(rig, 10)
    assert screen(rig.chat, dm) == ["First words and **more**."]
    assert len(rig.chat.previews) == 2


@pytest.mark.parametrize("where", ["a group", "a private chat without drafts"])
async def test_elsewhere_one_message_grows_into_the_answer(rig, where):
    await rig.start()
    platform, place = (rig.chat, rig.chat.group()) if where == "a group" else (rig.guild, rig.guild.dm(OWNER))
    writer = await streaming(rig, place, platform=platform)
    await writer.write(", more")
    await elapse(rig, 2)
    await writer.write(".")
    writer.end()
    await rig.settle()
    (message,) = platform.seen
    assert (message.earlier_texts[0], message.text) == ("First words", "First words, more.")
    assert "First words, more" in message.earlier_texts


async def test_a_silent_model_is_shown_as_typing_until_it_answers(rig):
    rig.model.script = gate = Gate()
    await rig.start()
    await rig.chat.say(OWNER, group := rig.chat.group(), "go", mention=True)
    await gate.reached.wait()
    await elapse(rig, 10)
    gate.open()
    await rig.settle()
    await elapse(rig, 10)
    assert rig.chat.previews == [(group, None)] * 3


async def test_the_first_words_do_not_wait_behind_a_sign_of_life(rig):
    await rig.start()
    rig.model.script = writer = Writer(rig)
    await rig.chat.say(OWNER, dm := rig.chat.dm(OWNER), "go")
    await rig.model.until(lambda: rig.model.requests)
    await elapse(rig, 0.35)
    await writer.write("First words")
    await elapse(rig, 0.1)
    assert rig.chat.previews == [(dm, None), (dm, "First words")]


async def test_a_preview_holds_no_secret(rig):
    await rig.start()
    writer = await streaming(rig, rig.chat.dm(OWNER))
    await writer.write(f" {rig.model.key} end")
    await elapse(rig, 1)
    assert rig.chat.previews[-1][1].endswith("end")
    assert rig.model.key not in rig.chat.previews[-1][1]


async def test_a_streamed_answer_that_outgrows_its_message_goes_on_in_the_next(rig):
    await rig.start()
    writer = await streaming(rig, group := rig.chat.group())
    await writer.write(" word" * 1000)
    await elapse(rig, 2)
    writer.end()
    await rig.settle()
    assert len(rig.chat.seen) == 2
    assert "".join(screen(rig.chat, group)) == "First words" + " word" * 1000


async def test_tool_activity_is_one_line_that_is_edited_and_then_removed(rig):
    second, last = Gate(Say(calls=[call("grep", pattern="needle")])), Gate("All done")
    steps = iter([lambda _: GLOB, second, last])
    rig.model.script = lambda request: next(steps)(request)
    await rig.start()
    await rig.chat.say(OWNER, dm := rig.chat.dm(OWNER), "go")
    await second.reached.wait()
    await elapse(rig, 1)
    second.open()
    await last.reached.wait()
    await elapse(rig, 1)
    (line,) = rig.chat.seen
    assert [*line.earlier_texts, line.text] == [
        "Working…\n\n" + each for each in (r"⚙ glob: \*\_a\_\*", "⚙ grep: needle")
    ]
    last.open()
    await rig.settle()
    assert screen(rig.chat, dm) == ["All done"]


async def test_research_shows_one_unchanging_line_and_none_of_its_tools(rig):
    steps = iter([first := Gate(GLOB), last := Gate("Found")])
    rig.model.script = lambda request: next(steps)(request)
    await rig.start()
    await rig.chat.say(OWNER, dm := rig.chat.dm(OWNER), "/single-turn what?")
    for gate in (first, last):
        await gate.reached.wait()
        await elapse(rig, 2)
        gate.open()
    await rig.settle()
    line, answer = rig.chat.seen
    assert (line.text, line.earlier_texts, rig.chat.previews) == ("Research\nResearching…", [], [])
    assert rig.chat.messages(dm) == [answer]


@pytest.mark.parametrize("showing", [streaming, after_a_tool])
async def test_a_stopped_turn_leaves_nothing_behind(rig, showing):
    await rig.start()
    await showing(rig, group := rig.chat.group())
    assert len(rig.chat.seen) == 1
    await rig.ask("/stop", place=group)
    previews = len(rig.chat.previews)
    await elapse(rig, 10)
    assert (screen(rig.chat, group), len(rig.chat.previews)) == (["Stopped."], previews)


async def test_a_failed_turn_leaves_only_its_cause_and_the_next_step(rig):
    steps = iter([lambda _: GLOB, gate := Gate(Fail(402, "no credit"))])
    rig.model.script = lambda request: next(steps)(request)
    await rig.start()
    await rig.chat.say(OWNER, dm := rig.chat.dm(OWNER), "go")
    await gate.reached.wait()
    await elapse(rig, 1)
    gate.open()
    await rig.settle()
    line, notice = rig.chat.seen
    assert rig.chat.messages(dm) == [notice]
    assert "⚙" in line.text and "no credit" in notice.text and "/retry" in notice.text


async def test_failed_research_is_to_be_asked_again_and_not_retried(rig):
    rig.model.script = lambda _: Fail(402, "no credit")
    await rig.start()
    notice = (await rig.reply("/single-turn what?")).text
    assert "no credit" in notice and "Ask again" in notice and "/retry" not in notice


async def test_research_that_runs_out_of_steps_is_not_told_to_go_on(rig):
    rig.model.script = lambda _: GLOB
    await rig.start(max_steps=1)
    assert "narrower" in (await rig.reply("/single-turn what?")).text


async def test_a_preview_that_is_on_its_way_when_the_turn_is_stopped_is_removed(rig):
    await rig.start()
    gate, send = Gate(), rig.chat.send

    async def slow(*arguments):
        await gate(None)
        return await send(*arguments)

    rig.chat.send = slow
    await streaming(rig, group := rig.chat.group())
    await gate.reached.wait()
    await rig.chat.say(OWNER, group, "/stop")
    gate.open()
    await rig.settle()
    assert [(each.text, each.deleted) for each in rig.chat.seen] == [
        ("First words", True),
        ("Stopped.", False),
    ]


@pytest.mark.parametrize("showing", [streaming, after_a_tool])
@pytest.mark.parametrize("killed", [False, True])
async def test_a_restart_leaves_nothing_behind(rig, showing, killed):
    await rig.start()
    await showing(rig, group := rig.chat.group())
    rig.model.script = lambda _: "The answer"
    if killed:
        await crash(rig)
    await rig.start()
    await rig.settle()
    assert screen(rig.chat, group) == ["The answer"]


@pytest.mark.parametrize("refusal", [Gone("no such message"), Rejected("too old to edit")])
async def test_an_answer_whose_preview_cannot_be_edited_is_sent_anew(rig, refusal):
    await rig.start()
    writer = await streaming(rig, group := rig.chat.group())
    await writer.write(", and last.")
    await elapse(rig, 0.1)
    rig.chat.failures["edit"].append(refusal)
    writer.end()
    await rig.settle()
    assert screen(rig.chat, group) == ["First words, and last."]


async def test_closing_a_side_chat_whose_answer_still_waits_removes_its_preview(rig):
    await rig.start()
    rig.model.script = writer = Writer(rig)
    await rig.chat.say(OWNER, rig.chat.group(), "/side go")
    await writer.write("First words")
    await elapse(rig, 0.1)
    (thread,) = rig.chat.threads
    preview = await rig.chat.shown(thread, "First words")
    rig.chat.failures["edit"].append(RetryAfter(5))
    writer.end()
    await answered(rig)
    await rig.chat.say(OWNER, thread, "/close")
    await elapse(rig, 5)
    assert preview.deleted


async def test_a_draft_that_hangs_holds_the_answer_up_for_three_seconds_at_most(rig):
    await rig.start()
    rig.chat.preview = lambda *_: asyncio.Event().wait()
    writer = await streaming(rig, dm := rig.chat.dm(OWNER))
    writer.end()
    await answered(rig)
    await elapse(rig, 3)
    assert screen(rig.chat, dm) == ["First words"]


async def test_a_turn_that_is_put_behind_gives_up_its_draft_at_its_next_step(rig):
    await rig.start()
    writer = await streaming(rig, dm := rig.chat.dm(OWNER))
    await rig.chat.say(OWNER, dm, "/new")
    writer.end(calls=GLOB.calls)
    await writer.write("Later words")
    await elapse(rig, 1)
    assert rig.chat.previews == [(dm, "First words")]
    assert screen(rig.chat, dm)[-1].startswith("From “go”\nWorking…\n\nFirst words")
    writer.end()
    await rig.settle()
    assert screen(rig.chat, dm)[-1:] == ["From “go”\nLater words"]
