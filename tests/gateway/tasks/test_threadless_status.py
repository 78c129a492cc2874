"""`/status` in a chat whose tasks have no threads."""

from adapters.contract import Forbidden
from tests.rig import OWNER, Gate, script


async def test_it_names_a_task_while_that_is_at_work(rig, group):
    rig.chat.failures["open_thread"].append(Forbidden("no right"))
    rig.model.script = script(fix_the_login=(gate := Gate()))
    await rig.chat.say(OWNER, group, "/task fix the login")
    await gate.reached.wait()
    await rig.chat.say(OWNER, group, "/status")
    status = await rig.chat.until(
        lambda: next((each for each in rig.chat.messages(group) if "State:" in each.text), None)
    )
    assert "At work here: the task “fix the login”" in status.text
    await rig.ask("/stop", OWNER, group)
    assert "At work here" not in (await rig.reply("/status", OWNER, group)).text
