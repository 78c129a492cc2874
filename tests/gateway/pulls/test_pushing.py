"""What goes to the forge with a push or a deletion, and what the card makes of it."""

import pytest
from aiohttp import web

from tests.fakes.forges import FakeGitLab
from tests.fakes.forges.site import git, run_git
from tests.gateway.pulls.scene import begin, pointer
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


async def test_the_token_opens_no_remote_that_a_command_named(rig, site, tmp_path, sandbox):
    forges = {"home": {"kind": site.kind, "url": site.url, "token": site.token}}
    task = await begin(rig, tmp_path, forges=forges)
    address = site.remote(await site.create("other", {"a": "a"}))
    await task.say(f"/run git remote add origin {address}")
    await task.say("/run git fetch")
    assert await git(task.shop, "remote", "get-url", "origin") == address
    assert await git(task.shop, "for-each-ref", "refs/remotes") == ""
    await git(task.shop, "remote", "remove", "origin")
    await git(task.shop, "remote", "add", "origin", address)
    await task.say("/run git fetch")
    assert "origin/main" in await git(task.shop, "for-each-ref", "refs/remotes")
