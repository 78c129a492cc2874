"""What one person alone sees: modals, ephemeral messages and their direct messages."""

import asyncio
from contextlib import suppress

from adapters.contract import Gone, Outgoing, Place, PlatformError
from adapters.recent import Recent
from adapters.slack import blocks
from adapters.slack.api import Json, SlackApi
from adapters.slack.threads import place_of

_EPHEMERAL = "ephemeral:"
_MODAL_SECONDS = 2.5
"""The press has to be acknowledged within three."""


def handle_of(trigger: str, user: str) -> str:
    return f"{trigger}:{user}"


def person_behind(handle: str) -> str:
    return handle.rpartition(":")[2]


def is_ephemeral(message_id: str) -> bool:
    return message_id.startswith(_EPHEMERAL)


class SlackInteractions:
    def __init__(self, api: SlackApi) -> None:
        self._api = api
        self._dms: Recent[Place] = Recent(256)
        self._response_urls: Recent[str] = Recent(256)
        """An ephemeral message can be changed only through the address that a press on it brings."""

    def press_of(self, payload: Json) -> Json:
        """Returns all that is needed of a press, in a form that a modal can carry."""
        action, container = payload["actions"][0], payload["container"]
        message = container["message_ts"]
        if container.get("is_ephemeral"):
            message = _EPHEMERAL + message
            self._response_urls[message] = payload["response_url"]
        return {
            "trigger": payload["trigger_id"],
            "user": payload["user"]["id"],
            "channel": container["channel_id"],
            "thread": blocks.thread_of(action),
            "message": message,
            "button": action["value"],
        }

    async def ask_for_text(self, action: Json, press: Json) -> bool:
        """Opens a modal for a button's text, and returns whether it opened.

        Without one, the gateway asks in the chat.
        """
        view = blocks.modal(action, press)
        with suppress(PlatformError, TimeoutError):
            async with asyncio.timeout(_MODAL_SECONDS):
                await self._api.call("views.open", trigger_id=press["trigger"], view=view)
            return True
        return False

    async def dm(self, user: str) -> Place:
        if user not in self._dms:
            self._dms[user] = place_of(
                (await self._api.call("conversations.open", users=user))["channel"]["id"]
            )
        return self._dms[user]

    async def whisper(self, place: Place, user: str, message: Outgoing) -> str:
        where = {"channel": place.chat, "thread_ts": place.thread, "user": user}
        content = blocks.inert_content(message, place.thread, self._api.me.url)
        sent = await self._api.call("chat.postEphemeral", **where, **content)
        return _EPHEMERAL + str(sent["message_ts"])

    async def change(self, message_id: str, change: Json) -> None:
        if url := self._response_urls.get(message_id):
            async with self._api.transfer("POST", url, json=change) as response:
                if response.ok:
                    return
        raise Gone("the message was shown to one person, and can't be changed any more")
