"""An outside agent's process: its end, its restart, and all that it can do wrong."""

import subprocess

import pytest

from core.agents.acp.asking import AgentRequests
from core.agents.acp.pool import IDLE_SECONDS
from core.agents.acp.process import START_SECONDS
from core.agents.acp.prompting import SILENT_SECONDS
from tests.agents.outside import KEY, begin, decide, entry, processes, shown, until
from tests.rig import OWNER, USER, Gate

SANDBOXES = [{}, {"unsandboxed": True, "settings": {"sandbox": False}}]


@pytest.mark.parametrize("how", SANDBOXES)
@pytest.mark.parametrize("command", ["touch begun; sleep 600", "setsid sleep 600 &>/dev/null & touch begun"])
async def test_stop_leaves_no_process_and_the_session_goes_on(rig, how, command):
    await begin(rig, mode="reckless", **how)
    await rig.chat.say(OWNER, rig.chat.dm(OWNER), f"do: run {command}")
    await until((rig.workspace() / "begun").exists)
    if "setsid" in command:
        await rig.settle()
    assert processes(rig.workspace())
    await rig.ask("/stop")
    await until(lambda: not processes(rig.workspace()))
    assert "sleep 600" in (await rig.reply("do: recall")).text


@pytest.mark.parametrize("traits", [(), ("loads",)])
async def test_it_ends_when_idle_and_is_resumed_on_demand(rig, traits):
    await begin(rig, *traits)
    before = (await rig.reply("do: describe")).text
    await rig.pass_time(IDLE_SECONDS)
    await until(lambda: not processes(rig.workspace()))
    assert [each.text for each in await rig.ask("do: describe")] == [before]
    await rig.stop()
    assert not processes(rig.workspace())


async def test_a_session_that_it_has_lost_begins_again_from_our_log(rig):
    await begin(rig, mode="reckless")
    await rig.ask("do: run rm ~/*.session; echo tangerine")
    await rig.start()
    notice, answer = await rig.ask("do: echo")
    assert "could not resume" in notice.text and "ran: tangerine" in answer.text


async def test_over_the_cap_an_idle_one_makes_room_and_a_busy_one_is_waited_for(rig):
    await begin(rig, allow=["users"], settings={"max_agent_processes": 1})
    await rig.ask("/agent coder", USER)
    await rig.ask("hello", USER)
    card = await rig.reply("do: run true")
    assert not processes(rig.workspace(USER))
    await rig.chat.say(USER, rig.chat.dm(USER), "second")
    await shown(rig, "max_agent_processes")
    await rig.chat.press(OWNER, card, "Allow once")
    await shown(rig, "heard: second")


async def test_an_approval_given_after_a_restart_counts_once(rig):
    await begin(rig)
    card = await rig.reply("do: run echo x >> count")
    (rig.workspace() / "twice").touch()
    await rig.start()
    await rig.chat.press(OWNER, card, "Allow once")
    second = await shown(rig, "Approval #2")
    assert (rig.workspace() / "count").read_text() == "x\n"
    await decide(rig, second, "Deny")
    assert "cut your turn off" in (await rig.reply("do: recall")).text


async def test_it_counts_for_no_other_request_and_no_later_turn(rig):
    await begin(rig)
    card = await rig.reply("do: run touch approved")
    (instead := rig.workspace() / "instead").write_text("touch other")
    await rig.start()
    await rig.chat.press(OWNER, card, "Allow once")
    await decide(rig, await shown(rig, "touch other"), "Deny")
    instead.unlink()
    assert "Approval #3" in (await rig.reply("do: run touch approved")).text
    assert [each.name for each in rig.workspace().rglob("*") if each.name != ".git"] == []


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("die", "out of memory"),
        ("flood line", "far too much"),
        ("flood text", "far too much"),
        ("rubbish lines", "something other than"),
        ("rubbish fields", "something other than"),
        ("fail", "Overloaded"),
    ],
)
async def test_a_fault_in_mid_turn_is_named_and_the_next_message_works(rig, typed, words):
    await begin(rig)
    notice = await rig.reply(f"do: {typed}")
    assert words in notice.text and KEY not in notice.text and len(notice.text) < 600
    await until(lambda: not processes(rig.workspace()))
    assert "That turn failed" in (await rig.reply("do: echo")).text


@pytest.mark.parametrize(
    ("traits", "fields", "words"),
    [
        ((), {"command": "no-such-agent"}, "not installed"),
        (("logged-out",), {}, "not logged in"),
        ((), {"mode": "timid"}, "refused the mode timid"),
        ((), {"args": ["--no-such-option"]}, "unknown option"),
        ((), {"settings": {"sandbox": False}}, "no sandbox"),
    ],
)
async def test_an_agent_that_cannot_start_says_why(rig, traits, fields, words):
    await begin(rig, *traits, **fields)
    assert words in (await rig.reply("hello")).text


async def test_a_users_turn_never_runs_without_a_sandbox(rig):
    await begin(rig, allow=["users"], unsandboxed=True, settings={"sandbox": False})
    await rig.ask("/agent coder", USER)
    assert "only owners' turns" in (await rig.reply("hello", USER)).text
    assert (await rig.reply("hello")).text.startswith("heard:")


async def test_an_answer_given_during_a_restart_outlasts_a_start_that_fails(rig, monkeypatch):
    await begin(rig)
    card = await rig.reply("do: ask Which colour?")
    gate, recover = Gate(), AgentRequests.recover

    async def held(requests):
        await gate(None)
        return await recover(requests)

    monkeypatch.setattr(AgentRequests, "recover", held)
    await rig.start(agents={"coder": entry(command="no-such-agent")})
    await rig.chat.say(OWNER, rig.chat.dm(OWNER), "teal", reply_to=card)
    await rig.gateway.assembly.base.store.until("*", lambda tx: tx.questions[1].answers or None)
    gate.open()
    await shown(rig, "not installed")
    await rig.start(agents={"coder": entry()})
    assert '"custom": "teal"' in (await rig.reply("do: echo")).text


async def test_a_turn_that_is_refused_after_a_restart_leaves_no_request_or_approval(rig):
    await begin(rig)
    card = await rig.reply("do: run touch made")
    await rig.start(agents={"other": entry()})
    assert "no longer in the settings" in (await decide(rig, card, "Allow once")).text
    assert await rig.read(lambda tx: tx.questions.awaited_in(2)) == []
    await rig.start(agents={"coder": entry()})
    assert "That turn failed" in (await rig.reply("do: echo")).text


async def test_a_turn_without_an_answer_says_so(rig):
    await begin(rig)
    assert "without an answer" in (await rig.reply("do: nothing")).text


@pytest.mark.parametrize(("traits", "seconds"), [(("mute",), START_SECONDS), ((), SILENT_SECONDS)])
async def test_a_silent_agent_is_ended_and_holds_nobody_up(rig, traits, seconds):
    await begin(rig, *traits)
    await rig.chat.say(OWNER, rig.chat.dm(OWNER), "do: hang")
    await until((rig.workspace() / "hanging").exists)
    await rig.chat.say(USER, rig.chat.dm(USER), "hello")
    await shown(rig, "echo: hello")
    rig.clock.advance(seconds)
    await shown(rig, "said nothing for too long")
    await until(lambda: not processes(rig.workspace()))


async def test_waiting_for_a_person_is_no_silence(rig):
    await begin(rig)
    card = await rig.reply("do: run echo late")
    await rig.pass_time(6 * 3600)
    await rig.chat.press(OWNER, card, "Allow once")
    await shown(rig, "ran: late")


async def test_it_can_change_neither_gits_hooks_nor_its_own_configuration(rig, tmp_path):
    subprocess.run(["git", "init", "-q", rig.workspace()], check=True)
    (state := tmp_path / "state").mkdir()
    (state / "config.toml").write_text("")
    await begin(rig, preset="codex", mode="reckless", state=[state])
    answer = await rig.reply(f"do: run touch .git/hooks/pre-commit {state}/config.toml {state}/history")
    assert answer.text.count("Read-only file system") == 1 and not (state / "history").exists()
    assert "config.toml': Read-only" in answer.text
    assert not (rig.workspace() / ".git/hooks/pre-commit").exists()  # It wrote to a repository of its own.
