"""A turn that waits for a person gives its process up to one that needs it."""

import asyncio

import pytest

from core.agents.acp.pool import SPARE_AFTER_SECONDS
from core.agents.acp.prompting import SILENT_SECONDS
from tests.agents.outside import begin, decide, processes, shown, until, variant
from tests.rig import OTHER, OWNER, USER


async def crowd(rig, limit=1, **fields):
    await begin(rig, allow=["users"], settings={"max_agent_processes": limit}, **fields)
    for person in (USER, OTHER):
        await rig.ask("/agent coder", person)


async def barge_in(rig, words, person=USER):
    """Returns once this person's turn has had a process, with no time passing meanwhile."""
    await rig.chat.say(person, rig.chat.dm(person), words)
    await shown(rig, f"{words}\n[Sent")
    await rig.settle()


async def test_an_unanswered_approval_holds_nobody_up_and_then_counts_once(rig):
    await crowd(rig)
    card = await rig.reply("do: run echo x >> count")
    (rig.workspace() / "twice").touch()
    await rig.pass_time(SPARE_AFTER_SECONDS)
    await barge_in(rig, "second")
    assert not processes(rig.workspace())
    assert not any("max_agent_processes" in each.text for each in rig.chat.seen)
    await rig.chat.press(OWNER, card, "Allow once")
    again = await shown(rig, "Approval #2")
    assert (rig.workspace() / "count").read_text() == "x\n"
    await rig.pass_time(SPARE_AFTER_SECONDS)
    await barge_in(rig, "third")
    await rig.chat.press(OWNER, again, "Deny")
    await shown(rig, "Approval #3")  # This agent asks again, whatever it is told.
    assert (rig.workspace() / "count").read_text() == "x\n"


async def test_a_fresh_approval_keeps_its_process_only_for_a_while(rig):
    await crowd(rig)
    await rig.ask("do: run true")
    await rig.chat.say(USER, rig.chat.dm(USER), "second")
    await shown(rig, "max_agent_processes")
    assert processes(rig.workspace())
    rig.clock.advance(SPARE_AFTER_SECONDS)
    await shown(rig, "second\n[Sent")


async def test_only_the_one_that_has_waited_longest_gives_way(rig):
    await crowd(rig, limit=2)
    for person in (OTHER, OWNER):
        await rig.ask("do: run true", person)
        await rig.pass_time(SPARE_AFTER_SECONDS)
    await barge_in(rig, "second")
    assert processes(rig.workspace()) and not processes(rig.workspace(OTHER))


async def test_the_answer_to_a_form_reaches_the_next_process(rig, tmp_path):
    once = """
    def do_once(self, message):
        return self.do_echo("") if "cut your turn off" in self.text else self.do_form(message)
    """
    await crowd(rig, **variant(tmp_path, once))
    card = await rig.reply("do: once Paint it how?")
    await rig.pass_time(SPARE_AFTER_SECONDS)
    await barge_in(rig, "second")
    assert not processes(rig.workspace())
    await rig.chat.press(OWNER, card, "Blue")
    heard = (await rig.reply("3")).text
    assert "Paint it how?" in heard and '"selected": ["Blue"]' in heard and '"custom": "3"' in heard


async def test_with_another_call_out_it_gives_way_only_after_a_long_silence(rig, tmp_path):
    beside = """
    def do_beside(self, command):
        self.begin("execute", "build", status="in_progress")
        return self.run(command)
    """
    await crowd(rig, **variant(tmp_path, beside))
    await rig.ask("do: beside true")
    await rig.pass_time(SILENT_SECONDS - 1)
    await rig.chat.say(USER, rig.chat.dm(USER), "second")
    await shown(rig, "max_agent_processes")
    rig.clock.advance(1)
    await shown(rig, "second\n[Sent")


async def test_a_turn_at_work_never_gives_way(rig):
    await crowd(rig)
    await rig.chat.say(OWNER, rig.chat.dm(OWNER), "do: overlap")
    await rig.gateway.assembly.base.store.until("*", lambda tx: tx.log.had_success(2) or None)
    rig.clock.advance(SILENT_SECONDS)
    await rig.chat.say(USER, rig.chat.dm(USER), "second")
    await shown(rig, "max_agent_processes")
    (rig.workspace() / "go").touch()
    await shown(rig, "second\n[Sent")


async def test_a_turn_that_gave_way_outlasts_a_restart(rig):
    await crowd(rig)
    card = await rig.reply("do: run echo late")
    await rig.pass_time(SPARE_AFTER_SECONDS)
    await barge_in(rig, "second")
    await rig.start()
    assert (await decide(rig, card, "Allow once")).text.startswith("ran: late")


async def test_a_turn_that_gave_way_can_be_stopped(rig):
    await crowd(rig)
    await rig.ask("do: run touch made")
    await rig.pass_time(SPARE_AFTER_SECONDS)
    await barge_in(rig, "second")
    await rig.ask("/stop")
    assert await rig.read(lambda tx: tx.questions[1].state) == "withdrawn"
    assert "stopped that turn" in (await rig.reply("do: echo")).text
    await until(lambda: not processes(rig.workspace(USER)))


async def want_its_process_after(rig, answering, ticks):
    """Another turn becomes due so many rounds of the event loop after the answer is stored."""
    await rig.chat.say(USER, rig.chat.dm(USER), "second")
    await shown(rig, "max_agent_processes")
    await answering
    for _ in range(ticks):
        await asyncio.sleep(0)
    rig.clock.advance(SPARE_AFTER_SECONDS)
    await shown(rig, "second\n[Sent")


def with_any(rig, *words):
    return [each.text for each in rig.chat.seen if any(word in each.text for word in words)]


@pytest.mark.parametrize("ticks", [0, 6, 12])
async def test_an_approval_given_just_as_its_process_is_wanted_is_not_asked_again(rig, ticks):
    await crowd(rig)
    card = await rig.reply("do: run true")
    await want_its_process_after(rig, rig.chat.press(OWNER, card, "Allow once"), ticks)
    await until(lambda: with_any(rig, "ran:", "Approval #2"))
    assert not with_any(rig, "Approval #2")


@pytest.mark.parametrize("ticks", [0, 6])
async def test_nor_is_a_form_that_is_answered_then_lost(rig, tmp_path, ticks):
    once = """
    def do_once(self, message):
        return self.do_echo("") if "cut your turn off" in self.text else self.do_form(message)
    """
    await crowd(rig, **variant(tmp_path, once))
    await rig.chat.press(OWNER, await rig.reply("do: once Paint it how?"), "Blue")
    await want_its_process_after(rig, rig.chat.say(OWNER, rig.chat.dm(OWNER), "3"), ticks)
    await until(lambda: with_any(rig, "cut your turn", '"accept"'))
    heard = with_any(rig, "cut your turn", '"accept"')[0]
    assert "Blue" in heard or '"b"' in heard
