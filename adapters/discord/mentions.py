"""Replaces Discord's markup for people, roles, channels, emoji, times and commands with what readers see."""

import asyncio
import re
from contextlib import suppress
from datetime import UTC, datetime

from adapters.contract import PlatformError
from adapters.discord.channels import Channels
from adapters.discord.rest import Json, Rest
from adapters.recent import Recent

_MARKUP = re.compile(
    r"""
      \\. | ```.+?``` | ``.+?`` | `[^`]+`  # Discord shows escapes and code as they were typed.
    | <@!?(?P<user>[0-9]{1,20})>
    | <@&(?P<role>[0-9]{1,20})>
    | <\#(?P<channel>[0-9]{1,20})>
    | <id:(?P<page>[a-z-]+)(?::[0-9]+)?>
    | <a?(?P<emoji>:\w+:)[0-9]+>
    | <t:(?P<time>-?[0-9]{1,13})(?::[a-zA-Z])?>
    | <(?P<command>/[\w -]{1,98}):[0-9]+>
    """,
    re.VERBOSE | re.DOTALL,
)
_LOOKUPS = 10
"""At most this many names of one text are asked of Discord."""
LOOKUP_SECONDS = 2.0


def display_name(user: Json, member: Json | None = None) -> str:
    return str((member or {}).get("nick") or user.get("global_name") or user["username"])


class Mentions:
    def __init__(self, rest: Rest, channels: Channels) -> None:
        self._rest = rest
        self._channels = channels
        self._users: Recent[str] = Recent(1024)

    async def named(self, text: str, source: Json, guild: str) -> str:
        """Replaces the markup of mentions with names.

        `source` is the message or the command's data, which has most of the names.
        """
        if "<" not in text:
            return text
        names = _names_in(source)
        missing = []
        for match in _MARKUP.finditer(text):
            kind = match.lastgroup
            if kind in ("user", "role", "channel") and (key := match[kind]) not in names:
                names[key] = self._channels.role_name(guild, key) if kind == "role" else self._cached(key)
                if not names[key] and kind != "role":
                    missing.append((kind, key))
        if missing := missing[:_LOOKUPS]:
            found = await asyncio.gather(*(self._look_up(kind, key) for kind, key in missing))
            names.update(zip((key for _, key in missing), found, strict=True))
        return _MARKUP.sub(lambda match: _shown(match, names), text)

    def _cached(self, key: str) -> str:
        return self._users.get(key) or self._channels.name(key)

    async def _look_up(self, kind: str, key: str) -> str:
        """Looks up a name, and gives up soon. It isn't worth delaying a message for long, or losing it."""
        with suppress(PlatformError, TimeoutError):
            async with asyncio.timeout(LOOKUP_SECONDS):
                if kind == "channel":
                    return (await self._channels.get(key)).name
                self._users[key] = display_name(await self._rest.call("GET", "/users/{user}", user=key))
                return self._users[key]
        return ""


def _names_in(source: Json) -> dict[str, str]:
    resolved = source.get("resolved") or {}
    names = {}
    for user in (*resolved.get("users", {}).values(), *source.get("mentions", ())):
        member = user.get("member") or resolved.get("members", {}).get(user["id"])
        names[user["id"]] = display_name(user, member)
    others = (*resolved.get("roles", {}).values(), *resolved.get("channels", {}).values())
    return names | {
        each["id"]: each.get("name") or "" for each in (*others, *source.get("mention_channels", ()))
    }


def _shown(match: re.Match[str], names: dict[str, str]) -> str:
    kind = match.lastgroup
    value = match[kind or 0]
    match kind:
        case "user" | "role":
            return f"@{names[value] or f'unknown-{kind}'}"
        case "channel":
            return f"#{names[value] or 'unknown-channel'}"
        case "page":
            return f"#{value}"
        case "command":  # The marks keep a text that starts with one from being run as that command.
            return f"`{value}`"
        case "time":
            with suppress(ValueError, OverflowError, OSError):
                return f"{datetime.fromtimestamp(int(value), UTC):%Y-%m-%d %H:%M:%S} UTC"
            return match[0]
    return value
