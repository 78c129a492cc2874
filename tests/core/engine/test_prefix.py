"""Each main request extends the one before, byte for byte. Providers' caches depend on it."""

from itertools import pairwise

import pytest

from tests.core.engine.driving import QUESTION, calling, crash, say, steps, use
from tests.fakes.model import Fail, Say, call
from tests.rig import OWNER, USER, Gate


def extends(earlier, later):
    return later.raw.startswith(earlier.raw.removesuffix(b"]}"))


@pytest.mark.parametrize("model", ["fake-model", "deepseek-flash"])
async def test_nothing_in_an_ordinary_life_changes_what_was_sent(rig, model):
    group = rig.chat.group()
    workspace = rig.workspace(place=group)
    (workspace / "AGENTS.md").write_text("Be terse.")

    async def turn(text, *answers, person=OWNER):
        rig.model.script = steps(*answers)
        await rig.ask(text, person, group)

    async def held(text):
        rig.model.script = steps(gate := Gate(calling("job_list")))
        await say(rig, text, place=group)
        await gate.reached.wait()
        return gate

    await rig.start(model=model)
    await turn("你好 🌍", Say('a "quoted"\nanswer', reasoning="hmm"))
    signed = call("glob", pattern="*") | {"extra_content": {"z": 1.50, "a": ["é"]}}
    broken = {"type": "function", "function": {"name": "read", "arguments": "[oops]"}}
    await turn("tools", Say(calls=[signed, broken, call("write", file_path="a", content="x")]))
    await turn("someone else", person=USER)
    await turn("a failure", Fail(400, "no luck"))
    await turn("a question", calling("ask_user_question", questions=[QUESTION]))
    await rig.pass_time(61)
    await rig.pass_time(86_400)
    await turn("/answer 1 Postgres")
    (workspace / "AGENTS.md").write_text("Be chatty.")
    await turn("new instructions")
    await turn("delegate", calling("subagent", description="d", prompt="p"))
    await turn("/goal finish", "working", calling("update_goal", action="complete"))
    for aside in ("/side aside", "/single-turn research", "/status", "/language zh", "/new", "/sessions 1"):
        await turn(aside)
    gate = await held("to be steered")
    await say(rig, "steering", place=group)
    gate.open()
    await rig.settle()
    await held("to be stopped")
    await turn("/stop")
    await held("to be cut off")
    await crash(rig)
    await rig.settle()
    await turn("the end")

    main = [each for each in rig.model.requests if "create_goal" in each.tools]
    assert len(main) == 20
    assert [later.last for earlier, later in pairwise(main) if not extends(earlier, later)] == []


@pytest.mark.parametrize("change", ["/compact", "/undo", "/retry", "/pure-chat", "/model b", "/workspace w"])
async def test_a_change_breaks_the_prefix_at_most_once(rig, tmp_path, change):
    (tmp_path / "w").mkdir()
    (tmp_path / "w/AGENTS.md").write_text("Be terse.")
    models = {"b": {"url": rig.model.url, "model": "b"}}
    await rig.start(models=models, workspaces={"w": {"path": tmp_path / "w"}})
    await use(rig, calling("job_list"))
    await rig.ask(change)
    before = len(rig.model.requests)
    await use(rig, calling("job_list"))
    await rig.start()
    await rig.ask("more")
    first, second, third = rig.model.requests[before:]
    assert extends(first, second) and extends(second, third)
