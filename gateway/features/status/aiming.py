"""Where tasks have no threads, a bare command falls on the one obvious task, or offers the choice."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from adapters.contract import Act, Button, Said
from core.engine.engine import Engine
from core.store.conversations import Conversation
from core.store.places import ASIDE
from core.store.transaction import Tx
from gateway import texts
from gateway.chat.declare import TAG, Command, OnButton, declared, on_due, tag_of
from gateway.chat.parse import TypedCommand, command_in
from gateway.chat.request import ChatRequest, Refusal
from gateway.conversation import forks, hooks
from gateway.delivery.outbox import Rows
from gateway.features.changes.running import RUN
from gateway.support.deferred import WorkKind

_Run = Callable[[ChatRequest, str], None]

_FOUND_NOTHING = {
    "stop": "stop.nothing",
    "diff": "changes.none",
    "close": "side.none",
    "pr": "pulls.no_task",
    "merge": "pulls.no_task",
    "side": "",
}
"""With this refusal, each command says that the current conversation has nothing for it."""
_LOOKING = ("side", "diff")
"""These change nothing, so they prefer a task that has been busier than the current conversation."""
_COMMANDS = "|".join(_FOUND_NOTHING)
_MOST_CHOICES = 10
_KEPT_SECONDS = 3600


@dataclass(frozen=True, slots=True)
class Undecided:
    """A command whose words wait for the choice of a task."""

    act: Act
    messages: tuple[str, ...]


DROP_UNDECIDED = WorkKind("drop_undecided", Undecided, timed=True)


@dataclass(frozen=True)
class Aiming:
    engine: Engine
    features: Sequence[object]

    def run(self, request: ChatRequest, typed: TypedCommand, run: _Run) -> None:
        if typed.name not in _FOUND_NOTHING or not (tasks := _threadless_tasks(request)):
            return run(request, typed.argument)
        if typed.name in _LOOKING and (busier := self._busier(request, typed, tasks)):
            return self._aim(request, typed, run, busier)
        working = [each for each in tasks if typed.name == "stop" and self._is_at_work(request.tx, each)]
        if working and self._has_idle_agent(request):
            return self._aim(request, typed, run, working)
        try:
            with request.tx.attempt():
                return run(request, typed.argument)
        except Refusal as refusal:
            tasks = working if typed.name == "stop" else tasks
            if refusal.key != _FOUND_NOTHING[typed.name] or not tasks:
                raise
        return self._aim(request, typed, run, tasks)

    @OnButton("on", _COMMANDS, int, throttled=False)
    def pressed(self, request: ChatRequest, name: str, number: int) -> None:
        """Runs a command on the task that was pressed.

        The command checks the person's rights, as it does when it replies to the task.
        """
        if name != "stop" and not request.pace.is_kept():
            raise Refusal("refusal.too_fast", limit=request.settings.max_messages_per_minute)
        request.aimed_at = _named(request, name, number)
        self._method(name)(request, "")

    @OnButton("on", _COMMANDS, int, TAG)
    def pressed_with_words(self, request: ChatRequest, name: str, number: int, tag: str) -> None:
        """Runs a command with its kept words on the task that was pressed.

        The words are found only by whoever wrote them, where they wrote them, and only once.
        """
        subject = _subject(request, name, tag)
        if not (kept := request.tx.deferred.of(DROP_UNDECIDED.name, subject)):
            raise Refusal("refusal.stale")
        undecided = DROP_UNDECIDED.codec.validate_json(kept.detail)
        DROP_UNDECIDED.cancel(request.tx, subject)
        typed, aimed_at = command_in(undecided.act), _named(request, name, number)
        again = replace(request, act=undecided.act, messages=[*undecided.messages], aimed_at=aimed_at)
        self._method(name)(again, typed.argument if typed else "")

    @hooks.in_status
    def in_status(self, request: ChatRequest, _: Conversation) -> tuple[list[str], Rows]:
        """Names the tasks that are at work in this chat, whose own conversation may well be idle."""
        working = [each for each in _threadless_tasks(request) if self._is_at_work(request.tx, each)]
        titles = (each.title or request.plain("label.untitled") for each in working[:_MOST_CHOICES])
        return [request.text("aim.at_work", title=title) for title in titles], ()

    @on_due(DROP_UNDECIDED)
    def drop(self, tx: Tx, _: Undecided) -> None:
        tx.scrub()

    def _method(self, name: str) -> _Run:
        for command, run in declared(self.features, Command):
            if command.name == name:
                return run
        raise Refusal("refusal.stale")

    def _is_at_work(self, tx: Tx, conversation: Conversation) -> bool:
        by_hand = any(each.conversation == conversation.id for each in RUN.pending(tx))
        opening = bool(conversation.task) and tx.tasks[conversation.task].state == "opening"
        return by_hand or opening or bool(self.engine.at_work(tx, conversation))

    def _has_idle_agent(self, request: ChatRequest) -> bool:
        """Whether the place's conversation has an outside agent, and no work.

        `/stop` is never refused there, since it ends that agent's idle processes.
        """
        tx = request.tx
        current = tx.conversations.find(tx.places[request.place.key].conversation)
        if not (current and current.session):
            return False
        return not (self._is_at_work(tx, current) or tx.conversations.children(current.id, "research"))

    def _busier(
        self, request: ChatRequest, typed: TypedCommand, tasks: list[Conversation]
    ) -> list[Conversation]:
        """Returns the tasks that a command may mean, or nothing if it means the current conversation."""
        tx = request.tx
        current = tx.conversations.find(tx.places[request.place.key].conversation)
        since = current.active_at if current and current.turns else 0
        if typed.name == "side" and typed.argument:
            sides = tx.conversations.in_place(request.place.key, "side")
            chain = next((each for each in sides if each.creator == request.account.id), None)
            if chain and chain.active_at >= max(since, tasks[0].active_at):  # It goes on.
                return [each for each in tasks if each.id == chain.parent]
        if current and current.turn:
            return []
        working = [each for each in tasks if each.turn] if typed.name == "side" else []
        return working or [each for each in tasks if each.turn or each.active_at >= since]

    def _aim(self, request: ChatRequest, typed: TypedCommand, run: _Run, tasks: list[Conversation]) -> None:
        """Runs the command on the only task, or else asks which is meant.

        Nothing is closed unasked, and nothing is done unasked to someone else's task.
        """
        only, is_own = tasks[0], request.tx.tasks[tasks[0].task].creator in request.person()
        if len(tasks) > 1 or typed.name == "close" or not (is_own or typed.name in _LOOKING):
            return _offer(request, typed, tasks)
        request.aimed_at = only.id
        if typed.name in _LOOKING and not forks.chain_of(request.tx, only, request.account.id):
            request.tell("aim.chosen", title=only.title or request.plain("label.untitled"))
        return run(request, typed.argument)


def _threadless_tasks(request: ChatRequest) -> list[Conversation]:
    """Returns this place's open tasks that the person may read, unless the command says what it is for."""
    tx, place = request.tx, request.place
    points = request.quote_is_about and request.quote_is_about != ASIDE
    current = tx.conversations.find(tx.places[place.key].conversation)
    if points or forks.is_thread(request) or (current and current.task):
        return []
    latest: dict[int | None, Conversation] = {}
    for number in tx.activity.in_open_tasks(place.platform, place.chat):
        if (conversation := tx.conversations[number]).place == place.key and request.may_read(conversation):
            latest.setdefault(conversation.task, conversation)
    return list(latest.values())


def _offer(request: ChatRequest, typed: TypedCommand, tasks: Sequence[Conversation]) -> None:
    tx, act, suffix = request.tx, request.act, ""
    if isinstance(act, Said) and (act.attachments or act.forwards):  # Files can't wait for a choice.
        raise Refusal("aim.reply")
    current = tx.conversations.find(tx.places[request.place.key].conversation)
    if typed.argument or request.quote:
        suffix = f":{tag_of(act.key)}"
        subject, kept = _subject(request, typed.name, tag_of(act.key)), Undecided(act, (*request.messages,))
        DROP_UNDECIDED.schedule(tx, subject, kept, delay=_KEPT_SECONDS, conversation=tasks[0].id)
    untitled = request.plain("label.untitled")
    labels = {each.id: texts.shorten(each.title, 40) or untitled for each in tasks[:_MOST_CHOICES]}
    if typed.name in _LOOKING and current and current.turns:
        labels[current.id] = request.plain("aim.current")
    buttons = tuple((Button(f"on:{typed.name}:{number}{suffix}", label),) for number, label in labels.items())
    request.post(request.text("aim.which", name=texts.Markdown(typed.name)), personal=True, buttons=buttons)


def _named(request: ChatRequest, name: str, number: int) -> int:
    """Returns the conversation's number if a button may name it here, and else refuses.

    Only a diff can be had from another place. What the other commands ask next is answered in the task's own.
    """
    conversation = request.tx.conversations.find(number)
    if not (conversation and conversation.kind == "main"):
        raise Refusal("refusal.stale")
    if not ((conversation.place == request.place.key or name == "diff") and request.may_read(conversation)):
        raise Refusal("refusal.stale")
    if name == "close" and not conversation.task:
        raise Refusal("refusal.stale")
    return number


def _subject(request: ChatRequest, name: str, tag: str) -> str:
    return f"{request.place.key} {request.account.id} {name} {tag}"
