"""A task in a workspace that is a subfolder of a repository."""

import pytest

from tests.core.engine.driving import need_sandbox
from tests.gateway.features.looking import screen
from tests.gateway.tasks.doing import doing
from tests.rig import OWNER, USER
from tests.stories.test_long_job import git


@pytest.mark.parametrize("person", [OWNER, USER])
async def test_it_shares_the_folder_and_its_commits_arrive(rig, shop, person):
    await need_sandbox()
    (web := shop / "web").mkdir()
    (web / "page").write_text("one")
    git(shop, "add", ".")
    git(shop, "commit", "-qm", "Page")
    rig.model.script = doing
    await rig.start(workspaces={"web": {"path": web, "allow": [f"chat:{USER}"]}})
    await rig.ask("/workspace web", person)
    await rig.ask("/settings git Ann ann@example.org", person)
    line = "echo two > page; git commit -qam Edit; git log --format=%s | xargs"
    shown = await rig.ask(f'/task do:["bash", {{"command": "{line}", "description": "Commit"}}]', person)
    assert "shares the workspace" in screen(shown) and "Edit Page" in screen(shown)
    assert ("Begin" in screen(shown)) == (person == OWNER)
    assert "is closed" in screen(await rig.ask("/close", person, reply_to=shown[0]))
    assert git(shop, "show", "--format=%s by %an", "--name-only").split() == ["Edit", "by", "Ann", "web/page"]
