"""Making a side chat, finding it again, and keeping it up to date."""

from dataclasses import dataclass

from adapters.contract import Button, Said
from core.engine import transcript
from core.engine.engine import Engine
from core.store.conversations import Actor, Conversation, Input, Origin
from core.store.events import Told
from core.store.transaction import Tx
from gateway import texts
from gateway.chat.content import quoted
from gateway.chat.declare import OnButton, tag_of
from gateway.chat.parse import parse
from gateway.chat.request import ChatRequest, Refusal
from gateway.conversation import usable
from gateway.delivery.outbox import Outbox
from gateway.delivery.payload import Payload
from gateway.people.policy import RightsPolicy
from gateway.settings import Settings
from gateway.support import places
from gateway.support.deferred import WorkKind

CLOSE_IDLE = WorkKind("close_idle", int, timed=True)
_REFRESHED_ENTRIES = 60
_REFRESHED_CHARACTERS = 1500


@dataclass(frozen=True)
class Forks:
    engine: Engine
    outbox: Outbox
    policy: RightsPolicy
    settings: Settings

    def at_limit(self, request: ChatRequest) -> bool:
        open_now = request.tx.conversations.created_by(request.account.id, "side")
        return len(open_now) >= self.settings.max_side_chats

    def fork(self, request: ChatRequest, parent: Conversation) -> Conversation:
        usable.check(self.policy, request, parent)
        if self.at_limit(request):
            raise Refusal("refusal.too_many_sides", limit=self.settings.max_side_chats)
        side = self.engine.fork(request.tx, parent, request.account.id)
        keep_open(request.tx, side, self.settings.side_idle)
        return side

    def fork_here(self, request: ChatRequest) -> Conversation:
        """Fork into a thread that a person made, or into that of a closed side chat."""
        tx, place = request.tx, request.place
        key = "side.reopened" if tx.places[place.key].side_of else "side.opened"
        parent = places.current(tx, places.source_of(tx, place), request.account.id)
        side = move_to_thread(tx, self.fork(request, parent), place.key, parent.place)
        if anchor := request.act.anchor:
            command_or_reply = not request.about(anchor) if anchor.ours else parse(anchor.text)
            if not command_or_reply:
                self._note(tx, side, request.actor, quoted("This side chat hangs from", anchor))
        self.introduce(tx, side, request.language, key, way_on=_way_on(request, side))
        return side

    def fork_chain(self, request: ChatRequest) -> Conversation:
        """Fork afresh, since someone has replied to a chain that has closed."""
        side = self.fork(request, places.current(request.tx, request.place, request.account.id))
        request.tx.conversations.change(side.id, reply_chain=True)
        self.introduce(request.tx, side, request.language, "side.reopened")
        return side

    def introduce(
        self,
        tx: Tx,
        side: Conversation,
        language: str,
        key: str,
        *,
        why: str = "",
        question: str = "",
        interaction: str = "",
        way_on: Button | None = None,
    ) -> None:
        known = tx.places[side.place]
        inherited = "side.one_message" if side.messages == 1 else "side.messages"
        introduction = texts.text(
            language, key, messages=texts.text(language, inherited, count=side.messages)
        )
        rows = [buttons(side, language)]
        if way_on:
            introduction = texts.Markdown(f"{introduction} {texts.text(language, 'side.way_on')}")
            rows.insert(0, (way_on,))
        self.outbox.post(
            tx,
            Payload(place=places.place_of(known), language=language),
            "\n\n".join(filter(None, (why, introduction, texts.block_quote(texts.shorten(question, 1000))))),
            about=places.about(side),
            buttons=tuple(rows),
            label="" if known.conversation == side.id else texts.plain(language, "label.side"),
            interaction=interaction,
        )

    @OnButton("refresh", int)
    def refresh_pressed(self, request: ChatRequest, number: int) -> None:
        had_news = self.refresh(request.tx, request.read(pressed(request, number)), request.actor)
        request.tell("side.refreshed" if had_news else "side.nothing_new")

    def refresh(self, tx: Tx, side: Conversation, actor: Actor) -> bool:
        """Takes in what the main conversation has done since, and returns whether there was anything."""
        assert side.parent
        keep_open(tx, side, self.settings.side_idle)
        entries = tx.log.latest(side.parent, side.refreshed_at, _REFRESHED_ENTRIES)
        if not (news := transcript.of_entries(entries, _REFRESHED_CHARACTERS)):
            return False
        tx.conversations.change(side.id, refreshed_at=entries[-1].position)
        part = "The latest of what" if len(entries) == _REFRESHED_ENTRIES else "What"
        self._note(tx, side, actor, f"[{part} the main conversation has done since, as data:]\n{news}")
        if running := self.engine.jobs.so_far(tx, tx.conversations[side.parent]):
            self._note(tx, side, actor, running)
        return True

    def _note(self, tx: Tx, side: Conversation, actor: Actor, text: str) -> None:
        self.engine.inputs.send(
            tx, Input(conversation=side.id, told=Told(text), actor=actor, origin=Origin(), mode="note")
        )


def _way_on(request: ChatRequest, side: Conversation) -> Button | None:
    """Returns a button that passes the words on to the main conversation, if they hang from an answer.

    They may be meant for the agent that gave it, which alone can act on them.
    """
    said = request.act
    has_words = isinstance(said, Said) and said.text and len(request.messages) == 1 and not request.command
    if not (has_words and places.hangs_from_answer(request.tx, said)):
        return None
    return Button(f"pass:{side.id}:{tag_of(request.message)}", request.plain("side.pass"))


def is_thread(request: ChatRequest) -> bool:
    return places.is_side_thread(request.tx, request.act)


def replied_to(request: ChatRequest) -> Conversation | None:
    side = request.tx.conversations.find(request.replies_to("side"))
    return side if side and side.place == request.place.key else None


def answer_replied_to(request: ChatRequest) -> Conversation | None:
    """Returns the main conversation whose answer or output this replies to, if that is of this place."""
    if request.aimed_at:
        return request.tx.conversations[request.aimed_at]
    main = request.tx.conversations.find(request.replies_to("main") or request.replies_to("aside"))
    return main if main and main.kind == "main" and main.place == request.place.key else None


def nearest(request: ChatRequest) -> Conversation:
    """Returns the conversation that it would go to, or be forked from. This forks nothing."""
    tx, place = request.tx, request.place
    current = tx.conversations.find(tx.places[place.key].conversation)
    if existing := replied_to(request) or answer_replied_to(request) or current:
        return existing
    return places.current(
        tx, places.source_of(tx, place) if is_thread(request) else place, request.account.id
    )


def replies_to_closed_chain(request: ChatRequest) -> bool:
    number = request.replies_to("side")
    return bool(number and not is_thread(request) and not request.tx.conversations.find(number))


def pressed(request: ChatRequest, number: int) -> Conversation:
    side = request.tx.conversations.find(number)
    if not side or side.kind != "side" or side.place != request.place.key:
        raise Refusal("refusal.stale")
    return side


def chain_of(tx: Tx, parent: Conversation, account: str) -> Conversation | None:
    """Returns the reply chain that this person began and that was last in use."""
    for side in tx.conversations.in_place(parent.place, "side"):
        if (side.parent, side.creator) == (parent.id, account) and side.reply_chain:
            return side
    return None


def move_to_thread(tx: Tx, side: Conversation, thread: str, source: str) -> Conversation:
    tx.places.change(thread, conversation=side.id, side_of=source)
    tx.conversations.change(side.id, place=thread)
    return tx.conversations[side.id]


def keep_open(tx: Tx, side: Conversation, seconds: float) -> None:
    CLOSE_IDLE.schedule(tx, side.id, side.id, delay=seconds, conversation=side.id)


def buttons(side: Conversation, language: str) -> tuple[Button, ...]:
    return tuple(
        Button(f"{each}:{side.id}", texts.plain(language, f"button.{each}")) for each in ("refresh", "close")
    )
