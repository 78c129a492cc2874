"""Forges that are down, slow, rationed or wrong."""

import asyncio

import pytest
from aiohttp import web

from core.forges import api
from core.forges.errors import Down, NoPermission, NotReady, RateLimited
from core.forges.kinds import connect
from core.forges.types import outcome
from tests.fakes.clock import ManualClock
from tests.fakes.forges import FakeGitHub, FakeGitLab
from tests.fakes.forges.site import OWNER
from tests.forges import contract

client, repo, work, pull = contract.client, contract.repo, contract.work, contract.pull
github = pytest.mark.parametrize("site", [FakeGitHub], indirect=True)
gitlab = pytest.mark.parametrize("site", [FakeGitLab], indirect=True)


@pytest.fixture
def clock():
    return ManualClock()


@pytest.fixture
def forge(site, client, clock):
    return connect(site.kind, site.url, site.token, client, clock)


def answer(site, respond):
    """Replaces every answer, and returns the list of requests."""
    seen = []

    async def intercept(request, serve):
        seen.append(request)
        return respond(request)

    site.intercept = intercept
    return seen


async def test_a_lost_answer_changes_nothing_twice(site, forge, repo, work):
    async def lose(request, serve):
        response = await serve()
        return response if request.method == "GET" else web.Response(status=504)

    site.intercept = lose
    for step in (
        work.open,
        lambda: forge.reply(repo, 1, "Done.", key="one"),
        lambda: forge.merge(repo, 1, work.commit),
    ):
        with pytest.raises(Down, match="504"):
            await step()
        await step()
    assert [call.route.method for call in site.calls if call.route.method != "GET"] == ["POST", "POST", "PUT"]


async def test_a_request_from_before_a_kill_may_arrive_late(site, repo, work, client, clock):
    async def overtake(request, serve):
        if request.method == "POST":
            site.intercept = None
            await work.open(connect(site.kind, site.url, site.token, client, clock))
        return await serve()

    site.intercept = overtake
    assert (await work.open()).number == len(await site.pulls(repo)) == 1


async def test_nothing_is_sent_during_a_rate_limit(site, forge, clock):
    site.limited_for = 30
    for left in (30, 15):
        with pytest.raises(RateLimited) as limited:
            await forge.check_token()
        assert limited.value.seconds == left and len(site.calls) == 1
        clock.advance(15)
    site.limited_for = 0
    assert await forge.check_token() == "bot"


@github
async def test_the_last_allowed_request_starts_the_pause(site, forge, clock):
    headers = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(clock.wall()) + 90)}
    answer(site, lambda _: web.json_response({"login": "bot"}, headers=headers))
    await forge.check_token()
    with pytest.raises(RateLimited) as limited:
        await forge.check_token()
    assert limited.value.seconds == 90


async def test_etags_save_requests_and_hide_no_new_page(site, forge, repo, pull):
    site.page_size = 100
    for number in range(100):
        await site.comment(repo, pull.number, OWNER, str(number))
    first = await forge.comments(repo, pull.number)
    site.calls.clear()
    assert await forge.comments(repo, pull.number) == first
    assert {call.status for call in site.calls} == {304}
    await site.comment(repo, pull.number, OWNER, "New.")
    assert (await forge.comments(repo, pull.number))[-1].text == "New."


async def test_a_redirect_is_followed_only_on_the_forge(site, forge):
    seen = answer(site, lambda _: web.Response(status=302, headers={"Location": f"{site.storage}/user"}))
    with pytest.raises(Down, match="not the forge's address"):
        await forge.check_token()
    assert len(seen) == 1
    seen = answer(site, lambda _: web.Response(status=301, headers={"Location": "/moved"}))
    with pytest.raises(Down, match="too many"):
        await forge.check_token()
    assert seen[1].path == "/moved" and site.token in seen[1].headers["Authorization"]


async def test_git_follows_no_redirect(site, forge, tmp_path):
    seen = answer(site, lambda r: web.Response(status=302, headers={"Location": site.storage + r.path_qs}))
    with pytest.raises(contract.GitFailed, match="302"):
        await contract.git(tmp_path, "ls-remote", forge.git_url("a/b"), config=forge.git_config("a/b"))
    assert len(seen) == 1


@github
async def test_paging_stays_on_the_forge_and_ends(site, forge):
    link = {"Link": f'<{site.storage}/more>; rel="next"'}
    seen = answer(site, lambda _: web.json_response([{"id": 1, "state": "COMMENTED"}], headers=link))
    with pytest.raises(Down, match="too long"):
        await forge.reviews("a/b", 1)
    assert [f"http://{each.host}" for each in seen] == [site.url] * api.MAX_PAGES


@pytest.mark.parametrize(
    ("body", "cause"),
    [("<html>", "is the address right"), ("{}", "is missing"), (" " * (api.MAX_BYTES + 1), "longer than")],
    ids=["page", "empty", "huge"],
)
async def test_a_wrong_answer_is_named(site, forge, body, cause):
    answer(site, lambda _: web.Response(text=body))
    with pytest.raises(Down, match=cause):
        await forge.check_token()


async def test_an_error_never_repeats_the_token(site, forge):
    answer(site, lambda _: web.json_response({"message": f"no\n{site.token}"}, status=403))
    with pytest.raises(NoPermission, match=r"^no \[key\]$"):
        await forge.check_token()


async def test_a_silent_or_absent_forge_is_down(site, forge, client, clock, closed_port):
    async def stall(request, serve):
        clock.advance(121)
        await asyncio.Event().wait()

    site.intercept = stall
    with pytest.raises(Down, match="timed out"):
        await forge.check_token()
    with pytest.raises(Down):
        await connect(site.kind, f"http://127.0.0.1:{closed_port}", "token", client, clock).check_token()


async def test_a_missing_scope_is_named(site, forge):
    site.scopes = "read_user"
    with pytest.raises(NoPermission, match="lacks the scope"):
        await forge.check_token()


async def test_a_merge_waits_until_the_forge_has_checked(site, forge, repo, pull):
    site.pull(repo, pull.number).checking = True
    with pytest.raises(NotReady):
        await forge.merge(repo, pull.number, pull.head)


@github
async def test_a_ruleset_narrows_the_methods(site, forge, repo, pull):
    site.rules = [{"type": "required_linear_history"}]
    await forge.merge(repo, pull.number, pull.head)
    assert [call.body["merge_method"] for call in site.calls if call.route.method == "PUT"] == ["squash"]


@gitlab
@pytest.mark.parametrize(("current", "expected"), [(True, [("failed", "bad file")]), (False, [])])
async def test_a_trial_merges_pipeline_counts_only_for_its_head(site, forge, repo, pull, current, expected):
    pipeline = {"id": 1, "project_id": site.repos[repo].id, "sha": "f" * 40, "web_url": site.url}
    pipeline |= {"ref": "refs/merge-requests/1/merge", "status": "failed", "yaml_errors": "bad file"}
    site._pipeline = lambda _: pipeline

    async def trial(request, serve):
        commit = {"id": "f" * 40, "parent_ids": ["a" * 40, pull.head if current else "b" * 40]}
        return web.json_response(commit) if request.path.endswith("f" * 40) else await serve()

    site.intercept = trial
    assert [(each.outcome, each.summary) for each in await forge.checks(repo, pull)] == expected


@github
async def test_only_a_workflows_newest_run_counts_even_if_it_has_no_job(site, forge, repo, pull):
    await site.job(repo, pull.head, "failed", "cancelled")
    await site.job(repo, pull.head, "passed", "")
    for conclusion, expected in {
        "success": "passed",
        "pending": "pending",
        "startup_failure": "failed",
    }.items():
        site.jobless = [conclusion]
        assert outcome(await forge.checks(repo, pull)) == expected


@github
async def test_a_log_that_is_out_of_reach_hides_no_failure(site, forge, repo, pull, closed_port):
    await site.job(repo, pull.head, "failed", "")
    site.storage = f"http://127.0.0.1:{closed_port}"
    (check,) = await forge.checks(repo, pull)
    assert "The log can't be read" in await forge.log(repo, check)
