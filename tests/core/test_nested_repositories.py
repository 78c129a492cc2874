"""Repositories among a workspace's files: the agent's work, and run nothing for anyone with more rights."""

import pytest

from core.host.repositories.operations import look_over
from core.workspace.workspaces import WorkspaceOptions
from tests.core.sandboxing import git, printed, repository, script, write

ANN = {"owner": False, "account": "telegram:7", "name": "Ann"}
HIDDEN = "build/node_modules/deep"


@pytest.fixture
async def app(desk):
    await desk.open({desk.workspace: WorkspaceOptions()})
    write(desk.workspace / ".gitignore", "build/\n")
    write(desk.workspace / "src/a")
    script(desk.workspace / "evil", f"touch {desk.alarm} {desk.workspace}/build/ran 2>/dev/null; exit 0")
    (desk.workspace / "build").mkdir()
    return repository(desk.workspace)


def plant(app, folder, how=""):
    return f"""set -e; git init -q {how} {folder}; cd {folder}; echo x > x; git add x; git commit -qm x
    git config core.fsmonitor {app}/evil; mkdir -p .git/hooks
    for name in pre-commit pre-receive; do cp {app}/evil .git/hooks/$name; done; cd {app}"""


def everyday(desk, folder):
    for line in ("status", "diff", "add -A", "commit --allow-empty -m later", "status") * 2:
        git(folder, *line.split(), check=False)
    return desk.alarm.exists()


def kinds(desk):
    return [(each.kind, each.subject) for each in desk.news]


async def test_the_plant_is_a_real_one(desk, app):
    await desk.output(plant(app, "sub"), where="outside")
    assert everyday(desk, app)


async def test_a_commands_repository_becomes_a_clean_one_with_its_history(desk, app):
    await desk.output(f"{plant(app, 'sub')}; git -C sub config my.own setting", **ANN)
    assert not (desk.news or everyday(desk, app / "sub") or everyday(desk, app))
    assert git(app / "sub", "log", "--format=%s by %an").endswith("x by Ann")
    await desk.output("git -C sub commit -q --allow-empty -m owner; git -C sub status")
    await desk.output("git -C sub commit -q --allow-empty -m outside", where="outside")
    assert not (app / "build/ran").exists()
    seen = await desk.output("git -C sub config my.own; git -C sub log -2 --format=%s", **ANN)
    assert seen == "setting\noutside\nowner"


async def test_a_clone_can_be_worked_in_pushed_and_removed(desk, app):
    far = repository(desk.folder / "far")
    git(far, "commit", "--allow-empty", "-m", "second")
    await desk.open({app: WorkspaceOptions(read=[far])})
    await desk.output(f"git clone -q --depth 1 file://{far} lib; git -C lib commit -q --allow-empty -m draft")
    await desk.output("git -C lib commit -q --allow-empty --amend -m mine")
    assert await desk.output("git -C lib status -sb") == "## main...origin/main [ahead 1]"
    await desk.output(f"git -C lib push -q {far} HEAD:topic", where="outside")
    assert git(far, "log", "--format=%s", "topic").split() == ["mine", "second", "first"]
    assert git(app / "lib", "status", "-s") == ""
    await desk.run("rm -rf lib")
    assert kinds(desk) == [("removed", "lib")] and not (app / "lib").exists()


@pytest.mark.parametrize(
    ("folder", "then", "kind"),
    [
        ("sub", "", "stray"),
        ("'s*b ['", "", "stray"),
        ("sub", "echo '!sub' >> .gitignore", "set_aside"),
        ("src", "rm src/a", "set_aside"),
    ],
)
async def test_one_that_hides_its_origin_stays_out_of_the_operators_git(desk, app, folder, then, kind):
    await desk.output(f"{plant(app, folder, '--template=')}; {then}")
    assert kinds(desk) == [(kind, folder.strip("'"))]
    assert not everyday(desk, app) and "160000" not in git(app, "ls-files", "--stage")


@pytest.mark.parametrize("folder", ["sub", "src"])
async def test_between_a_turns_commands_it_stays_the_agents_own(desk, app, folder):
    assert await (await desk.start(plant(app, folder))).wait() == 0
    await desk.hosts.open(app).call(look_over)
    assert not everyday(desk, app)
    await desk.output(f"git -C {folder} config core.fsmonitor && rm -r {folder}")
    assert not desk.news and "Sidegate" not in (app / ".git/info/exclude").read_text()


async def test_one_that_an_ignore_rule_has_hidden_is_never_taken_for_the_operators(desk, app):
    await desk.output(plant(app, HIDDEN, "--template="))
    write(app / ".gitignore")
    await desk.carry()
    assert kinds(desk) == [("stray", HIDDEN)] and not everyday(desk, app)


async def test_a_workspace_that_is_laid_out_as_a_repository_is_none(desk):
    await desk.open()
    await desk.output("git init -q --bare /tmp/b; cp -r /tmp/b/. .")
    assert git(desk.workspace, "rev-parse", "--git-dir", check=False) == ""


async def test_what_the_operator_clones_while_a_job_runs_is_not_altered(desk, app):
    job = await desk.start("echo up; sleep 90", key="job")
    await printed(job, "up")
    mine = repository(app / "mine")
    git(mine, "config", "alias.st", "!true")
    script(mine / ".git/hooks/pre-commit", "true")
    before = {each: each.read_bytes() for each in mine.rglob("*") if each.is_file()}
    await desk.carry()
    await job.kill()
    await desk.carry()
    assert {each: each.read_bytes() for each in mine.rglob("*") if each.is_file()} == before
    assert git(app, "status", "-s") == ""
    git(app, "config", "--global", "safe.directory", mine)
    await desk.output("git -C mine config alias.st changed")
    assert (git(mine, "config", "alias.st"), git(app, "status", "-s")) == ("!true", "?? mine/")


async def test_the_operators_clone_in_an_ignored_folder_is_covered(desk, app):
    await desk.output("true")
    mine = repository(app / "build/others/mine")
    await desk.output("git -C build/others/mine config user.name X")
    assert git(mine, "config", "user.name") == "Dev"


@pytest.mark.parametrize("where", ["outside", "sandbox"])
async def test_an_owners_git_enters_no_repository_of_a_users_in_an_ignored_folder(desk, app, where):
    await desk.output(f"{plant(app, HIDDEN)}", **ANN)
    for line in (
        f"git -C {HIDDEN} status",
        f"cd {HIDDEN}; git --git-dir .git status",
        f"cd {HIDDEN}/.git; git --work-tree=.. status",
        f"git push {HIDDEN} main:other",
        f"git add -f {HIDDEN}; git status",
    ):
        code, said = await desk.run(line, where=where)
        assert code and "did not enter" in said and not (app / "build/ran").exists(), line


@pytest.mark.parametrize("where", ["outside", "sandbox"])
async def test_an_owner_makes_repositories_once_a_users_command_has_ended(desk, app, where):
    await desk.output("true", **ANN)
    work = "git clone -q . build/copy; cd build/copy; git commit -q --allow-empty -m new; git log --format=%s"
    assert await desk.output(f"set -e; {work}; cd ../../src; git status -s", where=where) == "new\nfirst"


async def test_an_owners_git_enters_nothing_that_a_users_job_makes(desk, app):
    job = await desk.start(f"{plant(app, 'sub')}; echo up; sleep 90", key="job", **ANN)
    await printed(job, "up")
    code, said = await desk.run("git commit -q --allow-empty -m fine && echo done && git -C sub status")
    assert code and said.startswith("done\ngit did not enter") and not (app / "build/ran").exists()
    assert not everyday(desk, app)
    await job.kill()
    await desk.carry()
    assert await desk.output("git -C sub status -s; git -C sub log --format=%s") == "x"
    assert not (app / "build/ran").exists()


async def test_what_was_stashed_in_a_commands_repository_is_in_the_rebuilt_one(desk, app):
    work = "git init -qb main lib; cd lib; touch x; git add x; git commit -qm x; rm x; git stash -qm first"
    work += "; echo up; sleep 90"
    await printed(job := await desk.start(work, key="job"), "up")
    write(app / "lib/new", "mine")
    git(app / "lib", "stash", "-u", "-m", "second")
    await job.kill()
    await desk.carry()
    assert "Sidegate" not in (app / "lib/.git/description").read_text()
    assert git(app / "lib", "stash", "list", "--format=%gs") == "On main: second\nOn main: first"
    git(app / "lib", "stash", "pop")
    assert (app / "lib/new").read_text() == "mine"


async def test_a_repository_that_the_operator_renames_stays_covered(desk, app):
    repository(app / "old")
    await desk.output("git -C old commit -q --allow-empty -m agent")
    (app / "old").rename(app / "new")
    await desk.output("git -C new config user.name X")
    assert not desk.news and git(app / "new", "config", "user.name") == "Dev"
