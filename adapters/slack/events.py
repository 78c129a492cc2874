"""Turns Slack's messages, commands and presses into the contract's events."""

import re

from adapters.contract import Inbound, Invoked, Place, Pressed, Quote, Said, ThreadDeleted
from adapters.slack import content, files
from adapters.slack.api import Json, SlackApi
from adapters.slack.interactions import SlackInteractions, handle_of
from adapters.slack.names import SlackNames
from adapters.slack.threads import SlackThreads, place_of


def thread_deleted(place: Place) -> ThreadDeleted:
    return ThreadDeleted(key=f"deleted:{place.chat}:{place.thread}", place=place)


class SlackEvents:
    def __init__(
        self, api: SlackApi, names: SlackNames, threads: SlackThreads, interactions: SlackInteractions
    ) -> None:
        self._api = api
        self._names = names
        self._threads = threads
        self._interactions = interactions

    async def event(self, event: Json) -> list[Inbound]:
        channel, before = event["channel"], event.get("previous_message") or {}
        match event.get("subtype"):
            case "message_changed":
                message = event["message"]
                self._threads.changed(channel, message["ts"])
                # A link's preview and a new reply change a message too.
                edited = "edited" in message and message.get("text") != before.get("text")
                return await self.message(channel, message, edited=True) if edited else []
            case "message_deleted":
                self._threads.changed(channel, gone := event["deleted_ts"])
                return [thread_deleted(place_of(channel, gone))] if before.get("thread_ts") == gone else []
        return await self.message(channel, event)

    async def message(self, channel: str, message: Json, *, edited: bool = False) -> list[Inbound]:
        if not content.is_from_person(message):
            return []
        message = await files.described(self._api, message)
        own_id, thread = message["ts"], content.thread_of(message)
        root = (
            await self._threads.root(channel, thread, message.get("parent_user_id", "")) if thread else None
        )
        quote = anchor = None
        if root and root.takes_replies:
            self._threads.note_reply(channel, own_id, root)
            thread, quote = "", root.quote
        elif root:
            anchor = root.quote
        place, forwards = place_of(channel, thread), []
        for share in content.shares(message):
            shared = await self._shared(await files.described(self._api, share))
            # Forwarding the bot's message within its chat is the only way to reply to one in a thread.
            if shared.ours and share.get("is_share") and share.get("channel_id") == channel:
                quote = shared
            else:
                forwards.append(shared)
        if not (edited or quote):
            quote = await self._threads.take_prompt(place, message["user"], own_id)
        typed, mentions = re.subn(rf"<@{self._api.me.user}(?:\|[^>]*)?> ?", "", content.own_words(message))
        sent_at = message["edited"]["ts"] if edited else own_id
        said = Said(
            key=f"{channel}:{own_id}:{sent_at}" if edited else f"{channel}:{own_id}",
            place=place,
            sender=await self._names.person(message["user"]),
            offshoot=bool(thread),
            anchor=anchor,
            message=own_id,
            text=await self._names.readable(typed.strip()),
            addressed=place.private or bool(mentions or quote),
            mentions_others=bool(re.search(r"<@\w+[|>]", typed)),
            sent_at=float(sent_at),
            quote=quote,
            attachments=content.files(message),
            forwards=tuple(forwards),
            left_out=content.left_out(message),
            edited=edited,
        )
        return [said]

    async def command(self, payload: Json) -> list[Inbound]:
        """Turns the app's one slash command into Sidegate's, which its first word names."""
        user, place = payload["user_id"], place_of(payload["channel_id"])
        if place.private:  # It may have been typed to another person, where the bot can't write.
            place = await self._interactions.dm(user)
        name, *rest = (await self._names.readable(payload["text"])).split(maxsplit=1) or [""]
        invoked = Invoked(
            key=f"command:{payload['trigger_id']}",
            place=place,
            sender=await self._names.person(user),
            command=name.lstrip("/!").lower().replace("_", "-") or "help",
            argument="".join(rest).strip(),
            interaction=handle_of(payload["trigger_id"], user),
        )
        return [invoked]

    async def press(self, press: Json, text: str | None) -> list[Inbound]:
        channel, thread = press["channel"], press["thread"]
        pressed = Pressed(
            key=f"press:{press['trigger']}",
            place=place_of(channel, thread),
            sender=await self._names.person(press["user"]),
            offshoot=bool(thread),
            button=press["button"],
            message=press["message"],
            text=text,
            interaction=handle_of(press["trigger"], press["user"]),
        )
        return [pressed]

    async def _shared(self, share: Json) -> Quote:
        me = self._api.me
        ours = share.get("author_id") in (me.user, me.bot)
        words = await self._names.readable(content.shared_words(share))
        author = share.get("author_name") or share.get("author_subname", "")
        return Quote(share.get("ts", ""), author, words, ours, content.files(share))
