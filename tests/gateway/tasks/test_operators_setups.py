"""Tasks in repositories that are set up in the ways that people have them."""

import os
import shutil

import pytest

from tests.core.engine.driving import bash, steps
from tests.gateway.features.looking import press, screen
from tests.gateway.tasks.test_tasks import branches, folders
from tests.hosts import sandbox_problem
from tests.rig import OWNER, USER, script
from tests.stories.test_long_job import git

pytestmark = pytest.mark.skipif(bool(sandbox_problem()), reason="there is no sandbox")

everyone = pytest.mark.parametrize("who", [OWNER, USER], ids=["owner", "user"])


@pytest.fixture
def settings(tmp_path, monkeypatch):
    """The folder of the operator's global git settings."""
    (folder := tmp_path / "operator/.config/git").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(tmp_path / "operator"))
    for name in ("XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"):
        monkeypatch.delenv(name, raising=False)
    return folder


def commit(repository, files):
    for name, text in files.items():
        (repository / name).parent.mkdir(exist_ok=True)
        (repository / name).write_text(text)
    git(repository, "add", ".")
    git(repository, "commit", "-qm", "More")


async def begin(rig, repository, who=OWNER, **options):
    rig.model.script = script()
    await rig.start(workspaces={"shop": {"path": repository, **options}})
    await rig.ask("/workspace shop", OWNER, group := rig.chat.group())
    await rig.ask(f"/workspace grant shop chat:{USER}", OWNER, group)
    shown = await rig.ask("/task fix it", who, group)
    (folder,) = folders(rig)
    return next(each.place for each in shown if folder.name in each.text), folder


async def finish(rig, thread, work, who=OWNER):
    await rig.ask(f"/run {work}", who, thread)
    await press(rig, await rig.reply("/close", who, thread), "Commit", who)
    assert not folders(rig)


@everyone
async def test_the_global_ignore_file_keeps_a_copied_secret_out(settings, rig, shop, who):
    (settings / "ignore").write_text(".env\n")
    (shop / ".env").write_text("KEY=hunter2\n")
    thread, folder = await begin(rig, shop, who, copy=[".env"])
    assert (folder / ".env").exists()
    await finish(rig, thread, "touch new", who)
    assert git(shop, "diff", "--name-only", "main", *branches(shop)).split() == ["new"]


async def test_an_ignore_file_that_a_command_could_redirect_counts_for_nothing(settings, rig, shop, tmp_path):
    (tmp_path / "private").write_text(".env\nhunter2\n")
    (shop / "link").symlink_to(tmp_path / "private")
    (settings / "ignore").symlink_to(shop / "link")
    (shop / ".env").write_text("KEY=quince\n")
    thread, folder = await begin(rig, shop, USER, copy=[".env"])
    said = screen(await rig.ask("/run cat $(git rev-parse --git-path info/exclude)", USER, thread))
    assert "Exit code 0" in said and "hunter2" not in said and not (folder / ".env").exists()


@everyone
async def test_a_filter_that_the_global_attributes_name_applies(settings, rig, shop, who):
    (settings / "attributes").write_text("*.rot filter=rot\n")
    for way in ("clean", "smudge"):
        git(shop, "config", f"filter.rot.{way}", "tr a-z n-za-m")
    (shop / "a.rot").write_text("uryyb\n")
    git(shop, "-c", "filter.rot.clean=cat", "add", ".")
    git(shop, "-c", "filter.rot.clean=cat", "commit", "-qm", "Stored")
    thread, folder = await begin(rig, shop, who)
    assert (folder / "a.rot").read_text() == "hello\n"
    await finish(rig, thread, "echo world >> a.rot", who)
    assert git(shop, "show", f"{branches(shop)[0]}:a.rot") == "uryyb\njbeyq\n"


@pytest.mark.parametrize("left_out", ["blob:none", "tree:0"])
@pytest.mark.parametrize("has_fetched", [False, True])
async def test_a_partial_clone(rig, shop, tmp_path, left_out, has_fetched):
    commit(shop, {"a.txt": "two\n"})
    git(shop, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "-q", f"--filter={left_out}", shop.as_uri(), part := tmp_path / "part")
    commit(shop, {"a.txt": "three\n"})
    if has_fetched:
        git(part, "fetch", "-q")
    thread, _ = await begin(rig, part)
    await finish(rig, thread, "echo four >> a.txt")
    assert git(part, "show", f"{branches(part)[0]}:a.txt") == "three\nfour\n"


async def test_a_new_file_outside_a_sparse_checkouts_folders_is_committed(rig, shop):
    commit(shop, {"web/a": "a\n", "api/b": "b\n"})
    git(shop, "sparse-checkout", "set", "web")
    thread, _ = await begin(rig, shop)
    await finish(rig, thread, "mkdir docs; touch docs/new")
    assert git(shop, "diff", "--name-only", "main", *branches(shop)).split() == ["docs/new"]


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")
async def test_git_lfs_may_be_installed_apart_from_git(rig, shop, tmp_path, monkeypatch):
    (tools := tmp_path / "tools").mkdir()
    shutil.copy(shutil.which("git-lfs"), tools)
    monkeypatch.setenv("PATH", f"{tools}:{os.environ['PATH']}")
    git(shop, "lfs", "install", "--local")
    commit(shop, {".gitattributes": "*.bin filter=lfs -text\n", "model.bin": "weights\n"})
    # This passes over the system's copy, which the machine is taken to lack.
    other = "$(which -a git-lfs | grep -Ev '^/(usr|bin)/' | head -1)"
    git(shop, "config", "filter.lfs.process", f"{other} filter-process")
    thread, folder = await begin(rig, shop)
    os.utime(folder / "model.bin", (0, 0))
    said = screen(await rig.ask("/close", OWNER, thread))
    assert "is closed" in said and "Kept" not in said


async def in_place(rig, repository, **options):
    rig.model.script = script()
    await rig.start(workspaces={"shop": {"path": repository, "allow": ["users"], **options}})
    await rig.ask("/workspace shop", OWNER, group := rig.chat.group())

    async def run(line, who=OWNER):
        return screen(await rig.ask(f"/run {line}", who, group))

    return run


@pytest.mark.parametrize("flag", ["skip-worktree", "assume-unchanged"])
@pytest.mark.parametrize(("folder", "who"), [(".", OWNER), ("web", OWNER), ("web", USER)])
async def test_a_flag_that_the_operator_sets_or_clears_holds_at_once(rig, shop, flag, folder, who):
    commit(shop, {"web/settings": "plain\n"})
    run = await in_place(rig, shop / folder)
    await run("git status", who)
    git(shop, "update-index", f"--{flag}", "web/settings")
    (shop / "web/settings").write_text("hunter2\n")
    await run("git commit --allow-empty -qam Flagged", who)
    assert git(shop, "show", "--format=%s").split() == ["Flagged"] and not git(shop, "status", "-s")
    git(shop, "update-index", f"--no-{flag}", "web/settings")
    await run("git commit -qam Cleared", who)
    assert "hunter2" in git(shop, "show")


async def test_files_outside_a_sparse_checkout_never_count_as_deleted(rig, shop):
    commit(shop, {"web/a": "a\n", "api/b": "b\n"})
    git(shop, "branch", "old")
    commit(shop, {"api/b": "changed\n", "api/c": "new\n"})
    git(shop, "switch", "-q", "old")
    git(shop, "sparse-checkout", "set", "web")
    run = await in_place(rig, shop)
    await run("git merge main")
    assert git(shop, "rev-parse", "old") == git(shop, "rev-parse", "main") and not git(shop, "status", "-s")
    await run("echo more >> web/a; git add --sparse -A; git commit -qm More", USER)
    assert git(shop, "diff", "--name-only", "main", "old").split() == ["web/a"]


async def test_a_global_rule_that_is_added_later_holds_at_once(settings, rig, shop):
    run = await in_place(rig, shop)
    await run("true", USER)
    await run("git status", USER)
    (settings / "ignore").write_text(".env\n")
    await run("touch .env new; git add -A; git commit -qm New", USER)
    assert git(shop, "show", "--format=", "--name-only").split() == ["new"]


@pytest.mark.parametrize("named", ["{}/.git/mine", ".git/mine"])
async def test_an_ignore_file_that_the_repository_names_applies(rig, shop, named):
    (shop / ".git/mine").write_text("*.key\n")
    git(shop, "config", "core.excludesFile", named.format(shop))
    await in_place(rig, shop)
    rig.model.script = steps(bash("echo hunter2 > a.key; touch new; git add -A; git commit -qm New"), "done")
    await rig.ask("go", USER, rig.chat.group())
    assert git(shop, "show", "--format=", "--name-only").split() == ["new"]
    shown = screen(await rig.ask("/diff", USER, rig.chat.group()))
    assert "a.key" in shown and "hunter2" not in shown


async def test_a_partial_clone_refuses_a_switch_whose_files_it_lacks(rig, shop, tmp_path):
    git(shop, "branch", "old")
    commit(shop, {"a.txt": "two\n"})
    git(shop, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "-q", "--filter=blob:none", shop.as_uri(), part := tmp_path / "part")
    run = await in_place(rig, part)
    assert "promisor" in await run("git switch old")
    assert (part / "a.txt").read_text() == "two\n" and git(part, "branch", "--show-current") == "main\n"


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")
async def test_a_base_with_large_files_that_are_not_here_is_merged(rig, shop, tmp_path):
    git(tmp_path, "clone", "-q", shop, mine := tmp_path / "mine")
    for each in (shop, mine):
        git(each, "lfs", "install", "--local")
    thread, folder = await begin(rig, mine)
    commit(shop, {".gitattributes": "*.bin filter=lfs -text\n", "model.bin": "weights\n"})
    said = screen(await rig.ask("/run git fetch -q && git merge origin/main", OWNER, thread))
    assert "Exit code 0" in said and "oid sha256" in (folder / "model.bin").read_text()


@pytest.mark.parametrize("how", ["plain", "linked", "missing", "empty"])
async def test_a_task_always_has_an_ignore_file_of_the_operators(settings, rig, shop, tmp_path, how):
    git(shop, "config", "core.excludesFile", "" if how == "empty" else ".git/mine")
    places = {"plain": shop / ".git/mine", "linked": tmp_path / "dotfile"}
    places.get(how, settings / "ignore").write_text(".env\n")
    if how == "linked":
        (shop / ".git/mine").symlink_to(places[how])
    thread, _ = await begin(rig, shop)
    await finish(rig, thread, "touch .env new")
    assert git(shop, "diff", "--name-only", "main", *branches(shop)).split() == ["new"]


async def test_a_link_beside_a_subfolder_workspace_is_the_operators(rig, shop, monkeypatch):
    commit(shop, {"web/a": "a\n", "dotfiles/ignore": ".env\n"})
    (shop / ".config/git").mkdir(parents=True)
    (shop / ".config/git/ignore").symlink_to(shop / "dotfiles/ignore")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(shop / ".config"))
    run = await in_place(rig, shop / "web")
    await run("touch .env new; git add -A .; git commit -qm New", USER)
    assert git(shop, "show", "--format=", "--name-only").split() == ["web/new"]


async def test_a_file_that_a_command_checks_out_in_a_subfolder_can_be_committed(rig, shop):
    commit(shop, {"web/a": "a\n", "web/src/b": "b\n", "web/docs/c": "c\n"})
    git(shop, "sparse-checkout", "set", "web/src")
    run = await in_place(rig, shop / "web")
    await run("git sparse-checkout reapply; echo more >> docs/c; git commit -qam More", USER)
    assert git(shop, "show", "--format=", "--name-only").split() == ["web/docs/c"]


async def test_a_commands_own_sparse_checkout_hides_nothing_from_the_operator(rig, shop):
    commit(shop, {"web/a": "a\n", "api/b": "b\n"})
    git(shop, "branch", "old")
    commit(shop, {"api/b": "changed\n"})
    git(shop, "switch", "-q", "old")
    run = await in_place(rig, shop)
    await run("git sparse-checkout set web; git merge main")
    await run("git sparse-checkout disable")
    (shop / "api/b").write_text("mine\n")
    assert git(shop, "status", "-s").split() == ["M", "api/b"]


async def test_commits_arrive_after_a_pull_in_a_partial_clone(rig, shop, tmp_path):
    commit(shop, {"a.txt": "two\n"})
    git(shop, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "-q", "--filter=blob:none", shop.as_uri(), part := tmp_path / "part")
    run = await in_place(rig, part, read=[shop])
    assert "-one" in await run("git log -p")
    for text in ("three\n", "four\n"):
        commit(shop, {"a.txt": text})
    await run("git pull -q --ff-only && echo mine >> a.txt && git commit -qam Mine")
    assert git(part, "show", "HEAD:a.txt") == "four\nmine\n"
