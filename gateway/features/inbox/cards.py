"""How a question looks. Every copy is redrawn whenever the question changes."""

from dataclasses import dataclass, replace

from adapters.contract import Button, Menu, Place
from adapters.markdown import escape, fenced
from core.engine.approvals import DENY
from core.store.places import About
from core.store.questions import Answer, Card, Item, Question
from core.store.transaction import Tx
from gateway import texts
from gateway.delivery.outbox import Outbox, Rows
from gateway.delivery.payload import Payload, Ping
from gateway.delivery.platforms import Platforms
from gateway.support import places

_MOST_BUTTONS = 5
"""More options than this become a menu, where the platform has menus."""
_WHOLE_LABEL = 24
"""A phone may cut a longer label, so the buttons then carry the numbers that the card gives the options."""


@dataclass(frozen=True)
class Cards:
    outbox: Outbox
    platforms: Platforms

    def show(
        self,
        tx: Tx,
        question: Question,
        place: Place,
        language: str,
        *,
        interaction: str = "",
        ping: Ping | None = None,
    ) -> None:
        places.remember(tx, place)
        for copy in tx.cards.of(question.id)[1:]:  # Each copy costs an edit at every change.
            if copy.place == place.key:
                tx.cards.remove(copy.id)
                self.outbox.retract_parts(tx, place, _slot(copy))
        card = Card(question=question.id, place=place.key, language=language, interaction=interaction)
        self._draw(tx, question, replace(card, id=tx.cards.add(card)), ping)

    def update(self, tx: Tx, question: Question) -> None:
        for card in reversed(tx.cards.of(question.id)):  # Edits are paced, and the newest copy is in view.
            self._draw(tx, question, card)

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
            text = "\n\n".join(filter(None, (self._heading(tx, question, card), *_body(question, language))))
        self.outbox.post(
            tx,
            Payload(place=place, language=language, card=card.id, ping=ping),
            text,
            slot=_slot(card),
            about=About("question", question.id),
            buttons=buttons,
            menu=menu,
            interaction=card.interaction,
            personal=bool(card.interaction),
        )

    def _heading(self, tx: Tx, question: Question, card: Card) -> str:
        language = card.language
        heading = texts.text(
            language, "card.approval" if question.approval else "card.question", number=question.id
        )
        lineage = tx.conversations.lineage(tx.conversations[question.conversation])
        known = tx.places[lineage[0].place]
        if known.key == card.place and known.conversation == question.conversation:
            return heading
        names = (
            texts.plain(language, "label.side") if each.kind == "side" else each.title
            for each in reversed(lineage)
        )
        title = " › ".join(name or texts.plain(language, "label.untitled") for name in names)
        address = None
        if known.key != card.place and (platform := self.platforms.get(known.platform)):
            there = (
                each for each in tx.cards.of(question.id) if each.place == known.key and not each.interaction
            )
            message = next((tx.messages.in_slot(_slot(each)) for each in there), "")
            address = platform.adapter.link(places.place_of(known), message)
        return f"{heading} · {texts.link(title, address)}"


def _slot(card: Card) -> str:
    return f"card:{card.id}"


def _body(question: Question, language: str) -> list[str]:
    paragraphs = []
    if approval := question.approval:
        why = texts.text(language, f"card.{approval.need}", name=question.actor.name, folder=approval.folder)
        paragraphs += [why, fenced(_visible(approval.command))]
    for item, answer in zip(question.items, question.answers, strict=False):
        paragraphs.append(f"{escape(item.text)}\n{_answer(question, answer, language)}")
    if question.state != "answered":
        paragraphs += _item(question, question.items[question.step], language)
    if question.state == "expired":
        paragraphs.append(texts.text(language, "card.expired"))
    return paragraphs


def _item(question: Question, item: Item, language: str) -> list[str]:
    count = f"({question.step + 1}/{len(question.items)}) " if len(question.items) > 1 else ""
    header = f"**{escape(item.header)}**\n" if item.header else ""
    options = [
        f"{number}. {escape(option.label)}"
        + (f" — {escape(option.description)}" if option.description else "")
        for number, option in enumerate(() if question.approval else item.options, 1)
    ]
    hint = texts.text(language, "card.many") if item.many and question.state == "open" else ""
    return [f"{count}{header}{escape(item.text)}", "\n".join(options), hint]


def _answer(question: Question, answer: Answer, language: str) -> str:
    said = [*answer.selected, *filter(None, [answer.custom])]
    if question.approval:
        said = [
            texts.plain(language, f"card.{next(iter(answer.selected), DENY)}"),
            *filter(None, [answer.custom]),
        ]
    if not said:
        return texts.text(language, "card.skipped", name=answer.by.name)
    return texts.text(
        language, "card.answered", name=answer.by.name, answer=texts.shorten(", ".join(said), 1000)
    )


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


def _visible(command: str) -> str:
    """An owner must see all that they approve, so what would be invisible or reorder text is spelt out."""
    return "".join(c if c.isprintable() or c in "\n\t" else f"⟨U+{ord(c):04X}⟩" for c in command)
