"""Whose code is set up, whose branch is pushed to, and whose login a forge's turn has."""

import hashlib
import shutil

import pytest

from tests.agents.outside import entry, until
from tests.fakes.forges.site import git
from tests.gateway.features.looking import screen
from tests.gateway.pulls.scene import begin, pointer
from tests.rig import OWNER, USER

needs_lfs = pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")


async def commit_large(task, contents):
    """Returns the hash. The contents are where a commit in the sandbox leaves them."""
    name = hashlib.sha256(contents).hexdigest()
    (stored := task.shop / ".git/lfs/objects" / name[:2] / name[2:4] / name).parent.mkdir(parents=True)
    stored.write_bytes(contents)
    await task.commit({"big.bin": pointer(name, len(contents))})
    return name


async def test_a_forks_code_never_gets_the_setup_or_the_secrets(rig, site, tmp_path, sandbox):
    options = {"path": tmp_path / "shop", "copy": [".env"], "setup": "touch made"}
    task, group = await begin(rig, tmp_path, site, workspaces={"shop": options}), rig.chat.group()
    (task.shop / ".git/info/exclude").write_text(".env\nmade\n")
    (task.shop / ".env").write_text("KEY=1")
    await site.grant(task.repo, "mallory", "read")
    number, _ = await site.pull_from_fork(task.repo, "mallory", "theirs", {"b.txt": "x\n"})
    await rig.ask(f"/task in:shop from:#{number} theirs", OWNER, group)
    thread = rig.chat.threads[-1]
    await rig.ask("/close", OWNER, thread)
    assert not list(task.folder.parent.glob("theirs-*"))
    await rig.ask("go on", OWNER, thread)
    await rig.ask("/task nested", OWNER, thread)
    await rig.ask("/task in:shop ours", OWNER, group)
    for name, expected in (("theirs", {"b.txt"}), ("nested", {"b.txt"}), ("ours", {".env", "made"})):
        (folder,) = task.folder.parent.glob(f"{name}-*")
        assert {each.name for each in folder.iterdir()} & {"b.txt", ".env", "made"} == expected


async def test_a_user_goes_on_only_with_their_own_branch(rig, site, tmp_path):
    task, group = await begin(rig, tmp_path, site, person=USER), rig.chat.group()
    await task.press("Pull request")
    assert "Only an owner" not in screen(await rig.ask("/task in:shop on:#1 more", USER, group))
    assert (await rig.read(lambda tx: tx.tasks[2])).upstream == task.branch
    await rig.ask("/task in:shop mine", OWNER, group)
    (task.folder,), task.thread, task.person = task.folder.parent.glob("mine-*"), rig.chat.threads[-1], OWNER
    await task.commit({"b.txt": "mine\n"})
    await task.press("Pull request")
    for ref in ("#2", task.branch):
        assert "Only an owner" in screen(await rig.ask(f"/task in:shop on:{ref} theirs", USER, group))
    assert not list(task.folder.parent.glob("theirs-*"))


async def test_an_owner_lends_their_login_for_one_turn(rig, site, tmp_path, sandbox):
    shop = {"path": tmp_path / "shop", "allow": ["users"]}
    agents = {"coder": entry("logged-out", allow=["users"])}
    task = await begin(rig, tmp_path, site, agents=agents, workspaces={"shop": shop})
    await task.press("Pull request")
    await task.say("/agent coder")
    await site.job(task.repo, task.head, "failed", "AssertionError: 3 != 4")
    assert "lend it both" in (shown := await task.poll()) and "not logged in" not in shown
    offer = next(each for each in task.messages if "lend it both" in each.text)
    assert "owner" in await task.press("Go on with my login", USER, offer)
    assert "not logged in" in await task.press("Go on with my login", OWNER, offer)
    assert "not logged in" not in await task.press("Go on with my login", OWNER, offer)
    print(task.shown)


async def test_a_removed_workspace_leaves_no_copy_and_no_right_to_merge(rig, site, tmp_path):
    task = await begin(rig, tmp_path, site)
    await task.press("Pull request")
    await git(tmp_path, "clone", "-q", "--bare", task.shop, "origin.git")
    await git(tmp_path, "clone", "-q", "origin.git", "other")
    for text in (f"/workspace add {tmp_path / 'other'}", "/workspace other", "/task look"):
        await rig.ask(text, OWNER)
    await rig.ask("hi", USER)
    assert "may now merge" in screen(await rig.ask("/merge allow user", OWNER))

    def copies():
        return len(list(rig.data.glob("remotes/*/*.git")))

    assert copies() == 2
    await rig.ask("/workspace remove other", OWNER)
    await until(lambda: copies() == 1)
    assert await rig.read(lambda tx: tx.merge_rights.of(f"chat:{USER}")) == []
    await rig.start(workspaces={})
    await until(lambda: copies() == 0)
    calls = len(site.calls)
    await task.poll()
    assert (copies(), len(site.calls)) == (0, calls)


@needs_lfs
async def test_a_merge_takes_every_version_of_a_large_file_along(rig, tmp_path):
    task = await begin(rig, tmp_path, remote=True)
    names = {await commit_large(task, contents) for contents in (b"first", b"second")}
    assert "is merged into main" in await task.press("Merge")
    assert {each.name for each in (tmp_path / "origin.git").glob("lfs/objects/*/*/*")} == names
