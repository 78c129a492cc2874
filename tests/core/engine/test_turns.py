"""The loop: calls, steering, queueing, stopping and limits."""

import pytest

from core.agents.builtin.calls import MAX_CALLS
from tests.core.engine.driving import QUESTION, calling, results, say, screen, steps, use
from tests.fakes.model import Say, call
from tests.rig import OTHER, OWNER, USER, Gate, usable


async def test_calls_run_side_by_side_and_their_results_keep_their_order(rig):
    (rig.workspace() / "a.txt").write_text("alpha")
    asks = [call("ask_user_question", questions=[QUESTION | {"id": name}]) for name in ("one", "two")]
    rig.model.script = steps(Say(calls=[*asks, call("read", file_path="a.txt")]))
    await rig.start()
    await say(rig, "go")
    await rig.chat.until(lambda: sum(bool(each.buttons) for each in rig.chat.seen) == 2)
    await say(rig, "/answer 2 later")
    await rig.ask("/answer 1 sooner")
    one, two, read = results(rig.model.requests[-1])
    assert ("sooner" in one, "later" in two, "alpha" in read) == (True, True, True)


async def test_changes_to_files_in_one_step_take_effect_in_order(rig):
    edits = [call("edit", file_path="a", old_string=f"<{n}>", new_string=f"<{n + 1}>") for n in range(10)]
    calls = [call("write", file_path="a", content="<0>"), *edits, call("read", file_path="a")]
    rig.model.script = steps(Say(calls=calls))
    await rig.start()
    await rig.ask("go")
    assert (rig.workspace() / "a").read_text() == "<10>"
    assert "<10>" in results(rig.model.requests[-1])[-1]


async def test_calls_past_the_limit_are_refused_unrun(rig):
    calls = [call("write", file_path=f"{n}.txt", content="x") for n in range(MAX_CALLS + 1)]
    rig.model.script = steps(Say(calls=calls))
    await rig.start()
    await rig.ask("go")
    assert len(list(rig.workspace().iterdir())) == MAX_CALLS
    assert f"at most {MAX_CALLS} calls" in results(rig.model.requests[-1])[-1]


@pytest.mark.parametrize(
    ("name", "arguments", "complaint"),
    [
        ("read", '{"file_path": oops}', "not valid JSON"),
        ("read", '["a.txt"]', "must be a JSON object"),
        ("read", '{"file_path": "a", "limit": NaN}', "not valid JSON"),
        ("read", '{"a":' * 400 + "1" + "}" * 400, "not valid JSON"),
        ("read", "", "file_path: Field required"),
        ("read", '{"file_path": ["a"]}', "wrong arguments for read (file_path"),
        ("read", '{"file_path": "../../sidegate.db"}', "workspace"),
        ("rade", "{}", "rade was refused: there is no such tool here. The tools are: read"),
    ],
    ids=lambda value: value[:24],
)
async def test_a_broken_call_is_explained_to_the_model_and_the_turn_goes_on(rig, name, arguments, complaint):
    broken = call(name)
    broken["function"]["arguments"] = arguments
    await rig.start()
    result = await use(rig, Say(calls=[broken]))
    assert result.startswith("Error: ")
    assert complaint in result
    assert screen(rig) == ["done"]


async def test_a_result_is_bounded_and_holds_no_secret(rig):
    (rig.workspace() / "a").write_text(f"key={rig.model.key}\n" + "filler\n" * 500 + "the end")
    await rig.start(max_tool_output_chars=300)
    result = await use(rig, calling("read", file_path="a"))
    assert len(result) < 350
    assert all(part in result for part in ("key=[redacted]", "characters left out", "the end"))
    assert rig.model.key.encode() not in rig.model.requests[-1].raw


async def test_a_message_joins_the_turn_at_its_next_step_and_a_queued_one_waits(rig):
    rig.model.script = steps(gate := Gate(calling("job_list")), "first answer")
    await rig.start()
    await say(rig, "go")
    await gate.reached.wait()
    await say(rig, "/queue afterwards")
    await say(rig, "and be quick")
    gate.open()
    await rig.settle()
    _, steered, queued = rig.model.requests
    assert [each["content"] for each in steered.messages[-2:]] == ["No jobs.", "and be quick"]
    assert "afterwards" not in steered.text
    assert queued.last == "afterwards"
    assert screen(rig)[-2:] == ["first answer", "echo: afterwards"]


async def test_messages_that_miss_the_last_step_share_the_next_turn_and_queued_ones_keep_their_own(rig):
    rig.model.script = steps(gate := Gate())
    await rig.start()
    await say(rig, "go")
    await gate.reached.wait()
    for text in ("one", "two", "/queue three", "/queue four"):
        await say(rig, text)
    gate.open()
    await rig.settle()
    assert [each.last for each in rig.model.requests] == ["go", "two", "three", "four"]
    assert rig.model.requests[1].text == "go\ndone\none\ntwo"


@pytest.mark.parametrize(
    ("starter", "writer", "joins"), [(OWNER, USER, False), (USER, OTHER, True), (USER, OWNER, True)]
)
async def test_a_turn_keeps_its_starters_rights_and_fewer_rights_wait(rig, starter, writer, joins):
    rig.model.script = steps(gate := Gate(calling("glob", pattern="*")))
    await rig.start(user_tools=["glob"])
    group = rig.chat.group()
    await say(rig, "go", starter, group)
    await gate.reached.wait()
    await say(rig, "me too", writer, group)
    gate.open()
    await rig.settle()
    first, second, *rest = rig.model.requests
    assert usable(second) == usable(first)
    assert ("me too" in second.text) == joins
    assert [(each.last, usable(each)) for each in rest] == (
        [] if joins else [('"user" says: me too', ["glob"])]
    )
    assert any("Queued" in each for each in screen(rig, group)) != joins


async def test_stop_ends_the_request_drops_waiting_messages_and_the_next_turn_works(rig):
    rig.model.script = steps(gate := Gate("too late"))
    await rig.start()
    await say(rig, "go")
    await gate.reached.wait()
    await say(rig, "never mind this")
    assert [each.text for each in await rig.ask("/stop")] == [
        "Stopped.",
        "Your waiting messages were dropped too: 1.",
    ]
    await rig.model.until(lambda: rig.model.requests[0].cancelled)
    assert (await rig.reply("hi")).text == "echo: hi"
    assert "The user stopped that turn" in rig.model.requests[-1].text
    assert "never mind" not in rig.model.requests[-1].text
    assert (await rig.reply("/stop")).text == "Nothing is running here. `/tasks` shows work elsewhere."


async def test_a_user_cannot_stop_an_owner_and_an_owners_stop_spares_their_message(rig):
    rig.model.script = steps(gate := Gate())
    await rig.start()
    group = rig.chat.group()
    await say(rig, "go", OWNER, group)
    await gate.reached.wait()
    await say(rig, "my turn", USER, group)
    await say(rig, "/stop", USER, group)
    await rig.chat.shown(group, "more rights")
    assert not rig.model.requests[0].cancelled
    assert "my turn" in (await rig.reply("/stop", place=group)).text


async def test_stop_withdraws_the_question_that_holds_the_turn(rig):
    rig.model.script = steps(calling("ask_user_question", questions=[QUESTION]))
    await rig.start()
    card = await rig.reply("go")
    await rig.ask("/stop")
    assert (card.buttons, "withdrawn" in card.text) == ({}, True)
    await rig.ask("hi")
    assert "Stopped by the user" in rig.model.requests[-1].text


async def test_the_step_limit_ends_a_turn_and_the_next_has_its_own(rig):
    rig.model.script = lambda _: calling("job_list")
    await rig.start(max_steps=3)
    assert "used its 3 steps" in (await rig.reply("go")).text
    assert len(rig.model.requests) == 3
    await rig.ask("go on")
    assert len(rig.model.requests) == 6


async def test_a_turn_in_one_place_holds_up_no_other_and_shares_nothing(rig):
    rig.model.script = steps(gate := Gate())
    await rig.start()
    await say(rig, "my secret plan")
    await gate.reached.wait()
    await say(rig, "hello", USER)
    await rig.chat.shown(rig.chat.dm(USER), "echo: hello")
    assert rig.model.requests[-1].text == "hello"
    rig.model.script = steps(calling("write", file_path="a", content="x"), "written")
    await say(rig, "write", USER)
    await rig.chat.shown(rig.chat.dm(USER), "written")
    assert (rig.workspace(USER) / "a").exists() and not (rig.workspace() / "a").exists()
