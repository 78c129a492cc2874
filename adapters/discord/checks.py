"""Checks a bot for `sidegate doctor` and `sidegate setup`, without connecting to Discord's gateway."""

from collections.abc import Iterator

import discord

from adapters.contract import BadToken, PlatformError
from adapters.diagnosis import Finding
from adapters.discord.application import NEW_TOKEN, NO_CONTENT, PERMISSIONS, PORTAL, Application, sign_in
from adapters.discord.rest import Json, Rest


async def check(token: str, *, api_url: str | None = None, proxy: str | None = None) -> list[Finding]:
    """Checks the token, the application and its servers.

    The first finding is the token's, and the only one if it failed.
    """
    async with Rest(token, api_url, proxy) as rest:
        try:
            application = await sign_in(rest)
            servers = await rest.call("GET", "/users/@me/guilds")
        except BadToken:
            return [Finding("Discord token", "failed", f"Discord at {rest.address} rejected it", NEW_TOKEN)]
        except PlatformError as error:
            fix = "Check the network, SIDEGATE_PROXY and SIDEGATE_DISCORD_API_URL, then try again"
            return [Finding("Discord token", "failed", f"Not checked: {error}", fix)]
    return [
        Finding("Discord token", "ok", f"The bot is {application.bot_name}, at {rest.address}"),
        *_portal(application),
        *(_server(application, server) for server in servers),
        _invitation(application, servers),
    ]


def _portal(application: Application) -> Iterator[Finding]:
    if application.reads_content:
        yield Finding("Discord intent", "ok", "Message Content is on")
    else:
        yield Finding("Discord intent", "warning", NO_CONTENT, application.content_fix)
    if application.has_endpoint:
        detail = "An Interactions Endpoint URL is set, so slash commands and buttons never reach Sidegate"
        fix = f"Clear it at {PORTAL}/{application.id}/information"
        yield Finding("Discord commands", "failed", detail, fix)


def _server(application: Application, server: Json) -> Finding:
    subject = f"Discord server {server['name']}"
    held = discord.Permissions(int(server["permissions"]))
    missing = [label for name, label in PERMISSIONS.items() if not getattr(held, name)]
    if held.administrator or not missing:
        return Finding(subject, "ok", "The bot has the permissions it needs, unless a channel overrides them")
    fix = f"Give them to its role, or invite it again: {application.invite_link}"
    return Finding(subject, "warning", f"The bot lacks {', '.join(missing)}", fix)


def _invitation(application: Application, servers: list[Json]) -> Finding:
    if servers:
        return Finding("Discord invite link", "ok", application.invite_link)
    detail = "The bot is in no server yet, so nobody can write to it"
    return Finding("Discord invite link", "warning", detail, f"Invite it: {application.invite_link}")
