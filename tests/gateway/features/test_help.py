"""Finding a command."""

import re

from tests import declared
from tests.gateway.inbox.asking import press
from tests.rig import OWNER, USER


async def listed(rig, person):
    opening = await rig.reply("/help", person)
    for label in opening.buttons:
        await press(rig, person, opening, label)
    return [re.findall("(?m)^`/([a-z-]+)`", each.text) for each in rig.chat.messages(opening.place)]


async def test_help_opens_with_the_features_and_its_groups_hold_every_other_command_once(rig):
    await rig.start()
    opening, *groups = await listed(rig, OWNER)
    assert opening[:5] == ["side", "single-turn", "multi-turn", "pure-chat", "pending"]
    names = [name for page in (opening, *groups) for name in page]
    assert sorted([*names, "help", "start"]) == sorted(declared.COMMANDS)
    menu = [each.name for each in rig.chat.host.commands if each.listed]
    assert menu == [*opening, "help"] and len(menu) <= 16


async def test_a_user_is_not_shown_the_owners_commands(rig):
    await rig.start()
    names = {name for page in await listed(rig, USER) for name in page}
    assert "link" in names and not names & {"invite", "users"}
