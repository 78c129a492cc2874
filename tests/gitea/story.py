"""From one message to a merged pull request, on any forge and with any agent. The taps are counted."""

import asyncio
import json
import re
from dataclasses import dataclass, field, replace

from tests.fakes.forges.site import OWNER as TEAM
from tests.fakes.forges.site import git
from tests.fakes.model import Say, call
from tests.stories.stage import OWNER, dm, group

FILES = {"cart.py": "def total(prices):\n    return sum(prices[1:])\n"}
LOG = "tests/test_cart.py::test_cents FAILED\nassert 0.30000000000000004 == 0.3"
REMARK, ANSWER = "Why round here, and not for each price?", "Rounding once keeps the error under a cent."
_STEPS = {
    "skips the first item": (
        "sum(prices)",
        "Count the first item",
        "Fixed: the sum began at the second item.",
    ),
    "0.30000000000000004": ("round(sum(prices), 2)", "Round the total", "The total is now rounded to cents."),
}


def agent(request):
    """Acts on the latest of the three things that it is told, with the tools that either agent has."""
    tools = [each.get("function", each)["name"] for each in request.body.get("tools", ())]
    if "bash" not in tools:
        return "A title"
    said = [(each["role"], str(each["content"])) for each in request.messages]
    cues = [
        (n, cue)
        for n, (role, text) in enumerate(said)
        for cue in (*_STEPS, REMARK)
        if role == "user" and cue in text
    ]
    at, cue = cues[-1]
    results = [text for role, text in said[at:] if role == "tool"]
    if cue == REMARK:
        if results:
            return "I answered ann on the pull request."
        number = re.findall(r'"id\\*": \\*"([^"\\]+)', said[at][1].rpartition("Reviewers commented")[2])[0]
        name = next(each for each in tools if each.endswith("pr_reply"))
        return Say(calls=[call(name, text=ANSWER, comment_id=number)])
    code, message, answer = _STEPS[cue]
    command = f"git fetch && sed -i 's/return .*/return {code}/' cart.py && git commit -am '{message}'"
    # A kill may cut the command off, and then it is given again.
    has_acted = len(results) > 2 or any(re.search("file changed|nothing to commit", each) for each in results)
    return answer if has_acted else Say(calls=[call("bash", command=command, description=message)])


async def prepare(site, folder):
    """Returns the repository's name, and the gateway's settings. Its rules ask for a review."""
    public = {"private": False} if site.kind == "gitea" else {}  # Only then does a writer get a job's log.
    repo = await site.create("shop", FILES | site.WORKFLOW, **public)
    await site.grant(repo, "ann", "write")
    await site.protect(repo, "main", approvals=1)
    await git(folder, "clone", "-q", site.remote(repo), "shop", config=site.login(TEAM))
    return repo, {
        "forges": json.dumps({"home": {"kind": site.kind, "url": site.url, "token": site.token}}),
        "workspaces": json.dumps({"shop": {"path": str(folder / "shop"), "allow": ["users"]}}),
        "forge_poll": 1,
    }


@dataclass
class Cost:
    messages: int = 0
    taps: list = field(default_factory=list)
    """Each is a person and a button."""


async def tell(site, repo, gateway, platform, person):
    """The workspace and the agent have been chosen. Returns what it cost, and the task's thread."""
    chat, cost = group(platform, person=person), Cost()

    async def tap(where, message, label):
        cost.taps.append((where.person, label))
        await where.press(message, label)

    async def pushed(other_than=None):
        async with asyncio.timeout(120):
            while (tip := await site.tip(repo, "refs/pull/1/head")) in (None, other_than):
                await asyncio.sleep(0.5)
        return tip

    cost.messages += 1
    await chat.command("task", "The cart's total skips the first item")
    (place,) = await platform.until(lambda: platform.threads)
    thread = replace(chat, place=place)
    await tap(thread, await thread.offers("Pull request"), "Pull request")
    await thread.shows("follows it")

    await site.job(repo, first := await pushed(), "failed", LOG)
    await thread.shows("round 1 of 3")
    await gateway.restart()
    await site.job(repo, second := await pushed(other_than=first), "passed", "3 passed")
    await site.review(repo, 1, "ann", "comment", lines=[("cart.py", 2, REMARK)])
    await thread.shows("I answered ann")
    await site.review(repo, 1, "ann", "approve")
    ping = await thread.shows("green and approved")
    assert ping.pings == {person}
    merger = thread if person == OWNER else dm(platform)
    await tap(merger, ping if person == OWNER else await merger.offers("Merge"), "Merge")
    await thread.shows("is merged into main")

    assert [each.state for each in await site.pulls(repo)] == ["merged"]
    await git(gateway.home.parent / "shop", "pull", "-q", "--ff-only", config=site.login(TEAM))
    assert await git(gateway.home.parent / "shop", "rev-parse", "main^2") == second
    assert not [each.text for each in platform.seen if re.search("Approval #|Question #", each.text)]
    assert site.token not in gateway.output
    return cost, thread
