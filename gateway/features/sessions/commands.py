"""Commands that begin, switch, compact and rewind conversations."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from adapters.contract import Button
from core.engine.engine import Engine
from core.store.checkpoints import Checkpoint, last_turn
from core.store.conversations import Conversation, Input
from core.store.events import Told
from core.store.places import About
from core.store.transaction import Tx
from gateway import texts
from gateway.chat import content
from gateway.chat.declare import Command, Hooks, OnButton
from gateway.chat.parse import word
from gateway.chat.request import ChatRequest, Refusal
from gateway.conversation import forks, hooks, usable
from gateway.conversation.talk import Talk
from gateway.features.changes import restoring
from gateway.features.sessions import edits
from gateway.features.sessions.desk import DeskSessions
from gateway.support import places

_LISTED = 10


class _TakenBack(NamedTuple):
    told: list[Told]
    changed: list[Checkpoint]
    has_uploads: bool


@dataclass(frozen=True)
class Conversations:
    engine: Engine
    talk: Talk
    desk: DeskSessions
    heard: Hooks

    @Command("new", "title", group="everyday", position=3, prose=True)
    def new(self, request: ChatRequest, title: str) -> None:
        if forks.is_thread(request):
            raise Refusal("refusal.not_in_side")
        last = request.tx.conversations.find(request.tx.places[request.place.key].conversation)
        places.begin(request.tx, request.place, request.account.id, texts.shorten(title, 100))
        request.say("sessions.new_beside" if last and last.turn else "sessions.new")

    @Command("sessions", "number", group="conversation", position=1)
    def sessions(self, request: ChatRequest, argument: str) -> None:
        current = self.talk.main_pointed_at(request)
        if number := word(argument).lstrip("#"):
            if not (number.isascii() and number.isdecimal() and len(number) < 16):
                raise Refusal("usage.sessions")
            return self.switch(request, int(number))
        numbers = request.tx.schedule_runs.other_conversations(request.place.key, _LISTED)
        listed = [request.tx.conversations[each] for each in numbers]
        lines = [
            request.text(
                "sessions.line",
                number=each.id,
                title=_title(request, each),
                messages=request.text(
                    "side.one_message" if each.messages == 1 else "side.messages", count=each.messages
                ),
                marks=texts.Markdown(" ▶" * (each.id == current.id) + " ⚙" * bool(each.turn)),
            )
            for each in listed
        ]
        buttons = tuple(
            (Button(f"session:{each.id}", _title(request, each)),)
            for each in listed
            if each.id != current.id and request.may_read(each)
        )
        request.post("\n".join([request.text("sessions.heading"), *lines]), personal=True, buttons=buttons)
        self.desk.offer(request, current)

    @OnButton("session", int)
    def switch(self, request: ChatRequest, number: int) -> None:
        chosen = request.tx.conversations.find(number)
        if not chosen or chosen.kind != "main" or chosen.place != request.place.key:
            raise Refusal("sessions.unknown", number=number)
        request.tx.places.change(request.place.key, conversation=request.read(chosen).id)
        request.say("sessions.switched", title=_title(request, chosen))

    @Command("compact", group="conversation", position=6)
    def compact(self, request: ChatRequest, _: str) -> None:
        conversation = self.talk.meant(request)
        self.talk.check(request, conversation)
        usable.check_own_history(self.talk.policy, conversation)
        given = content.as_input(request, conversation, "", None)
        self.engine.inputs.send(request.tx, replace(given, told=Told(""), mode="compact"))
        if conversation.turn:
            request.tell("talk.queued", position=request.tx.inputs.waiting(conversation.id))

    @Command("undo", group="conversation", position=5)
    def undo(self, request: ChatRequest, _: str) -> None:
        conversation = self.talk.meant(request)
        if self.talk.policy.abilities(conversation).shares_history:
            taken = self._rewind(request, conversation)
            key = "rewind.undone_but_files" if taken.changed else "rewind.undone"
        else:
            taken = self._rewind_files(request, conversation)
            key = "rewind.only_files" if taken.changed else "rewind.no_files"
        request.post(
            " ".join(map(request.text, [key, *["rewind.uploads"] * taken.has_uploads])),
            about=About("aside", conversation.id),
            buttons=restoring.offer(request, taken.changed) if taken.changed else (),
        )

    @Command("retry", group="conversation", position=4)
    def retry(self, request: ChatRequest, _: str) -> None:
        self._run_again(request, self.talk.meant(request))

    @OnButton("rerun", int, int)
    def rerun_pressed(self, request: ChatRequest, number: int, turn: int) -> None:
        conversation = request.tx.conversations.find(number)
        if not conversation or conversation.place != request.place.key or conversation.turns != turn:
            raise Refusal("refusal.stale")
        if not any(
            each.told.edited for each in request.tx.inputs.of(conversation.id)
        ):  # `/undo` has used it up.
            raise Refusal("refusal.stale")
        self._run_again(request, conversation)

    def _run_again(self, request: ChatRequest, conversation: Conversation) -> None:
        told, changed, _ = self._rewind(request, conversation)
        inputs = [
            Input(conversation=conversation.id, told=each, actor=request.actor, origin=request.origin)
            for each in told
        ]
        request.say("rewind.retrying_with_files" if changed else "rewind.retrying")
        if changed:
            return restoring.before_retrying(request, changed, inputs)
        for each in inputs:
            self.engine.inputs.send(request.tx, each)

    def _rewind_files(self, request: ChatRequest, conversation: Conversation) -> _TakenBack:
        """Takes back an outside agent's latest changes to files. Nothing else of its turn can be."""
        self._check_idle(request, conversation)
        tx, number = request.tx, conversation.id
        latest = last_turn([each for each in tx.checkpoints.of(number) if not each.undone])
        told = tx.log.last_turn(number)
        has_uploads = bool(told) and self._tell_of_rewind(tx, conversation, told[0].position)
        if not (has_uploads or latest):
            usable.check_own_history(self.talk.policy, conversation)
        changed = tx.checkpoints.undo_since(number, latest[0].position) if latest else []
        return _TakenBack([], changed, has_uploads)

    def _tell_of_rewind(self, tx: Tx, conversation: Conversation, position: int) -> bool:
        return True in [hear(tx, conversation, position) for hear in self.heard[hooks.on_rewind]]

    def _check_idle(self, request: ChatRequest, conversation: Conversation) -> None:
        self.talk.check(request, conversation)
        usable.check_rank(self.engine, request, conversation)
        if conversation.turn:
            raise Refusal("refusal.busy")
        restoring.check_none_under_way(request.tx, conversation.id)

    def _rewind(self, request: ChatRequest, conversation: Conversation) -> _TakenBack:
        self._check_idle(request, conversation)
        usable.check_own_history(self.talk.policy, conversation)
        entries = request.tx.log.last_turn(conversation.id)
        if not (told := self.engine.undo(request.tx, conversation)):
            raise Refusal("rewind.nothing")
        has_uploads = self._tell_of_rewind(request.tx, conversation, entries[0].position)
        changed = request.tx.checkpoints.undo_since(conversation.id, entries[0].position)
        return _TakenBack(edits.latest_versions(request.tx, conversation.id, told), changed, has_uploads)


def _title(request: ChatRequest, conversation: Conversation) -> str:
    if not request.may_read(conversation):
        return request.plain("overview.private")
    return conversation.title or request.plain("label.untitled")
