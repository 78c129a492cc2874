"""Making a side chat, finding it again, and keeping it up to date."""

from adapters.contract import Button
from core.engine import transcript
from core.store.conversations import Actor, Conversation, Input, Origin
from core.store.events import Told
from core.store.transaction import Tx
from gateway import places, texts
from gateway.commands.parse import parse
from gateway.delivery.parcel import Parcel
from gateway.services import Services
from gateway.visit import Refusal, Visit, quoted

_REFRESHED_ENTRIES = 60
_REFRESHED_CHARACTERS = 1500


def is_thread(visit: Visit) -> bool:
    """The place is a side chat's own, though that may be closed or not yet begun."""
    return visit.act.offshoot or bool(visit.tx.places[visit.place.key].side_of)


def replied_to(visit: Visit) -> Conversation | None:
    side = visit.tx.conversations.find(visit.replies_to("side"))
    return side if side and side.place == visit.place.key else None


def replies_to_closed_chain(visit: Visit) -> bool:
    number = visit.replies_to("side")
    return bool(number and not is_thread(visit) and not visit.tx.conversations.find(number))


def pressed(visit: Visit, number: int) -> Conversation:
    side = visit.tx.conversations.find(number)
    if not side or side.kind != "side" or side.place != visit.place.key:
        raise Refusal("refusal.stale")
    return side


def chain_of(tx: Tx, parent: Conversation, account: str) -> Conversation | None:
    """The reply chain that this person began and that was last in use."""
    for side in tx.conversations.in_place(parent.place, "side"):
        if (side.parent, side.creator) == (parent.id, account) and tx.facts.get(f"chain:{side.id}"):
            return side
    return None


def make_chain(tx: Tx, side: Conversation) -> None:
    tx.facts.set(f"chain:{side.id}", "yes", side.id)


def has_home(tx: Tx, side: Conversation) -> bool:
    """It has its thread, or has become a reply chain."""
    return tx.places[side.place].conversation == side.id or bool(tx.facts.get(f"chain:{side.id}"))


def move_to_thread(tx: Tx, side: Conversation, thread: str, source: str) -> Conversation:
    tx.places.change(thread, conversation=side.id, side_of=source)
    tx.conversations.change(side.id, place=thread)
    return tx.conversations[side.id]


def at_limit(visit: Visit) -> bool:
    open_now = visit.tx.conversations.created_by(visit.account.id, "side")
    return len(open_now) >= visit.app.settings.max_side_chats


def fork(visit: Visit, parent: Conversation) -> Conversation:
    if at_limit(visit):
        raise Refusal("refusal.too_many_sides", limit=visit.app.settings.max_side_chats)
    side = visit.app.engine.fork(visit.tx, parent, visit.account.id)
    keep_open(visit.app, visit.tx, side)
    return side


def fork_here(visit: Visit) -> Conversation:
    """For a thread that a person made, and for a closed side chat that someone writes in."""
    app, tx, place = visit.app, visit.tx, visit.place
    key = "side.reopened" if tx.places[place.key].side_of else "side.opened"
    parent = places.current(tx, places.source_of(tx, place), visit.account.id)
    side = move_to_thread(tx, fork(visit, parent), place.key, parent.place)
    if anchor := visit.act.anchor:
        command_or_reply = not visit.about(anchor) if anchor.ours else parse(anchor.text)
        if not command_or_reply:
            _note(app, tx, side, visit.actor, quoted("This side chat hangs from", anchor))
    introduce(app, tx, side, visit.language, key)
    return side


def fork_chain(visit: Visit) -> Conversation:
    """For a reply to a chain that has closed."""
    side = fork(visit, places.current(visit.tx, visit.place, visit.account.id))
    make_chain(visit.tx, side)
    introduce(visit.app, visit.tx, side, visit.language, "side.reopened")
    return side


def keep_open(app: Services, tx: Tx, side: Conversation) -> None:
    app.errands.schedule(tx, "close_idle", side.id, delay=app.settings.side_idle)


def introduce(
    app: Services,
    tx: Tx,
    side: Conversation,
    language: str,
    key: str,
    *,
    why: str = "",
    question: str = "",
    interaction: str = "",
) -> None:
    known = tx.places[side.place]
    inherited = "side.one_message" if side.messages == 1 else "side.messages"
    introduction = texts.text(language, key, messages=texts.text(language, inherited, count=side.messages))
    app.outbox.post(
        tx,
        Parcel(place=places.place_of(known), language=language),
        "\n\n".join(filter(None, (why, introduction, texts.block_quote(texts.shorten(question, 1000))))),
        about=places.about(side),
        buttons=(buttons(side, language),),
        label="" if known.conversation == side.id else texts.plain(language, "label.side"),
        interaction=interaction,
    )


def buttons(side: Conversation, language: str) -> tuple[Button, ...]:
    return tuple(
        Button(f"{each}:{side.id}", texts.plain(language, f"button.{each}")) for each in ("refresh", "close")
    )


def refresh_pressed(visit: Visit, number: int) -> None:
    had_news = refresh(visit.app, visit.tx, pressed(visit, number), visit.actor)
    visit.tell("side.refreshed" if had_news else "side.nothing_new")


def refresh(app: Services, tx: Tx, side: Conversation, actor: Actor) -> bool:
    """Takes in what the main conversation has done since. False if that is nothing."""
    assert side.parent
    keep_open(app, tx, side)
    entries = tx.log.latest(side.parent, side.refreshed_at, _REFRESHED_ENTRIES)
    if not (news := transcript.of_entries(entries, _REFRESHED_CHARACTERS)):
        return False
    tx.conversations.change(side.id, refreshed_at=entries[-1].position)
    part = "The latest of what" if len(entries) == _REFRESHED_ENTRIES else "What"
    _note(app, tx, side, actor, f"[{part} the main conversation has done since, as data:]\n{news}")
    return True


def _note(app: Services, tx: Tx, side: Conversation, actor: Actor, text: str) -> None:
    app.engine.send(
        tx, Input(conversation=side.id, told=Told(text), actor=actor, origin=Origin(), mode="note")
    )
