"""Git works in a workspace that is a subfolder of a repository, and shows a user nothing of the others."""

import asyncio
import os
import shutil
import subprocess
from contextlib import suppress

import pytest

from core.host.errors import ToolError
from core.workspace.workspaces import WorkspaceOptions
from tests.core.sandboxing import git, repository, script, write

ANN = {"owner": False, "account": "telegram:7", "name": "Ann"}
BOB = {"owner": False, "account": "telegram:8", "name": "Bob"}
everyone = pytest.mark.parametrize("who", [{}, ANN], ids=["owner", "user"])
ALL_IT_SEES = """git cat-file --batch-all-objects --batch; git ls-files :/; git for-each-ref
find ../.. /sandbox/git/*/; grep -rah '' .git /sandbox/git/*/lfs 2>/dev/null; true"""


def needs(name):
    return pytest.mark.skipif(not shutil.which(name), reason=f"{name} is not installed")


def commit(app, path, text, message):
    git(app, "add", write(app / path, text))
    git(app, "commit", "-m", message, "--", path)


def log(app, *more):
    return git(app, "log", "--format=%s by %an", *more).splitlines()


def touched(app, *more):
    return set(git(app, "log", "--format=", "--name-only", "-c", *more).split())


@pytest.fixture
def app(desk):
    app = repository(desk.workspace)
    commit(app, "apps/web/page", "one\n", "page")
    commit(app, "payroll/wages", "payroll one\n", "payroll begun")
    return app


@pytest.fixture
async def web(desk, app):
    await desk.open({app / "apps/web": WorkspaceOptions()})
    return app / "apps/web"


@everyone
async def test_commits_arrive_with_only_the_folder_and_leave_the_operators_work(desk, app, web, who):
    write(app / "payroll/wages", "changed\n")
    if who:  # An owner sees what is staged there, and would commit it.
        git(app, "add", "payroll")
    work = "echo two > page; echo new > new; git diff | tail -1; git add -A; git status -s"
    assert await desk.output(work, web, **who) == "+two\nA  new\nM  page"
    assert git(app, "diff", "--cached", "--name-only").split()[:2] == ["apps/web/new", "apps/web/page"]
    await desk.output("git commit -qm edited", web, **who)
    assert log(app)[:2] == [f"edited by {who.get('name', 'Dev')}", "payroll begun by Dev"]
    assert touched(app, "-1") == {"apps/web/new", "apps/web/page"}
    assert (git(app, "status", "-s"), desk.news) == ("M  payroll/wages" if who else "M payroll/wages", [])
    assert not (web / ".git").exists() and not git(app, "for-each-ref", "refs/draft")
    git(app, "fsck", "--strict")


async def test_nothing_of_other_folders_reaches_a_user(desk, app, web):
    commit(app, ".gitignore", "# payroll\n/payroll/out\n*.log\n", "payroll ignored")
    commit(app, ".gitattributes", "payroll/** -diff\n", "payroll attributes")
    write(app / ".git/info/exclude", "payroll/mine\n")
    git(app, "branch", "payroll-cuts")
    git(app, "tag", "-am", "payroll", "payroll-1")
    git(app, "config", "submodule.payroll.url", "../payroll")
    git(app, "config", "branch.payroll-cuts.remote", "origin")
    await desk.output("echo two > page; git commit -qam edited", web, **ANN)
    write(app / "payroll/wages", "payroll two\n")
    write(web / "page", "three\n")
    git(app, "commit", "-am", "both")
    assert await desk.output("git status -s; git log --format=%s", web, **ANN) == "both\nedited\npage"
    await desk.output(f"({ALL_IT_SEES}) > seen.log", web, **ANN)
    assert b"three" in (seen := (web / "seen.log").read_bytes()) and b"payroll" not in seen


async def test_it_follows_the_operators_merges_rewrites_and_detached_head(desk, app, web):
    await desk.output("true", web, **ANN)
    for branch, path in (("unseen", "payroll/more"), ("side", "apps/web/side")):
        git(app, "switch", "-c", branch)
        commit(app, path, "x", branch)
        git(app, "switch", "main")
        commit(app, "apps/web/page", branch, f"before {branch}")
        git(app, "merge", "-m", f"merged {branch}", branch)
    git(app, "commit", "--amend", "-m", "merged")
    git(app, "switch", "--detach")
    seen = await desk.output("git status -s; git log --format=%s | sort", web, **ANN)
    assert seen.splitlines() == ["before side", "before unseen", "merged", "page", "side"]
    await desk.output("git rm -q side; git commit -qm removed", web, **ANN)
    assert (log(app)[:2], git(app, "status", "-s")) == (["removed by Ann", "merged by Dev"], "")


@pytest.mark.parametrize("kind", ["shallow", "sha256", "worktree"])
async def test_other_kinds_of_repository_work(desk, app, kind):
    other = desk.home / "code/other"
    if kind == "shallow":
        git(app, "clone", "--depth=2", app.as_uri(), other)
    elif kind == "worktree":
        git(app, "worktree", "add", other)
    else:
        git(app, "init", "--object-format=sha256", other)
        commit(other, "apps/web/page", "one\n", "page")
    await desk.open({(web := other / "apps/web"): WorkspaceOptions()})
    work = "echo two > page; git commit -qam edited; git fsck; git log --format=%s"
    assert await desk.output(work, web, **ANN) == "edited\npage"
    assert (log(other)[0], git(other, "status", "-s"), desk.news) == ("edited by Ann", "", [])


async def test_a_hash_fetches_no_other_folders_file(desk, app, web):
    wages = git(app, "rev-parse", "HEAD:payroll/wages")
    await desk.output(f"git update-index --add --cacheinfo 100644,{wages},apps/web/got", web, **ANN)
    assert [each.kind for each in desk.news] == ["failed"] and not git(app, "status", "-s")
    assert (await desk.run(f"git cat-file -p {wages}", web, **ANN))[0]


async def test_a_users_commit_changes_no_other_folder(desk, app, web):
    planted = "git update-index --add --cacheinfo 100644,$(git hash-object -w page),payroll/wages"
    await desk.output(f"{planted}; echo two > page; git add page; git commit -qm edited", web, **ANN)
    assert (touched(app, "-1"), git(app, "status", "-s")) == ({"apps/web/page"}, "")


async def test_a_commit_goes_on_top_of_the_operators_in_other_folders(desk, app, web):
    work = "touch up; until [ -e go ]; do sleep 0.02; done; rm up go; echo two > page; git commit -qam edited"
    running = asyncio.create_task(desk.output(work, web, **ANN))
    await appeared(web / "up")
    commit(app, "payroll/wages", "two\n", "meanwhile")
    write(web / "go")
    await running
    assert (log(app)[:2], git(app, "status", "-s")) == (["edited by Ann", "meanwhile by Dev"], "")
    assert await desk.output("git log --format=%an", web, **BOB) == "Ann\nDev"


async def test_only_a_users_own_last_commits_are_rewritten(desk, app, web):
    await desk.output("echo two > page; git commit -qam draft", web, **ANN)
    await desk.output("git commit -q --amend -m final", web, **ANN)
    assert (log(app)[:2], desk.news) == (["final by Ann", "payroll begun by Dev"], [])
    commit(app, "payroll/wages", "two\n", "later")
    await desk.output("git commit -q --amend -m late", web, **ANN)
    (news,) = desk.news
    assert (log(app)[0], log(app, news.branch)[0]) == ("later by Dev", "late by Ann")
    assert await desk.output(f"git log -1 --format=%s {news.branch}; git status -s", web, **ANN) == "late"


@everyone
async def test_branches_merges_tags_and_the_stash_work(desk, app, web, who):
    await desk.output("git switch -qc topic; touch a; git add a; git commit -qm a", web, **who)
    assert git(app, "status", "-sb") == "## topic"
    await desk.output("echo two > page; git stash -q; git switch -q main", web, **who)
    await desk.output("git stash pop -q; git commit -qam two", web, **who)
    await desk.output("git merge -q topic; git tag -am one v1; git branch -qd topic", web, **who)
    assert (git(app, "status", "-sb"), git(app, "branch"), desk.news) == ("## main", "* main", [])
    assert (git(app, "describe"), len(log(app))) == ("v1", 6)
    assert await desk.output("git status -s; git describe", web, **who) == "v1"


async def test_a_merge_undoes_nothing_in_other_folders(desk, app, web):
    await desk.output("git switch -qc topic; touch a; git add a; git commit -qm a", web, **ANN)
    commit(app, "payroll/topic", "x", "on topic")
    git(app, "switch", "main")
    commit(app, "payroll/wages", "two\n", "on main")
    before = git(app, "rev-parse", "HEAD")
    await desk.output("git merge -q --no-ff topic", web, **ANN)
    assert git(app, "diff", "--name-only", before, "HEAD") == "apps/web/a" and not git(app, "status", "-s")
    git(app, "merge", "topic")
    assert (app / "payroll/topic").exists()


async def test_a_stopped_rebase_goes_on(desk, app, web):
    work = "git switch -qc topic; echo a > page; git commit -qam a; git switch -q main; echo b > page"
    await desk.output(f"{work}; git commit -qam b; git switch -q topic", web, **ANN)
    assert (await desk.run("git rebase main", web, **ANN))[0]
    await desk.output("echo c > page; git add page; git rebase --continue", web, **ANN)
    assert log(app)[:3] == ["a by Ann", "b by Ann", "payroll begun by Dev"]
    assert (git(app, "status", "-sb"), desk.news) == ("## topic", [])


async def test_a_branch_that_differs_elsewhere_is_not_checked_out(desk, app, web):
    await desk.output("git switch -qc topic", web, **ANN)
    commit(app, "payroll/wages", "two\n", "on topic")
    await desk.output("git switch -q main", web, **ANN)
    assert [(each.kind, each.subject) for each in desk.news] == [("other_folders", "main")]
    assert git(app, "status", "-sb") == await desk.output("git status -sb", web, **ANN) == "## topic"


@pytest.mark.parametrize("work", ["true", "touch a; git add a; git commit -qm a"])
async def test_a_branch_that_the_user_cannot_see_is_left_alone(desk, app, web, work):
    git(app, "switch", "-c", "topic")
    commit(app, "payroll/wages", "two\n", "unseen")
    git(app, "switch", "main")
    await desk.output(f"git switch -qc topic; {work}", web, **ANN)
    assert [each.kind for each in desk.news] == ["aside"]
    assert (log(app, "topic")[0], git(app, "branch", "--show-current")) == ("unseen by Dev", "main")


async def test_a_commit_waits_for_the_operators_stopped_merge(desk, app, web):
    await desk.output("true", web, **ANN)
    git(app, "switch", "-c", "payroll")
    commit(app, "payroll/wages", "two\n", "theirs")
    git(app, "switch", "main")
    git(app, "merge", "--no-ff", "--no-commit", "payroll")
    await desk.output("echo two > page; git commit -qam edited; ! grep -rqs payroll .git", web, **ANN)
    assert "stopped half-way" in desk.news[0].subject
    git(app, "commit", "-m", "merged")
    await desk.carry(web, **ANN)
    assert (log(app)[:2], git(app, "status", "-s")) == (["edited by Ann", "merged by Dev"], "")


async def test_a_folder_with_an_odd_name_and_no_commit_yet_gets_its_first(desk, app):
    git(app, "add", ":(literal)" + str(write(app / '新 [a] "b"/page').relative_to(app)))
    write(app / ".gitignore", '/新 \\[a\\] "b"/out\n')
    await desk.open({(odd := app / '新 [a] "b"'): WorkspaceOptions()})
    assert await desk.output("touch out; git commit -qm 第一; git status -s", odd, **ANN) == ""
    assert (log(app)[:2], git(app, "status", "-s")) == (
        ["第一 by Ann", "payroll begun by Dev"],
        "?? .gitignore",
    )


@everyone
async def test_rules_from_above_apply_as_soon_as_they_are_written(desk, app, web, who):
    await desk.output("true", web, **who)
    write(app / ".gitignore", "*.log\n/apps/web/out/\n/top\n")
    write(app / "apps/.gitignore", "web/*.tmp\n!kept.log\n")
    write(app / "apps/.gitattributes", '"w*/a b.txt" text\n')
    work = r"mkdir out; touch a.log kept.log out/a a.tmp top; printf 'a\r\n' > 'a b.txt'; git add -A"
    await desk.output(f"{work}; git commit -qm new", web, **who)
    assert git(web, "ls-files").splitlines() == ["a b.txt", "kept.log", "page", "top"]
    assert git(app, "cat-file", "-s", "HEAD:apps/web/a b.txt") == "2"


@everyone
@pytest.mark.parametrize("folder", [".git/hooks", "hooks"])
async def test_hooks_run(desk, app, web, who, folder):
    if folder == "hooks":
        git(app, "config", "core.hooksPath", folder)
    (app / folder).mkdir(exist_ok=True)
    (app / folder / "pre-commit").symlink_to(script(app / "tools/lint", "echo lint failed; exit 1"))
    code, said = await desk.run("echo two > page; git commit -qam edited", web, **who)
    assert code and "lint failed" in said and len(log(app)) == 3


@needs("git-crypt")
@everyone
async def test_git_crypt_encrypts_or_nothing_is_committed(desk, app, web, who):
    commit(app, ".gitattributes", "apps/**/*.key filter=git-crypt diff=git-crypt\n", "rules")
    code, said = await desk.run("echo hunter2 > a.key; git add -A", web, **who)
    assert code and "git-crypt is locked" in said
    git(app, "crypt", "init")
    work = "git add -A; git commit -qm key; rm a.key; git checkout -q a.key; cat a.key"
    assert await desk.output(work, web, **who) == "hunter2"
    assert subprocess.check_output(["git", "show", "HEAD:./a.key"], cwd=web).startswith(b"\0GITCRYPT")


@needs("git-lfs")
@everyone
async def test_large_files_stay_pointers(desk, app, web, who):
    git(app, "lfs", "install", "--local")
    commit(app, ".gitattributes", "*.bin filter=lfs -text\n", "rules")
    commit(app, "payroll/a.bin", "payroll large\n", "payroll large")
    commit(app, "apps/web/a.bin", "old\n", "large")
    work = "rm a.bin; git checkout -q a.bin; cat a.bin; echo new > a.bin; git commit -qam new"
    assert await desk.output(work, web, **who) == "old"
    assert git(web, "show", "HEAD:./a.bin").startswith("version https://git-lfs")
    assert git(app, "cat-file", "--filters", "HEAD:apps/web/a.bin") == "new"
    assert (
        not who or await desk.output("grep -rh . /sandbox/git/*/lfs/objects | sort", web, **who) == "new\nold"
    )


async def appeared(path):
    async with asyncio.timeout(60):
        while not path.exists():
            await asyncio.sleep(0.01)


@pytest.mark.parametrize("step", ["fast-import", "update-ref", "symbolic-ref", "update-index"])
async def test_a_commit_arrives_once_after_a_kill_and_a_restart(desk, app, web, monkeypatch, step):
    """The host's own git kills its caller, just after that step."""
    armed, real = desk.folder / "armed", shutil.which("git")
    killing = f'[ "$1 $2" != "symbolic-ref -q" -a "$1" = {step} ] && rm {armed} 2>/dev/null && kill -9 $PPID'
    script(programs := desk.folder / "tools/bin/git", f'{real} "$@"; code=$?\n{killing}\nexit $code')
    monkeypatch.setenv("PATH", f"{programs.parent}:{os.environ['PATH']}")
    await desk.open({web: WorkspaceOptions()})
    await desk.output("true", web, **ANN)
    write(armed)
    with suppress(ToolError):
        await desk.run("git switch -qc topic; echo two > page; git commit -qam edited", web, **ANN)
    assert not armed.exists()
    await desk.open({web: WorkspaceOptions()})
    await desk.carry(web, **ANN)
    assert (log(app)[:2], desk.news) == (["edited by Ann", "payroll begun by Dev"], [])
    await desk.output("git commit -q --amend -m final", web, **ANN)
    assert (log(app)[:2], desk.news) == (["final by Ann", "payroll begun by Dev"], [])
    assert git(app, "status", "-sb") == await desk.output("git status -sb", web, **ANN) == "## topic"
    git(app, "fsck", "--strict")


@everyone
async def test_the_branch_that_the_operator_stands_on_is_never_deleted(desk, app, web, who):
    await desk.output("git switch -qc topic; echo two > page; git commit -qam edited", web, **who)
    git(app, "switch", "main")
    git(app, "merge", "topic")
    commit(app, "payroll/wages", "two\n", "on main")
    git(app, "switch", "topic")
    await desk.output("git switch -q main; git branch -d topic", web, **who)
    assert git(app, "status", "-sb") == "## topic" == await desk.output("git status -sb", web, **who)


@everyone
@pytest.mark.parametrize("name", ["better", "fix/login"])
async def test_a_renamed_branch_stays_at_its_commit(desk, app, web, who, name):
    await desk.output("git switch -qc fix", web, **who)
    await desk.output(f"git branch -m {name}", web, **who)
    assert not desk.news and git(app, "status", "-sb") == f"## {name}"
    assert git(app, "branch", "--points-at=main", "--format=%(refname:short)").split() == [name, "main"]


async def test_a_users_tag_on_a_branch_leaves_out_the_operators_other_work(desk, app, web):
    await desk.output("true", web, **ANN)
    git(app, "switch", "-c", "draft")
    commit(app, "payroll/wages", "unfinished\n", "payroll draft")
    commit(app, "apps/web/page", "unfinished\n", "page draft")
    await desk.output("git tag v1 main; git branch hotfix main", web, **ANN)
    assert len(set(git(app, "rev-parse", "v1", "hotfix", "main").split())) == 1


@everyone
async def test_a_rule_of_a_folder_between_does_not_match_that_folder(desk, app, web, who):
    commit(app, "apps/.gitignore", "apps\n*.log\n", "rules")
    assert await desk.output("touch new a.log; git status -s", web, **who) == "?? new"


async def test_a_pushed_branch_is_not_taken_for_a_new_one_of_a_like_name(desk, app):
    await desk.output("git switch -qc fix; touch bad; git add bad; git commit -qm bad")
    git(app, "update-ref", "refs/remotes/origin/fix", "fix")
    await desk.output("git switch -q main; git branch -D fix; git switch -qc fix/login")
    assert log(app) == log(app, "main") and log(app, "fix")[0].startswith("bad")
