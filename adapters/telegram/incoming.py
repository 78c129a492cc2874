"""Turns Telegram's updates into the contract's events."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from aiogram.types import CallbackQuery, MessageGenerationStopped, Update, User
from pydantic import ValidationError

from adapters.contract import Host, Inbound, Invoked, Pressed, Said, Sender
from adapters.telegram.ids import TelegramIds
from adapters.telegram.messages import SENT_TOGETHER_SECONDS, MessageReader, sender_of
from adapters.telegram.payloads import Json

log = logging.getLogger(__name__)


class UpdateReceiver:
    """Hands updates to the host, however they arrived, and keeps it told whether they are arriving."""

    def __init__(self, host: Host, me: User, ids: TelegramIds) -> None:
        self._host, self._me, self._ids = host, me, ids
        self._reader = MessageReader(me, ids)
        self._flowing = False

    def connected(self) -> None:
        if not self._flowing:
            self._flowing = True
            self._host.connected(f"https://t.me/{self._me.username}?start=")

    def disconnected(self, cause: str) -> None:
        self._flowing = False
        self._host.disconnected(cause)

    async def take(self, batch: Sequence[Json]) -> None:
        """Hands the updates' events to the host, and returns once they may be acknowledged."""
        updates = [update for raw in batch if (update := _parsed(raw))]
        for message in (update.message for update in updates if update.message):
            if message.migrate_to_chat_id:
                await self._ids.moved(message.chat.id, message.migrate_to_chat_id)
            elif message.migrate_from_chat_id:
                await self._ids.moved(message.migrate_from_chat_id, message.chat.id)
        if events := [event for update in updates if (event := self._event(update))]:
            await self._host.accept(_with_comments_marked(events))

    def _event(self, update: Update) -> Inbound | None:
        if update.message:
            return self._reader.said(update.message)
        if update.edited_message:
            return self._reader.edited(update.edited_message)
        if update.callback_query:
            return self._pressed(update.callback_query)
        if update.stopped_message_generation:
            return self._stopped(update.stopped_message_generation, update.update_id)
        return None

    def _pressed(self, query: CallbackQuery) -> Pressed | None:
        if not (message := query.message):
            return None
        markup = (message.model_extra or {}).get("body", {}).get("reply_markup", {})
        shown = [each.get("callback_data") for row in markup.get("inline_keyboard", ()) for each in row]
        return Pressed(
            key=f"{self._me.id}:press:{query.id}",
            place=self._ids.place_of(message),
            sender=sender_of(query.from_user),
            button=query.data or "",
            message=self._ids.sent_id(message.chat.id, message.message_id),
            is_on_message=query.data in shown,
            interaction=query.id,
        )

    def _stopped(self, stop: MessageGenerationStopped, update_id: int) -> Invoked:
        return Invoked(
            key=f"{self._me.id}:stop:{stop.chat.id}:{stop.draft_id}:{update_id}",
            place=self._ids.place(stop.chat, stop.message_thread_id),
            sender=Sender(str(stop.chat.id), stop.chat.full_name),  # A private chat has its person's id.
            command="stop",
        )


def _with_comments_marked(events: list[Inbound]) -> list[Inbound]:
    """Marks each comment that forwards follow as `may_continue`.

    Clients send a person's comment as an ordinary message, just ahead of the forwards that it is about.
    """
    marked = list(events)
    latest: dict[tuple[str, str], tuple[int, Said]] = {}
    for position, event in enumerate(events):
        if not isinstance(event, Said) or event.edited:
            continue
        writer = event.place.key, event.sender.id
        if not event.forwards:
            latest[writer] = position, event
        elif writer in latest:
            before, comment = latest.pop(writer)
            if event.sent_at - comment.sent_at <= SENT_TOGETHER_SECONDS:
                marked[before] = replace(comment, may_continue=True)
    return marked


def _parsed(raw: Json) -> Update | None:
    """Parses an update. A message gets through even if aiogram can't parse the one that it replies to."""
    if update := _validated(raw):
        return update
    for kind in ("message", "edited_message"):
        if isinstance(message := raw.get(kind), dict) and message.pop("reply_to_message", None):
            message.get("body", {}).setdefault("external_reply", None)  # It is then reported as left out.
            return _validated(raw)
    return None


def _validated(raw: Json) -> Update | None:
    try:
        return Update.model_validate(raw)
    except ValidationError as error:
        field = ".".join(map(str, error.errors()[0]["loc"]))  # The error's own text would quote the message.
        log.warning("Can't read %s of Telegram's update %s", field, raw.get("update_id"))
        return None
