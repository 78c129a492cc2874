"""`/side`: forks at once, then finds the fork a home: a thread, or failing that a reply chain."""

from dataclasses import dataclass, replace
from functools import partial

from adapters.contract import Place, PlatformError
from core.engine.engine import Engine
from core.store.asides import SideCommand
from core.store.conversations import Actor, Conversation, Input, Origin, Turn
from core.store.database import Store
from core.store.transaction import Tx
from gateway import texts
from gateway.chat import content
from gateway.chat.declare import Command, OnButton, on_due
from gateway.chat.request import ChatRequest, Refusal
from gateway.conversation import forks, hooks, threads, usable
from gateway.conversation.asides import keep_aside
from gateway.conversation.forks import Forks
from gateway.conversation.talk import Submitter
from gateway.conversation.threads import ThreadOpener
from gateway.delivery.outbox import Outbox
from gateway.delivery.payload import Payload
from gateway.present.presenter import FinalAnswer
from gateway.support import places
from gateway.support.deferred import Finish, WorkKind


@dataclass(frozen=True, slots=True, kw_only=True)
class Opening:
    """A fork that waits for its thread."""

    side: int
    key: str
    actor: Actor
    origin: Origin
    messages: tuple[str, ...]
    question: Input | None

    @property
    def words(self) -> str:
        return self.question.origin.question if self.question else ""


OPEN_SIDE = WorkKind("open_side", Opening)


@dataclass(frozen=True)
class SideOpening:
    store: Store
    engine: Engine
    outbox: Outbox
    opener: ThreadOpener
    forks: Forks
    submitter: Submitter

    @Command("side", "question", group="features", position=1, prose=True, quotes=True)
    def command(self, request: ChatRequest, argument: str) -> None:
        usable.check_model(self.forks.settings)
        tx, asks = request.tx, content.says_something(request, argument)
        if forks.is_thread(request):
            if side := tx.conversations.find(tx.places[request.place.key].conversation):
                return self._go_on(request, side, argument)
            side = self.forks.fork_here(request)
            return self._go_on(request, side, argument) if asks else None
        if asks and (side := forks.replied_to(request)):
            return self._go_on(request, side, argument)
        parent = forks.answer_replied_to(request) or places.current(tx, request.place, request.account.id)
        chain = forks.chain_of(tx, parent, request.account.id) if asks else None
        if chain and (chain.turn or self.forks.at_limit(request)):
            return self._go_on(request, chain, argument)
        # Even beside an idle chain a thread is tried first, since what stood in its way may have passed.
        side = self.forks.fork(request, parent)
        opening = Opening(
            side=side.id,
            key=request.act.key,
            actor=request.actor,
            origin=request.origin,
            messages=tuple(request.messages),
            question=content.as_input(request, chain or side, argument, content.quotable(request))
            if asks
            else None,
        )
        _note_destination(tx, request.place, request.message, side)
        OPEN_SIDE.schedule(tx, side.id, opening, conversation=side.id)

    @OnButton("fork", int)
    def side_pressed(self, request: ChatRequest, number: int) -> None:
        """The progress message's Side button does what a bare `/side` does."""
        conversation = request.tx.conversations.find(number)
        if not (conversation and conversation.kind == "main" and conversation.place == request.place.key):
            raise Refusal("refusal.stale")
        if not (conversation.task or request.tx.places[request.place.key].conversation == number):
            raise Refusal("refusal.stale")
        request.aimed_at = number
        self.command(request, "")

    @hooks.on_answer
    def add_side_buttons(self, tx: Tx, side: Conversation, turn: Turn, answer: FinalAnswer) -> FinalAnswer:
        if side.kind != "side":
            return answer
        forks.keep_open(tx, side, self.forks.settings.side_idle)
        buttons = keep_aside(tx, side.id, turn, answer.text), *forks.buttons(side, turn.origin.language)
        return replace(answer, buttons=(buttons,))

    def _go_on(self, request: ChatRequest, side: Conversation, argument: str) -> None:
        usable.check(self.forks.policy, request, side)
        self.forks.refresh(request.tx, side, request.actor)
        if not content.says_something(request, argument):
            return request.tell("side.already")
        request.mark(places.about(side))
        _note_destination(request.tx, request.place, request.message, side)
        self.submitter.submit(request, side, argument)

    def take_tail(self, request: ChatRequest, head: str, words: str) -> None:
        """Sends the late rest of the `/side` message `head` to the side chat that took that message."""
        tx = request.tx
        if not (taken := tx.side_commands.find(_message_key(request.place, head))):
            raise Refusal("refusal.late_tail", name="side")
        if not content.says_something(request, words):
            return None
        side = tx.conversations[taken.side]
        has_home = side.reply_chain or tx.places[side.place].conversation == side.id
        if has_home and side.place == request.place.key:
            return self._go_on(request, side, words)
        _note_destination(tx, request.place, request.message, side)
        tail = content.as_input(request, side, words, None)
        if has_home:
            self.engine.inputs.send(tx, threads.moved_to(side.id, tail))
        else:
            tx.inputs.add(tail)  # It follows the question, once the thread is open.

    @on_due(OPEN_SIDE)
    async def open_thread(self, opening: Opening, attempts: int) -> Finish:
        place = await self.store.run(
            lambda tx: (side := tx.conversations.find(opening.side)) and places.where(tx, side)
        )
        if not place:
            return None
        title = texts.shorten(opening.words, 60) or texts.plain(opening.origin.language, "label.side")
        thread = await self.opener.open(place, title, opening.key, opening.origin.message, attempts=attempts)
        if isinstance(thread, Place):
            return partial(self._in_thread, opening, thread)
        return partial(self._in_place, opening, thread)

    def _in_thread(self, opening: Opening, thread: Place, tx: Tx) -> None:
        side, language = tx.conversations[opening.side], opening.origin.language
        place, words = places.where(tx, side), _take_words(tx, opening)
        early = tx.conversations.find(places.remember(tx, thread).conversation)
        if early and early.kind == "side":  # Someone wrote in the thread first, which made a fork.
            self.engine.erase(tx, side, heir=early)
            side = early
        side = forks.move_to_thread(tx, side, thread.key, place.key)
        self.forks.introduce(tx, side, language, "side.opened", question=opening.words)
        link = self.opener.link(texts.plain(language, "side.link"), thread)
        self.outbox.post(
            tx,
            Payload(place=place, language=language),
            texts.text(language, "side.opened_there", link=link),
            interaction=opening.origin.interaction,
        )
        for each in words:
            _note_destination(tx, place, each.origin.message, side)
            self.engine.inputs.send(tx, threads.moved_to(side.id, each))

    def _in_place(self, opening: Opening, cause: PlatformError, tx: Tx) -> None:
        side, origin, words = tx.conversations[opening.side], opening.origin, _take_words(tx, opening)
        if opening.question and (chain := forks.chain_of(tx, tx.conversations[side.parent], side.creator)):
            self.engine.erase(tx, side, heir=chain)
            side = chain
            self.forks.refresh(tx, side, opening.actor)
        else:
            tx.conversations.change(side.id, reply_chain=True)
            self.forks.introduce(
                tx,
                side,
                origin.language,
                "side.chain",
                why=threads.why_none(origin.language, cause),
                question="" if origin.message else opening.words,
                interaction=origin.interaction,
            )
        place = places.where(tx, side)
        places.mark(tx, place, opening.messages, places.about(side))
        for each in words:
            _note_destination(tx, place, each.origin.message, side)
            self.engine.inputs.send(tx, replace(each, conversation=side.id))


def _message_key(place: Place, message: str) -> str:
    return f"{places.chat_of(place)}:{message}"


def _note_destination(tx: Tx, place: Place, message: str, side: Conversation) -> None:
    if message:
        tx.side_commands.add(SideCommand(_message_key(place, message), side.id), replace=True)


def _take_words(tx: Tx, opening: Opening) -> list[Input]:
    """Returns the question, and what has come for the fork while it had no home."""
    later = tx.inputs.of(opening.side)
    for each in later:
        tx.inputs.remove(each.id)
    return [replace(each, id=0) for each in (opening.question, *later) if each]
