"""A task sees files as the operator does, and what it commits follows the repository's rules."""

import shutil
import subprocess

import pytest

from tests.agents.outside import shown
from tests.gateway.features.looking import press, screen
from tests.gateway.tasks.test_tasks import branches, start
from tests.hosts import sandbox_problem
from tests.rig import OWNER
from tests.stories.test_long_job import git

pytestmark = pytest.mark.skipif(bool(sandbox_problem()), reason="there is no sandbox")

SOMEONE = ("-c", "user.name=a", "-c", "user.email=a@example.org")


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


@pytest.fixture
def lib(shop, tmp_path):
    git(shop, "clone", "-q", shop, tmp_path / "lib")
    git(tmp_path / "lib", *SOMEONE, "commit", "--allow-empty", "-qm", "Second")
    git(shop, "-c", "protocol.file.allow=always", "submodule", "-q", "add", tmp_path / "lib", "lib")
    git(shop, "commit", "-qm", "Lib")
    return shop / "lib"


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


async def close_and_reopen(rig, thread, choice="Discard"):
    """Returns the offer of the discarded files."""
    await press(rig, await rig.reply("/close", OWNER, thread), choice)
    (offer,) = [each for each in await rig.ask("go on", OWNER, thread) if "still kept" in each.text]
    return offer


@pytest.mark.parametrize("flag", ["skip-worktree", "assume-unchanged"])
@pytest.mark.parametrize("choice", ["Commit", "Discard"])
async def test_an_edit_that_git_overlooks_is_kept(rig, group, flag, choice):
    thread, folder = await start(rig, group)
    await rig.ask(f"/run git update-index --{flag} a.txt; echo mine > a.txt; touch new", OWNER, thread)
    await press(rig, await close_and_reopen(rig, thread, choice), "Bring")
    assert (folder / "a.txt").read_text() == "mine\n"


async def test_so_is_a_file_left_in_an_empty_submodule(rig, group, shop, lib):
    git(shop, "submodule", "deinit", "-q", "lib")
    thread, folder = await start(rig, group)
    (folder / "lib/fix").write_text("mine")
    await press(rig, await close_and_reopen(rig, thread), "Bring")
    assert (folder / "lib/fix").read_text() == "mine"


@pytest.mark.parametrize("inner", [".", "web"])
async def test_an_ignored_file_whose_rule_was_discarded_stays_out_of_commits(rig, group, shop, inner):
    thread, folder = await start(rig, group)
    await rig.ask(
        f"/run mkdir -p {inner}; cd {inner}; echo .env > .gitignore; echo hunter2 > .env", OWNER, thread
    )
    await close_and_reopen(rig, thread)
    assert not git(folder, "status", "-s")
    await rig.ask("/close", OWNER, thread)
    (offer,) = [each for each in await rig.ask("go on", OWNER, thread) if "still kept" in each.text]
    assert (folder / ".kept" / inner / ".env").read_text() == "hunter2\n"
    await press(rig, offer, "Bring")
    await press(rig, await rig.reply("/close", OWNER, thread), "Commit")
    assert "hunter2" not in git(shop, "log", "-p", *branches(shop))


async def test_a_file_that_is_still_ignored_comes_back_in_its_place(rig, group, shop, lib):
    for each in (lib, shop):
        (each / ".gitignore").write_text("dev.db\nout/\n")
        git(each, "add", ".")
        git(each, *SOMEONE, "commit", "-qm", "Ignore")
    thread, folder = await start(rig, group)
    names = "cache/made dev.db lib/dev.db out/made"
    work = f"echo dist >> .gitignore; mkdir cache out; echo '*' > cache/.gitignore; touch {names}"
    await rig.ask(f"/run {work}", OWNER, thread)
    await close_and_reopen(rig, thread)
    assert all((folder / name).exists() for name in names.split()) and not (folder / ".kept").exists()


async def test_a_secret_whose_name_is_taken_stays_out_of_commits(rig, group):
    thread, folder = await start(rig, group)
    await rig.ask("/run mkdir web; cd web; echo .env > .gitignore; touch app; echo old > .env", OWNER, thread)
    offer = await close_and_reopen(rig, thread)
    await rig.ask("/run mkdir web; echo new > web/.env", OWNER, thread)
    await press(rig, offer, "Bring")
    assert git(folder, "status", "-s", "-uall").split() == ["??", "web/.gitignore", "??", "web/app"]
    assert [(folder / each).read_text() for each in ("web/.env", ".kept/web/.env")] == ["new\n", "old\n"]


@pytest.mark.parametrize("sandbox", [True, False])
async def test_a_submodule_put_back_to_an_earlier_pin_is_uncommitted_work(rig, group, shop, lib, sandbox):
    git(lib, *SOMEONE, "commit", "--allow-empty", "-qm", "Bad")
    git(shop, "commit", "-qam", "Bump")
    await rig.start(sandbox=sandbox)
    thread, _ = await start(rig, group)
    await rig.ask("/run git -C lib checkout -q HEAD~", OWNER, thread)
    assert "uncommitted changes: lib." in (await rig.reply("/close", OWNER, thread)).text


async def test_a_commit_that_was_amended_away_gets_no_branch(rig, group, shop):
    thread, _ = await start(rig, group)
    commit = "git commit -q --allow-empty"
    work = f"{commit} -m One; git switch -q --detach; git switch -q -; {commit} --amend -m Two"
    await rig.ask(f"/run {work}", OWNER, thread)
    await rig.ask("/close", OWNER, thread)
    assert [git(shop, "log", "-1", "--format=%s", each) for each in branches(shop)] == ["Two\n"]


async def test_a_discarded_repository_comes_back_with_its_empty_folders(rig, group):
    thread, _ = await start(rig, group)
    await rig.ask(
        "/run git init -q tool; cd tool; git commit --allow-empty -qm Mine; git gc -q", OWNER, thread
    )
    await press(rig, await close_and_reopen(rig, thread), "Bring")
    assert "Mine" in (await rig.reply("/run git -C tool log --format=%s", OWNER, thread)).text


async def test_a_commit_that_was_left_on_no_branch_gets_one(rig, group, shop):
    thread, _ = await start(rig, group)
    await rig.ask("/run git switch --detach; git commit --allow-empty -m Left; git switch -", OWNER, thread)
    await rig.ask("/close", OWNER, thread)
    assert "Left" in git(shop, "log", "--branches", "--format=%s")


@pytest.fixture
def stripping(shop, tmp_path):
    """A filter that leaves a notebook's outputs out of commits, and that is installed outside the system."""
    (program := tmp_path / "tools/strip").parent.mkdir()
    program.write_text("sed /^Out/d")
    git(shop, "config", "filter.strip.clean", f"sh {program}")
    (shop / ".gitattributes").write_text("*.nb filter=strip\n")
    for name in ("run.nb", "other.nb"):
        (shop / name).write_text("In\n")
    git(shop, "add", ".")
    git(shop, "commit", "-qm", "Notebooks")
    return program


@pytest.mark.parametrize("work", ["true", "touch -d tomorrow run.nb"])
async def test_a_task_with_filtered_files_unchanged_just_closes(rig, group, shop, stripping, work):
    await rig.start(workspaces={"shop": {"path": shop, "read": [stripping.parent]}})
    thread, folder = await start(rig, group)
    await rig.ask(f"/run {work}", OWNER, thread)
    said = screen(await rig.ask("/close", OWNER, thread))
    assert "is closed" in said and "Kept" not in said and not folder.exists()


@pytest.mark.parametrize("work", ["true", "git add ."])
async def test_what_a_filter_leaves_out_of_the_commit_is_kept(rig, group, shop, stripping, work):
    await rig.start(workspaces={"shop": {"path": shop, "read": [stripping.parent]}})
    thread, folder = await start(rig, group)
    await rig.ask(f"/run echo Out >> run.nb; echo x > b.txt; touch -d tomorrow run.nb; {work}", OWNER, thread)
    offer = await close_and_reopen(rig, thread, "Commit")
    assert "on no branch:** run.nb\n" in screen(rig.chat.messages(thread))
    assert git(shop, "diff", "--name-only", "main", *branches(shop)).split() == ["b.txt"]
    await press(rig, offer, "Bring")
    assert (folder / "run.nb").read_text() == "In\nOut\n"
