"""A task sees files as the operator does, and what it commits follows the repository's rules."""

import shutil
import subprocess

import pytest

from tests.agents.outside import shown
from tests.gateway.features.looking import press, screen
from tests.gateway.tasks.doing import SOMEONE
from tests.gateway.tasks.test_tasks import branches, start
from tests.hosts import sandbox_problem
from tests.rig import OWNER
from tests.stories.test_long_job import git

pytestmark = pytest.mark.skipif(bool(sandbox_problem()), reason="there is no sandbox")


@pytest.mark.skipif(
    not (shutil.which("git-lfs") and shutil.which("git-crypt")), reason="one is not installed"
)
async def test_secrets_large_files_and_submodules_keep_their_form(rig, group, shop, tmp_path):
    git(shop, "clone", "-q", shop, tmp_path / "lib")
    git(shop, "-c", "protocol.file.allow=always", "submodule", "-q", "add", tmp_path / "lib", "lib")
    git(shop, "lfs", "install", "--local")
    git(shop, "crypt", "init")
    (shop / ".gitattributes").write_text("*.key filter=git-crypt\n*.bin filter=lfs -text\n")
    for name in ("old.key", "old.bin"):
        (shop / name).write_text("plain\n")
    git(shop, "add", ".")
    git(shop, "commit", "-qm", "Rules")
    thread, folder = await start(rig, group)
    assert [(folder / name).read_text() for name in ("old.key", "old.bin", "lib/a.txt")] == [
        *["plain\n"] * 2,
        "one\n",
    ]
    await rig.ask("/run git -C lib status && echo hunter2 | tee new.key > new.bin", OWNER, thread)
    await press(rig, await rig.reply("/close", OWNER, thread), "Commit")
    (branch,) = branches(shop)
    stored = subprocess.check_output(["git", "show", f"{branch}:new.key"], cwd=shop)
    assert stored.startswith(b"\0GITCRYPT")
    assert "oid sha256" in git(shop, "show", f"{branch}:new.bin")
    git(shop, "switch", "-q", branch)
    assert (shop / "new.key").read_text() == (shop / "new.bin").read_text() == "hunter2\n"


@pytest.mark.parametrize(
    ("then", "choice"), [("true", "Commit"), ("git add lib", "Commit"), ("true", "Discard")]
)
async def test_a_submodule_that_has_moved_on_is_uncommitted_work(rig, group, shop, tmp_path, then, choice):
    git(shop, "clone", "-q", shop, tmp_path / "lib")
    git(shop, "-c", "protocol.file.allow=always", "submodule", "-q", "add", tmp_path / "lib", "lib")
    git(shop, "commit", "-qm", "Lib")
    thread, folder = await start(rig, group)
    await rig.ask(f"/run echo two > lib/a.txt; git -C lib commit -qam Two; {then}", OWNER, thread)
    card = await rig.reply("/close", OWNER, thread)
    assert "uncommitted changes: lib." in card.text
    await press(rig, card, choice)
    assert not folder.exists()
    for offer in await rig.ask("go on", OWNER, thread):
        if "still kept" in offer.text:
            await press(rig, offer, "Bring")
    assert (folder / "lib/a.txt").read_text() == "two\n" and not (folder / ".kept").exists()


async def test_a_hook_that_refuses_keeps_the_task_open_and_is_quoted(rig, group, shop):
    (hook := shop / ".git/hooks/pre-commit").write_text("#!/bin/sh\necho lint failed; exit 1\n")
    hook.chmod(0o755)
    thread, folder = await start(rig, group)
    (folder / "new.txt").write_text("work")
    await press(rig, await rig.reply("/close", OWNER, thread), "Commit")
    assert "lint failed" in rig.chat.messages(thread)[-1].text
    assert (folder / "new.txt").exists()


async def test_a_worktrees_stopped_rebase_goes_on_and_a_stash_outlasts_the_task(rig, group, shop):
    thread, folder = await start(rig, group)
    for tree in (shop, folder):
        (tree / "a.txt").write_text(tree.name)
        git(tree, "commit", "-qam", tree.name)
    with pytest.raises(subprocess.CalledProcessError):
        git(folder, "rebase", "main")
    work = "echo both > a.txt; git add .; git rebase --continue; echo later > a.txt; git stash"
    await rig.ask(f"/run {work}", OWNER, thread)
    assert "is closed" in screen(await rig.ask("/close", OWNER, thread))
    assert [git(shop, "show", f"{each}:a.txt") for each in branches(shop)] == ["both\n", "later\n"]


@pytest.mark.parametrize("runs", [True, False])
async def test_another_filter_applies_or_nothing_is_committed(rig, group, shop, tmp_path, runs):
    (program := tmp_path / "rot").write_text("tr a-z n-za-m")
    for key in ("clean", "smudge"):
        git(shop, "config", f"filter.rot.{key}", program.read_text() if runs else f"sh {program}")
    (shop / ".gitattributes").write_text("*.rot filter=rot\n")
    (shop / "a.rot").write_text("hello\n")
    git(shop, "add", ".")
    git(shop, "commit", "-qm", "Rules")
    thread, folder = await start(rig, group)
    assert (folder / "a.rot").read_text() == ("hello\n" if runs else "uryyb\n")
    (folder / "a.rot").write_text("hello world\n")
    await press(rig, await rig.reply("/close", OWNER, thread), "Commit")
    assert git(shop, "show", f"{branches(shop)[0]}:a.rot") == ("uryyb jbeyq\n" if runs else "uryyb\n")
    assert runs or "a.rot is as git stores it" in rig.chat.messages(thread)[-1].text


@pytest.mark.parametrize("move", ["checkout -q HEAD~", "commit -q --allow-empty --amend -m Other"])
async def test_a_submodule_that_has_moved_any_other_way_is_too(rig, group, lib, move):
    thread, _ = await start(rig, group)
    await rig.ask(f"/run git -C lib {move}", OWNER, thread)
    assert "uncommitted changes: lib." in (await rig.reply("/close", OWNER, thread)).text


@pytest.mark.parametrize(("sandbox", "bumps"), [(True, 1), (False, 1), (True, 2)])
async def test_the_closing_commit_keeps_a_submodules_bump(rig, group, shop, lib, sandbox, bumps):
    await rig.start(sandbox=sandbox)
    thread, folder = await start(rig, group)
    for _ in range(bumps):
        git(folder / "lib", "checkout", "-q", git(lib, "rev-parse", "HEAD").strip())
        git(lib, *SOMEONE, "commit", "--allow-empty", "-qm", "More")
        git(shop, "commit", "-qam", "Bump")
        git(folder, "rebase", "-q", "main")
    (folder / "new.txt").write_text("work")
    card = await rig.reply("/close", OWNER, thread)
    assert "uncommitted changes: new.txt." in card.text
    await press(rig, card, "Commit")
    assert git(shop, "diff", "--name-only", "main", *branches(shop)).split() == ["new.txt"]


@pytest.mark.parametrize("how", ["rebase", "rebase --apply", "merge"])
async def test_what_a_stopped_rebase_has_put_aside_gets_a_branch(rig, group, shop, how):
    (shop / "b.txt").write_text("old\n")
    git(shop, "add", ".")
    git(shop, "commit", "-qm", "More")
    thread, folder = await start(rig, group)
    (shop / "a.txt").write_text("main\n")
    git(shop, "commit", "-qam", "Main")
    (folder / "b.txt").write_text("unsaved\n")
    await rig.ask(f"/run echo x > a.txt; git commit -qm x a.txt; git {how} --autostash main", OWNER, thread)
    await press(rig, await rig.reply("/close", OWNER, thread), "Discard")
    assert "unsaved\n" in [git(shop, "show", f"{each}:b.txt") for each in branches(shop)]


async def test_a_task_is_told_that_it_cannot_take_over_a_branch(rig, group, shop):
    git(shop, "branch", "develop")
    thread, _ = await start(rig, group)
    await rig.ask("/run git switch develop", OWNER, thread)
    assert (await shown(rig, "develop can't be taken over here")).place == thread
