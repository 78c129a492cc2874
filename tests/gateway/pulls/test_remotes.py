"""A remote that a command named is used only once an owner has accepted it."""

import shutil

from tests.fakes.forges.site import git
from tests.gateway.features.looking import screen
from tests.gateway.pulls.scene import FILES, Scene, begin
from tests.rig import OWNER, USER


def forges(site):
    return {"home": {"kind": site.kind, "url": site.url, "token": site.token}}


def label(address):
    return f"Use {address.removeprefix('http://')}"


async def test_an_owner_accepts_the_very_address_that_was_shown(rig, site, tmp_path, sandbox):
    task = await begin(rig, tmp_path, forges=forges(site))
    first, second = [site.remote(await site.create(name, {"a": "a"})) for name in ("first", "second")]
    await task.say(f"/run git remote add origin {first}")
    await task.say("/run git fetch")
    assert f"a command named the remote {first}" in await task.say("/pr")
    offer = task.messages[-1]
    await git(task.shop, "remote", "set-url", "origin", second)
    assert "no longer works" in await task.press(label(first), message=offer)
    assert await git(task.shop, "for-each-ref", "refs/remotes") == ""
    assert f"now fetch from {second}" in await task.press(label(second))
    assert "origin/main" in await git(task.shop, "for-each-ref", "refs/remotes")
    assert "accepted a remote for shop" in screen(await rig.ask("/audit", OWNER))


async def test_a_user_in_a_commands_clone_gets_a_pull_request_by_one_press(rig, site, tmp_path, sandbox):
    (shop := tmp_path / "shop").mkdir()
    address, group = site.remote(repo := await site.create("shop", FILES)), rig.chat.group()
    shutil.copytree(site.repos[repo].path, seed := tmp_path / "seed.git")
    rig.model.script = lambda _: "Done."
    workspaces = {"shop": {"path": shop, "allow": ["users"], "read": [str(seed)]}}
    await rig.start(max_messages_per_minute=1000, forges=forges(site), workspaces=workspaces)
    await rig.ask("/workspace shop", OWNER, group)
    cloning = f"git clone -q {seed} /tmp/c && cp -a /tmp/c/. . && git remote set-url origin {address}"
    await rig.ask(f"/run {cloning}", OWNER, group)
    await rig.ask("/task in:shop fix the total", USER, group)
    (folder,) = (rig.data / "workspaces/tasks").iterdir()
    task = Scene(rig, site, repo, shop, rig.chat.threads[-1], folder, USER)
    await task.commit({"a.txt": "two\n"})
    assert "No pull request yet" in task.card.text and "Pull request" not in task.card.buttons
    local = task.card.buttons["Merge"]
    assert "Only an owner" in await task.press(label(address))
    for _ in range(2):
        assert "owners have been asked" in await task.say("/pr")
    (asking,) = rig.chat.messages(rig.chat.dm(OWNER))
    assert address in asking.text and site.calls == []
    assert "now fetch from" in await task.press(label(address), OWNER, asking)
    await rig.start()
    assert "is open" in await task.press("Pull request")
    assert "has changed since" in await rig.chat.press(OWNER, task.card, forged_id=local)
