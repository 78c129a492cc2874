"""Tells the two kinds of thread apart, since a thread is also Slack's way to reply.

One under a message of the bot's holds replies to that message, which belong to the chat itself. Any other,
and one that the bot opened, is a place of its own.
"""

from contextlib import suppress
from dataclasses import dataclass, replace

from pydantic import TypeAdapter

from adapters.contract import Forbidden, Gone, Host, Outgoing, Place, Quote, Rejected
from adapters.recent import Recent
from adapters.slack import blocks, content, files, format
from adapters.slack.api import NAME, Json, SlackApi
from adapters.slack.names import SlackNames


@dataclass(frozen=True, slots=True)
class ThreadRoot:
    """The message that a thread hangs from."""

    quote: Quote | None
    takes_replies: bool
    label: str = ""


@dataclass(frozen=True, slots=True)
class _Prompt:
    """It is stored, or words that were meant for research could reach a task after a restart."""

    quote: Quote
    asked: str
    reply: str = ""


_PROMPT = TypeAdapter(_Prompt)
PROMPT_SECONDS = 3600
"""A prompt that was left unanswered must not turn another day's message into a command, such as `/run`."""


def place_of(channel: str, thread: str = "") -> Place:
    """Returns a channel's place.

    Only a direct message's id starts with D. That of a group of people starts with C or G.
    """
    return Place(NAME, channel, thread, private=channel.startswith("D"))


class SlackThreads:
    def __init__(self, api: SlackApi, names: SlackNames, host: Host) -> None:
        self._api = api
        self._names = names
        self._host = host
        self._roots: Recent[ThreadRoot] = Recent(1024)
        self._replies: Recent[ThreadRoot] = Recent(1024)

    async def root(self, channel: str, thread: str, author: str = "") -> ThreadRoot:
        """Returns what a thread hangs from.

        `author` is whose the message was, by the word of a reply to it.
        """
        key = f"{channel}/{thread}"
        if key not in self._roots:
            self._roots[key] = await self._read_root(channel, thread, author)
        return self._roots[key]

    def changed(self, channel: str, message_id: str) -> None:
        self._roots.pop(f"{channel}/{message_id}", None)

    def note_reply(self, channel: str, message_id: str, root: ThreadRoot) -> None:
        self._replies[f"{channel}/{message_id}"] = root

    def of_answer(self, place: Place, message: Outgoing) -> str:
        """Returns the thread of the reply that this answers, unless replies to this must go elsewhere."""
        root = self._replies.get(f"{place.chat}/{message.reply_to}")
        fits = root and message.label == root.label and not message.wants_reply
        return root.quote.message if root and root.quote and fits else ""

    async def note_prompt(self, place: Place, message_id: str, message: Outgoing) -> None:
        """Remembers a prompt in a thread.

        Threads don't nest, so the next message of the person who was asked counts as their reply.
        """
        quote = Quote(message_id, self._api.me.name, format.unpacked(message.body)[1], ours=True)
        await self._keep(place, _Prompt(quote, message.mention.id if message.mention else ""))

    async def take_prompt(self, place: Place, user: str, message_id: str) -> Quote | None:
        """Returns the prompt that a message in a thread answers, if any.

        The same message gets the same prompt again, since a crash may have it delivered twice.
        """
        if not (place.thread and (stored := await self._host.recall(f"prompt:{place.key}"))):
            return None
        prompt = _PROMPT.validate_json(stored)
        in_time = 0 < float(message_id) - float(prompt.quote.message) <= PROMPT_SECONDS
        if not prompt.reply and prompt.asked in ("", user) and in_time:
            await self._keep(place, prompt := replace(prompt, reply=message_id))
        return prompt.quote if prompt.reply == message_id else None

    async def _keep(self, place: Place, prompt: _Prompt) -> None:
        await self._host.remember(f"prompt:{place.key}", _PROMPT.dump_json(prompt).decode())

    async def open(self, place: Place, title: str, message_id: str) -> Place:
        """Opens a thread.

        One on a message exists from its first reply, so only one without a message needs a write.
        """
        if message_id and not place.thread:
            message = await self._fetch(place.chat, message_id)
            if content.is_from_person(message) and not content.thread_of(message):
                return place_of(place.chat, message_id)
        posted = await self._api.call(
            "chat.postMessage", channel=place.chat, **blocks.NO_PREVIEWS, **blocks.thread_title(title)
        )
        self._roots[f"{place.chat}/{posted['ts']}"] = ThreadRoot(None, takes_replies=False)
        return place_of(place.chat, posted["ts"])

    async def _read_root(self, channel: str, thread: str, author: str) -> ThreadRoot:
        me, message = self._api.me, await self._fetch(channel, thread)
        if not message:  # Its id still says where a reply belongs.
            ours = author == me.user and place_of(channel, thread) not in await self._host.last_seen()
            return ThreadRoot(Quote(thread, me.name, "", ours=True) if ours else None, takes_replies=ours)
        ours = message.get("user") == me.user or message.get("bot_id") == me.bot
        if ours and content.block(message, blocks.THREAD_TITLE):
            return ThreadRoot(None, takes_replies=False)
        name = me.name if ours else message.get("username") or message.get("bot_profile", {}).get("name")
        name = name or (await self._names.person(message.get("user", ""))).name
        words = content.shown_words(message).removeprefix(f"<@{me.user}>").strip()
        attached = content.files(await files.described(self._api, message))
        quote = Quote(thread, name, await self._names.readable(words), ours, attached)
        return ThreadRoot(quote, takes_replies=ours, label=content.block(message, blocks.LABEL))

    async def _fetch(self, channel: str, message_id: str) -> Json:
        """Fetches a message, or returns an empty payload if it is gone or the bot may not read it."""
        with suppress(Gone, Forbidden, Rejected):
            found = await self._api.call("conversations.replies", channel=channel, ts=message_id, limit=1)
            for message in found["messages"]:
                if message["ts"] == message_id and message.get("subtype") != "tombstone":
                    return dict(message)
        return {}
