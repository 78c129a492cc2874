"""A lost role ends access within a minute, though its person never shows in the server again."""

import asyncio

import pytest

from adapters.contract import Unavailable
from tests.core.engine.driving import bash, need_sandbox, steps
from tests.gateway.inbox.asking import asked, asks, cards
from tests.gateway.people.accounts import with_roles
from tests.gateway.schedules.scheduling import HOUR, HOURLY, add, runs, wait
from tests.rig import OWNER, STRANGER, Gate, script

MEMBER, SERVER = STRANGER, "a"


@pytest.fixture
async def checks(rig):
    """Lets the member in by a role, and returns the list of requests for roles."""
    made, roles = [], rig.guild.roles
    rig.guild.roles = lambda *whose: made.append(whose) or roles(*whose)
    await rig.start(users=["guild:role:7"])
    await join(rig, "7")
    return made


async def join(rig, *roles):
    rig.guild.set_roles(MEMBER, SERVER, roles)
    await rig.ask("hello", MEMBER, rig.guild.group(), **with_roles(MEMBER, *roles, server=SERVER))


async def in_private(rig, text="hello"):
    return (await rig.reply(text, MEMBER, rig.guild.dm(MEMBER))).text


async def elapse(rig, seconds):
    """Time passes in small steps, while a turn may be held at a gate."""
    for _ in range(seconds // 5):
        rig.clock.advance(5)
        for _ in range(4):
            await rig.read(lambda _: None)
            await asyncio.sleep(0)


async def at_work(rig):
    rig.model.script = script(long_job=(gate := Gate("finished")))
    await rig.guild.say(MEMBER, rig.guild.dm(MEMBER), "long job")
    await gate.reached.wait()
    return gate


def last_in_private(rig):
    return rig.guild.messages(rig.guild.dm(MEMBER))[-1].text


@pytest.mark.parametrize("restart", [False, True])
async def test_a_private_message_is_refused_once_the_role_is_gone(rig, checks, restart):
    await rig.pass_time(60)
    assert await in_private(rig) == "echo: hello"
    rig.guild.set_roles(MEMBER, SERVER, ())
    await (rig.start() if restart else rig.pass_time(60))
    assert "This bot is private" in await in_private(rig)
    await join(rig, "7")
    assert await in_private(rig) == "echo: hello"


async def test_a_running_turn_is_stopped_within_a_minute(rig, checks):
    await at_work(rig)
    await elapse(rig, 30)
    rig.guild.set_roles(MEMBER, SERVER, ())
    await elapse(rig, 45)
    await rig.settle()
    assert last_in_private(rig) == "Stopped."


async def test_a_background_job_is_killed_within_a_minute(rig, checks):
    await need_sandbox()
    rig.model.script = steps(bash("sleep 999", run_in_background=True), "Begun.")
    await rig.guild.say(MEMBER, rig.guild.dm(MEMBER), "serve")
    await rig.guild.shown(rig.guild.dm(MEMBER), "Begun.")
    await elapse(rig, 30)
    assert await rig.read(lambda tx: tx.jobs.running())
    rig.guild.set_roles(MEMBER, SERVER, ())
    await elapse(rig, 45)
    assert await rig.read(lambda tx: tx.jobs.running()) == []


@pytest.mark.parametrize("roles", [(), ("7",)])
async def test_a_ping_goes_only_to_someone_who_still_has_the_role(rig, checks, roles):
    rig.model.script = script(migrate=lambda _: asks(timeout=-1))
    await rig.ask("migrate", MEMBER, rig.guild.group(), **with_roles(MEMBER, "7", server=SERVER))
    rig.guild.set_roles(MEMBER, SERVER, roles)
    await rig.pass_time(60)
    assert len(cards(rig.guild, rig.guild.dm(MEMBER))) == len(roles)


async def test_an_outage_ends_no_work_and_begins_none(rig, checks):
    gate = await at_work(rig)
    working, rig.guild.roles = rig.guild.roles, unavailable
    await elapse(rig, 120)
    gate.open()
    await rig.settle()
    assert any(each.text == "finished" for each in rig.guild.seen)
    assert "can't check your roles" in await in_private(rig)
    rig.guild.roles = working
    await elapse(rig, 15)
    assert await in_private(rig) == "echo: hello"


async def unavailable(*_):
    raise Unavailable("down")


async def test_an_idle_gateway_asks_nothing_even_with_a_question_open(rig, checks):
    await add(rig, MEMBER, rig.guild.dm(MEMBER), cron="0 9 1 1 *", text="Tea")
    await asked(rig, person=MEMBER, place=rig.guild.dm(MEMBER), timeout=-1)
    await elapse(rig, 60)  # Its ping falls due in this time.
    checks.clear()
    await elapse(rig, 600)
    assert checks == []


async def test_someone_who_needs_no_role_is_never_asked_about(rig, checks):
    await rig.start(users=["guild:role:7", rig.guild.account(MEMBER)])
    assert await in_private(rig) == "echo: hello"
    assert checks == []


@pytest.mark.parametrize("what", [{"text": "Tea"}, {"prompt": "Check"}])
async def test_a_schedule_does_not_fire_for_a_lost_role(rig, checks, what):
    await add(rig, MEMBER, rig.guild.dm(MEMBER), cron=HOURLY, **what)
    rig.guild.set_roles(MEMBER, SERVER, ())
    before = len(rig.guild.seen)
    await wait(rig, HOUR)
    await elapse(rig, 30)
    assert rig.guild.seen[before:] == runs(rig) == []
    assert (await rig.read(lambda tx: tx.schedules[1])).state == "paused"


async def test_a_schedule_waits_out_an_outage_and_holds_up_nobody_elses(rig, checks):
    await add(rig, MEMBER, rig.guild.dm(MEMBER), cron=HOURLY, text="Tea")
    await add(rig, OWNER, cron=HOURLY, text="Coffee")
    working, rig.guild.roles = rig.guild.roles, unavailable
    assert [each.text for each in await wait(rig, HOUR)] == ["⏰ Coffee"]
    assert not last_in_private(rig).startswith("⏰ Tea")
    rig.guild.roles = working
    await elapse(rig, 30)
    await rig.settle()
    assert last_in_private(rig) == "⏰ Tea"


async def test_an_owner_who_keeps_only_a_users_role_loses_the_owners_turn(rig):
    await rig.start(owners=["guild:role:6"], users=["guild:role:7"])
    await join(rig, "6", "7")
    await at_work(rig)
    rig.guild.set_roles(MEMBER, SERVER, ["7"])
    await elapse(rig, 45)
    await rig.settle()
    assert last_in_private(rig) == "Stopped."
    assert "Only an owner" in await in_private(rig, "/invite")


async def test_a_workspace_goes_with_the_role_that_gave_it(rig, tmp_path):
    (folder := tmp_path / "shop").mkdir()
    shop = {"path": folder, "allow": ["guild:role:7"]}
    await rig.start(users=[rig.guild.account(MEMBER)], workspaces={"shop": shop})
    await join(rig, "7")
    await in_private(rig, "/workspace shop")
    await at_work(rig)
    rig.guild.set_roles(MEMBER, SERVER, ())
    await elapse(rig, 45)
    await rig.settle()
    assert last_in_private(rig) == "Stopped."


async def test_a_grant_holds_again_when_the_role_comes_back(rig, tmp_path):
    (folder := tmp_path / "shop").mkdir()
    await rig.start(users=["guild:role:7"], workspaces={"shop": {"path": folder}})
    await join(rig, "7")
    await rig.ask(f"/workspace grant shop {rig.guild.account(MEMBER)}")
    rig.guild.set_roles(MEMBER, SERVER, ())
    await rig.pass_time(60)
    assert "This bot is private" in await in_private(rig)
    await join(rig, "7")
    assert "is now shop" in await in_private(rig, "/workspace shop")
