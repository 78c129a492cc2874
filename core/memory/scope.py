"""The one rule for who may be told a note or a past conversation.

Words belong to an audience: an account for a private chat, a restricted thread itself, and else the whole
shared chat. What a named workspace may have gone into is told only in a conversation that holds that
workspace too, or to an owner in private, so it never reaches a history that more people may read. A note
about a named workspace is told in every conversation that works there.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from core.store.conversations import Actor, Conversation
from core.store.notes import Note, about_workspace
from core.store.places import KnownPlace
from core.store.transaction import Tx


@dataclass(frozen=True, slots=True)
class Scope:
    reads: frozenset[str] = frozenset()
    writes: str = ""
    """A new note is for this audience. It is empty where none may be saved."""
    changes: frozenset[str] = frozenset()
    """Notes for these audiences may be replaced or removed."""
    admits: Callable[[Collection[str]], bool] = lambda workspaces: not workspaces
    """This says whether something that holds these named workspaces may be told."""
    workspace: str = ""
    """The notes about this named workspace are told too."""
    shares: frozenset[str] | None = None
    """If set, a note about the workspace is told only if it holds no workspaces but these."""

    def with_workspace(self, name: str) -> "Scope":
        return replace(self, workspace=name, reads=self.reads | {about_workspace(name)}) if name else self

    def notes(self, tx: Tx) -> list[Note]:
        return [each for each in tx.notes.of(self.reads) if self._tells(each)]

    def _tells(self, note: Note) -> bool:
        too_wide = note.workspace and self.shares is not None and not self.shares.issuperset(note.workspaces)
        return note.audience in self.reads and not too_wide and self.admits(note.workspaces)

    def changeable(self, tx: Tx, actor: Actor) -> list[Note]:
        """Returns the notes that this person may change.

        A note about a workspace is for an owner to change, and for whoever saved it.
        """

        def may_change(note: Note) -> bool:
            if not note.workspace:
                return note.audience in self.changes
            return actor.owner or bool(note.author and note.author.account == actor.account)

        return [each for each in self.notes(tx) if may_change(each)]

    def covers(self, tx: Tx, numbers: Collection[int]) -> bool:
        """Whether each of these notes, removed or not, is still stored and may be told."""
        return sum(map(self._tells, tx.notes.numbered(numbers))) == len(numbers)


def of_place(tx: Tx, key: str, account: str) -> Scope:
    """Returns what may be shown in the place on this account's behalf."""
    place = tx.places[key]
    if not place.private:
        own = audience(place, account)
        return Scope(frozenset({key, _chat(place)}), own, frozenset({key, own}))
    known = tx.accounts.find(account)
    linked = frozenset(
        {account, *(each.id for each in (tx.accounts.of_person(known.person) if known else ()))}
    )
    return Scope(linked, account, linked)


def of_conversation(tx: Tx, lineage: Sequence[Conversation], account: str) -> Scope:
    """Returns the notes that a conversation may be told and change.

    A side chat or subagent only reads, and only what its own place and its ancestors' all may.
    """
    if any(each.kind == "research" for each in lineage):
        return Scope()
    scopes = [of_place(tx, key, account) for key in {each.place for each in lineage}]
    turn, held = lineage[0].turn, tx.conversations.workspaces_held(lineage[0])
    all_open = bool(turn and turn.actor.owner) and all(tx.places[each.place].private for each in lineage)

    def admits(workspaces: Collection[str]) -> bool:
        return all_open or held.issuperset(workspaces)

    if lineage[0].kind == "main":
        own = replace(scopes[0], admits=admits)
    else:
        own = Scope(frozenset.intersection(*(each.reads for each in scopes)), admits=admits)
    return own.with_workspace(lineage[-1].workspace)


def audience(place: KnownPlace, account: str) -> str:
    """Returns whom the account's words in this place are for."""
    return account if place.private else place.key if place.secluded else _chat(place)


def _chat(place: KnownPlace) -> str:
    return f"{place.platform}:{place.chat}:"
