"""A message that can't be sent holds up no other for long, and is never lost unsaid."""

import asyncio

import pytest

from adapters.contract import Rejected, Unavailable
from tests.fakes.model import Say, call
from tests.gateway.delivery.stage import answered, crash, elapse, screen, spooled
from tests.rig import OWNER


def refuse(platform, chosen, error=None):
    """Returns the list of attempts. With no error, such a send hangs."""
    attempts, send = [], platform.send

    async def choosy(place, message):
        if not chosen(message):
            return await send(place, message)
        attempts.append(message)
        raise error or await asyncio.Event().wait()

    platform.send = choosy
    return attempts


async def say(rig, *texts):
    for text in texts:
        await rig.chat.say(OWNER, rig.chat.dm(OWNER), text)
        await answered(rig)
    return rig.chat.dm(OWNER)


async def test_texts_that_always_fail_are_passed_in_order_and_then_owned_up_to(rig):
    await rig.start()
    attempts = refuse(rig.chat, lambda message: "bad" in message.body, Unavailable("internal_error"))
    dm = await say(rig, "bad 1", "bad 2", "one", "two")
    await elapse(rig, 25)
    assert screen(rig.chat, dm) == ["echo: one", "echo: two"]
    await say(rig, "three")
    assert screen(rig.chat, dm)[-1] == "echo: three"
    await elapse(rig, 750)
    assert ["internal_error" in each for each in screen(rig.chat, dm)[3:]] == [True, True]
    assert len(attempts) < 40 and await rig.read(lambda tx: tx.outbox.everything()) == []


@pytest.mark.parametrize(("error", "seconds"), [(Unavailable("internal_error"), 20), (None, 16)])
async def test_a_file_that_fails_or_hangs_is_passed_and_comes_when_it_can(rig, error, seconds):
    sending = Say(calls=[call("send_file", file_path="report.txt")])
    rig.model.script = lambda request: sending if request.last.endswith("go") else "Sent"
    (rig.workspace() / "report.txt").write_text("figures")
    await rig.start()
    refuse(rig.chat, lambda message: message.file, error)
    dm = await say(rig, "go")
    await elapse(rig, seconds)
    assert screen(rig.chat, dm) == ["Sent"]
    del rig.chat.send
    await elapse(rig, 60)
    assert (rig.chat.messages(dm)[-1].file, spooled(rig)) == (("report.txt", b"figures"), [])


@pytest.mark.parametrize("seconds", [12, 14, 17, 60, 700])
async def test_an_outage_that_only_sending_shows_keeps_every_text_and_their_order(rig, seconds):
    await rig.start()
    rig.chat.down = True
    dm = await say(rig, *"abcd")
    await elapse(rig, seconds)
    rig.chat.down = False
    await elapse(rig, 4)
    assert screen(rig.chat, dm) == [f"echo: {each}" for each in "abcd"]


async def test_a_message_that_was_set_aside_outlives_a_kill(rig):
    await rig.start()
    refuse(rig.chat, lambda message: "bad" in message.body, Unavailable("internal_error"))
    dm = await say(rig, "bad", "good")
    await elapse(rig, 20)
    await crash(rig)
    del rig.chat.send
    await rig.start()
    await rig.settle()
    assert [each.splitlines()[-1] for each in screen(rig.chat, dm)] == ["echo: good", "echo: bad"]


async def test_erased_is_not_said_while_an_erased_answer_is_set_aside(rig):
    await rig.start()
    refuse(rig.chat, lambda message: "bad" in message.body, Unavailable("internal_error"))
    dm = await say(rig, "bad", "good")
    await elapse(rig, 20)
    await rig.chat.press(OWNER, rig.chat.seen[0], forged_id=f"forget:{int(rig.clock.wall())}")
    await elapse(rig, 30)
    assert "Erased" not in "".join(screen(rig.chat, dm))
    del rig.chat.send
    await elapse(rig, 60)
    await rig.chat.shown(dm, "Erased")


async def test_a_commands_refused_reply_is_owned_up_to_once(rig):
    await rig.start()
    rig.chat.failures["send"] += [Rejected("too odd")]
    dm = await say(rig, "/status")
    assert screen(rig.chat, dm) == ["A message of mine could not be sent (too odd). Ask for it again."]
    attempts = refuse(rig.chat, lambda _: True, Rejected("too odd"))
    await say(rig, "/status")
    assert len(attempts) == 2


@pytest.mark.parametrize("failures", range(5, 16))
async def test_order_holds_whichever_write_is_the_first_after_an_outage(rig, failures):
    await rig.start()
    rig.chat.failures["send"] += [Unavailable("down")] * failures
    dm = await say(rig, *"abc")
    await elapse(rig, 60)
    assert screen(rig.chat, dm) == [f"echo: {each}" for each in "abc"]


@pytest.fixture
async def slow_upload(rig):
    """A large file is on its way, and arrives when the event is set."""
    sending = Say(calls=[call("send_file", file_path="film.bin")])
    rig.model.script = lambda request: sending if request.last.endswith("go") else "Sent"
    (rig.workspace() / "film.bin").write_bytes(bytes(900_000))
    await rig.start()
    finish, send = asyncio.Event(), rig.chat.send

    async def slowly(place, message):
        if message.file:
            await finish.wait()
        return await send(place, message)

    rig.chat.send = slowly
    assert screen(rig.chat, dm := await say(rig, "go")) == []
    await elapse(rig, 16)
    assert screen(rig.chat, dm) == ["Sent"]
    return finish


def files(rig):
    return [each for each in rig.chat.seen if each.file]


async def test_a_slow_upload_is_passed_and_not_cut_off(rig, slow_upload):
    slow_upload.set()
    await rig.settle()
    assert ([each.text for each in files(rig)], spooled(rig)) == ([""], [])


async def test_a_passed_upload_that_a_kill_cuts_off_comes_again_marked(rig, slow_upload):
    await crash(rig)
    del rig.chat.send
    await rig.start()
    await rig.settle()
    assert ["Possibly a repeat" in each.text for each in files(rig)] == [True]


async def test_no_later_try_of_a_hanging_upload_holds_up_the_chat(rig, slow_upload):
    for count in range(2, 8):
        await elapse(rig, 40)
        assert screen(rig.chat, await say(rig, "hello")) == ["Sent"] * count
