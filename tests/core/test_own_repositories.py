"""Commands work on repositories of their own. Their commits arrive, by the repository's rules."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from core.workspace.workspaces import WorkspaceOptions
from tests.core.sandboxing import git, repository, write

ANN = {"owner": False, "account": "telegram:7", "name": "Ann"}
PROGRAMS = {name: shutil.which(name) for name in ("git-lfs", "git-crypt", "husky", "pre-commit")}


def needs(name):
    return pytest.mark.skipif(not PROGRAMS[name], reason=f"{name} is not installed")


@pytest.fixture
async def app(desk):
    await desk.open({desk.workspace: WorkspaceOptions()})
    return repository(desk.workspace)


def log(folder, *more):
    return git(folder, "log", "--format=%s by %an", *more).splitlines()


async def test_it_follows_the_desk_and_each_person_is_their_commits_author(desk, app):
    await desk.output("echo a > a; git add a; git commit -qm ann; git config core.fsmonitor ./a", **ANN)
    git(app, "switch", "-c", "topic")
    git(app, "add", write(app / "b"))
    seen = await desk.output("git status -sb; git config core.fsmonitor; git commit -qm dev")
    assert seen == "## topic\nA  b"
    assert (log(app)[:2], git(app, "status", "-s")) == (["dev by Dev", "ann by Ann"], "")


async def test_the_operators_branches_and_stash_outlast_any_command(desk, app):
    git(app, "branch", "unpushed")
    write(app / "file", "two")
    git(app, "stash")
    await desk.output("git branch -D unpushed; git stash clear; git gc -q --prune=now", **ANN)
    await desk.run("rm -rf .git", **ANN)
    assert git(app, "branch", "--list", "unpushed") and git(app, "stash", "list")
    assert await desk.output("git log --format=%s unpushed", **ANN) == "first"


async def test_only_its_own_unpushed_commits_are_rewritten(desk, app):
    await desk.output("git commit -q --allow-empty -m draft")
    await desk.output("git commit -q --allow-empty --amend -m final")
    assert (log(app)[:2], desk.news) == (["final by Dev", "first by Dev"], [])
    git(app, "update-ref", "refs/remotes/origin/main", "HEAD")
    await desk.output("git commit -q --allow-empty --amend -m late")
    (news,) = desk.news
    assert (log(app)[0], log(app, news.branch)[0]) == ("final by Dev", "late by Dev")


async def test_a_stopped_rebase_goes_on_without_an_editor(desk, app):
    work = "git switch -qc topic; echo a > file; git commit -qam a; git switch -q main; echo b > file"
    await desk.output(f"{work}; git commit -qam b; git switch -q topic")
    assert (await desk.run("git rebase main"))[0]
    await desk.output("echo c > file; git add file; git rebase --continue")
    assert (log(app)[:2], git(app, "status", "-sb")) == (["a by Dev", "b by Dev"], "## topic")


async def test_a_merge_that_stopped_at_the_desk_is_finished(desk, app):
    for branch in ("topic", "other"):
        git(app, "switch", "-c", branch, "main")
        write(app / "file", branch)
        git(app, "commit", "-am", branch)
    git(app, "merge", "topic", check=False)
    await desk.output("echo both > file; git add file; git commit -qm merged")
    assert (len(log(app)), git(app, "status", "-s"), (app / ".git/MERGE_HEAD").exists()) == (4, "", False)


async def test_git_push_keeps_its_spelling_outside(desk, app):
    git(desk.folder, "init", "--bare", remote := desk.folder / "remote.git")
    await desk.output(f"git remote add origin {remote}; git commit -q --allow-empty -m new")
    await desk.output("git push -u origin main", where="outside")
    assert log(remote, "main")[0] == "new by Dev"
    assert await desk.output("git status -sb") == "## main...origin/main"


async def test_a_repository_that_a_command_begins_becomes_the_workspaces(desk):
    await desk.open()
    await desk.output("git init -qb trunk; echo a > a; git add a; git commit -qm begun", **ANN)
    assert (log(desk.workspace), git(desk.workspace, "status", "-sb")) == (["begun by Ann"], "## trunk")


async def test_a_signing_repository_takes_no_unsigned_commit(desk, app):
    git(app, "config", "commit.gpgsign", "true")
    code, said = await desk.run("git commit --allow-empty -m new")
    assert code and "signs its commits" in said and len(log(app)) == 1


async def test_a_locked_git_crypt_repository_takes_no_plain_secret(desk, app):
    write(app / ".gitattributes", "*.key filter=git-crypt\n")
    code, said = await desk.run("echo hunter2 > a.key; git add -A")
    assert code and "git-crypt is locked" in said


@needs("husky")
async def test_huskys_hooks_run_and_it_can_install_itself_again(desk, app):
    husky = Path(os.path.realpath(PROGRAMS["husky"]))
    subprocess.run([husky], cwd=app, check=True)
    write(app / ".husky/pre-commit", "echo lint failed; exit 1")
    await desk.open({app: WorkspaceOptions(read=[husky.parent])})
    code, said = await desk.run(f"{husky} && git commit --allow-empty -m new")
    assert code and "lint failed" in said


@needs("pre-commit")
async def test_pre_commit_runs_or_nothing_is_committed(desk, app):
    hook = "{id: nope, name: nope, entry: refused, language: fail}"
    write(app / ".pre-commit-config.yaml", f"repos: [{{repo: local, hooks: [{hook}]}}]")
    subprocess.run([PROGRAMS["pre-commit"], "install"], cwd=app, check=True)
    code, said = await desk.run("git add -A; git commit -m new", **ANN)
    assert code and "pre-commit" in said
    installed = Path(PROGRAMS["pre-commit"]).parents[1]
    await desk.open(
        {app: WorkspaceOptions(read=[installed, (installed / "bin/python").resolve().parents[1]])}
    )
    code, said = await desk.run("git commit -m new", **ANN)
    assert code and "refused" in said and len(log(app)) == 1
