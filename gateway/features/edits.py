"""A message that its sender has edited. An edit never runs a command or answers a question."""

from dataclasses import replace

from adapters.contract import Button, Said
from core.store.conversations import Conversation, Input
from core.store.events import Told
from core.store.transaction import Tx
from gateway import places
from gateway.visit import Visit


def take(visit: Visit, edit: Said) -> None:
    """A waiting message is replaced. The agent is told of a change to its last turn, and of no older one."""
    tx, command = visit.tx, visit.command
    typed = command.argument if command else edit.text.strip()
    if not (conversation := _addressee(visit, edit)):
        return None
    if command and not (command.name == "queue" or command.name == conversation.kind == "side"):
        return None
    for waiting in tx.inputs.of(conversation.id):
        if waiting.told.message == edit.message:
            return tx.inputs.change(waiting.id, told=_retyped(waiting.told, typed))
    read = (entry.event for entry in reversed(tx.log.last_turn(conversation.id)))
    old = next((each for each in read if isinstance(each, Told) and each.message == edit.message), None)
    if old and (new := _retyped(old, typed)) != old:
        _correct(visit, conversation, replace(new, edited=True))


def latest_versions(tx: Tx, conversation: int, told: list[Told]) -> list[Told]:
    """What a turn was told, with each edited message in its newest version. Uses up the waiting edits."""
    waiting = [each for each in tx.inputs.of(conversation) if each.told.edited]
    for each in waiting:
        tx.inputs.remove(each.id)
    versions = enumerate([*told, *(each.told for each in waiting)])
    return list({each.message or index: replace(each, edited=False) for index, each in versions}.values())


def _addressee(visit: Visit, edit: Said) -> Conversation | None:
    tx = visit.tx
    kind, _, number = tx.messages.about(places.chat_of(edit.place), edit.message).partition(":")
    return tx.conversations.find(int(number) if kind == "side" else tx.places[edit.place.key].conversation)


def _retyped(told: Told, typed: str) -> Told:
    start, end = told.typed
    rest = told.text[end:] if end > start else f"\n{told.text[end:]}".rstrip()
    return replace(told, text=told.text[:start] + typed + rest, typed=(start, start + len(typed)))


def _correct(visit: Visit, conversation: Conversation, told: Told) -> None:
    given = Input(conversation=conversation.id, told=told, actor=visit.actor, origin=visit.origin)
    if conversation.turn:
        return visit.app.engine.send(visit.tx, given)
    visit.app.engine.send(visit.tx, replace(given, mode="note"))
    button = Button(f"rerun:{conversation.id}:{conversation.turns}", visit.plain("button.rerun"))
    visit.post(visit.text("rewind.edited"), buttons=((button,),), quiet=True)
