"""Tasks in a chat that has no threads."""

from adapters.contract import Unsupported
from tests.fakes.model import Say, call
from tests.gateway.delivery.stage import elapse
from tests.gateway.inbox.asking import NAME, asked, asks, press
from tests.rig import OTHER, OWNER, USER, Gate, script


async def blocked_tasks(rig, *titles, person=OWNER, place=None):
    """Each waits for an answer, and so has a turn."""
    rig.model.script = lambda request: "fine" if "how far" in request.last else asks(NAME, timeout=-1)
    for title in titles:
        await rig.ask(f"/task {title}", person, place)


def running(rig):
    return rig.read(lambda tx: [each.title for each in tx.conversations.at_work()])


async def test_side_and_stop_fall_on_the_one_task(rig):
    await rig.start()
    await rig.ask("hello")
    await blocked_tasks(rig, "paint the shed")
    assert "paint the shed" in (await rig.ask("/side how far?"))[0].text
    assert "paint the shed" in str(rig.model.requests[-1].messages)
    assert "Stopped" in (await rig.reply("/stop")).text
    assert await running(rig) == []
    assert "Nothing is running" in (await rig.reply("/stop")).text


async def test_the_current_conversation_comes_first(rig):
    await rig.start()
    await blocked_tasks(rig, "paint")
    await asked(rig, timeout=-1)
    await rig.ask("/side how far?")
    assert "paint" not in str(rig.model.requests[-1].messages)
    await rig.ask("/stop")
    assert await running(rig) == ["paint"]


async def test_of_two_tasks_one_is_chosen_and_the_words_wait_for_that_over_a_restart(rig):
    await rig.start()
    await blocked_tasks(rig, "paint", "sweep")
    choice = await rig.reply("/side how far?")
    assert set(choice.buttons) == {"paint", "sweep"}
    await rig.start()
    await press(rig, OWNER, choice, "paint")
    told = str(rig.model.requests[-1].messages)
    assert "how far?" in told and "paint" in told and "sweep" not in told
    assert "no longer works" in await press(rig, OWNER, choice, "sweep")
    assert (await rig.reply("/side and how far now?")).text.endswith("fine")
    await press(rig, OWNER, await rig.reply("/stop"), "sweep")
    assert await running(rig) == ["paint"]


async def test_someone_elses_task_is_stopped_only_by_choice(rig):
    await rig.start()
    rig.chat.failures["open_thread"].append(Unsupported("no topics"))
    await blocked_tasks(rig, "paint", person=USER, place=(group := rig.chat.group()))
    choice = await rig.reply("/stop", OTHER, group)
    assert await running(rig) == ["paint"]
    await press(rig, OTHER, choice, "paint")
    assert await running(rig) == []


async def test_diff_shows_the_tasks_changes_and_close_asks_first(rig):
    await rig.start()
    rig.model.script = script(paint=Say(calls=[call("write", file_path="shed.txt", content="red")]))
    await rig.ask("/task paint")
    assert "+red" in (await rig.reply("/diff")).text
    choice = await rig.reply("/close")
    assert await rig.read(lambda tx: tx.tasks[1].state) == "open"
    await press(rig, OWNER, choice, "paint")
    assert await rig.read(lambda tx: tx.tasks[1].state) == "closed"


async def test_a_tasks_progress_message_has_a_side_button(rig):
    await rig.start()
    gate = Gate()
    rig.model.script = script(paint=gate)
    await rig.chat.say(OWNER, dm := rig.chat.dm(OWNER), "/task paint")
    await gate.reached.wait()
    await elapse(rig, 2)
    await rig.chat.press(OWNER, await rig.chat.shown(dm, "Working"), "Side")
    await rig.chat.shown(dm, "read-only")
    assert await rig.read(
        lambda tx: [tx.conversations[each.parent].task for each in tx.conversations.in_place(dm.key, "side")]
    ) == [1]
