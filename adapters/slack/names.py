"""Looks up who people are, and replaces Slack's markup with what readers see."""

import asyncio
import re
from contextlib import suppress

from adapters.contract import PlatformError, Sender
from adapters.recent import Recent
from adapters.slack.api import Json, SlackApi

_MARKUP = re.compile(r"<([^<>|]+)(?:\|([^<>]*))?>|&(amp|lt|gt);")
_ESCAPED = {"amp": "&", "lt": "<", "gt": ">"}
_LOOKUPS = 10
"""At most this many names of one text are asked of Slack."""
_LOOKUP_SECONDS = 2.0


class SlackNames:
    def __init__(self, api: SlackApi) -> None:
        self._api = api
        self._people: Recent[Sender] = Recent(1024)
        self._channels: Recent[str] = Recent(1024)

    async def person(self, user: str) -> Sender:
        if user not in self._people and (
            found := await self._ask("users.info", user=user, include_locale=True)
        ):
            about = found["user"]
            name = about["profile"].get("display_name") or about.get("real_name") or about["name"]
            self._people[user] = Sender(user, name, about.get("locale", ""))
        return self._people.get(user) or Sender(user, user)

    async def readable(self, text: str) -> str:
        nameless = {each[1]: None for each in _MARKUP.finditer(text) if each[0][1] in "@#" and not each[2]}
        targets = list(nameless)[:_LOOKUPS]
        names = dict(zip(targets, await asyncio.gather(*map(self._name, targets)), strict=True))
        return _shown(text, names)

    async def _name(self, target: str) -> str:
        key = target[1:]
        if target[0] == "@":
            return (await self.person(key)).name
        if key not in self._channels and (found := await self._ask("conversations.info", channel=key)):
            self._channels[key] = found["channel"].get("name", key)
        return self._channels.get(key, key)

    async def _ask(self, method: str, **arguments: object) -> Json:
        """Makes a look-up, and gives up soon.

        A name isn't worth delaying a message for long, or losing it.
        """
        with suppress(PlatformError, TimeoutError):
            async with asyncio.timeout(_LOOKUP_SECONDS):
                return await self._api.call(method, **arguments)
        return {}


def _shown(text: str, names: dict[str, str]) -> str:
    def replacement(found: re.Match[str]) -> str:
        if found[3]:
            return _ESCAPED[found[3]]
        target, label = _shown(found[1], {}), _shown(found[2] or "", {})
        if target[0] in "@#":
            return target[0] + (label or names.get(target, target[1:]))
        if target[0] == "!":  # This is @here and its like, a user group or a date.
            return label or f"@{target[1:]}"
        # Slack makes a link of whatever looks like one, such as `setup.py`, and keeps the words as its label.
        typed = re.fullmatch(rf"(?:https?://|mailto:|tel:)?{re.escape(label)}", target)
        return label if typed else f"[{label}]({target})" if label else target

    return _MARKUP.sub(replacement, text)
