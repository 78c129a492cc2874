"""The `memory` and `recall` tools."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Literal

from pydantic import BaseModel, Field

from core.engine.ports import Config
from core.memory import scope
from core.memory.search import Found, HistorySearch, InView, Recollection, hits
from core.store.conversations import Conversation, Turn
from core.store.database import Store
from core.store.notes import Note, about_workspace
from core.store.transaction import Tx
from core.support.clock import local_time
from core.support.secrets import Redactor
from core.tools.tool import Context, Tool, ToolError, stored, tool

NOTE_CHARACTERS = 300
ALL_NOTES_CHARACTERS = 4000
MOST_NOTES = 50

OnChange = Callable[[Tx, Conversation, Turn, Note | None, Note | None], None]
"""This is told the old note and the new one. Either may be missing."""


class _Change(BaseModel):
    action: Literal["add", "replace", "remove"]
    text: str | None = None
    id: int | None = None
    workspace: bool | None = None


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
        notes = allowed.changeable(tx, turn.actor)
        # With no id and no note that could be meant, a replacement can only be a new note.
        is_new = asked.action == "add" or (asked.action == "replace" and asked.id is None and not notes)
        old = None if is_new else _numbered(notes, asked.id)
        new = None if asked.action == "remove" else self._drafted(asked, old, allowed, tx, conversation, turn)
        if new:
            rivals = {new.audience} if new.workspace else allowed.changes
            told = (each for each in allowed.notes(tx) if each.audience in rivals)
            if same := next((each for each in told if _says_as_much(each, new)), None):
                return f"Note {same.id} already says that, so nothing was changed."
            others = [each for each in tx.notes.of(rivals) if each != old]
            _check_room(new.text, others, [each for each in notes if each != old and each.audience in rivals])
        self.on_change(tx, conversation, turn, old, new)
        if old:
            tx.notes.change(old.id, removed=True)
        if not new:
            return "Removed."
        saved = f"Saved as note {tx.notes.add(new)}."
        if new.workspace and len(new.workspaces) > 1:
            return (
                f"{saved} It is told only in conversations that have worked in {', '.join(new.workspaces)}."
            )
        return saved

    def _drafted(
        self,
        asked: _Change,
        old: Note | None,
        allowed: scope.Scope,
        tx: Tx,
        conversation: Conversation,
        turn: Turn,
    ) -> Note:
        """Builds the note that a call asks for.

        A replacement has the old note's reach, unless the call says otherwise.
        """
        private = tx.places[conversation.place].private
        note = Note(
            audience=allowed.writes,
            conversation=conversation.id,
            text=self.redact(" ".join((asked.text or "").split())),
            workspaces=tuple(sorted(tx.conversations.workspaces_held(conversation))),
            author=None if private else turn.actor,
        )
        if not (old and old.workspace if asked.workspace is None else asked.workspace):
            return note
        if not allowed.workspace:
            raise ToolError("this conversation has no named workspace. Save the note without `workspace`.")
        audience, private_to = about_workspace(allowed.workspace), turn.actor.account if private else ""
        return replace(note, audience=audience, conversation=None, author=turn.actor, private_to=private_to)


def _says_as_much(note: Note, new: Note) -> bool:
    """Whether a note makes the new one needless.

    An owner who repeats a user's note adds their own word to it.
    """
    return note.text == new.text and not (note.author and new.author and new.author.owner > note.author.owner)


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
        "\n".join(["The notes:", *(f"{each.id}: {each.source}{each.text}" for each in notes)])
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
            "to remember. replace and remove take the note's id. workspace=true shares it with all who use "
            "this workspace.",
            _Change,
            stored(store, _Notes(redact, on_change).change),
            changes_files=False,
            main_only=True,
            for_outside_agents=True,
        ),
        tool(
            "recall",
            "Search earlier conversations by keywords, for something said before that you can't see.",
            _Recall,
            recall,
            read_only=True,
            in_research=False,
            for_outside_agents=True,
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
