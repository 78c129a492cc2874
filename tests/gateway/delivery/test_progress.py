"""One quiet message follows a turn, and its end is heard."""

from dataclasses import replace

import pytest

from adapters.contract import Quote, Rate
from core.store.traffic import UnconfirmedSend
from core.support.secrets import Redactor
from gateway.conversation import hooks
from gateway.present.activity import Activity, duration
from tests.fakes.model import Say, call
from tests.gateway.delivery.stage import Writer, answered, crash, elapse, limit_like_telegram, screen
from tests.rig import OWNER, Gate

LOOK = [call("job_list")]


def plan(*statuses):
    return call(
        "todo_write", todos=[{"content": f"Part {n}", "status": s} for n, s in enumerate(statuses, 1)]
    )


def ringing(platform):
    """Collects the text of each message that makes a sound."""
    rung, send = [], platform.send

    async def listening(place, message):
        rung.extend([] if message.quiet else [message.body])
        return await send(place, message)

    platform.send = listening
    return rung


async def held_after(rig, place, first, text="go"):
    """A turn that has taken one step, and whose model has been silent since."""
    gate, steps = Gate("All done"), iter([first])
    rig.model.script = lambda request: next(steps, None) or gate(request)
    await rig.chat.say(OWNER, place, text, mention=True)
    await gate.reached.wait()
    await elapse(rig, 1)
    return gate


@pytest.mark.parametrize("answer", ["Fixed.", "Fixed. " * 400])
async def test_thirty_narrated_steps_make_three_messages_at_most_and_a_prompt_answer(rig, answer):
    limit_like_telegram(rig.chat)
    await rig.start()
    rig.model.script = writer = Writer(rig)
    await rig.chat.say(OWNER, group := rig.chat.group(), "go", mention=True)
    for step in range(30):
        await writer.write(f"Now step {step}.")
        await elapse(rig, 1.5)
        writer.end(calls=[call("job_list")])
    await writer.write(answer)
    await elapse(rig, 1)
    writer.end()
    await answered(rig)
    progress, final, *_ = rig.chat.seen
    assert final.text.strip() == answer.strip()
    assert len(progress.earlier_texts) > 5 and "Now step 2" in "".join(progress.earlier_texts)
    await elapse(rig, 10)
    assert len(rig.chat.seen) <= 3 and progress.deleted
    assert rig.chat.messages(group)[-1].pings == {OWNER}


async def test_it_is_silent_and_shows_the_plan_the_remark_the_step_and_the_time(rig):
    rung = ringing(rig.chat)
    await rig.start()
    first = Say("Looking *now*.", [plan("completed", "in_progress", "pending"), call("glob", pattern="a")])
    gate = await held_after(rig, dm := rig.chat.dm(OWNER), first)
    await elapse(rig, 65)
    (message,) = rig.chat.seen
    assert message.text == "Working… 1 min\n\n✓ Part 1\n▸ Part 2\n○ Part 3\n\nLooking *now*.\n\n⚙ glob: a"
    assert list(message.buttons) == ["Stop", "Side"]
    assert rig.gateway.assembly.parts.presenter.current_step(1) == "Part 2"
    edits = len(message.earlier_texts)
    await elapse(rig, 45)
    assert len(message.earlier_texts) == edits
    gate.open()
    await rig.settle()
    assert screen(rig.chat, dm) == rung == ["All done"]


@pytest.mark.parametrize("killed", [False, True])
async def test_a_restart_keeps_the_message_its_plan_and_its_time(rig, killed):
    await rig.start()
    gate = await held_after(rig, group := rig.chat.group(), Say(calls=[plan("in_progress")]))
    await rig.chat.say(OWNER, group, "and this", mention=True)
    await elapse(rig, 1)
    await (crash(rig) if killed else rig.stop())
    rig.clock.advance(120)
    gate.reached.clear()
    await rig.start()
    await gate.reached.wait()
    await elapse(rig, 1)
    assert screen(rig.chat, group)[0] == "Working… 2 min\n\n▸ Part 1"
    gate.open()
    await rig.settle()
    assert screen(rig.chat, group) == ["All done"]
    assert await rig.read(lambda tx: tx.plans.find(1)) is None


@pytest.mark.parametrize(
    ("words", "delivered"),
    [("Let me look.", False), ("Found:\n- one\n- two", True), ("long " * 120, True), ("长" * 200, True)],
)
async def test_only_substantial_text_between_steps_is_a_message(rig, words, delivered):
    rig.model.script = lambda request: Say(words, LOOK) if request.last == "go" else "Found"
    await rig.start()
    assert [each.text for each in await rig.ask("go")] == [words] * delivered + ["Found"]


async def test_what_leads_up_to_a_question_comes_before_its_card(rig):
    ask = call("ask_user_question", questions=[{"id": "q", "question": "Which?"}])
    rig.model.script = lambda _: Say("Both would work.", [ask])
    await rig.start()
    words, card = await rig.ask("go")
    assert words.text == "Both would work." and "Which?" in card.text


async def test_steering_is_acknowledged_at_once_and_the_reply_to_it_is_delivered(rig):
    steps = iter([first := Gate(Say(calls=LOOK)), lambda _: Say("Port 80.", LOOK), lambda _: "Done"])
    rig.model.script = lambda request: next(steps)(request)
    rung = ringing(rig.chat)
    await rig.start()
    await rig.chat.say(OWNER, dm := rig.chat.dm(OWNER), "go")
    await first.reached.wait()
    await rig.chat.say(OWNER, dm, "which port?")
    await rig.chat.shown(dm, "Got it")
    first.open()
    await rig.settle()
    assert screen(rig.chat, dm) == rung == ["Port 80.", "Done"]


@pytest.mark.parametrize(("seconds", "after"), [(29, []), (31, ["Finished after 31 s."])])
async def test_a_long_turn_whose_answer_is_an_edit_rings_again(rig, seconds, after):
    rung = ringing(rig.guild)
    await rig.start()
    rig.model.script = writer = Writer(rig)
    await rig.guild.say(OWNER, rig.guild.dm(OWNER), "go")
    await writer.write("Words")
    await elapse(rig, seconds)
    writer.end()
    await rig.settle()
    assert rung == ["Words", *after]


async def test_the_stop_button_stops_its_own_turn_after_new(rig):
    await rig.start()
    await held_after(rig, dm := rig.chat.dm(OWNER), Say(calls=LOOK))
    (message,) = rig.chat.seen
    await rig.chat.say(OWNER, dm, "/new")
    await rig.chat.press(OWNER, message, "Stop")
    await rig.settle()
    assert message.deleted and screen(rig.chat, dm)[-1] == "From “go”\nStopped."


async def test_the_side_button_opens_a_side_chat(rig):
    await rig.start()
    await held_after(rig, rig.chat.group(), Say(calls=LOOK))
    await rig.chat.press(OWNER, rig.chat.seen[0], "Side")
    (thread,) = await rig.chat.until(lambda: rig.chat.threads)
    await rig.chat.shown(thread, "read-only")


async def test_a_late_reply_to_a_side_chats_progress_stays_in_the_side_chat(rig):
    await rig.start()
    gate = await held_after(rig, dm := rig.chat.dm(OWNER), Say(calls=LOOK), "/side how?")
    late = rig.chat.message(OWNER, dm, "and why?", reply_to=(progress := rig.chat.seen[-1]))
    gate.open()
    await rig.settle()
    assert progress.deleted
    await rig.chat.host.accept([replace(late, quote=Quote(progress.id, "", ""))])  # Its text is gone too.
    await rig.settle()
    assert (
        "and why?" in rig.model.requests[-1].last and "This is a side chat" in rig.model.requests[-1].system
    )


async def test_a_platform_with_a_low_rate_shows_typing_and_few_edits(rig):
    rig.guild.capabilities = replace(rig.guild.capabilities, overall_rates=(Rate(10, 50),))
    await rig.start()
    rig.model.script = writer = Writer(rig)
    await rig.guild.say(OWNER, dm := rig.guild.dm(OWNER), "go")
    for step in range(10):
        await writer.write(f"Step {step}")
        await elapse(rig, 5)
        writer.end(calls=[call("job_list")])
    await writer.write("Done")
    writer.end()
    await rig.settle()
    assert [method for _, method, _ in rig.guild.writes] == ["send", "edit", "send", "delete"]
    assert set(rig.guild.previews) == {(dm, None)}


async def test_a_hidden_turn_can_keep_its_answer_silent(rig):
    await rig.start()
    heard = rig.gateway.assembly.parts.hooks
    heard[hooks.hides_turn].append(lambda *_: True)
    heard[hooks.on_answer].append(lambda _tx, _conversation, _turn, answer: replace(answer, silent=True))
    gate = await held_after(rig, rig.chat.group(), Say("Checking. " * 99, LOOK))
    await elapse(rig, 40)
    gate.open()
    await rig.settle()
    assert (rig.chat.writes, rig.chat.previews) == ([], [])


async def test_a_wrong_plan_is_refused_with_its_cause(rig):
    rig.model.script = lambda request: Say(calls=[plan("soon")]) if request.last == "go" else request.last
    await rig.start()
    assert "todos.0.status" in (await rig.reply("go")).text


def test_output_shows_as_a_terminal_would_and_no_cut_falls_inside_a_secret():
    activity = Activity(Redactor(["hunter2hunter2"]), 0)
    printed = f"old\n\x1b[32m```ok\x1b[0m\r\n10%\r90%\n{'x' * 60}hunter2hunter2\n\x00end\n"
    activity.outputs.append(lambda: printed)
    assert activity.markdown("H") == f"H\n\n````\n```ok\n90%\n{'x' * 60}[redacted]\nend\n````"


def test_durations_grow_coarser():
    assert [duration("en", each) for each in (59.9, 60, 3599, 4700)] == [
        "59 s",
        "1 min",
        "59 min",
        "1 h 10 min",
    ]


async def test_a_kill_during_its_first_send_does_not_end_the_progress(rig):
    await rig.start()
    gate = await held_after(rig, group := rig.chat.group(), Say(calls=[plan("in_progress")]))

    def lose_its_id(tx):
        tx.messages.remove("status:1:1")
        tx.unconfirmed_sends.add(UnconfirmedSend("status:1:1", "key", tx.now))

    await rig.read(lose_its_id)
    gate.reached.clear()
    await crash(rig)
    await rig.start()
    await gate.reached.wait()
    await elapse(rig, 70)
    assert screen(rig.chat, group)[-1] == "Working… 1 min\n\n▸ Part 1"
    gate.open()
    await rig.settle()
    assert await rig.read(lambda tx: tx.unconfirmed_sends._all("1")) == []
