"""`/run`."""

import pytest

from gateway.features.changes.running import RUN
from tests.core.engine.driving import Latch, crash, need_sandbox, say, screen
from tests.gateway.inbox.asking import press
from tests.rig import OTHER, OWNER, USER, Gate


@pytest.fixture(autouse=True)
async def _sandbox():
    await need_sandbox()


async def begin(rig):
    latch = Latch(rig.workspace())
    await rig.start()
    await say(rig, "/run echo begun | tee -a runs; read < latch; sleep 999")
    await latch.release()


@pytest.mark.parametrize("typed", ["{}", "`{}`", "```sh\n{}\n```"])
async def test_output_and_exit_code_are_shown_with_no_model(rig, typed):
    await rig.start()
    shown = await rig.reply("/run " + typed.format("echo '*a*'; exit 3"))
    assert "*a*" in shown.text and shown.text.endswith("Exit code 3")
    assert rig.model.requests == []


async def test_long_output_is_a_file_without_secrets(rig):
    (rig.workspace() / "key").write_text(rig.model.key)
    await rig.start()
    shown = await rig.reply("/run seq 2000; cat key")
    assert shown.file[1].startswith(b"1\n2\n") and shown.file[1].endswith(b"2000\n[redacted]")


@pytest.mark.parametrize("lines", [1, 2000])
async def test_neither_a_reply_nor_an_export_carries_the_output(rig, lines):
    (rig.workspace() / "fruit").write_text("tangerine\n" * lines)
    await rig.start()
    shown = await rig.reply("/run cat fruit")
    for text in ("why?", "/queue why?", "/side why?"):
        await rig.ask(text, reply_to=shown.id)
    assert rig.model.requests and "tangerine" not in str([each.messages for each in rig.model.requests])
    assert b"tangerine" not in (await rig.reply("/export")).file[1]


async def test_it_is_refused_where_the_agent_could_not_run_it(rig):
    await rig.start(user_tools=["read"])
    assert "may not run commands" in (await rig.reply("/run touch ran", USER)).text
    await rig.ask("hi")
    side = await rig.reply("/side hi")
    assert "side chat" in (await rig.reply("/run touch ran", place=side.place, reply_to=side.id)).text
    await rig.ask("/pure-chat on")
    assert "Pure chat is on" in (await rig.reply("/run touch ran")).text
    assert not list(rig.data.rglob("ran"))


async def test_with_no_sandbox_it_is_for_owners(rig):
    await rig.start(sandbox=False)
    assert "only an owner" in (await rig.reply("/run true", USER)).text
    assert (await rig.reply("/run true")).text == "Exit code 0"


@pytest.mark.parametrize("how", ["/stop", "button", "time"])
async def test_it_can_be_stopped(rig, how):
    await begin(rig)
    await rig.clock.armed(2)
    rig.clock.advance(2)
    running = await rig.chat.shown(rig.chat.dm(OWNER), "Running")
    if how == "time":
        rig.clock.advance(600)
    else:
        await (press(rig, OWNER, running, "Stop") if how == "button" else say(rig, how))
    await rig.chat.shown(rig.chat.dm(OWNER), "after 10 minutes" if how == "time" else "was stopped")
    await rig.settle()
    (last,) = screen(rig)
    assert "begun" in last


async def test_it_is_not_run_again_after_a_crash(rig):
    await begin(rig)
    await crash(rig)
    await rig.chat.shown(rig.chat.dm(OWNER), "not run again")
    assert (rig.workspace() / "runs").read_text() == "begun\n"


async def test_a_bare_run_asks_for_its_command_which_no_model_sees(rig):
    await rig.start()
    asking = await rig.reply("/run")
    assert (await rig.reply("exit 4", reply_to=asking.id)).text == "Exit code 4"
    assert rig.model.requests == []


async def test_the_overview_lists_and_stops_it(rig):
    await begin(rig)
    await say(rig, "/tasks")
    listing = await rig.chat.shown(dm := rig.chat.dm(OWNER), "Under way")
    assert "running: echo begun" in listing.text
    await say(rig, "/tasks 1")
    (entry,) = await rig.chat.until(lambda: [each for each in rig.chat.seen if "Stop" in each.buttons])
    assert "Stopped" in await rig.chat.press(OWNER, entry, "Stop")
    await rig.chat.shown(dm, "was stopped")


async def test_in_the_overview_only_an_owner_stops_someone_elses_and_reads_no_private_one(rig):
    group = rig.chat.group()
    await rig.start()
    for place in (group, rig.chat.dm(USER)):
        await rig.chat.say(USER, place, "/run sleep 999", mention=True)
    assert "Only whoever began" in await rig.chat.press(OTHER, await overview(rig, OTHER, group, 1), "Stop")
    private = await overview(rig, OWNER, rig.chat.dm(OWNER), 2)
    assert "Private" in private.text and "sleep" not in private.text
    await rig.chat.press(OWNER, private, "Stop")
    await rig.chat.shown(rig.chat.dm(USER), "owner stopped this")
    assert [each.conversation for each in await rig.read(RUN.pending)] == [1]


async def test_the_overview_says_so_when_someone_elses_command_outlasts_a_stop(rig):
    rig.model.script = gate = Gate()
    await rig.start()
    await rig.chat.say(OTHER, group := rig.chat.group(), "/run sleep 999", mention=True)
    await rig.chat.say(USER, group, "hello", mention=True)
    await gate.reached.wait()
    await rig.chat.press(USER, await overview(rig, USER, group, 1), "Stop")
    await rig.chat.shown(group, "command goes on there")
    assert len(await rig.read(RUN.pending)) == 1


async def overview(rig, person, place, number):
    await rig.chat.say(person, place, f"/tasks {number}", mention=True)
    return await rig.chat.shown(place, f"**{number}**")
