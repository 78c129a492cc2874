"""A question's copies and their buttons. Each copy is redrawn when what it shows changes."""

from dataclasses import dataclass, field, replace
from functools import partial

from adapters.contract import Button, Menu, Place
from core.store.places import About, KnownMessage
from core.store.questions import ANY_OWNER, Card, Question
from core.store.transaction import Tx
from gateway import texts
from gateway.chat.declare import on_due, tag_of
from gateway.delivery.outbox import Outbox, Rows
from gateway.delivery.payload import Payload, Ping
from gateway.delivery.platforms import Platforms
from gateway.features.inbox import wording
from gateway.features.inbox.audience import source_of
from gateway.people.members import Members, Memberships
from gateway.people.policy import RightsPolicy
from gateway.people.readers import Readers, Viewer
from gateway.support import places
from gateway.support.deferred import Finish, WorkKind

REDRAW = WorkKind("redraw_card", int)
_MOST_BUTTONS = 5
"""More options than this become a menu, where the platform has menus."""
_WHOLE_LABEL = 24
"""A phone may cut a longer label, so the buttons then carry the numbers that the card gives the options."""


@dataclass(frozen=True)
class Cards:
    outbox: Outbox
    platforms: Platforms
    policy: RightsPolicy
    readers: Readers
    members: Members
    written_under: dict[str, set[str]] = field(default_factory=dict)
    """Each place that may show an open card is here, with the accounts that have written since it came.

    That spares a message in any other place a query.
    """

    def show_to(
        self,
        tx: Tx,
        question: Question,
        viewer: Viewer,
        language: str,
        *,
        interaction: str = "",
        ping: Ping | None = None,
    ) -> None:
        titled = self.readers.may_read(tx, viewer, question.conversation)
        self.show(tx, question, viewer.place, language, interaction=interaction, ping=ping, titled=titled)

    def show(
        self,
        tx: Tx,
        question: Question,
        place: Place,
        language: str,
        *,
        interaction: str = "",
        ping: Ping | None = None,
        titled: bool = True,
    ) -> None:
        places.remember(tx, place)
        tx.after(lambda: self.written_under.update({place.key: set()}))
        for copy in tx.cards.of(question.id)[1:]:  # Each copy costs an edit at every change.
            if copy.place == place.key:
                tx.cards.remove(copy.id)
                self.outbox.retract_parts(tx, place, _slot(copy))
                self.outbox.retract(tx, place, _controls_slot(copy))
        card = Card(
            question=question.id, place=place.key, language=language, interaction=interaction, titled=titled
        )
        self._draw(tx, question, replace(card, id=tx.cards.add(card)), ping)

    def adopt(self, tx: Tx, number: int, place: Place, message: str) -> None:
        """Makes a pressed message one of the question's copies, if a crash has kept its id from the gateway.

        It then shows what the copy that was sent in its stead shows.
        """
        chat = places.chat_of(place)
        if not message or tx.messages.about(chat, message) or tx.messages.slot_of(chat, message):
            return
        here = [each for each in tx.cards.of(number) if each.place == place.key]
        if here and all(tx.messages.in_slot(_slot(each)) for each in here) and not here[0].interaction:
            card = replace(here[0], id=0, drawn="")
            card = replace(card, id=tx.cards.add(card))
            tx.messages.add(KnownMessage(chat, message, _slot(card), About("question", number)), replace=True)
            self._update(tx, tx.questions[number], card)

    def update(self, tx: Tx, question: Question) -> None:
        for card in reversed(tx.cards.of(question.id)):  # Edits are paced, and the newest copy is in view.
            self._update(tx, question, card)

    def _update(self, tx: Tx, question: Question, card: Card) -> None:
        if self._brings_news(tx, question, card):
            REDRAW.schedule(tx, card.id, card.id, conversation=question.conversation)
        else:
            self._draw(tx, question, card)

    @on_due(REDRAW)
    async def redraw(self, number: int, _: int) -> Finish:
        known = await self.members.needed_by(partial(self._still_shown, number))
        known.retry_if_unsure()

        def draw(tx: Tx) -> None:
            if card := tx.cards.find(number):
                question = tx.questions[card.question]
                if self._still_shown(number, tx, known):
                    self._draw(tx, question, card)
                else:
                    self._draw(tx, replace(question, state="withdrawn"), card)
                    tx.cards.remove(number)

        return draw

    def _brings_news(self, tx: Tx, question: Question, card: Card) -> bool:
        """Whether a copy outside the question's chat would show what someone else has answered there."""
        source, place = source_of(tx, question), tx.places[card.place]
        at_home = (source.platform, source.chat) == (place.platform, place.chat)
        if at_home or question.asked == ANY_OWNER or question.state == "withdrawn":
            return False
        return any(each.by.account != question.asked for each in question.answers)

    def _still_shown(self, number: int, tx: Tx, known: Memberships) -> bool:
        if not (card := tx.cards.find(number)):
            return False
        question, place = tx.questions[card.question], places.place_of(tx.places[card.place])
        return self.readers.may_read(
            tx, self.readers.viewer(tx, question.asked, place, known), question.conversation
        )

    def refused(self, tx: Tx, card: Card, cause: Exception) -> None:
        """Say that the card was refused. With the card forgotten, a ping is due even in this same chat."""
        tx.cards.remove(card.id)
        self.outbox.post(
            tx,
            Payload(place=places.place_of(tx.places[card.place]), language=card.language),
            texts.text(card.language, "card.refused", number=card.question, cause=cause),
            about=About("question", card.question),
        )

    def _draw(self, tx: Tx, question: Question, card: Card, ping: Ping | None = None) -> None:
        place, language = places.place_of(tx.places[card.place]), card.language
        if not (platform := self.platforms.get(place.platform)):
            return
        buttons, menu = _controls(question, language, menus=platform.adapter.capabilities.menus)
        if question.state == "withdrawn":  # Its text may be part of a side chat that is being erased.
            text: str = texts.text(language, "card.withdrawn", number=question.id)
        else:
            body = wording.body(tx, self.policy, question, language)
            text = "\n\n".join(filter(None, (self._heading(tx, question, card), *body)))
        envelope = Payload(place=place, language=language, card=card.id, ping=ping)
        post = partial(
            self.outbox.post,
            tx,
            about=About("question", question.id),
            interaction=card.interaction,
            personal=bool(card.interaction),
        )
        # The controls of a long multi-select stand apart, so that a toggle edits one short message.
        toggles = question.state == "open" and question.items[question.step].many
        apart = toggles and len(platform.adapter.split(text)) > 1
        drawn = tag_of(repr((text, () if apart else (buttons, menu))))
        if drawn != card.drawn:
            tx.cards.change(card.id, drawn=drawn)
            self.outbox.retract(tx, place, _controls_slot(card))
            if apart:
                post(replace(envelope, ping=None), text, slot=_slot(card))
            else:
                post(envelope, text, slot=_slot(card), buttons=buttons, menu=menu)
        if apart:
            heading = texts.text(language, "card.question", number=question.id)
            post(envelope, heading, slot=_controls_slot(card), buttons=buttons, menu=menu)

    def _heading(self, tx: Tx, question: Question, card: Card) -> str:
        language = card.language
        heading = texts.text(
            language, "card.approval" if question.approval else "card.question", number=question.id
        )
        known = tx.places[tx.conversations[question.conversation].place]
        if known.key == card.place and known.conversation == question.conversation:
            return heading
        address = None
        if known.key != card.place and (platform := self.platforms.get(known.platform)):
            there = (
                each for each in tx.cards.of(question.id) if each.place == known.key and not each.interaction
            )
            message = next((tx.messages.in_slot(_slot(each)) for each in there), "")
            address = platform.adapter.link(places.place_of(known), message)
        readable = card.titled or question.asked != ANY_OWNER or known.key == card.place
        return f"{heading} · {texts.link(wording.title(tx, question, language, readable=readable), address)}"


def _slot(card: Card) -> str:
    return f"card:{card.id}"


def _controls_slot(card: Card) -> str:
    return f"controls:{card.id}"


def _controls(question: Question, language: str, *, menus: bool) -> tuple[Rows, Menu | None]:
    if question.state != "open":
        return (), None
    item, stem = question.items[question.step], f"q:{question.id}:{question.step}"
    labels = [option.label for option in item.options]

    def button(action: str) -> Button:
        return Button(
            f"{stem}:{action}", texts.plain(language, f"button.{action}"), wants_text=action == "type"
        )

    if question.approval:
        choices = (
            Button(f"{stem}:{n}", texts.plain(language, f"button.{label}")) for n, label in enumerate(labels)
        )
        return tuple((choice,) for choice in choices), None
    if any(len(label) > _WHOLE_LABEL for label in labels) or len(set(labels)) < len(labels):
        labels = [f"{number}. {label}" for number, label in enumerate(labels, 1)]
    last = tuple(map(button, ("done", "type", "skip") if item.many else ("type", "skip")))
    if menus and (item.many or len(labels) > _MOST_BUTTONS):
        prompt = texts.plain(language, "button.choose")
        return (last,), Menu(f"{stem}:menu", prompt, tuple(labels), item.many, question.toggled)
    if item.many:
        labels = [f"{'☑' if n in question.toggled else '☐'} {label}" for n, label in enumerate(labels)]
    return (*((Button(f"{stem}:{n}", label),) for n, label in enumerate(labels)), last), None
