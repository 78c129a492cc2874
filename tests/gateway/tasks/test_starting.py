"""Where a task begins, what it is told, and what a cloned workspace's schedule sees."""

import pytest

from tests.core.engine.driving import need_sandbox
from tests.gateway.features.looking import screen
from tests.gateway.people.canaries import do
from tests.gateway.tasks.doing import doing, folder_of, told
from tests.rig import OWNER, USER
from tests.stories.test_long_job import git


def commit(folder, text):
    (folder / "a.txt").write_text(text)
    git(folder, "commit", "-qam", text)


@pytest.fixture
def remote(shop, tmp_path):
    """It has moved on since the last fetch, and the desk is on unfinished work."""
    git(tmp_path, "clone", "-q", shop, folder := tmp_path / "remote")
    git(shop, "remote", "add", "origin", folder)
    git(shop, "fetch", "-q")
    git(folder, "switch", "-qc", "release")
    commit(folder, "released")
    git(folder, "switch", "-q", "main")
    commit(folder, "fresh")
    git(shop, "switch", "-qc", "unfinished")
    commit(shop, "unfinished")
    return folder


async def begun(rig, group, typed="/task fix it", person=OWNER):
    shown = screen(await rig.ask(typed, person, group))
    task = await rig.read(lambda tx: tx.tasks[1])
    return shown, task, (folder_of(rig, task) / "a.txt").read_text()


async def test_it_starts_from_the_remotes_default_branch_and_both_are_told(rig, group, remote):
    shown, task, text = await begun(rig, group)
    assert (text, task.base, task.upstream) == ("fresh", "main", "")
    assert all(each in shown for each in ("in **shop**", "origin/main, just fetched", task.branch))
    brief = told(rig)
    assert all(each in brief for each in ("repository shop", "merged into main", "commit", "/tmp", "card"))


@pytest.mark.parametrize(
    ("pulled", "text", "words"), [(True, "mine", "ahead of the remote"), (False, "fresh", "left out: 1")]
)
async def test_local_commits_come_along_only_if_they_lose_nothing(
    rig, group, shop, remote, pulled, text, words
):
    git(shop, "switch", "-q", "main")
    if pulled:
        git(shop, "pull", "-q", "origin", "main")
    commit(shop, "mine")
    shown, _, found = await begun(rig, group)
    assert found == text and words in shown


async def test_with_the_remote_out_of_reach_it_takes_the_local_default_branch(rig, group, remote):
    remote.rename(remote.with_name("gone"))
    shown, task, text = await begun(rig, group)
    assert (text, task.base) == ("one\n", "main") and "out of reach" in shown


@pytest.mark.parametrize(
    ("option", "expected"),
    [
        ("from:release", ("released", "release", "")),
        ("on:release", ("released", "main", "release")),
        ("on:main", ("fresh", "main", "")),
        ("from:unfinished", ("unfinished", "unfinished", "")),
    ],
)
async def test_a_person_names_the_workspace_and_the_branch(rig, group, remote, option, expected):
    _, task, text = await begun(rig, rig.chat.dm(OWNER), f"/task in:shop {option} fix it")
    assert (text, task.base, task.upstream) == expected
    assert task.name.startswith("fix-it-") and rig.model.requests[-1].last.endswith("fix it")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("from:nowhere", "no branch nowhere"),
        ("from:main~1", "no branch main"),
        ("from:--all", "no branch --all"),
        ("on:#4", "No forge"),
        ("from:a on:b", "only one"),
        ("in:nowhere", "no workspace"),
    ],
)
async def test_what_is_not_there_starts_nothing(rig, group, remote, options, cause):
    assert cause in screen(await rig.ask(f"/task {options} fix it", OWNER, group))
    assert not rig.model.requests and not rig.chat.threads


async def test_a_user_gets_neither_anothers_workspace_nor_a_push_to_any_branch(rig, group, remote):
    assert "no workspace that you may use" in screen(await rig.ask("/task in:shop look", USER))
    await rig.ask(f"/workspace grant shop chat:{USER}", OWNER, group)
    assert "Only an owner" in screen(await rig.ask("/task on:release fix it", USER, group))
    assert not rig.model.requests


async def test_a_clone_takes_options_and_its_schedule_sees_todays_code(rig, shop):
    await need_sandbox()
    rig.model.script = doing
    await rig.start()
    await rig.ask(f"/workspace add file://{shop}")
    clone = rig.data / "workspaces/clones/shop"
    await rig.start(workspaces={"shop": {"path": clone, "env": {"MODE": "strict"}}})
    await rig.ask("/workspace shop")
    await rig.ask(
        do("schedule", action="add", cron="0 3 * * *", prompt=do("bash", command="cat a.txt; echo $MODE"))
    )
    commit(shop, "today")
    await rig.pass_time(19 * 3600)
    await rig.chat.shown(rig.chat.dm(OWNER), "todaystrict")
    await rig.settle()
    assert git(clone, "status", "--porcelain") == ""
    (clone / "a.txt").write_text("unsaved")
    commit(shop, "tomorrow")
    await rig.pass_time(86_400)
    await rig.chat.shown(rig.chat.dm(OWNER), "unsavedstrict")
    assert "may be old" in told(rig)
