"""A message that its sender has edited. An edit never runs a command or answers a question."""

from dataclasses import replace

from adapters.contract import Button, Said
from core.engine.inputs import Inputs
from core.store.conversations import Conversation, Input
from core.store.events import Told
from core.store.transaction import Tx
from gateway.chat.request import ChatRequest
from gateway.support import places


def take(inputs: Inputs, request: ChatRequest, edit: Said) -> None:
    """Takes in a person's edit of their message.

    A waiting message is replaced. The agent is told of a change to its last turn, and of no older one.
    """
    tx, command = request.tx, request.command
    typed = command.argument if command else edit.text.strip()
    if not (conversation := _addressee(request, edit)) or not request.may_read(conversation):
        return None
    if command and not (command.name == "queue" or command.name == conversation.kind == "side"):
        return None
    for waiting in tx.inputs.of(conversation.id):
        if waiting.told.message == edit.message:
            return tx.inputs.change(waiting.id, told=_retyped(waiting.told, typed))
    read = (entry.event for entry in reversed(tx.log.last_turn(conversation.id)))
    old = next((each for each in read if isinstance(each, Told) and each.message == edit.message), None)
    if old and (new := _retyped(old, typed)) != old:
        _correct(inputs, request, conversation, replace(new, edited=True))


def latest_versions(tx: Tx, conversation: int, told: list[Told]) -> list[Told]:
    """Returns what a turn was told, each message in its newest version, and uses up the waiting edits."""
    waiting = [each for each in tx.inputs.of(conversation) if each.told.edited]
    for each in waiting:
        tx.inputs.remove(each.id)
    versions = enumerate([*told, *(each.told for each in waiting)])
    return list({each.message or index: replace(each, edited=False) for index, each in versions}.values())


def _addressee(request: ChatRequest, edit: Said) -> Conversation | None:
    tx = request.tx
    about = tx.messages.about(places.chat_of(edit.place), edit.message)
    return tx.conversations.find(
        about.id_if("side") or about.id_if("main") or tx.places[edit.place.key].conversation
    )


def _retyped(told: Told, typed: str) -> Told:
    start, end = told.typed
    rest = told.text[end:] if end > start else f"\n{told.text[end:]}".rstrip()
    return replace(told, text=told.text[:start] + typed + rest, typed=(start, start + len(typed)))


def _correct(inputs: Inputs, request: ChatRequest, conversation: Conversation, told: Told) -> None:
    given = Input(conversation=conversation.id, told=told, actor=request.actor, origin=request.origin)
    if conversation.turn:
        return inputs.send(request.tx, given)
    inputs.send(request.tx, replace(given, mode="note"))
    if not inputs.policy.abilities(conversation).shares_history:
        return request.tell("agent.edited")
    button = Button(f"rerun:{conversation.id}:{conversation.turns}", request.plain("button.rerun"))
    request.post(request.text("rewind.edited"), buttons=((button,),), quiet=True)
