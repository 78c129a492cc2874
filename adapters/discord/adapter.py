"""Implements the adapter contract for Discord."""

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
)
from adapters.discord import format, history, payloads
from adapters.discord.channels import NAME, Channels, channel_of, locate
from adapters.discord.connection import DiscordConnection
from adapters.discord.errors import Archived, CannotReply, Denied
from adapters.discord.events import Translator
from adapters.discord.files import DiscordFiles
from adapters.discord.interactions import Interactions, person_behind
from adapters.discord.members import Members
from adapters.discord.rest import Rest
from adapters.discord.threads import Threads
from adapters.recent import Recent

_MESSAGES = "/channels/{channel_id}/messages"
_MESSAGE = _MESSAGES + "/{message}"
_CHAT_RATE = Rate(15, 15)
"""Discord's 5 in 5 s counts each thread and each kind of write apart, so a chat as a whole may burst past it.

The limits themselves come with each response, and `limits` holds back a write that would break one.
"""


class DiscordAdapter:
    name = NAME
    capabilities = Capabilities(
        menus=True,
        idempotent=True,
        upload_limit=20 * 2**20,
        download_limit=100 * 2**20,
        private_rates=(_CHAT_RATE,),
        shared_rates=(_CHAT_RATE,),
        overall_rates=(Rate(45, 1),),
    )

    def __init__(
        self,
        token: str,
        *,
        api_url: str | None = None,
        gateway_url: str | None = None,
        proxy: str | None = None,
    ) -> None:
        self._gateway_url = gateway_url
        self._rest = Rest(token, api_url, proxy)
        self._channels = Channels(self._rest)
        self._members = Members(self._rest, self._channels)
        self._files = DiscordFiles(self._rest)
        self._translator = Translator(self._rest, self._channels, self._files)
        self._interactions = Interactions(self._rest)
        self._dms: Recent[Place] = Recent(256)

    async def run(self, host: Host) -> None:
        self._threads = Threads(self._rest, self._channels, self._translator, host)
        await self._threads.load()
        async with self._rest as rest:
            try:
                await DiscordConnection(
                    host, rest, self._gateway_url, self._channels, self._translator, self._interactions
                ).run()
            finally:
                await self._interactions.close()

    def split(self, markdown: str) -> list[Part]:
        return format.split(markdown)

    async def send(self, place: Place, message: Outgoing) -> str:
        if message.interaction and message.personal and not place.private:
            return await self._send_personally(message)
        sent = await self._post(place, message, message.reply_to)
        self._interactions.dismiss(message.interaction)
        return sent

    async def find(self, place: Place, key: str) -> str:
        with suppress(Denied, Forbidden, Gone):
            return await history.sent_under(self._rest, channel_of(place), key)
        return ""

    async def edit(self, place: Place, message_id: str, message: Outgoing) -> None:
        body = payloads.edited(message)
        if self._interactions.is_ephemeral(message_id):
            return await self._interactions.change("PATCH", message_id, body)
        channel, own_id = locate(place, message_id)
        with self._channels.needing(place):
            try:
                await self._rest.call("PATCH", _MESSAGE, body, channel_id=channel, message=own_id)
            except Archived:  # Discord allows no edit in an archived thread, so it is reopened briefly.
                await self._archive(channel, False)
                await self._rest.call("PATCH", _MESSAGE, body, channel_id=channel, message=own_id)
                with suppress(PlatformError):
                    await self._archive(channel, True)
        return None

    async def delete(self, place: Place, message_id: str) -> None:
        channel, own_id = locate(place, message_id)
        with suppress(Gone), self._channels.needing(place):
            if self._interactions.is_ephemeral(message_id):
                await self._interactions.change("DELETE", message_id)
            else:
                await self._rest.call("DELETE", _MESSAGE, channel_id=channel, message=own_id)

    async def preview(self, place: Place, draft: int, body: Part | None) -> None:
        with self._channels.needing(place, _to_write_in(place)):
            await self._rest.call("POST", "/channels/{channel_id}/typing", channel_id=channel_of(place))

    async def toast(self, press: Pressed, text: str) -> None:
        if text.strip():
            with suppress(Gone):
                await self._interactions.whisper(press.interaction, Outgoing(body=payloads.plain(text)))

    async def download(self, attachment: Attachment, target: Path, limit: int) -> None:
        await self._files.download(attachment, target, limit)

    async def open_thread(self, place: Place, title: str, key: str, message_id: str = "") -> Place:
        return await self._threads.open(place, title, key, message_id)

    async def close_thread(self, place: Place) -> None:
        if place.thread:
            # Archiving a person's thread takes Manage Threads, which isn't worth asking servers for.
            with suppress(Gone, Forbidden):
                await self._archive(place.thread, True)

    async def open_dm(self, user: str) -> Place:
        if user not in self._dms:
            channel = await self._rest.call("POST", "/users/@me/channels", {"recipient_id": user})
            self._dms[user] = Place(NAME, channel["id"], private=True)
        return self._dms[user]

    async def is_member(self, place: Place, user: str) -> bool:
        return await self._members.can_read(place, user)

    async def roles(self, server: str, user: str) -> tuple[str, ...]:
        return await self._members.roles(server, user)

    def link(self, place: Place, message_id: str = "") -> str | None:
        return self._channels.link(place, message_id)

    async def _send_personally(self, message: Outgoing) -> str:
        with suppress(Gone):
            return await self._interactions.whisper(message.interaction, message)
        dm = await self.open_dm(person_behind(message.interaction))
        return f"{dm.chat}/{await self._post(dm, message)}"

    async def _post(self, place: Place, message: Outgoing, reply_to: str = "") -> str:
        body = payloads.posted(message)
        if reply_to.isdecimal():
            body["message_reference"] = {"message_id": reply_to, "fail_if_not_exists": False}
        try:
            with self._channels.needing(place, _to_write_in(place), *["attach_files"] * bool(message.file)):
                sent = await self._rest.call(
                    "POST", _MESSAGES, body, file=message.file, channel_id=channel_of(place)
                )
        except CannotReply:
            return await self._post(place, message)
        return str(sent["id"])

    async def _archive(self, thread: str, archived: bool) -> None:
        try:
            await self._rest.call(
                "PATCH", "/channels/{channel_id}", {"archived": archived}, channel_id=thread
            )
        except Denied:
            raise Forbidden("the thread is locked, or closed to the bot") from None


def _to_write_in(place: Place) -> str:
    return "send_messages_in_threads" if place.thread else "send_messages"
