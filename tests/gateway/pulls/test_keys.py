"""No key of the operator's is pushed."""

import pytest

from tests.fakes.forges.site import git
from tests.gateway.pulls.scene import begin
from tests.gateway.pulls.test_trust import commit_large, needs_lfs

KEY = "made-up-key-of-an-outside-agent"
AGENTS = {"coder": {"command": "coder", "env": {"API_KEY": KEY, "NOTE": "an ordinary variable's value"}}}
LARGE = pytest.param("large file", marks=needs_lfs)


@pytest.mark.parametrize("where", ["file", "name", "message", "earlier commit", LARGE])
async def test_a_branch_with_a_key_is_not_pushed(rig, site, tmp_path, where):
    task = await begin(rig, tmp_path, site, agents=AGENTS)
    clean = await task.commit({"notes": "an ordinary variable's value"})
    if where == "large file":
        await commit_large(task, KEY.encode())
    else:
        name, text = KEY if where == "name" else "key.bin", KEY * (where in ("file", "earlier commit"))
        await task.commit({name: f"\0{text}"}, KEY if where == "message" else "Add")
    if where == "earlier commit":
        await task.commit({"key.bin": "gone"})
    assert "holds a key" in await task.say("/pr")
    assert not await task.pushed()
    await git(task.folder, "reset", "-q", "--hard", clean)
    await task.say("go on")
    await task.say("/pr")
    assert await task.pushed() == clean


async def test_a_merge_without_a_forge_pushes_no_key(rig, tmp_path):
    inner = "0123456789abcdef01234567"
    agents = {"coder": {"command": "coder", "env": {"CONFIG": f'{{"apiKey": "{inner}"}}'}}}
    task = await begin(rig, tmp_path, remote=True, agents=agents)
    await task.commit({"key": inner})
    assert "key holds a key" in await task.say("/merge")


async def test_a_pull_requests_text_is_redacted(rig, site, task):
    """The commit is on the forge already, so no push refuses it first."""
    await git(task.folder, "commit", "-q", "--amend", "-m", f"Use {site.token}\n\nIt is {site.token}")
    await git(task.folder, "push", "-q", "origin", task.branch, config=site.login("team"))
    assert "is open" in await task.say("/pr")
    (pull,) = await site.pulls(task.repo)
    assert "Use" in pull.title and "It is" in pull.body and site.token not in pull.title + pull.body
