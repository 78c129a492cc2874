from tests.fakes.discord.people import FakeDiscord
from tests.fakes.discord.world import BOT, BOT_ROLE, GUILD, TOKEN

__all__ = ["BOT", "BOT_ROLE", "GUILD", "TOKEN", "FakeDiscord"]
