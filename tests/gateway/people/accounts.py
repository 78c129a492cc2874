"""Codes, links and roles, as people use them."""

import re
from dataclasses import replace

from tests.fakes.memory import sender
from tests.rig import OWNER


def code_in(message):
    return re.search(r"`/(?:link|start) (\w+)`", message.text)[1]


async def link(rig, on_chat=OWNER, on_guild=OWNER):
    code = code_in(await rig.reply("/link", on_chat))
    return await rig.reply(f"/link {code}", on_guild, rig.guild.dm(on_guild))


def with_roles(person, *roles, server=""):
    """Options for `Rig.ask`."""
    return {"sender": replace(sender(person), roles=roles, server=server)}
