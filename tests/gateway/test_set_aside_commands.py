"""A turn that crashed the gateway too often is given up, but not what its commands did."""

from dataclasses import replace

import pytest

from core.engine.runner import MAX_RESUMES
from core.store.database import Store
from tests.fakes.model import Say, call
from tests.hosts import records, until
from tests.rig import OWNER, USER, script


@pytest.mark.parametrize(("crashes", "pause"), [(MAX_RESUMES, 1), (MAX_RESUMES + 5, 33)])
async def test_the_agent_learns_how_the_command_of_a_turn_that_was_set_aside_ended(rig, crashes, pause):
    def count_crashes(tx):
        tx.conversations.change(1, turn=replace(tx.conversations[1].turn, resumes=crashes))

    command = "touch begun; until [ -e go ]; do sleep .05; done; echo pushed"
    rig.model.script = script(push=Say(calls=[call("bash", command=command, description="Work")]))
    await rig.start(sandbox=False)
    await rig.chat.say(OWNER, place := rig.chat.dm(OWNER), "push")
    await rig.chat.press(OWNER, await rig.chat.shown(place, "Approval"), "Allow")
    await until((rig.workspace() / "begun").exists)
    await rig.stop()
    (rig.workspace() / "go").touch()
    await until(lambda: list(rig.data.glob("sandbox/commands/*/*/outcome")))
    async with Store.open(rig.data / "sidegate.db", rig.clock, print) as store:
        await store.run(count_crashes)
    await rig.start()
    # Such a turn begins after a pause, and a crash within that is not held against it.
    await rig.clock.armed(pause)
    rig.clock.advance(pause - 0.5)
    await rig.chat.say(USER, rig.chat.dm(USER), "hello")
    await rig.chat.shown(rig.chat.dm(USER), "echo: hello")
    assert (await rig.read(lambda tx: tx.conversations[1].turn)).resumes == crashes
    await until(lambda: rig.clock.advance(1) or "set aside" in rig.chat.seen[-1].text)
    await rig.ask("and?")
    assert "pushed\n\n[exit code 0]" in [each["content"] for each in rig.model.requests[-1].messages]
    await until(lambda: not records(rig.data))
