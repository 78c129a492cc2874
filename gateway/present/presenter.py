"""Hears from the engine what each turn does, and posts the messages for it in the same transaction."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from adapters.contract import Part, Place, Sender
from core.engine.ports import Notice
from core.model.types import Reply
from core.store.conversations import Conversation, Turn
from core.store.events import Told
from core.store.places import NOTHING, About
from core.store.plans import Plan, Todo
from core.store.questions import Question
from core.store.transaction import Tx
from core.support.clock import Clock
from core.support.secrets import Redactor
from gateway import texts
from gateway.delivery import overflow
from gateway.delivery.outbox import Outbox, Rows
from gateway.delivery.payload import Payload
from gateway.delivery.platforms import Platforms
from gateway.people.access import split_account
from gateway.people.readers import open_to_all_there
from gateway.present import looks
from gateway.present.activity import Activity, duration
from gateway.present.live import LiveTurn, Look
from gateway.present.style import HIDDEN, LiveStyle, style_for
from gateway.settings import Settings
from gateway.support import places

_REMARK_BYTES = 500
"""Counting bytes makes this about as many words of Chinese as of English."""
_REMARK_LINES = 2
_NOTIFY_AFTER_SECONDS = 30
_MENTION_CHARACTERS = 1500
"""A formatted part of this length has room for a mention."""


@dataclass(frozen=True, slots=True)
class FinalAnswer:
    text: str
    buttons: Rows = ()
    footer: str = ""
    """This line of Markdown ends the answer, also when the text goes into a file."""
    silent: bool = False
    """The answer stays in the log, and nothing is posted."""


AnswerHook = Callable[[Tx, Conversation, Turn, FinalAnswer], FinalAnswer]
"""A feature adds its buttons to an answer this way, before that is posted."""
EndHook = Callable[[Tx, Conversation, Turn, Notice | None], bool]
"""A feature hears of a turn's end this way, and returns whether it has told of the notice itself."""
TurnTest = Callable[[Tx, Conversation, Turn], bool]


@dataclass(frozen=True)
class Presenter:
    outbox: Outbox
    platforms: Platforms
    clock: Clock
    redact: Redactor
    settings: Settings
    _answer_hooks: Sequence[AnswerHook]
    _end_hooks: Sequence[EndHook]
    _hiding: Sequence[TurnTest]
    _live: dict[int, LiveTurn] = field(default_factory=dict)

    def current_step(self, conversation: int) -> str:
        """Returns one plain line on what the conversation's turn is doing, if that is known."""
        live = self._live.get(conversation)
        return live.activity.step if live else ""

    def progress(self, tx: Tx, conversation: Conversation, turn: Turn) -> LiveTurn:
        style, live = self._style(tx, conversation, turn), self._live.get(conversation.id)
        if not live:
            live = self._live[conversation.id] = self._begin(tx, conversation, turn, style)
            tx.after(live.release)
            tx.on_rollback(partial(self._drop, conversation.id, live))
        elif (live.look.style, live.look.text.label) != (
            style,
            looks.label(tx, conversation, live.look.language),
        ):
            live.restyle(self._look(tx, conversation, turn, style))
        return live

    def planned(self, tx: Tx, conversation: Conversation, turn: Turn, todos: Sequence[Todo]) -> None:
        live = self.progress(tx, conversation, turn)
        tx.plans.add(Plan(conversation.id, tuple(todos)), replace=True)
        live.activity.todos = todos
        live.changed()

    def asked(self, tx: Tx, question: Question) -> None:
        """Notes that an approval has begun or ceased to hold its turn up."""
        if question.approval and (live := self._live.get(question.conversation)):
            tx.after(
                partial(live.awaiting, question.id, waits=question.state == "open" and question.blocking)
            )

    def replied(self, tx: Tx, conversation: Conversation, turn: Turn, reply: Reply) -> None:
        live = self.progress(tx, conversation, turn)
        live.rest()
        slot, about = live.slot(turn.steps), places.about(conversation)
        if conversation.kind == "subagent" or (conversation.kind == "research" and reply.calls):
            return
        # A model may have said all that it had to say beside its last call.
        text = reply.text if reply.text.strip() or reply.calls else live.activity.remark
        mark_next = partial(
            self.outbox.move_unconfirmed_send, tx, live.look.text.place, slot, live.slot(turn.steps + 1)
        )
        if not text.strip():
            if reply.calls:
                mark_next()
            self.outbox.retract(tx, live.look.text.place, slot)
        elif not reply.calls:
            self._answer(tx, conversation, turn, FinalAnswer(text), slot)
        elif (_is_substantial(reply.text) and live.look.style != HIDDEN) or _is_to_person(
            tx, conversation, turn, reply
        ):
            live.activity.remark = ""
            self._post(tx, conversation, turn, FinalAnswer(reply.text), about, slot)
        else:
            mark_next()
            self._remark(tx, live, reply.text, slot)

    def noticed(self, tx: Tx, conversation: Conversation, language: str, notice: Notice) -> None:
        speaker = _speaker(tx, conversation)
        self.outbox.post(
            tx,
            Payload(place=places.where(tx, conversation), language=language, conversation=speaker.id),
            texts.text(language, f"notice.{notice.kind}", **notice.details),
            about=_notice_about(speaker),
            label=looks.label(tx, speaker, language),
        )

    def ended(self, tx: Tx, conversation: Conversation, turn: Turn, notice: Notice | None) -> None:
        told = [hook(tx, conversation, turn, notice) for hook in self._end_hooks]
        if notice and conversation.kind != "subagent" and not any(told):  # A subagent's parent is told.
            words = FinalAnswer(_last_words(conversation, turn, notice))
            post = self._post if notice.answered or notice.kind == "stopped" else self._post_last
            post(tx, conversation, turn, words, _notice_about(conversation), "")
        self._clear(tx, conversation, turn, answered=not notice or notice.answered)

    def erasing(self, tx: Tx, conversation: Conversation) -> None:
        if conversation.kind == "side":
            for row in tx.outbox.about(places.about(conversation)):
                if row.slot:  # Its preview would otherwise stay, half written.
                    self.outbox.retract(tx, places.where(tx, conversation), row.slot)
                tx.outbox.remove(row.id)
        if conversation.turn:
            self._clear(tx, conversation, conversation.turn, answered=False)

    def _begin(self, tx: Tx, conversation: Conversation, turn: Turn, style: LiveStyle) -> LiveTurn:
        """Starts showing a turn live.

        After a restart, the turn takes up its time, its plan and its progress message.
        """
        look = self._look(tx, conversation, turn, style)
        activity = Activity(self.redact, self.clock.now() - max(0, tx.now - conversation.active_at))
        render = partial(self._render, look.text.place.platform)
        live = LiveTurn(self.outbox, self.clock, render, look, activity)
        if conversation.kind == "subagent":
            live.speaker = partial(self._live.get, _speaker(tx, conversation).id)
        if plan := tx.plans.find(conversation.id):
            activity.todos = plan.todos
        live.has_progress = self.outbox.shows(tx, look.progress.place, slot := look.progress.slot)
        for question in tx.questions.open_in(conversation.id):
            if question.approval and question.blocking:
                live.awaiting(question.id, waits=True)
        if cut_off := tx.unconfirmed_sends.find(slot):  # Without its id, it could never be edited.
            tx.unconfirmed_sends.change(slot, slot=(stale := f"stale:{cut_off.send_key}"))
            self.outbox.retract(tx, look.progress.place, stale)
        return live

    def _drop(self, conversation: int, live: LiveTurn) -> None:
        self._live.pop(conversation, None)
        live.end()

    def _look(self, tx: Tx, conversation: Conversation, turn: Turn, style: LiveStyle) -> Look:
        look = looks.look_for(tx, conversation, turn, style)
        shown = look.progress
        listed = self.outbox.list_choices(tx, shown.place, shown.slot, shown.buttons, look.language)
        return replace(look, choices=listed, progress=replace(shown, buttons=())) if listed else look

    def _remark(self, tx: Tx, live: LiveTurn, text: str, slot: str) -> None:
        """Shows a remark in the progress message.

        If it has streamed into a message, that becomes the progress message.
        """
        live.activity.remark, progress = text, live.look.progress
        if tx.messages.find(slot) and not live.has_progress:
            tx.messages.change(slot, slot=progress.slot)
            live.has_progress = True
        elif self.outbox.retract(tx, progress.place, slot):
            live.has_progress = True
        live.changed()

    def _answer(self, tx: Tx, conversation: Conversation, turn: Turn, answer: FinalAnswer, slot: str) -> None:
        for hook in self._answer_hooks:
            if (answer := hook(tx, conversation, turn, answer)).silent:
                self.outbox.retract(tx, places.where(tx, conversation), slot)
                return
        self._post_last(tx, conversation, turn, answer, places.about(conversation), slot)

    def _post_last(
        self, tx: Tx, conversation: Conversation, turn: Turn, answer: FinalAnswer, about: About, slot: str
    ) -> None:
        """Posts a turn's last message.

        The end of a long turn must ring its person's phone, which no edit does, nor a group's chatter.
        """
        post = partial(self._post, tx, conversation, turn)
        live, goal = self.progress(tx, conversation, turn), conversation.goal
        goes_on = goal and goal.state == "active" and about
        if live.seconds <= _NOTIFY_AFTER_SECONDS or goes_on or live.look.style == HIDDEN:
            return post(answer, about, slot)
        place = live.look.text.place
        mention = _mention(place, turn)
        if not (slot and self.outbox.shows(tx, place, slot)) and (
            not mention or self._is_short(place, answer)
        ):
            return post(answer, about, slot, mention=mention)
        post(answer, about, slot)
        language = turn.origin.language
        done = texts.text(language, "progress.done", time=duration(language, live.seconds))
        return post(FinalAnswer(done), about, "", mention=mention)

    def _is_short(self, place: Place, answer: FinalAnswer) -> bool:
        """Whether a mention can go in front of the answer, in one message.

        A mention before a code block or a heading would spoil it, so the text must begin with a word.
        """
        if len(answer.text + answer.footer) > _MENTION_CHARACTERS or not answer.text[0].isalpha():
            return False
        parts = self.platforms[place.platform].adapter.split(f"{answer.text}\n\n{answer.footer}")
        return len(parts) == 1 and len(parts[0]) <= _MENTION_CHARACTERS

    def _clear(self, tx: Tx, conversation: Conversation, turn: Turn, *, answered: bool) -> None:
        live = self.progress(tx, conversation, turn)
        del self._live[conversation.id]
        live.end()
        place = live.look.text.place
        tx.plans.remove(conversation.id)
        self.outbox.retract(tx, place, live.look.progress.slot)
        self.outbox.retract_under(tx, place, looks.receipts(conversation, turn))
        if not answered:
            self.outbox.retract(tx, place, live.slot(turn.steps))

    def _post(
        self,
        tx: Tx,
        conversation: Conversation,
        turn: Turn,
        answer: FinalAnswer,
        about: About,
        slot: str,
        mention: Sender | None = None,
    ) -> None:
        language, place = turn.origin.language, places.where(tx, conversation)
        self.outbox.post(
            tx,
            Payload(
                place=place,
                language=language,
                recipient=turn.actor.account,
                conversation=conversation.id,
                answer=True,
            ),
            answer.text,
            slot=slot,
            about=about,
            buttons=answer.buttons,
            footer=answer.footer,
            limit=overflow.answer_limit(self.settings.answer_file_chars),
            verbatim=not isinstance(answer.text, texts.Markdown),
            label=looks.label(tx, conversation, language),
            reply_to=looks.reply_to(tx, conversation, turn),
            interaction=turn.origin.interaction,
            mention=mention,
        )

    def _style(self, tx: Tx, conversation: Conversation, turn: Turn) -> LiveStyle:
        known = tx.places[conversation.place]
        platform = self.platforms.get(known.platform)
        if not platform or any(test(tx, conversation, turn) for test in self._hiding):
            return HIDDEN
        discreet = not (known.private or open_to_all_there(tx, conversation))
        return style_for(conversation, known, platform.adapter.capabilities, discreet=discreet)

    def _render(self, platform: str, markdown: str) -> Part:
        return self.platforms[platform].adapter.split(markdown)[-1]


def _speaker(tx: Tx, conversation: Conversation) -> Conversation:
    return next(each for each in tx.conversations.lineage(conversation) if each.kind != "subagent")


def _is_substantial(text: str) -> bool:
    """Whether text between steps is more than a remark on the work."""
    lines = sum(bool(line.strip()) for line in text.splitlines())
    return len(text.encode()) > _REMARK_BYTES or lines > _REMARK_LINES


def _is_to_person(tx: Tx, conversation: Conversation, turn: Turn, reply: Reply) -> bool:
    """Whether the reply that was logged last leads up to a question, or follows a steering message."""
    if any(call.name == "ask_user_question" for call in reply.calls):
        return True
    *before, _ = (each.event for each in tx.log.latest(conversation.id, 0, 2))
    return turn.steps > 0 and any(isinstance(event, Told) and event.by_person for event in before)


def _mention(place: Place, turn: Turn) -> Sender | None:
    platform, user = split_account(turn.actor.account)
    return Sender(user, turn.actor.name) if platform == place.platform and not place.private else None


def _last_words(conversation: Conversation, turn: Turn, notice: Notice) -> str:
    """Returns the text for the notice that ends a turn.

    A retryable notice suggests `/retry`, which after research or `/compact` would rerun the wrong turn.
    """
    language, key = turn.origin.language, f"notice.{notice.kind}"
    if notice.retryable and turn.only_compacts:
        return texts.text(language, "notice.compact_failed", cause=notice.details.get("detail", notice.kind))
    if notice.retryable and conversation.kind == "research":
        key = "notice.research_set_aside" if notice.kind == "set_aside" else "notice.research_failed"
    if conversation.kind == "research" and notice.kind in ("out_of_steps", "cut_by_length"):
        key = "notice.research_too_long"  # Its agent is erased, so nobody could go on.
    return texts.text(language, key, **notice.details)


def _notice_about(conversation: Conversation) -> About:
    return NOTHING if conversation.kind == "main" and not conversation.task else places.about(conversation)
