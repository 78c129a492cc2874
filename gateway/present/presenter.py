"""Hears from the engine what each turn does, and posts the messages for it in the same transaction."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from adapters.contract import Part
from adapters.markdown import mend
from core.engine.ports import Notice
from core.model.types import Reply
from core.store.conversations import Conversation, Turn
from core.store.places import NOTHING, About
from core.store.plans import Todo
from core.store.transaction import Tx
from core.support.clock import Clock
from core.support.secrets import Redactor
from gateway import texts
from gateway.delivery.outbox import Outbox, Rows
from gateway.delivery.payload import Payload, Preview
from gateway.delivery.platforms import Platforms
from gateway.present.live import LiveTurn, Style
from gateway.settings import Settings
from gateway.support import places

_OPENING_CHARACTERS = 1500


@dataclass(frozen=True, slots=True)
class FinalAnswer:
    text: str
    buttons: Rows = ()
    silent: bool = False
    """The answer stays in the log, and nothing is posted."""


AnswerHook = Callable[[Tx, Conversation, Turn, FinalAnswer], FinalAnswer]
"""A feature adds its buttons to an answer this way, before that is posted."""
TurnTest = Callable[[Tx, Conversation, Turn], bool]


@dataclass(frozen=True)
class Presenter:
    outbox: Outbox
    platforms: Platforms
    clock: Clock
    redact: Redactor
    settings: Settings
    _answer_hooks: list[AnswerHook] = field(default_factory=list)
    _hiding: list[TurnTest] = field(default_factory=list)
    _live: dict[int, LiveTurn] = field(default_factory=dict)

    def on_answer(self, hook: AnswerHook) -> None:
        self._answer_hooks.append(hook)

    def hide_when(self, test: TurnTest) -> None:
        """A turn that passes the test shows no typing, preview or progress, so its answer can stay silent."""
        self._hiding.append(test)

    def current_step(self, conversation: int) -> str:
        """Returns one plain line on what the conversation's turn is doing, if that is known."""
        return ""

    def progress(self, tx: Tx, conversation: Conversation, turn: Turn) -> LiveTurn:
        style, label = self._style(tx, conversation), _label(tx, conversation, turn.origin.language)
        if any(test(tx, conversation, turn) for test in self._hiding):
            style = "hidden"
        live = self._live.get(conversation.id)
        if not live or live.look != (style, label):  # `/new` or `/sessions` may come during a turn.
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
            render, name = partial(self._render, template.place.platform), f"{conversation.id}:{turn.number}"
            live = LiveTurn(self.outbox, self.clock, render, name, style, template, waiting)
            self._live[conversation.id] = live
        return live

    def replied(self, tx: Tx, conversation: Conversation, turn: Turn, reply: Reply) -> None:
        live = self.progress(tx, conversation, turn)
        live.rest()
        if conversation.kind == "subagent" or (conversation.kind == "research" and reply.calls):
            return
        if not reply.text.strip():
            self.outbox.retract(tx, live.place, live.slot(turn.steps))
            return
        answer = FinalAnswer(reply.text)
        for hook in () if reply.calls else self._answer_hooks:
            answer = hook(tx, conversation, turn, answer)
            if answer.silent:
                return
        self._post(tx, conversation, turn, answer, places.about(conversation), live.slot(turn.steps))

    def planned(self, tx: Tx, conversation: Conversation, turn: Turn, todos: Sequence[Todo]) -> None:
        """The line shows no plan."""

    def noticed(self, tx: Tx, conversation: Conversation, language: str, notice: Notice) -> None:
        speaker = next(each for each in tx.conversations.lineage(conversation) if each.kind != "subagent")
        self.outbox.post(
            tx,
            Payload(place=places.where(tx, conversation), language=language),
            texts.text(language, f"notice.{notice.kind}", **notice.details),
            about=_notice_about(speaker),
            label=_label(tx, speaker, language),
        )

    def ended(self, tx: Tx, conversation: Conversation, turn: Turn, notice: Notice | None) -> None:
        self._clear(tx, conversation, turn, answered=not notice or notice.answered)
        if notice and conversation.kind != "subagent":  # A subagent's parent is told instead.
            text = _last_words(conversation, turn, notice)
            self._post(tx, conversation, turn, FinalAnswer(text), _notice_about(conversation))

    def erasing(self, tx: Tx, conversation: Conversation) -> None:
        if conversation.kind == "side":
            for row in tx.outbox.about(places.about(conversation)):
                if row.slot:  # Its preview would otherwise stay, half written.
                    self.outbox.retract(tx, places.where(tx, conversation), row.slot)
                tx.outbox.remove(row.id)
        if conversation.turn:
            self._clear(tx, conversation, conversation.turn, answered=False)

    def _clear(self, tx: Tx, conversation: Conversation, turn: Turn, *, answered: bool) -> None:
        live = self.progress(tx, conversation, turn)
        del self._live[conversation.id]
        live.end()
        self.outbox.retract(tx, live.place, live.status_slot)
        if not answered:
            self.outbox.retract(tx, live.place, live.slot(turn.steps))

    def _post(
        self,
        tx: Tx,
        conversation: Conversation,
        turn: Turn,
        answer: FinalAnswer,
        about: About,
        slot: str = "",
    ) -> None:
        language, place = turn.origin.language, places.where(tx, conversation)
        envelope = Payload(place=place, language=language, recipient=turn.actor.account)
        post = partial(self.outbox.post, tx, about=about, label=_label(tx, conversation, language))
        first: dict[str, Any] = {
            "reply_to": _reply_to(tx, conversation, turn),
            "interaction": turn.origin.interaction,
        }
        if len(answer.text) <= self.settings.answer_file_chars:
            return post(envelope, answer.text, slot=slot, buttons=answer.buttons, **first)
        text = self.redact(answer.text)  # This comes before the cut, which may fall inside a secret.
        opening = f"{mend(text[:_OPENING_CHARACTERS])}\n\n{texts.text(language, 'notice.rest_in_file')}"
        post(envelope, opening, slot=slot, **first)
        post(replace(envelope, document=("answer.md", text)), "", buttons=answer.buttons)

    def _style(self, tx: Tx, conversation: Conversation) -> Style:
        known = tx.places[conversation.place]
        platform = self.platforms.get(known.platform)
        if conversation.kind == "subagent" or not platform:
            return "hidden"
        if known.private and platform.adapter.capabilities.drafts:
            return "draft" if known.conversation == conversation.id else "status"
        return "status" if conversation.kind == "research" else "edits"

    def _render(self, platform: str, markdown: str) -> Part:
        return self.platforms[platform].adapter.split(self.redact(markdown))[-1]


def _label(tx: Tx, conversation: Conversation, language: str) -> str:
    """Marks whatever is not the place's current conversation."""
    if tx.places[conversation.place].conversation == conversation.id:
        return ""
    return texts.plain(language, f"label.{conversation.kind}", title=texts.shorten(conversation.title, 28))


def _reply_to(tx: Tx, conversation: Conversation, turn: Turn) -> str:
    known = tx.places[conversation.place]
    return "" if known.private and known.conversation == conversation.id else turn.origin.message


def _last_words(conversation: Conversation, turn: Turn, notice: Notice) -> str:
    """A retryable notice suggests `/retry`, which after research or `/compact` would rerun the wrong turn."""
    language, key = turn.origin.language, f"notice.{notice.kind}"
    if notice.retryable and turn.only_compacts:
        return texts.text(language, "notice.compact_failed", cause=notice.details.get("detail", notice.kind))
    if notice.retryable and conversation.kind == "research":
        key = "notice.research_set_aside" if notice.kind == "set_aside" else "notice.research_failed"
    return texts.text(language, key, **notice.details)


def _notice_about(conversation: Conversation) -> About:
    return NOTHING if conversation.kind == "main" else places.about(conversation)
