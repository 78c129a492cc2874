"""What `/close` asks about, and what it keeps."""

import asyncio
import shutil

import pytest

from core.host.repositories.seats import Shelf
from gateway.features.tasks.worktree import TaskWorktrees
from tests.core.engine.driving import bash, crash, need_sandbox, steps
from tests.gateway.features.looking import press, screen
from tests.gateway.inbox import asking
from tests.gateway.people.access import forge
from tests.gateway.tasks.test_tasks import branches, start
from tests.rig import OWNER, USER
from tests.stories.test_long_job import git

WEEK = 7 * 24 * 3600


def kept(rig):
    return sorted(each.name for each in rig.data.glob("leftovers/**/*") if each.is_file())


@pytest.fixture
async def task(rig, group, shop):
    (shop / ".git/info/exclude").write_text("out\nnode_modules\n")
    thread, folder = await start(rig, group)
    for name in ("out/result", "node_modules/package"):
        (folder / name).parent.mkdir()
        (folder / name).write_text("made")
    return thread, folder


async def test_ignored_results_come_back_with_the_task(rig, task):
    thread, folder = task
    assert "Kept for a week, though on no branch:** out/" in screen(await rig.ask("/close", OWNER, thread))
    assert not folder.exists() and kept(rig) == ["result"]
    await rig.start(workspaces={"shop": {"path": rig.data.parent / "shop"}})
    assert "out/result" in screen(await rig.ask("go on", OWNER, thread))
    assert (folder / "out/result").read_text() == "made" and kept(rig) == []


async def test_huskys_stubs_are_no_work_to_keep(rig, group, shop):
    (shop / ".husky/_").mkdir(parents=True)
    (shop / ".husky/_/.gitignore").write_text("*")
    thread, folder = await start(rig, group)
    assert (folder / ".husky/_").is_dir()
    assert "Kept" not in screen(await rig.ask("/close", OWNER, thread)) and not folder.exists()


async def test_a_task_closes_while_its_last_command_is_still_cleared_up_after(rig, task):
    thread, folder = task
    (shelf := Shelf(rig.data, folder).folder).mkdir(parents=True, exist_ok=True)
    writer = await asyncio.create_subprocess_exec(
        "sh",
        "-c",
        'while :; do true >"$0/ended" || sleep .01; done',
        shelf,
        stderr=asyncio.subprocess.DEVNULL,
    )
    try:
        assert "The task is closed" in screen(await rig.ask("/close", OWNER, thread))
    finally:
        writer.kill()
        await writer.wait()


async def test_a_task_whose_folder_was_emptied_by_hand_closes_and_opens_whole(rig, task):
    thread, folder = task
    tracked = git(folder, "ls-files").split()
    shutil.rmtree(folder)
    folder.mkdir()
    assert "The task is closed" in screen(await rig.ask("/close", OWNER, thread))
    await rig.ask("go on", OWNER, thread)
    assert tracked and all((folder / name).exists() for name in tracked)


async def test_the_card_of_a_task_that_closed_with_a_commit_does_not_deny_it(rig, task):
    thread, folder = task
    assert "No commits yet" in screen(rig.chat.messages(thread))
    (folder / "draft").write_text("mine")
    await asking.press(rig, OWNER, await rig.reply("/close", OWNER, thread), "Commit")
    assert "No commits yet" not in screen(rig.chat.messages(thread))


async def test_a_task_that_its_repository_forgot_can_be_discarded_and_had_back(rig, task, shop):
    thread, folder = task
    (folder / "draft").write_text("mine")
    shutil.rmtree(shop / ".git/worktrees")
    await asking.press(rig, OWNER, await rig.reply("/close", OWNER, thread), "Commit")
    assert "no longer belongs" in rig.chat.seen[-1].text
    await asking.press(rig, OWNER, await rig.reply("/close", OWNER, thread), "Discard")
    assert not folder.exists() and "package" not in kept(rig)
    (offer,) = [each for each in await rig.ask("go on", OWNER, thread) if "still kept" in each.text]
    await asking.press(rig, OWNER, offer, "Bring")
    assert (folder / "draft").read_text() == "mine" and (folder / "out/result").read_text() == "made"


async def test_a_branchs_diff_spells_names_as_they_are(rig, task):
    thread, folder = task
    (folder / "说明.md").write_text("x\n")
    git(folder, "add", "说明.md")
    git(folder, "commit", "-m", "x")
    assert "说明.md" in screen(await rig.ask("/diff all", OWNER, thread))


async def test_a_kill_while_the_task_reopens_loses_nothing(rig, task, shop):
    thread, folder = task
    await rig.ask("/close", OWNER, thread)
    reached = asyncio.Event()

    async def hang(*_):
        reached.set()
        await asyncio.Event().wait()

    rig.gateway.assembly.parts.feature(TaskWorktrees).after_creation.append(hang)
    await rig.chat.say(OWNER, thread, "go on")
    await reached.wait()
    await crash(rig, workspaces={"shop": {"path": shop}})
    await rig.chat.shown(thread, "open again")
    await rig.settle()
    assert (folder / "out/result").read_text() == "made" and kept(rig) == []


@pytest.mark.parametrize("closed", [False, True])
async def test_a_reply_gets_back_what_a_deleted_threads_task_left(rig, group, task, closed):
    thread, folder = task
    if closed:
        await rig.ask("/close", OWNER, thread)
    await rig.chat.delete_thread(thread, announced=True)
    notice = await rig.chat.shown(group, "Reply to this message")
    await rig.settle()
    assert not folder.exists()
    await rig.ask("go on", USER, group, reply_to=notice)
    assert not folder.exists()
    assert "out/result" in screen(await rig.ask("go on", OWNER, group, reply_to=notice))
    assert (folder / "out/result").read_text() == "made"
    assert "fix the login" not in rig.model.requests[-1].text


@pytest.mark.parametrize("end", ["week", "forget"])
async def test_leftovers_are_erased(rig, task, end):
    await rig.ask("/close", OWNER, task[0])
    await rig.pass_time(WEEK - 60)
    assert kept(rig) == ["result"]
    if end == "week":
        await rig.pass_time(61)
    else:
        await asking.press(rig, OWNER, await rig.reply("/forget"), "Erase")
    assert kept(rig) == []


async def test_discarded_work_comes_back_beside_newer_work(rig, group, task):
    thread, folder = task
    for name in ("a.txt", "b.txt"):
        (folder / name).write_text("discarded")
    await press(rig, await rig.reply("/close", OWNER, thread), "Discard")
    (offer,) = [each for each in await rig.ask("go on", OWNER, thread) if "still kept" in each.text]
    assert (folder / "a.txt").read_text() == "one\n"
    (folder / "b.txt").write_text("newer")
    assert "no longer works" in await forge(rig, OWNER, group, "bringback:1")
    await forge(rig, USER, thread, "bringback:1")
    assert (folder / "a.txt").read_text() == "one\n"
    await press(rig, offer, "Bring")
    found = [(folder / name).read_text() for name in ("a.txt", "b.txt", ".kept/b.txt")]
    assert found == ["discarded", "newer", "discarded"]


@pytest.mark.parametrize("name", ["later.txt", "new.txt"])
async def test_an_old_card_asks_again_when_the_files_have_changed(rig, task, name):
    thread, folder = task
    (folder / "new.txt").write_text("work")
    question = await rig.reply("/close", OWNER, thread)
    (folder / name).write_text("more work")
    await press(rig, question, "Discard")
    again = rig.chat.seen[-1]
    assert "have changed since" in again.text and name in again.text
    assert (folder / name).exists()
    await press(rig, again, "Discard")
    assert not folder.exists()


async def test_closing_names_the_jobs_that_it_ends(rig, task):
    await need_sandbox()
    rig.model.script = steps(bash("sleep 600", run_in_background=True), "done")
    await rig.ask("serve", OWNER, task[0])
    (job,) = await rig.read(lambda tx: tx.jobs.running())
    assert f"running jobs: {job.description}" in screen(await rig.ask("/close", OWNER, task[0]))


async def test_restoring_leaves_the_files_of_the_agents_merge(rig, task, shop):
    await need_sandbox()
    thread, folder = task
    (shop / "upstream").write_text("theirs\n")
    git(shop, "add", ".")
    git(shop, "commit", "-qm", "Theirs")
    rig.model.script = steps(bash("git merge main && echo 1 > own"), "done")
    await rig.ask("merge", OWNER, thread)
    await press(rig, await rig.reply("/undo", OWNER, thread), "Restore")
    assert rig.chat.seen[-1].text.endswith("which stays:** upstream")
    assert (folder / "upstream").exists() and not (folder / "own").exists()


async def test_a_stopped_rebase_is_never_committed(rig, task, shop):
    await need_sandbox()
    thread, _ = task
    (shop / "a.txt").write_text("theirs\n")
    git(shop, "commit", "-qam", "Theirs")
    rig.model.script = steps(bash("echo ours > a.txt; git commit -qam Ours; git rebase main"), "done")
    await rig.ask("rebase", OWNER, thread)
    question = await rig.reply("/close", OWNER, thread)
    assert "middle of a rebase" in question.text and len(question.buttons) == 1
    await press(rig, question, "Discard")
    assert git(shop, "show", f"{branches(shop)[0]}:a.txt") == "ours\n"
