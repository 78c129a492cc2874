"""Agents that work for an agent."""

from tests.core.engine.driving import QUESTION, calling, crash, is_subagent, results, say, screen, steps, use
from tests.fakes.model import Fail, Say
from tests.rig import OWNER, Gate


def delegate(**options):
    return calling("subagent", description="count files", prompt="the task", **options)


def cast(rig, main, subagent):
    rig.model.script = lambda request: (subagent if is_subagent(request) else main)(request)


async def test_a_subagent_sees_only_its_task_and_only_its_parent_sees_its_report(rig):
    cast(rig, steps(delegate(), "done"), steps("the report"))
    await rig.start()
    await rig.ask("go")
    _, child, parent = rig.model.requests
    assert (child.text, results(parent), screen(rig)) == ("the task", ["the report"], ["done"])
    assert "count files" not in (await rig.reply("/sessions")).text


async def test_a_background_report_wakes_the_parent(rig):
    cast(rig, steps(delegate(run_in_background=True), calling("list_agents")), gate := Gate("the report"))
    await rig.start()
    await say(rig, "go")
    await rig.chat.shown(rig.chat.dm(OWNER), "(count files): at work")
    gate.open()
    await rig.settle()
    assert screen(rig)[-1] == "echo: [Subagent 2 (count files) reports:]\nthe report"


async def test_a_failure_reaches_the_parent_in_words(rig):
    cast(rig, steps(delegate(), "done"), steps(Fail(402, "no money")))
    await rig.start()
    await rig.ask("go")
    assert rig.model.requests[-1].last == (
        "[It ended unfinished: model balance; model: fake-model; detail: HTTP 402: no money]"
    )


async def test_a_report_that_was_cut_off_says_so(rig):
    cast(rig, steps(delegate(), "done"), steps(Say("half a rep", finish="length")))
    await rig.start()
    await rig.ask("go")
    assert rig.model.requests[-1].last == "half a rep\n[It ended unfinished: cut by length]"


async def test_depth_is_bounded(rig):
    rig.model.script = lambda request: request.last if results(request) else delegate()
    await rig.start(subagent_depth=2)
    assert "subagent was refused" in (await rig.reply("go")).text
    assert ["subagent" in each.tools for each in rig.model.requests[:3]] == [True, True, False]


async def test_their_number_is_bounded(rig):
    cast(rig, steps(Say(calls=delegate().calls * 3)), lambda _: "the report")
    await rig.start(max_subagents=2)
    await rig.ask("go")
    first, second, third = results(rig.model.requests[-1])
    assert (first, second, "the limit" in third) == ("the report", "the report", True)


async def test_its_question_reaches_the_inbox_and_a_crash_starts_no_second_subagent(rig):
    cast(rig, steps(delegate()), steps(calling("ask_user_question", questions=[QUESTION])))
    await rig.start()
    await rig.ask("go")
    await crash(rig)
    card = await rig.reply("/pending")
    assert "go › count files" in card.text
    await rig.chat.press(OWNER, card, "Postgres")
    await rig.chat.shown(rig.chat.dm(OWNER), "echo: echo: ")
    assert await use(rig, calling("list_agents")) == "Subagent 2 (count files): idle"


async def test_stop_ends_subagents_and_wakes_nobody(rig):
    cast(rig, steps(delegate()), gate := Gate())
    await rig.start()
    await say(rig, "go")
    await gate.reached.wait()
    await rig.ask("/stop")
    await rig.model.until(lambda: rig.model.requests[1].cancelled)
    assert (screen(rig), len(rig.model.requests)) == (["Stopped."], 2)
