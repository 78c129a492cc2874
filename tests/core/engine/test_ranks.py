"""In a shared conversation, nobody steers or halts the work of someone with more rights."""

import pytest

from tests.core.engine.driving import QUESTION, calling, is_subagent, say, screen, steps
from tests.fakes.model import Fail
from tests.rig import OWNER, USER, Gate, script, usable

WRITE = calling("write", file_path="x", content="y")


@pytest.mark.parametrize(
    ("answers", "written"),
    [
        ([(USER, "write x")], False),
        ([(USER, "write x"), (OWNER, "Postgres")], False),
        ([(OWNER, "Postgres"), (USER, "write x")], False),
        ([(USER, "Postgres")], True),
        ([(OWNER, "write x")], True),
    ],
)
async def test_typed_answers_have_the_rights_of_whoever_typed_them(rig, answers, written):
    items = [QUESTION | {"id": str(number)} for number in range(len(answers))]
    rig.model.script = script(migrate=calling("ask_user_question", questions=items), selected=WRITE)
    await rig.start(user_tools=["read"])
    group = rig.chat.group()
    await rig.ask("migrate", place=group)
    for person, words in answers:
        await rig.ask(f"/answer 1 {words}", person, group)
    assert (rig.workspace(place=group) / "x").exists() == written
    heard = [each for each in rig.model.requests if "selected" in each.text]
    assert {len(usable(each)) > 1 for each in heard} == {written}


async def test_what_a_user_typed_into_an_expired_question_stays_out_of_the_owners_turn(rig):
    items = [QUESTION, QUESTION | {"id": "other"}]
    gate = Gate(calling("job_list"))
    rig.model.script = steps(calling("ask_user_question", questions=items), gate)
    await rig.start()
    group, questions = rig.chat.group(), rig.gateway.assembly.parts.engine.questions
    await rig.ask("migrate", place=group)
    await say(rig, "/answer 1 write x", USER, group)
    await gate.reached.wait()
    await rig.read(lambda tx: questions.close(tx, tx.questions[1], "expired"))
    gate.open()
    await rig.settle()
    assert ["write x" in each.text for each in rig.model.requests] == [False] * 3


async def test_a_users_failed_turn_leaves_an_owners_goal_going(rig):
    rig.model.script = steps(gate := Gate(), Fail(400), calling("update_goal", action="complete"))
    await rig.start()
    group = rig.chat.group()
    await say(rig, "/goal work", OWNER, group)
    await gate.reached.wait()
    await say(rig, "hello", USER, group)
    gate.open()
    await rig.settle()
    assert "complete, 2 of" in (await rig.reply("/goal", place=group)).text


async def test_revoking_a_user_stops_their_turn_and_none_of_the_owners_work(rig):
    theirs, subtask = Gate(), Gate("found it")
    delegate = calling("subagent", description="d", prompt="look", run_in_background=True)
    main = steps(delegate, "waiting", theirs, calling("update_goal", action="complete"))
    rig.model.script = lambda request: (subtask if is_subagent(request) else main)(request)
    await rig.start()
    group = rig.chat.group()
    await say(rig, "/goal work", OWNER, group)
    await rig.chat.shown(group, "waiting")
    await say(rig, "hello", USER, group)
    await theirs.reached.wait()
    await say(rig, f"/users revoke {rig.chat.account(USER)}")
    await rig.chat.shown(group, "Stopped.")
    subtask.open()
    await rig.settle()
    theirs.open()
    assert "found it" in rig.model.requests[-1].text
    assert not any("paused" in each for each in screen(rig, group))
