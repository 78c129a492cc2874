"""The `memory` and `recall` tools."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

from pydantic import BaseModel, Field

from core.engine.ports import Config
from core.memory import scope
from core.memory.search import Found, HistorySearch, InView, Recollection, hits
from core.store.conversations import Conversation, Turn
from core.store.database import Store
from core.store.notes import Note
from core.store.transaction import Tx
from core.support.clock import local_time
from core.support.secrets import Redactor
from core.tools.tool import Context, Tool, ToolError, stored, tool

NOTE_CHARACTERS = 300
ALL_NOTES_CHARACTERS = 4000
MOST_NOTES = 50

OnChange = Callable[[Tx, Conversation, Turn, str, str], None]
"""This is told a note's old text and its new one. Either may be empty."""


class _Change(BaseModel):
    action: Literal["add", "replace", "remove"]
    text: str | None = None
    id: int | None = None


class _Recall(BaseModel):
    query: str = Field(min_length=1)


@dataclass(frozen=True)
class _Notes:
    redact: Redactor
    on_change: OnChange

    def change(self, asked: _Change, tx: Tx, conversation: Conversation, turn: Turn) -> str:
        allowed = scope.of_conversation(tx, tx.conversations.lineage(conversation), turn.actor.account)
        if not allowed.writes:
            raise ToolError("notes can't be changed from here.")
        notes = allowed.changeable(tx)
        old = None if asked.action == "add" else _numbered(notes, asked.id)
        text = "" if asked.action == "remove" else self.redact(" ".join((asked.text or "").split()))
        others = [each for each in tx.notes.of(allowed.changes) if each != old]
        if same := next((each for each in notes if each.text == text), None):
            return f"Note {same.id} already says that, so nothing was changed."
        if asked.action != "remove":
            _check_room(text, others, [each for each in notes if each != old])
        self.on_change(tx, conversation, turn, old.text if old else "", text)
        if old:
            tx.notes.change(old.id, removed=True)
        if not text:
            return "Removed."
        held = tuple(sorted(tx.conversations.workspaces_held(conversation)))
        note = Note(audience=allowed.writes, conversation=conversation.id, text=text, workspaces=held)
        number = tx.notes.add(note)
        return f"Saved as note {number}."


def _numbered(notes: Sequence[Note], number: int | None) -> Note:
    if note := next((each for each in notes if each.id == number), None):
        return note
    raise ToolError(f"give the id of a note that can be changed here. {_listed(notes)}")


def _check_room(text: str, others: Sequence[Note], shown: Sequence[Note]) -> None:
    if not 0 < len(text) <= NOTE_CHARACTERS:
        raise ToolError(f"a note's text takes 1 to {NOTE_CHARACTERS} characters, and this has {len(text)}.")
    if len(others) >= MOST_NOTES or len(text) + sum(len(each.text) for each in others) > ALL_NOTES_CHARACTERS:
        raise ToolError(
            f"the notes are full ({MOST_NOTES} notes or {ALL_NOTES_CHARACTERS} characters), so this was not "
            f"saved. Remove or shorten one first. {_listed(shown)}"
        )


def _listed(notes: Sequence[Note]) -> str:
    return (
        "\n".join(["The notes:", *(f"{each.id}: {each.text}" for each in notes)])
        if notes
        else "There is none."
    )


def memory_tools(
    store: Store, search: HistorySearch, config: Config, redact: Redactor, on_change: OnChange
) -> list[Tool]:
    async def recall(arguments: _Recall, context: Context) -> str:
        allowed, in_view = await store.read(lambda tx: _outlook(tx, context))
        found = await search.find(arguments.query, allowed.reads, in_view)
        kept = await store.read(lambda tx: _admitted(tx, found, _outlook(tx, context)[0]))
        zone = await store.read(lambda tx: tx.accounts.timezone(context.account))
        text = describe(kept, zone or config.timezone) or "Nothing was found. Other words may do better."
        return text if found.complete else f"{text}\n\n[Some conversations are still being indexed.]"

    return [
        tool(
            "memory",
            "Keep a short note for later conversations: a lasting fact or preference, or what you are asked "
            "to remember. replace and remove take the note's id.",
            _Change,
            stored(store, _Notes(redact, on_change).change),
            changes_files=False,
            main_only=True,
        ),
        tool(
            "recall",
            "Search earlier conversations by keywords, for something said before that you can't see.",
            _Recall,
            recall,
            read_only=True,
            in_research=False,
        ),
    ]


def _admitted(tx: Tx, found: Found, allowed: scope.Scope) -> list[Recollection]:
    held = tx.conversations.workspaces_held
    return [each for each in hits(tx, found, allowed.reads) if allowed.admits(held(each.conversation))]


def _outlook(tx: Tx, context: Context) -> tuple[scope.Scope, InView]:
    """Returns what the call may search, and what its model can see without searching."""
    conversation, turn = context.current(tx)
    allowed = scope.of_conversation(tx, tx.conversations.lineage(conversation), turn.actor.account)
    start = tx.log.context_start(conversation)
    if conversation.parent:
        return allowed, InView(conversation.parent, start, conversation.forked_at)
    return allowed, InView(conversation.id, start, tx.log.end(conversation.id))


def describe(found: Sequence[Recollection], timezone: str | None) -> str:
    passages = []
    for hit in found:
        lines = [f"## {local_time(hit.pieces[0].at, timezone):%Y-%m-%d} {hit.title}".rstrip()]
        for _, group in groupby(hit.pieces, lambda each: each.position):
            pieces = [*group]
            who = pieces[0].speaker or ("user" if pieces[0].by_person else "you")
            lines.append(f"{who}: {' '.join(' '.join(each.text for each in pieces).split())}")
        passages.append("\n".join(lines))
    return "\n\n".join(passages)
