"""The contract on real Gitea, and what only Gitea does. `make forge` runs these."""

import pytest

from core.forges.errors import NoPermission
from core.forges.kinds import connect
from core.support.clock import Clock
from tests.fakes.forges.site import BOT
from tests.forges.contract import *  # noqa: F403


async def test_a_missing_scope_is_named(site, client):
    token = await site.new_token(BOT, ["read:repository"])
    with pytest.raises(NoPermission, match="read:user"):
        await connect("gitea", site.url, token, client, Clock()).check_token()


@pytest.mark.parametrize("right", ["write", "admin"])
async def test_a_team_that_only_reads_has_no_writers(site, forge, right):
    await site.api("POST", "/orgs", username=(name := f"firm-{right}"))
    repo = await site.create("shop", {"a": "1"}, organisation=name)
    await site.grant(repo, BOT, right)
    for user, access in {"reader": "read", "writer": "write"}.items():
        await site.user(user)
        units = dict.fromkeys(["repo.code", "repo.pulls", "repo.issues"], access)
        fields = {"name": user, "permission": access, "units_map": units, "includes_all_repositories": True}
        team = await site.api("POST", f"/orgs/{name}/teams", **fields)
        for member in (user, BOT) if access == "write" else (user,):
            await site.api("PUT", f"/teams/{team['id']}/members/{member}")
    commit = await site.push(repo, "work", {"a": "2"})
    pull = await forge.open_pull(repo, branch="work", commit=commit, base="main", title="Work", body="")
    for user in ("reader", "writer"):
        await site.comment(repo, pull.number, user, "Words.")
    found = await forge.comments(repo, pull.number)
    assert {each.author: each.writer for each in found} == {"reader": False, "writer": True}


async def test_a_mere_writer_gets_a_jobs_log_only_in_public(site, forge, repo, pull):
    await site.job(repo, pull.head, "failed", "FAILED cart")
    [check] = await forge.checks(repo, pull)
    assert (await forge.log(repo, check)).endswith("only for its owners.")
    await site.api("PATCH", f"/repos/{repo}", private=False)
    assert (await forge.log(repo, check)).endswith("FAILED cart")
