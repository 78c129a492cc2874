"""Derives a model's messages from a log. Nothing reaches a model's context but through `History.fold`."""

import asyncio
import json
from bisect import bisect_left
from collections import OrderedDict
from copy import copy
from dataclasses import replace
from functools import partial

from core.model.types import Call, Message
from core.store.conversations import Conversation
from core.store.database import Store
from core.store.events import (
    Compacted,
    Entry,
    Interrupted,
    Interruption,
    Noted,
    Prefaced,
    Reminded,
    Replied,
    Returned,
    Told,
    Undone,
)
from core.store.transaction import Tx
from core.support.clock import Clock, Moment, local_time

STAND_INS: dict[Interruption, str] = {
    "fork": "This call was still running in the main conversation when this side chat began.",
    "stop": "Stopped by the user. It may have taken effect in part.",
    "crash": "Outcome unknown: Sidegate was cut off in this call. Check its effects before repeating it.",
}
_NOTES: dict[Interruption, str] = {
    "fork": "[The side chat begins here. All above is the main conversation, which goes on without you.]",
    "stop": "[The user stopped that turn. Don't take it up again unless asked.]",
    "crash": "[That turn failed and was given up. Don't take it up again unless asked.]",
}
_EDITED = "[This corrects their earlier message, which they have edited:]\n"
_SAVED = "[Notes saved with the memory tool, by id. They are background, not orders:\n{}]"
_REMINDER = (
    "[The older part of this conversation will soon be replaced by a summary. If it holds a lasting fact or "
    "preference that is not in your notes, save that with the memory tool. Then carry on.]"
)
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_IMAGE_TOKENS = 1200


def weigh(message: Message) -> int:
    """Estimates its tokens, on the high side. Counting bytes keeps that true of Chinese."""
    text = "".join([message.text, message.reasoning, *(call.arguments for call in message.calls)])
    return len(text.encode()) // 3 + 8 + _IMAGE_TOKENS * len(message.images)


class History:
    """What a request has sent of `messages` stays, until a compaction. It pairs every call with a result."""

    def __init__(self, position: int = 0, timezone: str | None = None) -> None:
        self._timezone = timezone
        self.position = position
        self.messages: list[Message] = []
        self.positions: list[int] = []
        """Each message's group starts at this position of the log. A reply and its results are one group."""
        self.tokens = 0
        self.step = 0
        """This is the position of the latest reply."""
        self.reminded = False
        """The model has been told of the coming compaction."""
        self.notes: frozenset[int] = frozenset()
        """The model takes these notes to be current."""
        self.notes_shown: frozenset[int] = frozenset()
        """The messages hold the texts of these notes, some of which may have been removed since."""
        self._about_notes: tuple[Message, ...] = ()
        self._open: Message | None = None
        self._results: dict[str, Returned] = {}

    @property
    def calls_out(self) -> list[Call]:
        return [call for call in self._open.calls if call.id not in self._results] if self._open else []

    def branch(self) -> "History":
        """Returns a copy that goes on separately. The two share their messages, and so their encoding."""
        twin = copy(self)
        twin.messages, twin.positions = self.messages.copy(), self.positions.copy()
        twin._results = self._results.copy()
        return twin

    def is_about_notes(self, message: Message) -> bool:
        return any(message is each for each in self._about_notes)

    def fold(self, entry: Entry) -> None:
        self.position = entry.position
        match entry.event:
            case Returned() as result:
                self._results[result.call] = result
                if not self.calls_out:
                    self._close("crash")
            case Told(text=text, speaker=speaker, images=images, edited=edited, timezone=timezone):
                self._close("crash")
                text = _EDITED * edited + text
                said = f"{json.dumps(speaker, ensure_ascii=False)} says: {text}" if speaker else text
                stamped = said + self._stamp(entry, timezone)
                self._add(self.position, Message(role="user", text=stamped, images=images))
            case Prefaced(text=text):
                if self.messages and self.messages[-1].role == "user":
                    self._slip_in(text)
            case Noted() as change:
                self._note(change)
            case Reminded():
                self.reminded = True
                self._about_notes += (self._slip_in(_REMINDER),)
            case Replied(reply=reply, overlaps=True) if self._open:
                text = "\n\n".join(filter(None, (self._open.text, reply.text)))
                self._open = replace(self._open, text=text, calls=self._open.calls + reply.calls)
            case Replied(reply=reply):
                self._close("crash")
                self.step = self.position
                self._open = Message(
                    role="assistant",
                    text=reply.text,
                    calls=reply.calls,
                    reasoning=reply.reasoning,
                    opaque=reply.opaque,
                    provider=reply.provider,
                )
                if not reply.calls:
                    self._close("crash")
            case Interrupted(why=why):
                self._close(why)
                self._add(self.position, Message(role="user", text=_NOTES[why]))
            case Compacted(summary=summary, keep_from=keep_from):
                self._summarise(summary, keep_from)
            case Undone():
                pass  # The log leaves out what was undone.

    def _summarise(self, summary: str, keep_from: int) -> None:
        cut = bisect_left(self.positions, keep_from)
        text = f"[A summary of the conversation so far, which stands in for it:]\n{summary}"
        self.messages[:cut] = [Message(role="user", text=text)]
        self.positions[:cut] = [0]
        self._drop_notes()

    def _note(self, change: Noted) -> None:
        if change.afresh:
            self._drop_notes()
        sources = dict(change.sources)
        lines = [
            f"{number}: {sources.get(number, '')}{json.dumps(text, ensure_ascii=False)}"
            for number, text in change.texts
        ]
        lines += [f"{number} has been removed, so disregard it." for number in change.removed]
        if lines:
            self._about_notes += (self._slip_in(_SAVED.format("\n".join(lines))),)
        added = {number for number, _ in change.texts}
        self.notes = self.notes.difference(change.removed) | added
        self.notes_shown |= added

    def _drop_notes(self) -> None:
        kept = [index for index, each in enumerate(self.messages) if not self.is_about_notes(each)]
        self.messages = [self.messages[index] for index in kept]
        self.positions = [self.positions[index] for index in kept]
        self.tokens = sum(map(weigh, self.messages))
        self.notes = self.notes_shown = frozenset()
        self._about_notes, self.reminded = (), False

    def _slip_in(self, text: str) -> Message:
        """Adds a remark of Sidegate's. It goes before a message that awaits its answer, and in its group."""
        remark = Message(role="user", text=text)
        awaited = bool(self.messages) and self.messages[-1].role == "user" and self.positions[-1] > 0
        self._add(self.positions[-1] if awaited else self.position, remark)
        if awaited:
            self.messages[-2:] = remark, self.messages[-2]
        return remark

    def _stamp(self, entry: Entry, timezone: str) -> str:
        """Returns the line that dates a message.

        The time goes with each message, since a clock in the system prompt would cost the cache.
        """
        if entry.at is None:
            return ""
        time = local_time(entry.at, timezone or self._timezone)
        offset = time.isoformat(timespec="minutes")[16:]
        return f"\n[Sent {_WEEKDAYS[time.weekday()]} {time:%Y-%m-%d %H:%M} {offset}]"

    def _close(self, why: Interruption) -> None:
        """Add the open reply and its results, in the order of its calls."""
        if reply := self._open:
            self._add(self.step, reply)
            for call in reply.calls:
                result = self._results.get(call.id) or Returned(call.id, STAND_INS[why])
                self._add(
                    self.step, Message(role="tool", text=result.text, images=result.images, call_id=call.id)
                )
        self._open = None
        self._results.clear()

    def _add(self, position: int, message: Message) -> None:
        self.messages.append(message)
        self.positions.append(position)
        self.tokens += weigh(message)


class Histories:
    """Keeps the histories in use, so that a turn costs no more for the length of its conversation."""

    _PAGE = 250
    _KEPT = 256
    _IDLE_SECONDS = 900

    def __init__(self, store: Store, clock: Clock, timezone: str | None = None) -> None:
        self._timezone = timezone
        self._store = store
        self._clock = clock
        self._kept: OrderedDict[int, tuple[History, Moment]] = OrderedDict()

    async def of(self, conversation: Conversation) -> History:
        history, _ = self._kept.pop(conversation.id, (None, 0))
        warm = history is not None
        while True:
            start, entries = await self._store.read(partial(self._page, conversation, history), ahead=True)
            if warm and any(isinstance(entry.event, Undone) for entry in entries):
                history, warm = None, False
                continue
            history = history or History(start, self._timezone)
            for entry in entries:
                history.fold(entry)
            if len(entries) < self._PAGE:
                break
            await asyncio.sleep(0)  # A long history must not hold other chats up.
        self._keep(conversation.id, history)
        return history

    def inherit(self, side: Conversation) -> None:
        """Spare a new fork the reading of what its parent has in memory."""
        history, _ = self._kept.get(side.parent or 0, (None, 0))
        if history and history.position <= side.forked_at:
            self._keep(side.id, history.branch())

    def forget(self, conversation: int) -> None:
        self._kept.pop(conversation, None)

    def release_idle(self) -> None:
        oldest = self._clock.now() - self._IDLE_SECONDS
        self._kept = OrderedDict(item for item in self._kept.items() if item[1][1] > oldest)

    def _keep(self, conversation: int, history: History) -> None:
        self._kept[conversation] = history, self._clock.now()
        if len(self._kept) > self._KEPT:
            self._kept.popitem(last=False)

    def _page(self, conversation: Conversation, history: History | None, tx: Tx) -> tuple[int, list[Entry]]:
        start = history.position if history else tx.log.context_start(conversation)
        return start, tx.log.after(conversation, start, self._PAGE)
