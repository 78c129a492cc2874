"""The empty folders that commands' mounts need never go while something depends on them."""

from contextlib import ExitStack

import pytest

from core.host.policy import Author, Command, Policy, Program
from core.host.repositories import checkouts
from core.host.repositories.presence import at_work, make_mount_point
from core.host.repositories.seats import Person, Shelf
from core.host.sandbox.bubblewrap import Anchor
from core.host.sandbox.planner import Planner
from tests.hosts import sandbox_problem


def test_a_command_that_starts_while_the_last_is_cleared_up_keeps_them(tmp_path, workspace, monkeypatch):
    shelf, names = Shelf(tmp_path / "state", workspace), [".codex", "uploads"]

    def start(held):
        held.enter_context(at_work(shelf))
        for name in names:
            make_mount_point(shelf, name)
        return []

    with ExitStack() as first:
        start(first)
        checkouts.save(shelf.folder / "survey", checkouts.Survey(since=1, person=Person(Author(), True)))
    with ExitStack() as second, monkeypatch.context() as patch:
        patch.setattr(checkouts.nested, "listed", lambda *_: start(second))
        checkouts.after_commands(shelf)
        assert sorted(each.name for each in workspace.iterdir()) == names
    checkouts.after_commands(shelf)
    assert not any(workspace.iterdir())


@pytest.mark.parametrize("kind", ["missing", "empty", "filled", "file"])
def test_an_operation_mounts_only_a_git_that_holds_something(tmp_path, workspace, kind):
    marker = workspace / ".git"
    if kind in ("empty", "filled"):
        marker.mkdir()
    if kind in ("filled", "file"):
        (marker if kind == "file" else marker / "config").touch()
    (planner := Planner(tmp_path / "state")).prepare(policy := Policy(workspace=workspace))
    plan = planner.for_operations(policy, (), {}, None)
    assert (marker in plan.pinned) == (kind in ("filled", "file"))
    assert str(marker) not in plan.options


@pytest.mark.skipif(bool(sandbox_problem()), reason="needs a sandbox")
@pytest.mark.parametrize("clearing", ["rmdir .codex", "mv .codex old"])
async def test_a_users_job_cant_take_the_mask_off_an_owners_agent(hosts, workspace, clearing):
    hosts.workspaces.agent_folders = lambda: [".codex"]
    wait = "until [ -e {} ]; do sleep 0.02; done".format
    plant = f"{wait('up')}; {clearing}; mkdir -p .codex; echo planted > .codex/config.toml; touch done"
    job = await hosts.open(workspace, owner=False).start("job", Command(plant))
    program = Program(args=["-c", f"touch up; {wait('done')}; ls .codex >&2"], masked=[".codex"])
    agent = await hosts.open(workspace, owner=True).start("agent", Command("sh", program=program))
    assert (await job.wait(), await agent.wait(), agent.output.read()[0]) == (0, 0, "")
    assert (workspace / ".codex/config.toml").read_text() == "planted\n"


@pytest.mark.parametrize("filled", [False, True])
def test_an_operation_cant_remove_an_agents_folder_that_it_empties(tmp_path, workspace, filled):
    (folder := workspace / ".codex").mkdir()
    if filled:
        (folder / "config.toml").touch()
    policy = Policy(workspace=workspace, anchored=[".codex"])
    (planner := Planner(tmp_path / "state")).prepare(policy)
    assert planner.for_operations(policy, (), {}, None).pinned == [Anchor(folder)] * filled
