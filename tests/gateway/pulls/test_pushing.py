"""What goes to the forge with a push or a deletion, and what the card makes of it."""

from types import SimpleNamespace

import pytest
from aiohttp import web

from core.git import pushing
from core.host.errors import GitError
from gateway.features.pulls.card import conversation_of
from gateway.features.pulls.replying import reply_tool
from tests.fakes.forges import FakeGitLab
from tests.fakes.forges.site import git, run_git
from tests.gateway.pulls.scene import pointer
from tests.gateway.pulls.test_trust import commit_large, needs_lfs


@needs_lfs
async def test_an_upload_has_only_the_login_that_the_forge_gave_for_it(site, task):
    uploads = []

    async def lfs(request, serve):
        logins = request.headers.getall("Authorization", [])
        if request.path.endswith("/info/lfs/objects/batch"):
            assert len(logins) == 1 and logins[0].startswith("Basic ")
            (wanted,) = (await request.json())["objects"]
            upload = {"href": f"{site.remote(task.repo)}/gitlab-lfs/1", "header": {"Authorization": "Given"}}
            return web.json_response({"objects": [wanted | {"actions": {"upload": upload}}]})
        if request.method != "PUT":
            return await serve()
        uploads.append((logins, await request.read()))
        return web.Response()

    site.intercept = lfs
    await commit_large(task, b"large")
    assert "is open" in await task.press("Pull request")
    assert uploads == [(["Given"], b"large")]


async def test_a_text_that_quotes_a_pointer_is_no_large_file(task):
    await task.commit({"lfs.md": f"A pointer looks like this:\n\n{pointer('0' * 64, 1)}"})
    assert "is open" in await task.press("Pull request")


async def test_a_commit_that_git_refuses_leaves_no_packs_behind(rig, task):
    await task.press("Pull request")
    broken = (await git(task.folder, "cat-file", "commit", "HEAD")).replace(" +0000\n", " +0\n") + "\n"
    writing = ("hash-object", "-wt", "commit", "--literally", "--stdin")
    made = await run_git("-C", task.shop, *writing, stdin=broken.encode())
    await git(task.shop, "update-ref", f"refs/heads/{task.branch}", made.decode().strip())
    for _ in range(3):
        await task.poll()
    assert "index-pack failed" in task.card.text
    assert len(list(rig.data.glob("remotes/*/*.git/objects/pack/tmp_*"))) <= 1


async def test_a_push_just_before_the_deletion_keeps_the_branch(site, task):
    await task.press("Pull request")
    await task.press("Merge")
    late = []

    async def push_first(request, serve):
        if request.query.get("service") == "git-receive-pack" or request.method == "DELETE":
            site.intercept = None
            late.append(await site.push(task.repo, task.branch, {"late": "1"}))
        return await serve()

    site.intercept = push_first
    assert "nothing was changed" in await task.press("Close and delete branch")
    assert "left alone" in await task.press("Close and delete branch")
    assert [await task.pushed()] == late


@pytest.mark.parametrize("site", [FakeGitLab], indirect=True)
async def test_a_skipped_pipeline_has_not_passed(site, task):
    await task.press("Pull request")
    pipeline = {"id": 1, "project_id": site.repos[task.repo].id, "sha": task.head, "web_url": site.url}
    site._pipeline = lambda _: pipeline | {"ref": task.branch, "status": "skipped"}
    await site.review(task.repo, 1, "team", "approve")
    assert "No checks have run" in await task.poll()


async def force_push(task, commit):
    ref = f"+{commit}:refs/heads/{task.branch}"
    await git(task.folder, "push", "-q", task.site.remote(task.repo), ref, config=task.site.login("team"))


@pytest.mark.parametrize("how", ["one back", "two back", "amended"])
async def test_commits_that_a_maintainer_removed_stay_out(rig, site, task, sandbox, how):
    await task.press("Pull request")
    kept = task.head
    for name in ("oops", "again")[: 1 + (how == "two back")]:
        await task.commit({name: "x"})
    await force_push(task, kept)
    if how == "amended":
        kept = await site.push(task.repo, task.branch, {"theirs": "x"})
    shown = await task.poll()
    assert await task.pushed() == kept and "taken commits out" in shown
    await rig.start()
    await task.commit({"newer": "x"})
    assert await task.pushed() == kept and "Merge" not in task.card.buttons
    assert "has dropped" in await task.press("Update")
    assert (
        await git(task.shop, "log", "--format=", "--name-only", f"{kept}..{await task.pushed()}") == "newer"
    )
    assert "taken commits" not in task.card.text and not (task.folder / "oops").exists()


async def test_a_commit_that_someone_pushed_for_the_task_stays_out_once_removed(site, task):
    await task.press("Pull request")
    kept = task.head
    await git(task.folder, "commit", "-q", "--allow-empty", "-m", "Oops")
    await force_push(task, "HEAD")
    await task.poll()
    await force_push(task, kept)
    await task.poll()
    assert await task.pushed() == kept


@pytest.mark.parametrize("where", ["branch", "base", "git config"])
async def test_large_files_that_belong_on_another_server_are_not_pushed(site, task, where):
    other = f"{site.url}/elsewhere"
    if where == "branch":
        await task.commit({".lfsconfig": f"[lfs]\nurl = {other}\n"})
    elif where == "base":
        await site.push(task.repo, "main", {".lfsconfig": f'[remote "origin"]\nlfsurl = {other}\n'})
    else:
        await git(task.shop, "config", "lfs.pushurl", other)
    assert "is open" in await task.press("Pull request")
    before = task.head
    await commit_large(task, b"large")
    assert "names a separate Git LFS server" in task.card.text and await task.pushed() == before


@needs_lfs
async def test_no_other_branch_chooses_the_lfs_server(rig, site, task):
    asked = []

    async def lfs(request, serve):
        if not request.path.endswith("/objects/batch"):
            return await serve()
        asked.append(str(request.url))
        return web.json_response({"objects": (await request.json())["objects"]})

    own = f"{site.remote(task.repo)}/info/lfs"
    await task.commit({".lfsconfig": f"[lfs]\nurl = {own}\n"})
    remote = await rig.gateway.assembly.base.remotes.of(task.shop)
    initial = await remote.copy("symbolic-ref", "--short", "HEAD")
    await site.push(task.repo, initial, {".lfsconfig": f"[lfs]\nurl = {site.url}/elsewhere\n"})
    await remote.fetch()
    site.intercept = lfs
    await commit_large(task, b"large")
    assert "is open" in await task.press("Pull request")
    assert asked == [f"{own}/objects/batch"]


async def test_a_default_base_or_protected_branch_is_not_deleted(rig, site, task):
    await task.press("Pull request")
    await task.press("Merge")
    path, remote = site.repos[task.repo].path, await rig.gateway.assembly.base.remotes.of(task.shop)
    with pytest.raises(GitError, match="never deleted"):
        await pushing.delete_branch(remote, task.branch, task.branch, task.head)
    await git(path, "symbolic-ref", "HEAD", f"refs/heads/{task.branch}")
    assert "never deleted" in await task.press("Close and delete branch")
    await git(path, "symbolic-ref", "HEAD", "refs/heads/main")
    await site.protect(task.repo, task.branch)
    assert "is protected" in await task.press("Close and delete branch")
    assert await task.pushed() == task.head and task.folder.exists()


async def test_a_reply_is_posted_once_for_each_conversations_call(rig, site, task):
    await task.press("Pull request")
    base = rig.gateway.assembly.base
    reply = reply_tool(base.store, base.remotes, base.redact)
    for text in ("First", "Second"):
        await task.say("/new")
        await task.say("go on")
        main = await rig.read(lambda tx: conversation_of(tx, 1))
        context = SimpleNamespace(conversation=main.id, turn=1, call="1", current=lambda _, c=main: (c, None))
        for _ in range(2):
            await reply.run({"text": text}, context)
    assert [each.text.split()[0] for each in site.pull(task.repo, 1).notes] == ["First", "Second"]
