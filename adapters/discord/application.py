"""Reads the bot's settings in the developer portal, and lists what it needs from a server."""

from dataclasses import dataclass

import discord

from adapters.discord.rest import Rest

PERMISSIONS = {
    "view_channel": "View Channel",
    "send_messages": "Send Messages",
    "send_messages_in_threads": "Send Messages in Threads",
    "create_public_threads": "Create Public Threads",
    "read_message_history": "Read Message History",
    "attach_files": "Attach Files",
}
"""The keys are discord.py's names, and the values are those that people see."""

PORTAL = "https://discord.com/developers/applications"
NEW_TOKEN = f"Open {PORTAL}, choose the application, then Bot > Reset Token, and set SIDEGATE_DISCORD_TOKEN"
NO_CONTENT = (
    "The Message Content intent is off, so in servers the bot can read only mentions and slash commands"
)


@dataclass(frozen=True, slots=True)
class Application:
    id: str
    bot: str
    """This is the bot's user id, which may differ from the application's."""
    bot_name: str
    reads_content: bool
    has_endpoint: bool
    """Discord sends commands and presses to a URL, and not down the gateway."""

    @property
    def invite_link(self) -> str:
        permissions = discord.Permissions(**dict.fromkeys(PERMISSIONS, True))
        return discord.utils.oauth_url(self.id, permissions=permissions)

    @property
    def content_fix(self) -> str:
        return f"Switch on Message Content Intent at {PORTAL}/{self.id}/bot, then restart Sidegate"


async def sign_in(rest: Rest) -> Application:
    user = await rest.login()
    found = await rest.call("GET", "/oauth2/applications/@me")
    flags = discord.ApplicationFlags()
    flags.value = found.get("flags", 0)
    return Application(
        id=found["id"],
        bot=user["id"],
        bot_name=user["username"],
        reads_content=flags.gateway_message_content or flags.gateway_message_content_limited,
        has_endpoint=bool(found.get("interactions_endpoint_url")),
    )
