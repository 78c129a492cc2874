"""Commands that begin, switch, compact and rewind conversations."""

from dataclasses import replace

from adapters.contract import Button
from core.store.conversations import Conversation, Input
from core.store.events import Told
from gateway import places, texts
from gateway.commands import ranks
from gateway.commands.parse import word
from gateway.features import edits, side, talk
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
    _rewind(visit, talk.meant(visit))
    visit.say("rewind.undone")


def retry(visit: Visit, _: str) -> None:
    _run_again(visit, talk.meant(visit))


def rerun_pressed(visit: Visit, number: str, turn: str) -> None:
    conversation = visit.tx.conversations.find(int(number))
    if not conversation or conversation.place != visit.place.key or conversation.turns != int(turn):
        raise Refusal("refusal.stale")
    if not any(each.told.edited for each in visit.tx.inputs.of(conversation.id)):  # as after `/undo`
        raise Refusal("refusal.stale")
    _run_again(visit, conversation)


def _run_again(visit: Visit, conversation: Conversation) -> None:
    told = _rewind(visit, conversation)
    visit.say("rewind.retrying")
    for each in told:
        visit.app.engine.send(
            visit.tx, Input(conversation=conversation.id, told=each, actor=visit.actor, origin=visit.origin)
        )


def _rewind(visit: Visit, conversation: Conversation) -> list[Told]:
    ranks.check(visit, conversation)
    if conversation.turn:
        raise Refusal("refusal.busy")
    if not (told := visit.app.engine.undo(visit.tx, conversation)):
        raise Refusal("rewind.nothing")
    return edits.latest_versions(visit.tx, conversation.id, told)


def _title(visit: Visit, conversation: Conversation) -> str:
    return conversation.title or visit.plain("label.untitled")
