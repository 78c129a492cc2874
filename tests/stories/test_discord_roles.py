"""A role's loss, through the whole gateway and the real discord.py."""

from tests.fakes.platform import PEOPLE
from tests.stories.stage import dm, group

MEMBER = PEOPLE["stranger"]


async def test_private_access_ends_with_the_role(start, discord):
    discord.roles[MEMBER] = [789]
    gateway = await start(discord, users="discord:role:789")
    channel, private = group(discord, person=MEMBER), dm(discord, MEMBER)
    await channel.mention("in the server")
    await channel.shows("in the server")
    for roles, text, answer in (([789], "with it", "with it"), ([], "without it", "This bot is private")):
        await gateway.terminate()
        discord.roles[MEMBER] = roles
        await gateway.start()
        await private.say(text)
        await private.shows(answer)
