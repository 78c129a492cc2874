"""What no commit of a closed task holds comes back, and never where a commit would take a secret along."""

import pytest

from tests.gateway.features.looking import press, screen
from tests.gateway.tasks.doing import SOMEONE
from tests.gateway.tasks.test_tasks import branches, start
from tests.hosts import sandbox_problem
from tests.rig import OWNER
from tests.stories.test_long_job import git

pytestmark = pytest.mark.skipif(bool(sandbox_problem()), reason="there is no sandbox")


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


async def test_so_is_a_file_in_an_empty_submodule(rig, group, shop, lib):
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


async def test_a_secret_in_a_discarded_folder_stays_out_when_its_rule_cannot_return(rig, group):
    thread, folder = await start(rig, group)
    work = "echo .env > .gitignore; mkdir web; touch web/app; echo old > web/.env"
    await rig.ask(f"/run {work}", OWNER, thread)
    offer = await close_and_reopen(rig, thread)
    await rig.ask("/run echo dist > .gitignore", OWNER, thread)
    await press(rig, offer, "Bring")
    assert git(folder, "status", "-s", "-uall").split() == ["??", ".gitignore", "??", "web/app"]
    assert (folder / ".kept/web/.env").read_text() == "old\n"


async def test_an_ignore_file_in_a_folder_that_is_no_longer_ignored_stays_out_too(rig, group):
    thread, folder = await start(rig, group)
    await rig.ask("/run echo vendor > .gitignore; mkdir vendor; touch vendor/.gitignore", OWNER, thread)
    await close_and_reopen(rig, thread)
    assert not git(folder, "status", "-s") and (folder / ".kept/vendor/.gitignore").exists()


async def test_a_cache_that_ignores_itself_is_not_kept(rig, group):
    thread, _ = await start(rig, group)
    work = "mkdir -p .pytest_cache/v; cd .pytest_cache; touch v/x; echo '*' > .gitignore"
    await rig.ask(f"/run {work}", OWNER, thread)
    said = screen(await rig.ask("/close", OWNER, thread))
    assert "is closed" in said and "Kept" not in said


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
