"""Only an owner says what a workspace's new tasks run and get."""

import pytest

from tests.gateway.people.access import cases, check
from tests.rig import OWNER

OWNERS_ONLY = "Only an owner"
COMMANDS = [
    ("/workspace setup make deps", "group", "make deps", OWNERS_ONLY, OWNERS_ONLY),
    ("/workspace copy .env", "group", "these ignored files: .env", OWNERS_ONLY, OWNERS_ONLY),
    ("/workspace copy ../.env", "group", "inside the workspace", OWNERS_ONLY, OWNERS_ONLY),
    ("/workspace setup make", "private", "for a named workspace", OWNERS_ONLY, OWNERS_ONLY),
]
ROUTES = set()


@pytest.mark.parametrize(("typed", "where", "person", "outcome"), cases(COMMANDS))
async def test_a_command(rig, tmp_path, typed, where, person, outcome):
    (project := tmp_path / "project").mkdir()
    await rig.start(workspaces={"project": {"path": project, "allow": ["users"]}})
    await rig.ask("/workspace project", OWNER, rig.chat.group())
    place = rig.chat.group() if where == "group" else rig.chat.dm(person)
    await check(rig, place, outcome, rig.ask(typed, person, place), (OWNERS_ONLY,))
