"""The card's Diff, and its Merge where there is no forge."""

import pytest

from gateway.features.pulls.writing import describe, without_mentions
from tests.fakes.forges.site import git
from tests.gateway.pulls.scene import begin, commit, pointer
from tests.rig import OWNER, USER


async def test_a_merge_in_the_operators_repository_leaves_their_work_alone(rig, tmp_path):
    task = await begin(rig, tmp_path)
    shop, shown = task.shop, task.card.buttons["Merge"]
    await commit(shop, {"desk.txt": "desk\n"})
    await task.commit({"b.txt": "b\n"})
    assert "has changed since" in await rig.chat.press(OWNER, task.card, forged_id=shown)
    assert "2 files, +2 −1" in (diff := await task.press("Diff")) and "desk" not in diff
    await task.say("why this?", reply_to=task.messages[-1])
    assert "+two" in task.told

    (shop / "a.txt").write_text("mine\n")
    assert "would disturb work" in await task.press("Merge")
    assert (shop / "a.txt").read_text() == "mine\n" and not (shop / "b.txt").exists()
    await git(shop, "checkout", "a.txt")
    (shop / "desk.txt").write_text("unfinished\n")
    assert "is merged into main" in await task.press("Merge")
    assert await git(shop, "status", "--short") == "M desk.txt"
    assert await git(shop, "rev-parse", "main^2") == task.head and (shop / "a.txt").read_text() == "two\n"


async def test_a_merge_on_the_remote_needs_the_right_and_keeps_its_rules(rig, tmp_path):
    task, origin = await begin(rig, tmp_path, remote=True, person=USER), tmp_path / "origin.git"
    before = await git(origin, "rev-parse", "main")
    assert "No forge is set up" in await task.say("/pr")
    assert "An owner must merge" in await task.press("Merge")
    assert "may now merge" in await task.say("/merge allow user", OWNER)
    (origin / "hooks").mkdir(exist_ok=True)
    (hook := origin / "hooks/pre-receive").write_text("#!/bin/sh\necho main is protected; exit 1\n")
    hook.chmod(0o755)
    assert "The branch is protected" in await task.press("Merge")
    hook.unlink()
    await commit(task.shop, {"a.txt": "theirs\n"})
    await git(task.shop, "push", "-q", "origin", "main")
    assert "Choose Update" in await task.press("Merge")
    await git(origin, "update-ref", "refs/heads/main", before)
    assert "is merged into main" in await task.press("Merge")
    assert await git(origin, "for-each-ref", "--format=%(refname:short) %(objectname)") == f"main {task.head}"
    merged = task.head
    await task.commit({".github/workflows/ci.yml": "run: x\n"})
    assert "Ask an owner to merge" in await task.press("Merge")
    await task.commit({".github/workflows/ci.yml": "", "big.bin": pointer("0" * 64, 1)})
    assert "Git LFS" in await task.press("Merge", OWNER)
    assert await git(origin, "rev-parse", "main") == merged


def test_several_commits_are_listed_above_a_template_with_no_summary():
    assert describe("task", ["Fix it\n\nWhy.\nMore.", "Test it"], "- [ ] Done") == (
        "Fix it",
        "- Fix it\n\n  Why.\n  More.\n- Test it\n\n- [ ] Done",
    )


@pytest.mark.parametrize(
    "expected",
    [
        "!a `@b` x@y.org (!d/team)\n```py\n@e\n```\n`!f",
        "\\`!c`",
        "`wrapped\n@code` !ann `more`",
        "- Listed\n\n  ```\n  @cache\n  ```",
        "<div>\n`!ann`\n</div>",
        "a | b\n-|-\n`x | !ann`",
    ],
)
def test_only_code_and_addresses_keep_their_at_signs(expected):
    assert without_mentions(expected.replace("!", "@")) == expected.replace("!", "@\u2060")
    assert without_mentions("&#64;ann") == "&#64;\u2060ann"


@pytest.mark.parametrize("polled", [True, False])
async def test_an_old_button_does_not_merge_into_a_new_base(rig, site, tmp_path, polled):
    task, private = await begin(rig, tmp_path, site, person=USER), rig.chat.dm(OWNER)
    await task.press("Pull request")
    await site.review(task.repo, 1, "team", "approve")
    await task.poll()
    ping, asking = task.messages[-1], rig.chat.messages(private)[-1]
    await site.push(task.repo, "release", {"r.txt": "r"})
    site.pull(task.repo, 1).base = "release"
    await site._follow()
    if polled:
        assert "goes into release" in await task.poll()
    assert "has changed since" in await task.press("Merge", OWNER, ping)
    assert "no longer works" in await task.press("Merge", OWNER, asking)
    assert site.pull(task.repo, 1).state == "open"
    assert "merge into release" in (asking := rig.chat.messages(private)[-1]).text
    assert "Merged into release" in await task.press("Merge", OWNER, asking)


async def test_a_merge_uses_the_repositorys_own_login_and_name(rig, tmp_path):
    task, origin = await begin(rig, tmp_path, remote=True), tmp_path / "origin.git"
    await commit(task.shop, {"b.txt": "theirs\n"})
    await git(task.shop, "push", "-q", "origin", "main")
    (ssh := tmp_path / "ssh").write_text('for last; do :; done; exec sh -c "$last"')
    settings = {
        "core.sshCommand": f"sh {ssh}",
        "ssh.variant": "simple",
        "remote.origin.url": f"git@forge.invalid:{origin}",
        "remote.origin.pushurl": f"ssh://git@forge.invalid{origin}",
        "user.name": "Dev",
        "user.email": "work@example.org",
    }
    for key, value in settings.items():
        await git(task.shop, "config", key, value)
    assert "is merged into main" in await task.press("Merge")
    assert (await git(origin, "log", "--merges", "--format=%ae", "main")).strip() == "work@example.org"


@pytest.mark.parametrize("address", ["no_push", "../fork.git"])
async def test_nothing_is_pushed_where_the_operator_never_pushes(rig, tmp_path, address):
    task, origin = await begin(rig, tmp_path, remote=True), tmp_path / "origin.git"
    before = await git(origin, "for-each-ref")
    await git(task.shop, "remote", "set-url", "--push", "origin", address)
    assert f"pushes go to {address}" in await task.press("Merge")
    assert await git(origin, "for-each-ref") == before
