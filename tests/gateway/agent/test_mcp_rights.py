"""An MCP server is the owners', unless its `allow` says more."""

import pytest

from tests.fakes.model import Say, call
from tests.gateway.agent.test_mcp_tools import SERVER, start
from tests.gateway.schedules.scheduling import HOUR, HOURLY, add, wait
from tests.rig import OTHER, OWNER, USER

ECHO = "mcp__fake__echo"


def tries_it(request):
    """Calls the tool whether or not it is offered, itself or through a subagent."""
    if request.messages[-1]["role"] == "tool" or "try it" not in request.last:
        return "done"
    if "delegate" in request.last:
        return Say(calls=[call("subagent", description="d", prompt="try it")])
    return Say(calls=[call(ECHO, word="canary")])


@pytest.mark.parametrize(
    ("allow", "allowed"), [([], {OWNER}), (["chat:102"], {OWNER, USER}), (["users"], {OWNER, USER, OTHER})]
)
async def test_every_kind_of_turn_lists_and_calls_it_only_for_those_allowed(rig, caplog, allow, allowed):
    await start(rig, caplog, SERVER | {"read_only": True, "allow": allow})
    for person in (OWNER, USER, OTHER):
        for place in (rig.chat.dm(person), rig.chat.group(person)):
            for text in ("try it", "delegate, try it", "/side try it", "schedule"):
                await rig.ask("/new", person, place)
                if text == "schedule":
                    await add(rig, person, place, at=None, cron=HOURLY, prompt="try it")
                rig.model.script, before = tries_it, len(rig.model.requests)
                if text == "schedule":
                    await wait(rig, HOUR)
                    await rig.read(lambda tx: [tx.schedules.remove(each) for each in range(9)])
                else:
                    await rig.ask(text, person, place)
                requests = rig.model.requests[before:]
                listed = any(ECHO in each.tools for each in requests)
                called = any('echo {"word": "canary"}' in each.last for each in requests)
                # Where users can write, an owner's schedule has only what every user has.
                is_lowered = person == OWNER and text == "schedule" and not place.private
                may = allow == ["users"] if is_lowered else person in allowed
                assert len(requests) > 1 and listed == called == may, (person, place, text)
                await rig.ask("/close", person, place)


async def test_in_a_group_a_users_request_does_not_list_what_the_owners_did(rig, caplog):
    await start(rig, caplog, SERVER)
    for person, text in ((OWNER, "word " * 9000), (USER, "hello"), (USER, "/side hello"), (OWNER, "hello")):
        await rig.ask(text, person, rig.chat.group())
        assert (ECHO in rig.model.requests[-1].tools) == (person == OWNER)
