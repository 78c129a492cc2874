"""The empty folders that commands' mounts need never go while something depends on them."""

from contextlib import ExitStack

import pytest

from core.host.policy import Policy
from core.host.repositories import checkouts
from core.host.repositories.presence import at_work, make_mount_point
from core.host.repositories.seats import Shelf
from core.host.sandbox.planner import Planner


def test_a_command_that_starts_while_the_last_is_cleared_up_keeps_them(tmp_path, workspace, monkeypatch):
    shelf, names = Shelf(tmp_path / "state", workspace), [".codex", "uploads"]

    def start(held):
        held.enter_context(at_work(shelf))
        for name in names:
            make_mount_point(shelf, name)
        return []

    with ExitStack() as first:
        start(first)
        checkouts.save(shelf.folder / "survey", checkouts.Survey(since=1))
    with ExitStack() as second, monkeypatch.context() as patch:
        patch.setattr(checkouts, "clear_strays", lambda *_: start(second))
        checkouts.after_commands(shelf)
        assert sorted(each.name for each in workspace.iterdir()) == names
        checkouts.save(shelf.folder / "survey", checkouts.Survey(since=1))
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
