"""What must not pass for a harmless repository, and the copies that are kept of loose ones."""

import pytest

from core.host.errors import GitError
from core.host.repositories import checkouts, keeping, nested
from core.host.repositories.looking import Look
from core.host.repositories.seats import Shelf
from core.host.repositories.survey import Site
from core.workspace.workspaces import WorkspaceOptions
from tests.core.sandboxing import git, printed, repository, script, write
from tests.core.test_nested_repositories import ANN, everyday, kinds, plant
from tests.core.test_nested_repositories import app as app

RESOLVING = (
    "H=$(git hash-object /dev/null); mkdir -p .git/rr-cache/$H; touch .git/rr-cache/$H/preimage;"
    ' printf "$H\\t../../../../key\\0" > .git/MERGE_RR'
)
RISKS = {
    "a file to resolve": RESOLVING,
    "a link among objects": "M=.git/modules/objects/ab; git init -q --bare --template= $M; ln $M/config c",
    "files as hooks": "mkdir -p ${M:=.git/modules/a}; git config -f $M/config core.worktree ../../hooks",
    "a merge": "git config core.fsmonitor ../evil; touch .git/MERGE_HEAD",
    "a file of a later git": "touch .git/RUN_ME",
    "a folder of a later git": "mkdir .git/plugins; touch .git/plugins/HEAD",
    "a repository among the refs": "git init -q --bare --template= .git/refs/inner",
    "another spelling": "git config -f .git/CONFIG core.pager ../evil",
}


async def test_these_are_strays(desk, app):
    lines = (f'(git init -q --template= "{name}"; cd "{name}"; {risk})' for name, risk in RISKS.items())
    await desk.output("; ".join(["set -e", *lines]))
    assert set(checkouts.surveyed(Shelf(desk.hosts.state, app)).strays) == set(RISKS)


async def test_the_operators_commit_copies_no_file_that_a_command_has_named(desk, app):
    write(desk.home / "key", "hunter2")
    await desk.output(f"git init -q lib; cd lib; {RESOLVING.replace('../', '', 1)}")
    git(app / "lib", "commit", "--allow-empty", "-m", "mine")
    assert not desk.news and not list(app.glob("lib/.git/rr-cache/*/postimage"))


async def test_a_merge_does_not_keep_a_plant_among_tracked_files(desk, app):
    await desk.output(f"{plant(app, 'src')}; touch src/.git/MERGE_HEAD")
    assert kinds(desk) == [("set_aside", "src")] and not everyday(desk, app / "src")


@pytest.mark.parametrize("by_outer", [True, False])
async def test_the_job_of_a_workspace_that_overlaps_is_not_the_operator(desk, app, by_outer):
    outer = app.parent
    await desk.open({app: WorkspaceOptions(), outer: WorkspaceOptions()})
    theirs, ours = (outer, app) if by_outer else (app, outer)
    script(repository(app / "mine") / ".git/hooks/pre-commit", "true")
    await desk.output("true", ours)
    line = f"cd {app}; {plant(app, 'sub')}; echo up; sleep 90"
    await printed(job := await desk.start(line, theirs, key="job", **ANN), "up")
    await desk.carry(ours)
    assert "did not enter" in (await desk.run(f"git -C {app}/sub status", ours, where="outside"))[1]
    await job.kill()
    await desk.carry(theirs, **ANN)
    await desk.carry(ours)
    await desk.output(f"git -C {app}/sub status && git -C {app}/mine status", ours, where="outside")
    assert not (desk.alarm.exists() or desk.news)


async def test_an_owner_has_git_in_a_subfolder_after_a_users_command(desk, app):
    await desk.open({app / "src": WorkspaceOptions()})
    for who in ({}, ANN, {}):
        assert await desk.output("git log --format=%s", app / "src", **who) == "first"


async def test_a_name_of_two_lines_does_not_pass_for_two_covered_ones(desk, app):
    for name in "ab":
        repository(app / name)
    odd = f"'a\n{app}/b'"
    await printed(job := await desk.start(f"{plant(app, odd)}; echo up; sleep 90", key="job"), "up")
    assert "did not enter" in (await desk.run(f"git -C {odd} status", where="outside"))[1]
    await job.kill()


async def test_a_copy_that_fails_is_said_once_and_leaves_nothing(desk, app, monkeypatch):
    await printed(job := await desk.start("echo up; sleep 90", key="job"), "up")
    repository(app / "mine")
    site, said = Site.of(shelf := Shelf(desk.hosts.state, app)), []
    for name, value in (("_ROOM_FACTOR", 2**60), ("script", lambda *_, new, **__: f"mkdir {new}; false")):
        with monkeypatch.context() as patch:
            patch.setattr(keeping, name, value)
            Look(site, site.survey.person, is_quiet=False).run()
            with pytest.raises((GitError, OSError)):
                keeping.keep(shelf, app / "mine/.git")
        said += shelf.take_news(site.survey.person)
    assert [(each.kind, each.subject) for each in said] == [("not_copied", "mine")]
    assert not list(shelf.folder.glob("kept/*"))
    await job.kill()


async def test_few_copies_are_kept_and_they_share_every_object_unspoilt(desk, app, monkeypatch):
    monkeypatch.setattr(keeping, "_LATEST_COPIES", 2)
    (shelf := Shelf(desk.hosts.state, app)).folder.mkdir(parents=True)
    copies, part = [], write(app / ".git/modules/a/objects/ab/cd", "whole")
    for number in range(5):
        git(app, "commit", "--allow-empty", "-m", number)
        copies = keeping.keep(shelf, app / ".git", copies)
        part.write_text("")
    kept = sorted(shelf.folder.glob("kept/*"))
    assert [git(each, "log", "-1", "--format=%s") for each in kept] == ["0", "3", "4"]
    shared = kept[-1] / part.relative_to(app / ".git")
    assert (shared.read_text(), shared.stat().st_nlink) == ("whole", 3)


def test_the_search_below_a_folder_is_bounded(tmp_path, monkeypatch):
    near, far = (write(tmp_path / name / ".git").parent for name in ("near", "a/b/c/d/far"))
    assert list(nested.below(tmp_path)) == [near, far]
    monkeypatch.setattr(nested, "_MOST_ENTRIES", 4)
    assert list(nested.below(tmp_path)) == [near]


async def test_a_user_commits_in_a_subfolder_after_its_history_has_been_deepened(desk, app):
    git(app, "commit", "--allow-empty", "-m", "second")
    git(desk.folder, "clone", "--depth=1", "--no-tags", f"file://{app}", deep := desk.folder / "deep")
    await desk.open({deep / "src": WorkspaceOptions()})
    await desk.output("git log", deep / "src", **ANN)
    git(deep, "fetch", "--unshallow")
    await desk.output("touch b; git add b; git commit -qm third", deep / "src", **ANN)
    side = git(deep, "commit-tree", "-p", "HEAD~2", "-m", "side", "HEAD~2^{tree}")
    git(deep, "merge", side, "-m", "merged")
    await desk.output("touch c; git add c; git commit -qm last", deep / "src", **ANN)
    assert git(deep, "log", "--first-parent", "--format=%s").split() == [
        "last",
        "merged",
        "third",
        "second",
        "first",
    ]


@pytest.mark.parametrize("entering", ["git switch -q w", "git worktree add -q ../wt w; cd ../wt"])
async def test_a_new_repository_is_judged_only_after_its_rebase(desk, app, entering):
    making = "git init -qb main lib; cd lib; echo 1 | tee f >g; git add .; git commit -qm 1; git branch w"
    parting = f"echo 2 >f; git commit -qam 2; {entering}; echo 3 >f; git commit -qam 3"
    await desk.output(f"{making}; {parting}; echo unsaved >g; git rebase --autostash main || :")
    assert ("paused", "lib") in kinds(desk) and ("stray", "lib") not in kinds(desk)
    ending = "cd wt 2>/dev/null || cd lib; git rebase --abort 2>/dev/null; cat g"
    assert (await desk.output(ending)).endswith("unsaved")
    assert not checkouts.surveyed(Shelf(desk.hosts.state, app)).strays
