"""The agent starts, lists and reads its person's tasks."""

import json

from tests.fakes.model import Say, call
from tests.gateway.features.looking import screen
from tests.gateway.people.canaries import do
from tests.gateway.tasks.doing import doing
from tests.rig import OTHER, OWNER, USER, script


async def test_three_bugs_become_three_threads(rig, group):
    starts = [call("tasks", action="start", prompt=f"Bug {name}\nMend {name}.") for name in "ABC"]
    rig.model.script = script(three_bugs=Say(calls=starts))
    await rig.ask("fix these three bugs", OWNER, group)
    answers = [rig.chat.messages(thread)[-1].text for thread in rig.chat.threads]
    assert sorted(each[-7:] for each in answers) == ["Mend A.", "Mend B.", "Mend C."]
    rig.model.script = doing
    listed = (await rig.reply(do("tasks", action="list"), OWNER, group)).text
    assert listed.count("idle, branch sidegate/bug-") == 3
    assert "assistant: echo" in (await rig.reply(do("tasks", action="read", id=2), OWNER, group)).text
    refused = await rig.reply(do("tasks", action="start", prompt="More"), OWNER, rig.chat.threads[0])
    assert "can't start tasks" in refused.text


async def test_it_has_only_the_persons_rights_and_stays_in_its_chat(rig, shop):
    rig.model.script = doing
    await rig.start(workspaces={"shop": {"path": shop, "allow": [f"chat:{USER}"]}})
    group = rig.chat.group()
    await rig.ask("/task tangerine", USER)
    await rig.ask("/task in:shop tangerine", USER, group)
    await rig.ask("/task tangerine", OWNER, group)
    for person in (USER, OTHER):
        for arguments in ({"action": "list"}, *({"action": "read", "id": n} for n in range(1, 6))):
            assert "tangerine" not in screen(await rig.ask(do("tasks", **arguments), person, group))
    assert screen(await rig.ask(do("tasks", action="list"), USER)).count("(tangerine)") == 1
    refused = await rig.reply(do("tasks", action="start", prompt="Look", workspace="shop"), OTHER)
    assert "no workspace that you may use" in refused.text


async def test_inspect_lists_the_tools_that_are_offered(rig):
    rig.model.script = doing
    await rig.start()
    await rig.ask(do("inspect"))
    assert json.loads((request := rig.model.requests[-1]).last)["tools"] == request.tools
