"""`/task` and `/close`, with real git."""

import asyncio

import pytest

from adapters.contract import Forbidden
from core.git import worktrees
from tests.core.test_disk import nest
from tests.fakes.model import Say, call
from tests.gateway.features.looking import on_disk, press, requests, screen
from tests.rig import OWNER, Gate, script
from tests.stories.test_long_job import git


def folders(rig):
    return sorted((rig.data / "workspaces/tasks").glob("*"))


def branches(shop):
    return git(shop, "branch", "--list", "sidegate/*", "--format=%(refname:short)").split()


async def start(rig, place, words="fix the login"):
    """Returns where the task is, and its worktree."""
    before = folders(rig)
    shown = await rig.ask(f"/task {words}", OWNER, place)
    (folder,) = set(folders(rig)) - set(before)
    return next(each.place for each in shown if folder.name in each.text), folder


async def assert_saved_and_cleared(rig, shop):
    assert git(shop, "show", f"{branches(shop)[0]}:new.txt") == "work"
    assert folders(rig) == []
    assert not (shop / ".git/worktrees").exists()


async def test_a_task_has_its_own_thread_history_and_branch(rig, group, shop):
    await rig.ask("about apples", OWNER, group)
    rig.model.script = script(save_it=Say(calls=[call("write", file_path="b.txt", content="b")]))
    thread, folder = await start(rig, group)
    await rig.ask("save it", OWNER, thread, mention=False, offshoot=True)
    assert thread.thread
    assert (folder / "b.txt").exists()
    assert git(shop, "status", "--short", "--branch") == "## main\n"
    assert branches(shop) == [f"sidegate/{folder.name}"]
    assert branches(shop)[0] in rig.model.requests[-1].text
    assert "apples" not in rig.model.requests[-1].text


async def test_a_side_chat_of_a_task_reads_its_worktree_and_can_become_a_task(rig, group):
    thread, folder = await start(rig, group)
    (folder / "plan.txt").write_text("use a cache")
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "Plan")
    rig.model.script = script(what_plan=Say(calls=[call("read", file_path="plan.txt")]))
    side = (await rig.ask("/side what plan?", OWNER, thread, offshoot=True))[-1].place
    _, second = await start(rig, side, "")
    assert "use a cache" in requests(rig, "main")[-1].text
    assert "fix the login" not in requests(rig, "main")[-1].text
    assert second.name.startswith("what-plan-")
    assert (second / "plan.txt").exists()


async def test_without_a_thread_only_replies_reach_it(rig, group):
    rig.chat.failures["open_thread"].append(Forbidden("no right"))
    await start(rig, group)
    answer = rig.chat.messages(group)[-1]
    await rig.ask("hello", OWNER, group)
    assert "login" not in rig.model.requests[-1].text
    await rig.ask("yes, merge", OWNER, group, reply_to=answer)
    assert "hello" not in rig.model.requests[-1].text
    assert "for which task" in screen(await rig.ask("/close", OWNER, group))
    assert "is closed" in screen(await rig.ask("/close", OWNER, group, reply_to=answer))


async def test_outside_a_repository_it_shares_the_folder_and_closing_removes_nothing(rig, group):
    (kept := rig.workspace() / "kept.txt").write_text("x")
    shown = await rig.ask("/task tidy up")
    assert "shares the workspace" in shown[0].text
    assert "is closed" in screen(await rig.ask("/close", reply_to=shown[0]))
    assert kept.exists()


@pytest.mark.parametrize("words", ["../../x -b ~^:?*[ @{ .lock", "修复登录", "!!!", "x" * 3000])
async def test_any_words_make_a_branch(rig, group, shop, words):
    _, folder = await start(rig, group, words)
    assert branches(shop) == [f"sidegate/{folder.name}"]


async def test_a_worktree_that_cannot_be_made_is_reported_with_the_words(rig, group, shop):
    git(shop, "branch", "sidegate")
    shown = screen(await rig.ask("/task fix the login", OWNER, group))
    assert "not started" in shown
    assert "fix the login" in shown
    assert (rig.chat.threads, folders(rig), await rig.read(lambda tx: tx.tasks.exist())) == ([], [], False)


async def test_a_file_sent_with_the_command_is_in_the_worktree_and_not_in_git_status(rig, group, shop):
    await rig.ask("/task read this", OWNER, group, files=[("bug report.txt", b"it breaks")])
    (folder,) = folders(rig)
    assert rig.uploads() == {"bug_report.txt": b"it breaks"} and not list(folder.glob("uploads/*"))
    assert git(folder, "status", "--short") == git(shop, "status", "--short") == ""


@pytest.mark.parametrize(("label", "files"), [("Commit", "a.txt\nnew.txt\n"), ("Discard", "a.txt\n")])
async def test_closing_asks_about_uncommitted_work(rig, group, shop, label, files):
    thread, folder = await start(rig, group)
    (folder / "new.txt").write_text("work")
    question = await rig.reply("/close", OWNER, thread)
    assert "new.txt" in question.text
    assert folder.exists()
    await press(rig, question, label)
    assert git(shop, "ls-tree", "--name-only", branches(shop)[0]) == files
    assert (folders(rig), rig.chat.closed_threads) == ([], [thread])


async def test_discard_lapses_with_a_further_turn(rig, group):
    thread, folder = await start(rig, group)
    (folder / "new.txt").write_text("work")
    question = await rig.reply("/close", OWNER, thread)
    await rig.ask("do more", OWNER, thread)
    assert "no longer works" in await press(rig, question, "Discard")


async def test_writing_to_a_closed_task_opens_it_on_its_branch(rig, group):
    thread, folder = await start(rig, group)
    git(folder, "mv", "a.txt", "b.txt")
    git(folder, "commit", "-qm", "Rename")
    await rig.ask("/close", OWNER, thread)
    assert "is closed" in screen(await rig.ask("/side why?", OWNER, thread))
    assert "says: one more thing" in screen(await rig.ask("one more thing", OWNER, thread))
    assert (folder / "b.txt").exists()


async def test_new_in_a_tasks_thread_stays_in_its_worktree(rig, group):
    thread, folder = await start(rig, group)
    rig.model.script = script(save_it=Say(calls=[call("write", file_path="b.txt", content="b")]))
    await rig.ask("/new", OWNER, thread, offshoot=True)
    await rig.ask("save it", OWNER, thread, offshoot=True)
    assert (folder / "b.txt").exists()


async def test_a_bare_command_asks_what_to_do(rig, group, shop):
    await rig.ask("fix the login", OWNER, group, reply_to=await rig.reply("/task", OWNER, group))
    assert branches(shop)[0].startswith("sidegate/fix-the-login-")


async def test_commits_on_no_branch_are_given_one(rig, group, shop):
    thread, folder = await start(rig, group)
    git(folder, "checkout", "-q", "--detach")
    git(folder, "commit", "-qm", "Adrift", "--allow-empty")
    await rig.ask("/close", OWNER, thread)
    assert "Adrift" in git(shop, "log", "--branches", "--oneline")


async def test_a_nested_repository_keeps_the_worktree(rig, group, shop):
    thread, folder = await start(rig, group)
    git(folder, "clone", "-q", shop, "inner")
    await press(rig, await rig.reply("/close", OWNER, thread), "Commit")
    assert "is kept" in rig.chat.messages(thread)[-1].text
    assert (folder / "inner/a.txt").exists()


@pytest.mark.parametrize("announced", [True, False])
async def test_a_deleted_thread_saves_the_work(rig, group, shop, announced):
    thread, folder = await start(rig, group)
    (folder / "new.txt").write_text("work")
    rig.model.script = gate = Gate("the answer")
    await rig.chat.say(OWNER, thread, "go on")
    await gate.reached.wait()
    await rig.chat.delete_thread(thread, announced=announced)
    gate.open()
    await rig.chat.shown(group, "thread was deleted")
    await assert_saved_and_cleared(rig, shop)


async def test_forget_saves_the_work(rig, group, shop):
    await rig.ask("/workspace shop")
    _, folder = await start(rig, rig.chat.dm(OWNER), "tangerine")
    (folder / "new.txt").write_text("work")
    await press(rig, await rig.reply("/forget"), "")
    await assert_saved_and_cleared(rig, shop)
    await rig.stop()
    assert b"tangerine" not in on_disk(rig)


async def test_retention_saves_the_work(rig, group, shop):
    await rig.start(retention_days=1)
    _, folder = await start(rig, group)
    (folder / "new.txt").write_text("work")
    async with asyncio.timeout(30):
        while await rig.read(lambda tx: tx.tasks.exist()):
            await rig.pass_time(24 * 3600)
    await assert_saved_and_cleared(rig, shop)


@pytest.mark.parametrize("step", ["create", "save", "keep_commits", "remove"])
async def test_a_restart_after_any_step_repeats_it_harmlessly(rig, group, shop, monkeypatch, step):
    real, done = getattr(worktrees, step), asyncio.Event()

    async def hang_afterwards(*arguments):
        await real(*arguments)
        done.set()
        await asyncio.Event().wait()

    async def cut_short(act):
        monkeypatch.setattr(worktrees, step, hang_afterwards)
        await act
        await done.wait()
        monkeypatch.undo()
        await rig.start()
        await rig.settle()

    begin = rig.chat.say(OWNER, group, "/task fix the login", mention=True)
    await (cut_short(begin) if step == "create" else begin)
    await rig.settle()
    (thread,), (folder,) = rig.chat.threads, folders(rig)
    (folder / "new.txt").write_text("work")
    close = rig.chat.press(OWNER, await rig.reply("/close", OWNER, thread), "Commit")
    await (close if step == "create" else cut_short(close))
    await rig.settle()
    await assert_saved_and_cleared(rig, shop)
    assert len(rig.model.requests) == 1
    assert git(shop, "rev-list", "--count", branches(shop)[0]) == "2\n"


async def test_a_worktree_of_any_depth_is_removed(rig, group):
    thread, folder = await start(rig, group)
    nest(folder, 1100)
    assert "is closed" in screen(await rig.ask("/close", OWNER, thread))
    assert folders(rig) == []
