"""Real OpenCode takes a task to its merge on real Gitea, past a kill. It needs GITEA_DIR too."""

import json
import os

import pytest

from tests.agents.real.test_real_agents import AGENTS, LenientModel, variables
from tests.fakes.model import FakeModel
from tests.fakes.telegram import FakeTelegram
from tests.fakes.web import FakeWeb
from tests.gitea import story
from tests.gitea.conftest import gitea_url, site
from tests.stories.stage import OWNER, USER, Gateway, group

__all__ = ["gitea_url", "site"]

pytestmark = [
    pytest.mark.skipif(
        not (AGENTS and os.environ.get("GITEA_DIR")), reason="REAL_AGENTS or GITEA_DIR is not set"
    ),
    pytest.mark.timeout(900),
]


@pytest.mark.parametrize("person", [OWNER, USER])
async def test_one_message_two_taps_and_no_approval(site, tmp_path, person):
    repo, settings = await story.prepare(site, tmp_path)
    async with (
        LenientModel(story.agent, key="made-up-key-of-the-agent") as theirs,
        FakeModel() as ours,
        FakeWeb() as web,
        FakeTelegram() as telegram,
    ):
        entry = {
            "env": variables("opencode", theirs),
            "allow": ["users"],
            "hosts": [theirs.url.split("/")[2]],
        }
        agents, chat = json.dumps({"opencode": entry}), group(telegram, person=person)
        async with Gateway(tmp_path, ours, web, [telegram], agents=agents, **settings) as gateway:
            gateway.env["PATH"] = f"{AGENTS}/bin:{AGENTS}/node_modules/.bin:{os.defpath}"
            await gateway.start()
            await chat.command("workspace", "shop")
            await chat.shows("is now shop")
            await chat.command("agent", "opencode")
            await chat.shows("New conversation")
            cost, _ = await story.tell(site, repo, gateway, telegram, person)
            assert await gateway.terminate() == 0
    assert cost == story.Cost(1, [(person, "Pull request"), (OWNER, "Merge")])
    (reply,) = await site.api("GET", f"/repos/{repo}/issues/1/comments")
    assert story.ANSWER in reply["body"]
    assert ours.requests == [] and site.token not in str([each.body for each in theirs.requests])
    assert "Traceback" not in gateway.output
