"""Where tasks meet `/run`, `/diff`, questions, the overview and rights."""

import pytest

from adapters.contract import Forbidden
from tests.core.engine.driving import Latch, bash, calling, need_sandbox, say, steps
from tests.gateway.features.looking import press, screen
from tests.gateway.inbox.asking import asked
from tests.gateway.people.accounts import link
from tests.gateway.tasks.test_tasks import start
from tests.rig import OWNER, USER


@pytest.fixture(autouse=True)
async def _sandbox():
    await need_sandbox()


async def in_background(rig, group):
    """Returns the answer of a task that has no thread, and its worktree."""
    rig.chat.failures["open_thread"].append(Forbidden("no right"))
    rig.model.script = steps(calling("write", file_path="b.txt", content="tangerine"), "Written.")
    _, folder = await start(rig, group)
    return rig.chat.messages(group)[-1], folder


@pytest.mark.parametrize("command", ["/run", "/run ls", "/diff", "/close", "/status", "/undo"])
async def test_a_reply_to_what_a_command_said_of_a_task_stays_with_that_task(rig, group, shop, command):
    answer, folder = await in_background(rig, group)
    shown = await rig.reply(command, OWNER, group, reply_to=answer)
    await rig.ask("touch made" if command == "/run" else "/run touch made", OWNER, group, reply_to=shown)
    assert (folder / "made").exists() and not (shop / "made").exists()


async def test_words_in_reply_to_a_tasks_output_reach_the_task_without_it(rig, group):
    answer, _ = await in_background(rig, group)
    output = await rig.reply("/run echo $((6 * 7))kg", OWNER, group, reply_to=answer)
    await rig.ask("yes, merge", OWNER, group, reply_to=output)
    assert "fix the login" in rig.model.requests[-1].text
    assert "42kg" in output.text and "42kg" not in rig.model.requests[-1].text


async def test_a_worktree_is_not_removed_under_a_running_command(rig, group):
    thread, folder = await start(rig, group)
    latch = Latch(folder)
    await say(rig, "/run read < latch; sleep 999", OWNER, thread)
    await latch.release()
    await say(rig, "/close", OWNER, thread)
    await rig.chat.shown(thread, "still at work")
    await rig.ask("/stop", OWNER, thread)
    assert folder.exists()


async def test_taking_back_a_workspace_ends_its_persons_command(rig, group, shop):
    await rig.ask("/workspace grant shop chat:102")
    latch = Latch(shop)
    await say(rig, "/run read < latch; sleep 999", USER, group)
    await latch.release()
    await say(rig, "/workspace revoke shop chat:102")
    await rig.chat.shown(group, "The command was stopped.")


async def test_taking_back_a_workspace_ends_the_jobs_of_a_linked_account(rig, group):
    await link(rig, USER, USER)
    await rig.ask("/workspace grant shop chat:102")
    rig.model.script = steps(bash("sleep 999", run_in_background=True), "Begun.")
    await say(rig, "serve", USER, group)
    await rig.chat.shown(group, "Begun.")
    assert await rig.read(lambda tx: tx.jobs.running())
    await say(rig, "/workspace revoke shop guild:102")
    await rig.chat.shown(rig.chat.dm(OWNER), "may no longer use")
    assert await rig.read(lambda tx: tx.jobs.running()) == []


async def test_someone_without_the_workspace_settles_none_of_its_questions(rig, group):
    card = await asked(rig, place=group, timeout=-1)
    assert "may not use" in await press(rig, card, "SQLite", USER)
    refusal = await rig.reply("drop the tables", USER, group, reply_to=card)
    assert len(rig.model.requests) == 1 and "SQLite" in card.buttons
    await press(rig, refusal, "Grant it")
    await press(rig, card, "SQLite", USER)
    assert "SQLite" in rig.model.requests[-1].last


async def test_an_approval_names_the_tasks_worktree(rig, group):
    thread, folder = await start(rig, group)
    rig.model.script = steps(bash("git push", outside_sandbox=True))
    card = await rig.reply("push it", OWNER, thread)
    assert f"Workspace: shop, in the worktree of sidegate/{folder.name}" in card.text.replace("\\", "")


async def test_the_overview_lists_a_task_until_it_is_closed(rig, group):
    thread, _ = await start(rig, group)
    assert screen(await rig.ask("/tasks")).count("fix the login") == 1
    await rig.pass_time(2 * 86_400)
    assert "fix the login" in screen(await rig.ask("/tasks"))
    assert "fix the login" not in screen(await rig.ask("/tasks", USER))
    assert "fix the login" not in screen(await rig.ask("/tasks", OWNER, rig.chat.group(2)))
    await rig.ask("/close", OWNER, thread)
    assert "fix the login" not in screen(await rig.ask("/tasks"))
