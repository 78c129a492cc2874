"""Turns what the engine does into messages."""

from dataclasses import replace
from functools import partial
from typing import Any

from adapters.markdown import mend
from core.engine.ports import Notice
from core.model.types import Reply
from core.store.conversations import Conversation, Turn
from core.store.questions import Question
from core.store.transaction import Tx
from gateway import places, texts
from gateway.delivery.live import TEXT_SLOTS, Live, Style
from gateway.delivery.outbox import Rows
from gateway.delivery.parcel import Parcel, Preview
from gateway.features import cards, inbox, pings, research, side
from gateway.services import Services

_OPENING_CHARACTERS = 1500


class Presenter:
    def __init__(self, app: Services) -> None:
        self._app = app
        self._live: dict[int, Live] = {}

    def watcher(self, tx: Tx, conversation: Conversation, turn: Turn) -> Live:
        style, label = self._style(tx, conversation), self._label(tx, conversation, turn.origin.language)
        live = self._live.get(conversation.id)
        if not live or live.look != (style, label):  # `/new` or `/sessions` may come during a turn
            if live:
                live.end()
            template = Preview(
                place=places.where(tx, conversation),
                slot="",
                about=places.about(conversation),
                render=lambda: None,
                label=label,
                reply_to=_reply_to(tx, conversation, turn),
            )
            waiting = texts.text(turn.origin.language, f"waiting.{conversation.kind}")
            self._live[conversation.id] = Live(
                self._app, f"{conversation.id}:{turn.number}", style, template, waiting
            )
        return self._live[conversation.id]

    def replied(self, tx: Tx, conversation: Conversation, turn: Turn, reply: Reply) -> None:
        live = self.watcher(tx, conversation, turn)
        live.rest()
        final = not reply.calls
        if conversation.kind == "subagent" or (conversation.kind == "research" and not final):
            return
        if not (text := reply.text).strip():
            self._app.outbox.retract(tx, live.place, live.slot(turn.steps))
            return
        buttons: Rows = ()
        if final and conversation.kind == "research":
            text, buttons = research.answered(self._app, tx, conversation, turn, text)
        elif final and conversation.kind == "side":
            buttons = side.answered(self._app, tx, conversation, turn, text)
        if final:
            buttons += inbox.waiting_button(self._app, tx, conversation, turn)
        self._post(tx, conversation, turn, text, slot=live.slot(turn.steps), buttons=buttons)

    def noticed(self, tx: Tx, conversation: Conversation, language: str, notice: Notice) -> None:
        speaker = next(each for each in tx.conversations.lineage(conversation) if each.kind != "subagent")
        self._app.outbox.post(
            tx,
            Parcel(place=places.where(tx, conversation), language=language),
            texts.text(language, f"notice.{notice.kind}", **notice.details),
            about=_notice_about(speaker),
            label=self._label(tx, speaker, language),
        )

    def ended(self, tx: Tx, conversation: Conversation, turn: Turn, notice: Notice | None) -> None:
        self._clear(tx, conversation, turn, answered=not notice or notice.kind.startswith("cut_by"))
        if notice and conversation.kind != "subagent":  # a subagent's parent is told instead
            text = _last_words(conversation, turn, notice)
            self._post(tx, conversation, turn, text, about=_notice_about(conversation))
        if conversation.kind == "research":
            self._app.engine.erase(tx, tx.conversations[conversation.id])

    def erasing(self, tx: Tx, conversation: Conversation) -> None:
        if conversation.kind == "side":
            for posting in tx.outbox.about(places.about(conversation)):
                if posting.slot.startswith(TEXT_SLOTS):  # its preview would stay, half written
                    self._app.outbox.retract(tx, places.where(tx, conversation), posting.slot)
            side.erasing(tx, conversation)
        if conversation.turn:
            self._clear(tx, conversation, conversation.turn, answered=False)

    def asked(self, tx: Tx, question: Question) -> None:
        place = places.where(tx, tx.conversations[question.conversation])
        cards.show(self._app, tx, question, place, question.origin.language)
        pings.plan(self._app, tx, question)
        self._app.errands.schedule(tx, "expire", question.id, delay=self._app.settings.question_expiry)

    def question_changed(self, tx: Tx, question: Question) -> None:
        cards.update(self._app, tx, question)
        if question.state != "open":
            tx.errands.cancel("expire", str(question.id))

    def _clear(self, tx: Tx, conversation: Conversation, turn: Turn, *, answered: bool) -> None:
        live = self.watcher(tx, conversation, turn)
        del self._live[conversation.id]
        live.end()
        self._app.outbox.retract(tx, live.place, live.status_slot)
        if not answered:
            self._app.outbox.retract(tx, live.place, live.slot(turn.steps))

    def _post(
        self,
        tx: Tx,
        conversation: Conversation,
        turn: Turn,
        text: str,
        *,
        slot: str = "",
        about: str | None = None,
        buttons: Rows = (),
    ) -> None:
        language = turn.origin.language
        envelope = Parcel(
            place=places.where(tx, conversation), language=language, recipient=turn.actor.account
        )
        if len(text) > self._app.settings.answer_file_chars:
            text = self._app.redact(text)  # before the cut, which may fall inside a secret
            envelope = replace(envelope, document=("answer.md", text))
            text = f"{mend(text[:_OPENING_CHARACTERS])}\n\n{texts.text(language, 'notice.rest_in_file')}"
        post = partial(
            self._app.outbox.post,
            tx,
            about=places.about(conversation) if about is None else about,
            label=self._label(tx, conversation, language),
        )
        opening: dict[str, Any] = {
            "reply_to": _reply_to(tx, conversation, turn),
            "interaction": turn.origin.interaction,
        }
        if envelope.document:
            post(replace(envelope, document=None), text, slot=slot, **opening)
            post(envelope, "", buttons=buttons)
        else:
            post(envelope, text, slot=slot, buttons=buttons, **opening)

    def _style(self, tx: Tx, conversation: Conversation) -> Style:
        known = tx.places[conversation.place]
        platform = self._app.platforms.get(known.platform)
        if conversation.kind == "subagent" or not platform:
            return "hidden"
        if known.private and platform.adapter.capabilities.drafts:
            return "draft" if known.conversation == conversation.id else "status"
        return "status" if conversation.kind == "research" else "edits"

    def _label(self, tx: Tx, conversation: Conversation, language: str) -> str:
        """Marks whatever is not the place's current conversation."""
        if tx.places[conversation.place].conversation == conversation.id:
            return ""
        return texts.plain(
            language, f"label.{conversation.kind}", title=texts.shorten(conversation.title, 28)
        )


def _reply_to(tx: Tx, conversation: Conversation, turn: Turn) -> str:
    known = tx.places[conversation.place]
    return "" if known.private and known.conversation == conversation.id else turn.origin.message


def _last_words(conversation: Conversation, turn: Turn, notice: Notice) -> str:
    language, key = turn.origin.language, f"notice.{notice.kind}"
    # After research or `/compact`, `/retry` would run the main conversation's last turn again.
    misleads = "/retry" in texts.catalogue(language)[key]
    if misleads and turn.only_compacts:
        return texts.text(language, "notice.compact_failed", cause=notice.details.get("detail", notice.kind))
    if misleads and conversation.kind == "research":
        key = "notice.research_failed" if notice.kind.startswith("model_") else "notice.research_set_aside"
    return texts.text(language, key, **notice.details)


def _notice_about(conversation: Conversation) -> str:
    return "" if conversation.kind == "main" else places.about(conversation)
