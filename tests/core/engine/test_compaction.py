"""Conversations that outgrow the model's window."""

import re

from core.model.types import Usage
from tests.core.engine.driving import calling, is_subagent, is_summary, say, screen, steps
from tests.fakes.model import Fail, Say, call
from tests.rig import Gate

WINDOW = 12_000
TOLD = "is now a summary"


def summarising(otherwise=lambda _: "noted"):
    """Its summaries keep each `fact-N` that they are shown."""

    def answer(request):
        if is_summary(request):
            return "SUMMARY " + " ".join(dict.fromkeys(re.findall(r"fact-\d+", request.text)))
        return otherwise(request)

    return answer


async def fill(rig, turns, size=3000):
    for number in range(turns):
        await rig.ask(f"fact-{number} {'words ' * (size // 6)}")


def facts(request):
    return {int(each) for each in re.findall(r"fact-(\d+)", request.text)}


async def test_a_summary_is_made_before_the_window_fills_and_the_log_keeps_everything(rig):
    rig.model.script = summarising()
    await rig.start(model_window=WINDOW)
    await fill(rig, 16)
    assert max(len(each.raw) // 4 for each in rig.model.requests) < WINDOW
    last = rig.model.requests[-1]
    assert "SUMMARY" in last.messages[0]["content"]
    assert facts(last) == set(range(16))
    assert sum(TOLD in each for each in screen(rig)) == 1
    assert (await rig.reply("/export")).file[1].count(b"words " * 499) == 16


async def test_a_long_message_that_sets_off_a_summary_reaches_the_model_whole(rig):
    rig.model.script = summarising()
    await rig.start(model_window=WINDOW)
    await fill(rig, 7)
    await rig.ask(paste := "Proofread this: " + "lorem ipsum " * 1000 + "The end.")
    assert is_summary(rig.model.requests[-2])
    assert rig.model.requests[-1].last == paste


async def test_history_at_one_and_a_half_windows_is_summarised_in_pieces(rig):
    rig.model.script = summarising()
    await rig.start()
    await fill(rig, 8, size=9000)
    rig.model.window = WINDOW
    await rig.start(model_window=WINDOW)
    notice, answer = await rig.ask("and now?")
    assert (TOLD in notice.text, answer.text) == (True, "noted")
    assert sum(map(is_summary, rig.model.requests)) > 2
    assert facts(rig.model.requests[-1]) == set(range(8))


async def test_a_window_smaller_than_the_settings_say_is_found_by_its_errors(rig):
    rig.model.script = summarising()
    await rig.start()
    await fill(rig, 8, size=9000)
    rig.model.window = WINDOW
    assert (await rig.reply("and now?")).text == "noted"
    assert facts(rig.model.requests[-1]) == set(range(8))
    assert rig.model.requests[-1].last == "and now?"


async def test_a_window_too_small_for_anything_is_reported(rig):
    rig.model.script, rig.model.window = summarising(), 500
    await rig.start()
    assert "SIDEGATE_MODEL_WINDOW" in (await rig.reply("hi")).text
    assert len(rig.model.requests) < 8


async def test_the_cut_never_falls_between_parallel_results(rig):
    for name, size in (("big", 9000), ("small", 60)):
        (rig.workspace() / name).write_text("words\n" * (size // 6))
    reads = Say(calls=[call("read", file_path=name) for name in ("big", "small", "small")])
    rig.model.script = summarising(steps(*[reads] * 5, "read them all"))
    await rig.start(model_window=WINDOW)
    assert (await rig.reply("go")).text == "read them all"
    assert any(map(is_summary, rig.model.requests))
    for request in rig.model.requests:
        assert sum(each["role"] == "tool" for each in request.messages) % 3 == 0


async def test_compact_holds_across_a_restart_and_a_fork(rig):
    rig.model.script = summarising()
    await rig.start()
    assert (await rig.reply("/compact")).text == "There is nothing to summarise yet."
    await fill(rig, 4)
    assert TOLD in (await rig.reply("/compact")).text
    await rig.start()
    for text in ("/side well?", "well?"):
        await rig.ask(text)
        assert facts(rig.model.requests[-1]) == set(range(4))
        assert "words" not in rig.model.requests[-1].text


async def test_compact_waits_for_the_running_turn(rig):
    rig.model.script = summarising(steps(gate := Gate()))
    await rig.start()
    await say(rig, "fact-1")
    await gate.reached.wait()
    await say(rig, "/compact")
    gate.open()
    await rig.settle()
    queued, answer, compacted = screen(rig)
    assert ("Queued" in queued, answer, TOLD in compacted) == (True, "done", True)


async def test_a_failed_summary_loses_nothing(rig):
    await rig.start()
    await fill(rig, 2)
    before = rig.model.requests[-1].text
    rig.model.script = steps(Fail(402, "no money"))
    assert "no money" in (await rig.reply("/compact")).text
    await rig.ask("still there?")
    assert rig.model.requests[-1].text.startswith(before)


async def test_a_subagents_summary_is_not_announced_as_the_conversations(rig):
    (rig.workspace() / "big").write_text("words\n" * 1500)
    work = [calling("read", file_path="big")] * 5
    delegate = Say(calls=[call("subagent", description="d", prompt="p")], usage=Usage(10, 0, 1))
    rig.model.script = summarising(steps(delegate, *work, "my report", "done"))
    await rig.start(model_window=WINDOW)
    await rig.ask("go")
    assert any("SUMMARY" in each.text for each in filter(is_subagent, rig.model.requests))
    assert screen(rig) == ["done"]
