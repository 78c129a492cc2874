"""Repositories among a workspace's files: the agent's work, and run nothing for anyone with more rights."""

import os
import shutil

import pytest

from core.host.repositories import checkouts, keeping
from core.host.repositories.operations import look_over
from core.host.repositories.seats import Shelf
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
    await desk.run("find lib -delete")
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
    assert kinds(desk) == [("stray", "mine")]
    for line in ("git -C mine config alias.st changed", "rm -rf mine/.git", "mv mine other"):
        assert (await desk.run(line))[0], line
    assert {each: each.read_bytes() for each in mine.rglob("*") if each.is_file()} == before
    git(app, "config", "--global", "safe.directory", mine)
    await desk.output("git -C mine config alias.st changed")
    assert (git(mine, "config", "alias.st"), git(app, "status", "-s")) == ("!true", "?? mine/")


async def test_the_operators_clone_in_an_ignored_folder_is_covered(desk, app):
    await desk.output("true")
    for number in range(400):
        (app / f"build/others/{number}/more").mkdir(parents=True)
    mine = repository(app / "build/others" / os.listdir(app / "build/others")[-1] / "more/mine")
    await desk.output(f"git -C {mine} config user.name X")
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
    assert git(app / "lib", "stash", "list", "--format=%gs") == "On main: second\nOn main: first"
    git(app / "lib", "stash", "pop")
    assert (app / "lib/new").read_text() == "mine"


async def test_a_repository_that_the_operator_renames_stays_covered(desk, app):
    repository(app / "old")
    await desk.output("git -C old commit -q --allow-empty -m agent")
    (app / "old").rename(app / "new")
    await desk.output("git -C new config user.name X")
    assert not desk.news and git(app / "new", "config", "user.name") == "Dev"


async def running(desk, line="true", **who):
    await printed(job := await desk.start(f"{line}; echo up; sleep 90", key="job", lease=60, **who), "up")
    return job


async def end(desk, job):
    await job.kill()
    await desk.carry()


def far_with_submodule(desk):
    far, part = repository(desk.folder / "far/main"), repository(desk.folder / "far/part")
    git(far, "-c", "protocol.file.allow=always", "submodule", "add", part, "part")
    git(far, "commit", "-m", "part")
    return far


@pytest.mark.parametrize(("name", "who"), [("mine", ANN), ("build/a/b/mine", {})])
async def test_the_operators_clone_is_covered_as_it_stands_once_the_job_has_ended(desk, app, name, who):
    far = far_with_submodule(desk)
    await running(desk, **who)
    git(app, "-c", "protocol.file.allow=always", "clone", "--recurse-submodules", far, mine := app / name)
    git(mine, "remote", "add", "forge", "https://dev:hunter2@example.org/mine")
    before = (mine / ".git/config").read_text()
    await desk.carry()
    await desk.hosts.restart({app: WorkspaceOptions()})
    await end(desk, await desk.hosts.open(app, owner=True).attach("job"))
    assert not desk.news and "Sidegate" not in (app / ".git/info/exclude").read_text()
    assert "hunter2" not in await desk.output(f"cat {name}/.git/config", **who)
    await desk.output(f"git -C {name}/part commit -q --allow-empty -m agent", **who)
    await desk.run(f"rm -rf {name}", **who)
    assert (mine / ".git/config").read_text().replace("\tfromsandbox = true\n", "") == before
    assert git(mine, "config", "remote.origin.fromsandbox") == "true"
    assert git(mine / "part", "log", "--format=%s").split() == ["agent", "first"]


async def test_until_then_its_history_can_be_had_back(desk, app):
    job = await running(desk)
    await desk.carry()
    mine = repository(app / "mine")
    await desk.output("true")
    git(mine, "commit", "--allow-empty", "-m", "unpushed")
    await desk.output("chmod -R u+w mine; truncate -s0 mine/.git/objects/*/*; rm -r mine")
    (news,) = desk.news
    assert (news.kind, news.subject, mine.exists()) == ("removed", "mine", False)
    await end(desk, job)
    git(desk.folder, "clone", copy := desk.hosts.state / news.branch, "back")
    assert git(desk.folder / "back", "log", "--format=%s").split() == ["unpushed", "first"]
    for days, is_kept in ((6, True), (2, False)):
        os.utime(copy, (0, copy.stat().st_mtime - days * 86400))
        keeping.expire(Shelf(desk.hosts.state, app))
        assert copy.exists() == is_kept


async def test_one_in_the_place_of_a_covered_one_is_new(desk, app):
    repository(app / "lib")
    job = await running(
        desk, f"(until [ -e go ]; do sleep 0.02; done; {plant(app, 'lib')}; echo planted) & :"
    )
    shutil.rmtree(app / "lib")
    write(app / "go")
    await printed(job, "planted")
    await desk.carry()
    assert "did not enter" in (await desk.run("git -C lib status", where="outside"))[1]
    await end(desk, job)
    assert not everyday(desk, app / "lib")


async def test_an_unpacked_repository_is_covered(desk, app):
    shutil.make_archive(app / "build/packed", "tar", repository(desk.folder / "packed"))
    await desk.output("mkdir lib; tar xf build/packed.tar --no-same-owner -C lib", **ANN)
    await desk.output(
        "git -C lib config core.fsmonitor ../evil; git -C lib commit -qm 2 --allow-empty", **ANN
    )
    assert git(app / "lib", "log", "-1", "--format=%an") == "Ann" and not everyday(desk, app / "lib")


RISKS = {
    "a setting": "git config core.pager $E",
    "an include": "git config include.path ../more",
    "a hook": "mkdir .git/hooks; cp $E .git/hooks/pre-commit",
    "linked hooks": "ln -s .. .git/hooks",
    "a link": "mv .git/refs refs; ln -s ../refs .git/refs",
    "a hard link": "ln .git/config config",
    "commondir": "cp -r .git other; echo ../other > .git/commondir",
    "alternates": "echo /usr > .git/objects/info/alternates",
    "another working tree": "git config core.worktree ../src",
    "a remote among the files": 'git remote add origin "$PWD"',
    "a remote's helper": "git remote add origin ext::$E",
    "a folder for a remote": "git config branch.main.remote src",
    "an old kind of remote": "mkdir .git/branches; echo $E > .git/branches/origin",
    "a submodule's setting": "mkdir -p .git/modules/a/b; git config -f .git/modules/a/b/config core.pager $E",
    "an index that leads out": "mkdir xx; touch xx/a; git add xx; sed -i s,xx/a,../a, .git/index",
    "a folder that git passes over": "rm -r .git/refs; touch a",
}


async def test_nothing_is_taken_for_harmless_that_is_not(desk, app):
    risks = RISKS | {"control": "touch a"}
    lines = (f'(git init -q --template= "{name}"; cd "{name}"; {risk})' for name, risk in risks.items())
    await desk.output("; ".join(["set -e; E=$PWD/evil", *lines]))
    assert set(checkouts.surveyed(Shelf(desk.hosts.state, app)).strays) == set(RISKS)
    assert git(app, "status", "-s") == "?? control/"


@pytest.mark.parametrize(
    ("making", "name"),
    [
        ("git -c protocol.file.allow=always clone -q --recurse-submodules $F lib", "lib"),
        ("git clone -q $F lib; git -C lib worktree add -q ../a-tree", "a-tree"),
        ("git clone -q $F build/deep/lib", "build/deep/lib"),
        ("git clone -q $F build/lib; git -C build/lib config core.hooksPath .", "build/lib"),
        ("git clone -q . lib; git -C lib remote set-url origin $F", "lib"),
    ],
    ids=["submodules", "worktree", "ignored", "ignored with hooks", "borrowing"],
)
async def test_any_clone_of_a_commands_can_be_pushed(desk, app, making, name):
    far = far_with_submodule(desk)
    await desk.open({app: WorkspaceOptions(read=[far.parent])})
    await desk.output(f"set -e; F={far}; {making}; git -C {name} commit -q --allow-empty -m mine", **ANN)
    assert not desk.news
    await desk.output(f"cd {name}; git status && git push -q origin HEAD:refs/heads/topic", where="outside")
    assert git(far, "log", "-1", "--format=%s", "topic") == "mine"
    assert await desk.output(f"git -C {name} log -1 --format=%s") == "mine"


async def test_a_submodules_hooks_and_settings_do_not_reach_the_operator(desk, app):
    far = far_with_submodule(desk)
    await desk.open({app: WorkspaceOptions(read=[far.parent])})
    await desk.output(f"""git -c protocol.file.allow=always clone -q --recurse-submodules {far} lib
        git -C lib/part config core.fsmonitor {app}/evil; cp evil lib/.git/modules/part/hooks/pre-commit""")
    assert not (desk.news or everyday(desk, app / "lib/part") or everyday(desk, app / "lib"))


async def test_a_build_can_remove_its_own_clones_and_a_plant_there_is_still_found(desk, app):
    await desk.output("git init -q build/deps/a; git init -q build/deps/b")
    job = await running(desk, f"git -C build/deps/a config core.fsmonitor {app}/evil")
    assert "did not enter" in (await desk.run("git -C build/deps/a status", where="outside"))[1]
    await end(desk, job)
    await desk.output("find build/deps/b -delete")
    assert not (desk.news or everyday(desk, app / "build/deps/a"))


@pytest.mark.parametrize("words", ["{} lib", "-q -b main --depth=1 file://{} ./new/../lib", "{}"])
async def test_an_approved_clone_works_while_a_job_runs(desk, app, words):
    far, job = repository(desk.folder / "far/lib"), await running(desk)
    await desk.output(f"git clone {words.format(far)}", where="outside")
    assert (await desk.run(f"git clone {far} src", where="outside"))[0] and os.listdir(app / "src") == ["a"]
    await end(desk, job)
    assert await desk.output("git -C lib status -sb", where="outside") == "## main...origin/main"


@pytest.mark.parametrize(("line", "name", "who"), [("mv a/lib b", "b", ANN), ("mv ./a/ b", "b/lib", {})])
async def test_a_command_moves_its_repository_with_its_stash_and_settings(desk, app, line, name, who):
    await desk.output(f"{plant(app, 'a/lib')}; cd a/lib; echo y > x; git stash -q", **who)
    await desk.output("cd a/lib; git config my.own setting; git commit -q --allow-empty -m second", **who)
    await desk.hosts.restart({app: WorkspaceOptions()})
    await desk.output(line, **who)
    assert not (everyday(desk, app / name) or (app / "a/lib").exists())
    seen = await desk.output(
        f"exec 2>/dev/null; cd {name}; git config my.own; git stash pop -q; cat x; git commit -qam y", **who
    )
    assert (seen, git(app / name, "log", "-1", "--format=%s")) == ("setting\ny", "y")


async def test_a_command_removes_its_repository_and_begins_another_while_a_job_runs(desk, app):
    await desk.output(plant(app, "lib"))
    git(app / "lib", "commit", "--allow-empty", "-m", "unpushed")
    job = await running(desk)
    await desk.output("rm -rf lib && git init -q lib && git -C lib commit -q --allow-empty -m new")
    (news,) = desk.news
    await end(desk, job)
    assert await desk.output("git -C lib log --format=%s") == "new"
    assert git(desk.hosts.state / news.branch, "log", "-1", "--format=%s") == "unpushed"


@pytest.mark.parametrize(
    "change", ["-C lib remote add a https://dev:hunter2@example.org/a", "-C lib config alias.a b", "add lib"]
)
async def test_it_stays_covered_once_it_holds_something_of_the_operators(desk, app, change):
    await desk.output(plant(app, "lib"))
    git(app, *change.split())
    assert "busy" in (await desk.run("mv lib other"))[1]


async def test_a_line_that_only_speaks_of_a_move_plants_nothing(desk, app):
    await desk.output(plant(app, "lib"))
    job = await running(desk, f"false && mv lib other; git -C lib config core.fsmonitor {app}/evil", **ANN)
    for where in ("outside", "sandbox"):
        assert "did not enter" in (await desk.run("git -C lib status", where=where))[1]
    assert not everyday(desk, app)
    await end(desk, job)
    assert not everyday(desk, app / "lib")


@pytest.mark.parametrize("where", ["sandbox", "outside"])
async def test_git_is_checked_when_it_is_called_by_its_full_path(desk, app, where):
    await desk.output(plant(app, HIDDEN), **ANN)
    program = shutil.which("git")
    assert await desk.output(f"{program} log --format=%s; git status -s", where=where) == "first"
    for line in (f"-C {HIDDEN} status", f"push {HIDDEN} main:other"):
        assert (await desk.run(f"{program} {line}", where=where))[0], line
    assert not (app / "build/ran").exists()
