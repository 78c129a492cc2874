"""Implements the adapter contract for Slack."""

from contextlib import suppress
from pathlib import Path

from adapters.contract import (
    Attachment,
    Capabilities,
    Forbidden,
    Gone,
    Host,
    Outgoing,
    Part,
    Place,
    PlatformError,
    Pressed,
    Rate,
    Rejected,
)
from adapters.recent import Recent
from adapters.slack import blocks, files, format, members
from adapters.slack.api import NAME, SlackApi
from adapters.slack.connection import SlackConnection
from adapters.slack.events import SlackEvents
from adapters.slack.interactions import SlackInteractions, is_ephemeral, person_behind
from adapters.slack.names import SlackNames
from adapters.slack.threads import SlackThreads, place_of

_CHAT_RATES = (Rate(10, 10), Rate(50, 60))
"""Slack allows a message a second in short bursts, and 50 edits a minute."""


class SlackAdapter:
    name = NAME
    capabilities = Capabilities(
        command_prefix="!",
        upload_limit=50 * 2**20,
        download_limit=100 * 2**20,
        private_rates=_CHAT_RATES,
        shared_rates=_CHAT_RATES,
        overall_rates=(Rate(300, 60),),
    )

    def __init__(self, api: SlackApi) -> None:
        self._api = api
        self._names = SlackNames(api)
        self._interactions = SlackInteractions(api)
        self._typing: Recent[bool] = Recent(256)

    async def run(self, host: Host) -> None:
        self._threads = SlackThreads(self._api, self._names, host)
        events = SlackEvents(self._api, self._names, self._threads, self._interactions)
        async with self._api:
            await SlackConnection(host, self._api, events, self._interactions).run()

    def split(self, markdown: str) -> list[Part]:
        return format.split(markdown)

    async def send(self, place: Place, message: Outgoing) -> str:
        if message.interaction and message.personal and not place.private:
            user = person_behind(message.interaction)
            if not message.file:
                with suppress(Forbidden):  # The slash command works also in channels that the bot isn't in.
                    return await self._interactions.whisper(place, user, message)
            dm = await self.open_dm(user)
            return f"{dm.chat}/{await self._post(dm, message)}"
        sent = await self._post(place, message)
        self._typing.pop(place.key, False)
        if message.wants_reply and place.thread:
            await self._threads.note_prompt(place, sent, message)
        return sent

    async def edit(self, place: Place, message_id: str, message: Outgoing) -> None:
        if message_id.startswith(files.UNSHARED):
            raise Gone("Slack never said which message holds the file")
        channel, own_id = _locate(place, message_id)
        thread = place.thread if channel == place.chat else ""
        content = blocks.inert_content(message, thread, self._api.me.url)
        if message.or_anew and content["blocks"] != blocks.content(message, thread)["blocks"]:
            raise Rejected("Slack can't keep an edit's links from being previewed")
        if is_ephemeral(message_id):
            return await self._interactions.change(message_id, content | {"replace_original": True})
        await self._api.call("chat.update", channel=channel, ts=own_id, **content)
        self._threads.changed(channel, own_id)
        if self._typing.pop(place.key, False):  # A new message ends the sign, but an edit doesn't.
            with suppress(PlatformError):
                await self._api.set_status(place.chat, place.thread, "")

    async def delete(self, place: Place, message_id: str) -> None:
        channel, own_id = _locate(place, message_id)
        with suppress(Gone):
            if is_ephemeral(message_id):
                await self._interactions.change(message_id, {"delete_original": True})
            elif message_id.startswith(files.UNSHARED):
                await self._api.call("files.delete", file=message_id.removeprefix(files.UNSHARED))
            else:
                await self._api.call("chat.delete", channel=channel, ts=own_id)

    async def preview(self, place: Place, draft: int, body: Part | None) -> None:
        """Shows that the bot is typing, which only a thread can.

        It reads as the bot's name and then this status.
        """
        if place.thread:
            self._typing[place.key] = True
            await self._api.set_status(place.chat, place.thread, "…")

    async def toast(self, press: Pressed, text: str) -> None:
        if text.strip():
            await self._interactions.whisper(press.place, press.sender.id, Outgoing(body=format.plain(text)))

    async def download(self, attachment: Attachment, target: Path, limit: int) -> None:
        await files.download(self._api, attachment.id, target, limit)

    async def open_thread(self, place: Place, title: str, key: str, message_id: str = "") -> Place:
        return await self._threads.open(place, title, message_id)

    async def close_thread(self, place: Place) -> None:
        """Does nothing, since Slack's threads can't be closed."""

    async def open_dm(self, user: str) -> Place:
        return await self._interactions.dm(user)

    async def is_member(self, place: Place, user: str) -> bool:
        if place.private:
            return (await self.open_dm(user)).chat == place.chat
        return await members.is_in(self._api, place.chat, user)

    async def roles(self, server: str, user: str) -> tuple[str, ...]:
        return ()

    def link(self, place: Place, message_id: str = "") -> str | None:
        if not self._api.me.url:
            return None
        address = f"{self._api.me.url}archives/{place.chat}"
        if moment := (message_id if message_id[:1].isdecimal() else place.thread):
            address += f"/p{moment.replace('.', '')}"
        return f"{address}?thread_ts={place.thread}&cid={place.chat}" if place.thread else address

    async def _post(self, place: Place, message: Outgoing) -> str:
        if message.file:
            caption = blocks.inert_content(message, place.thread, self._api.me.url)["blocks"]
            return await files.upload(self._api, message.file, place.chat, place.thread, caption)
        # An answer to a reply shows in its thread and in the chat, which so has the whole conversation.
        replies = "" if place.thread else self._threads.of_answer(place, message)
        sent = await self._api.call(
            "chat.postMessage",
            channel=place.chat,
            thread_ts=place.thread or replies,
            reply_broadcast=bool(replies),
            **blocks.NO_PREVIEWS,
            **blocks.content(message, place.thread),
        )
        if place.thread and not sent["message"].get("thread_ts"):
            with suppress(PlatformError):  # Slack puts a message for a deleted thread into the chat.
                await self.delete(place_of(place.chat), sent["ts"])
            raise Gone("the thread is gone")
        return str(sent["ts"])


def _locate(place: Place, message_id: str) -> tuple[str, str]:
    """Returns a message's channel and own id.

    One that went to its person's direct messages instead has that channel in its id.
    """
    channel, _, own_id = message_id.rpartition("/")
    return channel or place.chat, own_id
