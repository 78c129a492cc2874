"""The built-in agent takes a task to its merge on real Gitea, past a kill."""

import httpx
import pytest

from core.forges.kinds import connect
from core.support.clock import Clock
from tests.gitea import story
from tests.stories.conftest import discord, model, start, telegram, web
from tests.stories.stage import OWNER, USER, group, need_sandbox

__all__ = ["discord", "model", "start", "telegram", "web"]


@pytest.mark.timeout(300)
@pytest.mark.parametrize(("name", "person"), [("telegram", OWNER), ("discord", USER)])
async def test_one_message_two_taps_and_no_approval(
    site, start, model, telegram, discord, tmp_path, name, person
):
    await need_sandbox()
    platform, model.script = {"telegram": telegram, "discord": discord}[name], story.agent
    repo, settings = await story.prepare(site, tmp_path)
    gateway, chat = await start(platform, **settings), group(platform, person=person)
    await chat.command("workspace", "shop")
    await chat.shows("is now shop")

    cost, thread = await story.tell(site, repo, gateway, platform, person)
    assert cost == story.Cost(1, [(person, "Pull request"), (OWNER, "Merge")])
    async with httpx.AsyncClient(trust_env=False) as client:
        comments = await connect(site.kind, site.url, site.token, client, Clock()).comments(repo, 1)
    assert [story.ANSWER in each.text for each in comments if each.ours] == [True]
    assert site.token not in "".join(each.text for each in model.requests)
    print(*(f"{each.text} {list(each.buttons)}" for each in thread.messages), sep="\n---\n")
