"""Commands that begin, switch, compact and rewind conversations."""

from dataclasses import replace

from adapters.contract import Button
from core.store.conversations import Conversation, Input
from core.store.events import Told
from gateway import places, texts
from gateway.commands import ranks
from gateway.commands.parse import word
from gateway.features import side, talk
from gateway.visit import Refusal, Visit

_LISTED = 10


def new(visit: Visit, title: str) -> None:
    if side.is_thread(visit):
        raise Refusal("refusal.not_in_side")
    last = visit.tx.conversations.find(visit.tx.places[visit.place.key].conversation)
    places.begin(visit.tx, visit.place, visit.account.id, texts.shorten(title, 100))
    visit.say("sessions.new_beside" if last and last.turn else "sessions.new")


def sessions(visit: Visit, argument: str) -> None:
    current = talk.main(visit)
    if number := word(argument).lstrip("#"):
        if not (number.isascii() and number.isdecimal() and len(number) < 16):
            raise Refusal("usage.sessions")
        return switch(visit, int(number))
    listed = visit.tx.conversations.in_place(visit.place.key, "main", _LISTED)
    lines = [
        visit.text(
            "sessions.line",
            number=each.id,
            title=_title(visit, each),
            messages=visit.text(
                "side.one_message" if each.messages == 1 else "side.messages", count=each.messages
            ),
            marks=texts.Markdown(" ▶" * (each.id == current.id) + " ⚙" * bool(each.turn)),
        )
        for each in listed
    ]
    buttons = tuple(
        (Button(f"session:{each.id}", _title(visit, each)),) for each in listed if each.id != current.id
    )
    visit.post("\n".join([visit.text("sessions.heading"), *lines]), personal=True, buttons=buttons)


def switch(visit: Visit, number: int) -> None:
    chosen = visit.tx.conversations.find(number)
    if not chosen or chosen.kind != "main" or chosen.place != visit.place.key:
        raise Refusal("sessions.unknown", number=number)
    visit.tx.places.change(visit.place.key, conversation=chosen.id)
    visit.say("sessions.switched", title=_title(visit, chosen))


def compact(visit: Visit, _: str) -> None:
    conversation = talk.meant(visit)
    given = visit.input(conversation, "", None)
    visit.app.engine.send(visit.tx, replace(given, told=Told(""), mode="compact"))
    if conversation.turn:
        visit.tell("talk.queued", position=visit.tx.inputs.waiting(conversation.id))


def undo(visit: Visit, _: str) -> None:
    _rewind(visit)
    visit.say("rewind.undone")


def retry(visit: Visit, _: str) -> None:
    conversation, told = _rewind(visit)
    visit.say("rewind.retrying")
    for each in told:
        visit.app.engine.send(
            visit.tx, Input(conversation=conversation.id, told=each, actor=visit.actor, origin=visit.origin)
        )


def _rewind(visit: Visit) -> tuple[Conversation, list[Told]]:
    conversation = talk.meant(visit)
    ranks.check(visit, conversation)
    if conversation.turn:
        raise Refusal("refusal.busy")
    if not (told := visit.app.engine.undo(visit.tx, conversation)):
        raise Refusal("rewind.nothing")
    return conversation, told


def _title(visit: Visit, conversation: Conversation) -> str:
    return conversation.title or visit.plain("label.untitled")
