"""What every forge must do. A module that imports all this, and has a `site` fixture, runs it."""

import asyncio
from types import SimpleNamespace

import pytest

from core.forges.errors import BadToken, NoPermission, NotFound, NotReady, Refused, StaleHead
from core.forges.forge import LOG_BYTES
from core.forges.kinds import connect
from core.forges.types import approved, outcome
from core.support import http
from core.support.clock import Clock
from tests.fakes.forges.site import BOT, OWNER, GitFailed, git

BRANCH = "task/fix#1+é"


@pytest.fixture
async def client():
    async with http.client() as client:
        yield client


@pytest.fixture
def forge(site, client):
    return connect(site.kind, site.url, site.token, client, Clock())


@pytest.fixture
async def repo(site):
    return await site.create("shop", {"cart.py": "one\n", **site.WORKFLOW})


@pytest.fixture
async def work(site, forge, repo):
    """A pushed branch, with a function that opens its pull request."""
    commit = await site.push(repo, BRANCH, {"cart.py": "one\ntwo\nthree\n"}, by=BOT)

    def open_pull(forge=forge, **changes):
        fields = {"branch": BRANCH, "commit": commit, "base": "main", "title": "Fix the cart", "body": "Why."}
        return forge.open_pull(repo, **fields | changes)

    return SimpleNamespace(commit=commit, open=open_pull)


@pytest.fixture
async def pull(work):
    return await work.open()


async def merging(forge, *arguments):
    while True:
        try:
            return await forge.merge(*arguments)
        except NotReady:
            await asyncio.sleep(0.1)


async def test_a_token_is_checked_and_sees_only_its_repositories(site, forge, repo, client):
    assert await forge.check_token() == BOT
    assert forge.repository_at(site.remote(repo)) == repo
    found = await forge.repository(repo)
    assert (found.default_branch, found.can_push, found.methods[0]) == ("main", True, "merge")
    assert [each for each in ["cart.py", *site.WORKFLOW] if found.is_workflow(each)] == list(site.WORKFLOW)
    with pytest.raises(BadToken):
        await connect(site.kind, site.url, "0" * 40, client, Clock()).check_token()
    with pytest.raises(NotFound):
        await connect(site.kind, site.url, await site.user("outsider"), client, Clock()).repository(repo)
    with pytest.raises(NotFound):
        await forge.pull(repo, 99)


async def test_git_takes_the_token_from_its_environment_for_one_repository(site, forge, repo, tmp_path):
    other, config, desk = await site.create("other", {"a": "a"}), forge.git_config(repo), tmp_path / "desk"
    await site.protect(repo, "main")
    await git(tmp_path, "clone", forge.git_url(repo), desk, config=config)
    await git(desk, "commit", "--allow-empty", "-m", "Work")
    await git(desk, "push", "origin", "HEAD:refs/heads/work", config=config)
    assert await site.tip(repo, "work") == await git(desk, "rev-parse", "HEAD")
    assert site.token not in forge.git_url(repo) + (desk / ".git/config").read_text()
    with pytest.raises(GitFailed, match="protected branch"):
        await git(desk, "push", "origin", "HEAD:main", config=config)
    with pytest.raises(GitFailed, match="could not read Username"):
        await git(desk, "ls-remote", forge.git_url(other), config=config)


async def test_one_pull_request_is_opened_however_often_it_is_asked_for(site, forge, repo, work, client):
    assert await forge.find_pull(repo, BRANCH, work.commit) is None
    first, second = await asyncio.gather(work.open(), work.open())
    restarted = await work.open(connect(site.kind, site.url, site.token, client, Clock()))
    assert first.number == second.number == restarted.number
    assert (first.state, first.base, first.branch, first.head) == ("open", "main", BRANCH, work.commit)
    assert not first.fork and forge.pull_at(first.url) == (repo, first.number)
    assert [(each.title, each.body) for each in await site.pulls(repo)] == [("Fix the cart", "Why.")]


async def test_a_closed_pull_request_gets_a_successor_only_for_new_work(site, forge, repo, work, pull):
    await site.close(repo, pull.number)
    again = await work.open()
    assert (again.number, again.state) == (pull.number, "closed")
    with pytest.raises(Refused, match="closed"):
        await forge.merge(repo, pull.number, work.commit)
    newer = await site.push(repo, BRANCH, {"more": "1"})
    assert (await work.open(commit=newer)).number == (await work.open(commit=newer)).number != pull.number
    assert [each.state for each in await site.pulls(repo)] == ["closed", "open"]


async def test_long_texts_are_cut_and_a_missing_branch_is_an_error(site, repo, work):
    with pytest.raises((Refused, NotFound)):
        await work.open(branch="missing")
    pull = await work.open(title="long\n" * 200, body="/merge\n" + "x" * 100_000)
    assert pull.title == ("long " * 50)[:249] + "…"
    assert (await site.pulls(repo))[0].body.endswith("x…")


async def test_a_forks_pull_request_can_be_fetched_and_is_never_taken_for_ours(site, forge, repo, work):
    await site.grant(repo, "reader", "read")
    number, commit = await site.pull_from_fork(repo, "reader", BRANCH, {"theirs": "1"})
    theirs = await forge.pull(repo, number)
    assert theirs.fork and theirs.head == commit == await site.tip(repo, theirs.ref)
    assert (await work.open()).number != number


async def test_checks_are_the_newest_runs_on_the_head(site, forge, repo, pull):
    await site.status(repo, pull.head, "lint", "pending")
    for name in "abcd":
        await site.status(repo, pull.head, name, "passed")
    await site.status(repo, pull.head, "lint", "failed", "2 errors")
    checks = {each.name: each for each in await forge.checks(repo, pull)}
    assert [checks[name].outcome for name in [*"abcd", "lint"]] == ["passed"] * 4 + ["failed"]
    assert outcome(checks.values()) == "failed"
    assert await forge.log(repo, checks["lint"]) == "2 errors"
    newer = await site.push(repo, BRANCH, {"more": "1"})
    pull = await forge.pull(repo, pull.number)
    assert pull.head == newer and outcome(await forge.checks(repo, pull)) in (None, "pending")


async def test_a_failed_job_gives_the_end_of_its_log(site, client, repo, pull):
    token = site.tokens[OWNER]
    forge = connect(site.kind, site.url, token, client, Clock())
    lines = [f"line {number}" for number in range(3000)]
    await site.job(repo, pull.head, "failed", "\n".join([*lines, token, "\x1b[31mFAILED\x1b[0m cart"]))
    [check] = await forge.checks(repo, pull)
    log = await forge.log(repo, check)
    assert check.outcome == "failed" and check.url.startswith(site.url)
    assert log.endswith("FAILED cart") and "line 2999" in log and len(log) <= LOG_BYTES
    assert token not in log


async def test_only_writers_verdicts_count(site, forge, repo, pull):
    await site.grant(repo, "reader", "read")
    await site.grant(repo, "writer", "write")
    steps = [
        ("reader", "approve", False),
        ("writer", "changes", False),
        (OWNER, "approve", False),
        ("writer", "approve", True),
        ("writer", "comment", True),
        ("reader", "changes", True),
    ]
    for by, verdict, expected in steps:
        await site.review(repo, pull.number, by, verdict, "Words.")
        assert approved(await forge.reviews(repo, pull.number)) == expected, (by, verdict)


async def test_comments_come_with_their_lines_and_their_authors_access(site, forge, repo, pull):
    await site.grant(repo, "reader", "read")
    await site.grant(repo, "writer", "write")
    for number in range(4):
        await site.comment(repo, pull.number, "reader", f"Plain {number}")
    await site.review(repo, pull.number, "writer", "changes", "Nearly.", [("cart.py", 2, "Why two?")])
    found = {each.text: each for each in await forge.comments(repo, pull.number)}
    assert {text: (each.author, each.writer) for text, each in found.items()} == {
        **{f"Plain {number}": ("reader", False) for number in range(4)},
        **dict.fromkeys(["Nearly.", "Why two?"], ("writer", True)),
    }
    line = found["Why two?"]
    assert (line.path, line.line, line.commit) == ("cart.py", 2, pull.head)
    assert line.hunk.endswith("+two") or site.kind == "gitlab"
    assert len({each.id for each in found.values()}) == 6


async def test_a_reply_is_made_once_and_known_as_ours(site, forge, repo, pull):
    await site.review(repo, pull.number, OWNER, "comment", "", [("cart.py", 2, "Why two?")])
    [asked] = await forge.comments(repo, pull.number)
    for _ in range(2):
        await forge.reply(repo, pull.number, "/close\nIt follows one.", key="first", to=asked)
    await forge.reply(repo, pull.number, "Pushed.", key="second")
    await site.comment(repo, pull.number, BOT, "By hand.")
    await site.comment(repo, pull.number, OWNER, "Copied. <!-- sidegate:0123456789abcdef -->")
    comments = await forge.comments(repo, pull.number)
    answer, plain = [each for each in comments if each.ours]
    assert len(comments) == 5 and plain.text == "Pushed." and answer.text.endswith("It follows one.")
    assert answer.thread == asked.thread if asked.thread else "Why two?" in answer.text


async def test_exactly_the_shown_commit_is_merged_once(site, forge, repo, work, pull):
    newer = await site.push(repo, BRANCH, {"more": "1"})
    with pytest.raises(StaleHead) as stale:
        await forge.merge(repo, pull.number, work.commit)
    assert stale.value.head == newer
    merged = await merging(forge, repo, pull.number, newer)
    assert (merged.state, merged.merge_commit) == ("merged", await site.tip(repo, "main"))
    await site.push(repo, BRANCH, {"more": "2"})
    assert (await forge.merge(repo, pull.number, newer)).merge_commit == await site.tip(repo, "main")
    await git(site.folder, "init", "-q", "--bare", "empty")
    await git(
        site.folder / "empty",
        "push",
        forge.git_url(repo),
        f":refs/heads/{BRANCH}",
        config=forge.git_config(repo),
    )
    assert (await work.open(commit=newer)).number == pull.number


async def test_a_push_just_before_the_merge_is_not_merged(site, forge, repo, pull, client):
    before, pushed = await site.tip(repo, "main"), []

    async def push_first(request):
        if request.url.path.endswith("/merge") and not pushed:
            pushed.append(await site.push(repo, BRANCH, {"late": "1"}))

    client.event_hooks["request"].append(push_first)
    with pytest.raises(StaleHead):
        await merging(forge, repo, pull.number, pull.head)
    assert await site.tip(repo, "main") == before


@pytest.mark.parametrize("right", ["write", "admin"])
async def test_a_merge_keeps_to_the_rules(site, forge, repo, pull, right):
    await site.grant(repo, BOT, right)
    await site.protect(repo, "main", checks=["lint"], approvals=1)
    await site.allow_only(repo, "squash")
    await site.status(repo, pull.head, "lint", "failed")
    with pytest.raises(Refused):
        await merging(forge, repo, pull.number, pull.head)
    await site.status(repo, pull.head, "lint", "passed")
    with pytest.raises(Refused, match=r"approv|review"):
        await merging(forge, repo, pull.number, pull.head)
    await site.review(repo, pull.number, OWNER, "approve")
    with pytest.raises(Refused, match="squash"):
        await forge.merge(repo, pull.number, pull.head, "merge")
    assert (await merging(forge, repo, pull.number, pull.head)).state == "merged"


async def test_conflicts_are_seen_and_not_merged(site, forge, repo, work):
    await site.push(repo, "main", {"cart.py": "other\n"})
    pull = await work.open()
    assert (await forge.pull(repo, pull.number)).mergeable == "conflicts"
    with pytest.raises(Refused):
        await forge.merge(repo, pull.number, pull.head)


async def test_a_reader_may_not_merge_but_sees_a_merge_by_hand(site, forge, repo, pull):
    await site.grant(repo, BOT, "read")
    assert not (await forge.repository(repo)).can_push
    with pytest.raises(NoPermission):
        await merging(forge, repo, pull.number, pull.head)
    await site.merge(repo, pull.number)
    assert (await forge.pull(repo, pull.number)).state == "merged"
