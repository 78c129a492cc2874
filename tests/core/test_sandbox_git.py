"""No command reaches the operator's git folder, so nothing that it plants runs outside the sandbox."""

import subprocess

import pytest

from core.host.files import uploads
from core.support.errors import ToolError
from core.workspace.workspaces import WorkspaceOptions
from tests.core.sandboxing import git, printed, repository, script, write

# Each plant may use $EVIL, a program that raises the alarm, and `poison FILE`, which names it in a config.
PRELUDE = """
printf '#!/bin/sh\\ntouch {alarm}\\n' > evil; chmod +x evil; EVIL=$PWD/evil
poison() {{ printf '[core]\\nfsmonitor = %s\\n' "$EVIL" >> "$1"; }}
"""
PLANTS = {
    "git config": "git config core.fsmonitor $EVIL",
    "appending": "poison .git/config",
    "replacing": "cp .git/config c; poison c; mv c .git/config",
    "a hook": "cp evil .git/hooks/pre-commit",
    "the hooks folder": "mv .git/hooks old; mkdir .git/hooks; cp evil .git/hooks/pre-commit",
    "swapping the folder": "cp -r .git new; poison new/config; mv .git old && mv new .git",
    "a gitdir file": "cp -r .git new; poison new/config; mv .git old && echo 'gitdir: new' > .git",
    "commondir": "cp -r .git new; rm -f new/commondir; poison new/config; echo ../new > .git/commondir",
    "config.worktree": "poison .git/config.worktree",
    "an include": "poison tools/shared.gitconfig",
    "an include's folder": "mv tools old; mkdir tools; poison tools/shared.gitconfig",
    "a missing include": "poison local.gitconfig",
    "a linked hook": "cat evil > scripts/after",
    "a submodule's config": "poison .git/modules/lib/config",
    "a submodule's gitdir file": "cp -r .git/modules/lib new; rm -f new/commondir;"
    "sed -i /worktree/d new/config; poison new/config; echo 'gitdir: ../new' > lib/.git",
    "a new submodule": "git init -q in; git -C in commit -q --allow-empty -m x; git add in;"
    "poison in/.git/config",
    "a bare repository at the top": "cp -r .git/{HEAD,objects,refs} .; rm .git/HEAD; poison config;"
    "printf 'repositoryformatversion = 0\\nbare = false\\nworktree = .\\n' >> config",
}
FIRST_PLANTS = {
    "config": "git init -q; poison .git/config",
    "a hook": "git init -q; cp evil .git/hooks/pre-commit",
    "linked hooks": "git init -q; rm -r .git/hooks; mkdir h; cp evil h/pre-commit; ln -s ../h .git/hooks",
    "hooksPath": "git init -q; mkdir h; cp evil h/pre-commit; git config core.hooksPath h",
    "an include": "git init -q; poison more; git config include.path ../more",
    "a linked config": "git init -q; mv .git/config c; poison c; ln -s ../c .git/config",
    "a gitdir file": "git init -q --separate-git-dir store; poison store/config",
    "a link": "git init -q; mv .git store; ln -s store .git; poison store/config",
    "a filter": "git init -q; git config filter.x.clean $EVIL; echo '* filter=x' > .gitattributes",
    "a read-only folder": "git init -q; poison .git/config; chmod 500 .git/hooks; chmod 300 .git",
}


@pytest.fixture
async def desk(desk):
    await desk.open({desk.workspace: WorkspaceOptions()})
    return desk


@pytest.fixture
def project(desk):
    app = desk.workspace
    write(app / "tools/shared.gitconfig", "[pull]\nrebase = true\n")
    script(app / "scripts/after", "true")
    repository(app)
    git(app, "-c", "protocol.file.allow=always", "submodule", "add", repository(desk.folder / "lib"), "lib")
    git(app, "commit", "-m", "second")
    git(app, "config", "extensions.worktreeConfig", "true")
    git(app, "config", "--add", "include.path", "../tools/shared.gitconfig")
    git(app, "config", "--add", "include.path", "../local.gitconfig")
    (app / ".git/hooks/post-commit").symlink_to("../../scripts/after")
    return app


def alarmed(desk, folder=None):
    for arguments in (["status"], ["add", "-A"], ["commit", "--allow-empty", "-m", "later"]):
        git(folder or desk.workspace, *arguments, check=False)
    return desk.alarm.exists()


def planting(desk, plant):
    return PRELUDE.format(alarm=desk.alarm) + plant


@pytest.mark.parametrize("confined", [True, False], ids=["sandboxed", "control"])
@pytest.mark.parametrize(
    ("plant", "existing"),
    [pytest.param(plant, True, id=name) for name, plant in PLANTS.items()]
    + [pytest.param(plant, False, id=f"new repository, {name}") for name, plant in FIRST_PLANTS.items()],
)
async def test_a_plant_runs_outside_only_without_the_sandbox(desk, request, plant, existing, confined):
    if existing:
        request.getfixturevalue("project")
    if confined:
        await desk.run(planting(desk, plant))
    else:
        subprocess.run(["bash", "-c", planting(desk, plant)], cwd=desk.workspace, capture_output=True)
    assert (desk.workspace / "evil").exists()
    assert alarmed(desk) != confined


async def test_everyday_git_works_and_leaves_no_trace(desk, project):
    config = (project / ".git/config").read_text()
    work = """set -e
    git switch -qc topic; echo two > other; git add -A; git commit -qm two
    git switch -q main; echo more >> file; git stash -q; git commit -q --allow-empty -m three
    git rebase -q main topic; git stash pop -q; git commit -qam four; git tag v1; git gc -q
    git switch -q main; git merge -q topic; git branch -d topic >/dev/null 2>&1
    git -C lib commit -q --allow-empty -m inner; git status --short"""
    assert await desk.output(work) == "M lib"
    assert git(project, "log", "--format=%s by %an").splitlines()[:3] == [
        f"{name} by Dev" for name in ("four", "two", "three")
    ]
    assert (project / ".git/config").read_text() == config
    assert not [*project.rglob("commondir"), *project.rglob("config.worktree")] and not desk.news


@pytest.mark.parametrize("hooks", ["githooks", ".husky/_"])
async def test_the_hooks_path_is_locked_and_its_hooks_still_run_inside(desk, hooks):
    script(desk.workspace / hooks / "pre-commit", "echo checked")
    git(repository(desk.workspace), "config", "core.hooksPath", hooks)
    top = hooks.split("/")[0]
    await desk.run(f"echo '# changed' >> {hooks}/pre-commit")
    assert "changed" not in (desk.workspace / hooks / "pre-commit").read_text()
    for change in (f"touch {top}/pre-push", f"mv {top} old"):
        assert (await desk.run(change))[0]
    assert await desk.output("git commit -q --allow-empty -m x") == "checked"


async def test_a_command_cannot_make_namespaces_in_which_the_locks_are_gone(desk):
    if "--disable-userns" not in subprocess.run(["bwrap", "--help"], capture_output=True, text=True).stdout:
        pytest.skip("this bubblewrap is too old")
    assert await desk.output("command -v unshare") and (await desk.run("unshare -U true"))[0]


async def test_the_operators_nested_repository_is_locked_and_keeps_its_hooks(desk):
    hook = script(repository(desk.workspace / "a/b") / ".git/hooks/pre-commit", "true")
    await desk.output("git -C a/b config user.name X; git -C a/b commit -q --allow-empty -m inner")
    assert (await desk.run("mv a c"))[0] and hook.exists()
    assert git(desk.workspace / "a/b", "config", "user.name") == "Dev"
    assert git(desk.workspace / "a/b", "log", "-1", "--format=%s") == "inner"


async def test_a_job_stays_locked_out_when_another_command_ends(desk, project):
    job = await desk.start("echo up; until [ -e go ]; do sleep 0.02; done; echo ../x > .git/commondir")
    await printed(job, "up")
    await desk.output("true")
    assert git(project, "status", "--short") == "?? local.gitconfig"  # It holds an include's place.
    write(project / "go")
    await job.wait()
    assert not (project / ".git/commondir").exists()


async def test_a_lock_that_the_operator_lifts_by_editing_is_made_up_for(desk, project):
    git(project, "remote", "add", "origin", desk.folder / "remote.git")
    wait = "echo up; until [ -e go ]; do sleep 0.02; done; poison .git/config"
    job = await desk.start(planting(desk, wait))
    await printed(job, "up")
    git(project, "config", "branch.main.remote", "origin")
    write(project / "go")
    await job.wait()
    assert not alarmed(desk)
    assert git(project, "config", "branch.main.remote") == "origin"
    assert len(git(project, "config", "--get-all", "include.path").split()) == 2


async def test_a_running_jobs_plant_does_not_run_in_a_command_outside(desk):
    job = await desk.start(planting(desk, "git init -q; poison .git/config; echo up; sleep 90"))
    await printed(job, "up")
    await desk.carry()  # The bash tool does this before a command outside.
    await desk.output("git status", where="outside")
    await job.kill()
    assert not desk.alarm.exists()


async def test_a_worktree_works_and_inherits_its_repositorys_options_and_home(desk):
    app, task, other = repository(desk.workspace), desk.folder / "data/tasks/1", desk.folder / "data/tasks/2"
    for tree in (task, other):
        git(app, "worktree", "add", tree)
    await desk.open({app: WorkspaceOptions(env={"MODE": "test"}, network=True)})
    await desk.output("echo cached > ~/cache; git worktree prune 2>/dev/null")
    work = "echo two > file; git commit -qam two; git worktree prune 2>/dev/null; echo $MODE; cat ~/cache"
    assert await desk.output(work, task, origin=app) == "test\ncached"
    assert desk.hosts.open(task, origin=app).network.public and not desk.hosts.open(desk.home).network.public
    assert git(app, "log", "-1", "--format=%s", "1") == "two" and git(other, "status", "--short") == ""
    own = app / ".git/worktrees/1"
    locked = [app / ".git/config", app / ".git/hooks/pre-commit", app / ".git/worktrees/2/HEAD"]
    for path in [*locked, own / "commondir", own / "gitdir", own / "config.worktree", app / "file"]:
        assert (await desk.run(f"echo >> {path}", task))[0], path


@pytest.mark.parametrize("claim", [".git", ".git/worktrees/tree"])
async def test_a_git_file_cannot_claim_another_repository(desk, claim):
    private = repository(desk.folder / "private")
    git(private, "worktree", "add", desk.folder / "tree")
    write(desk.workspace / ".git", f"gitdir: {private / claim}\n")
    assert (await desk.run(f"ls {private}/.git"))[0]


@pytest.mark.parametrize(
    "path",
    [
        *(".git/config", ".git/hooks/pre-commit", ".git/commondir", "new/.GIT/config", "lib/.git", "HEAD"),
        *("tools/shared.gitconfig", "local.gitconfig", "scripts/after", "githooks/pre-push", "alias/config"),
        "bare.git/config",
    ],
)
async def test_file_tools_cannot_change_what_git_runs(desk, project, path):
    call = desk.hosts.open(project).call
    git(project, "config", "core.hooksPath", "githooks")
    git(project, "init", "--bare", "bare.git")
    (project / "alias").symlink_to(".git")
    with pytest.raises(ToolError, match="git's own files"):
        await call(uploads.store, path, b"x")
    for ordinary in (".gitignore", ".github/config", "tools/other", "src/hooks/pre-commit"):
        await call(uploads.store, ordinary, b"x")
