"""Admits inputs, and owns the life of every turn.

The database says which turn a conversation is in. A task merely carries that turn out, and loses the right
to write the moment the row says otherwise; so stopping, erasing and crashing all need no hand-over.
"""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from core.agents.builtin.loop import TurnRunner
from core.agents.builtin.profile import Profile, profile
from core.agents.builtin.prompt import limits_note
from core.engine import goals, subagents
from core.engine.history import Histories
from core.engine.jobs import Jobs
from core.engine.ports import Config, Listener, Notice, Policy
from core.engine.questions import Questions
from core.model.types import Completer
from core.store.conversations import Actor, Conversation, Input, Kind, Origin, Turn
from core.store.database import Store
from core.store.events import Interrupted, Interruption, Told
from core.store.transaction import Tx
from core.support.clock import Clock
from core.support.secrets import Redactor
from core.support.tasks import Tasks
from core.tools.tool import Tool, TurnOver

_TOKEN_CHARACTERS = 4
_SUSPECT_AFTER = 2
_SUSPECT_GAP_SECONDS = 1
_NO_OBSTACLE = ("out_of_steps", "cut_by_length")
"""Limits on one turn or reply, after which a goal's next round can go on."""


@dataclass(eq=False, kw_only=True)
class Engine:
    store: Store
    clock: Clock
    config: Config
    completer: Completer
    policy: Policy
    listener: Listener
    redact: Redactor
    tools: Callable[[], Sequence[Tool]] = tuple
    """Set once the engine exists, since many tools need it."""
    tasks: Tasks = field(default_factory=Tasks)

    def __post_init__(self) -> None:
        self.histories = Histories(self.store, self.clock)
        self.questions = Questions(self)
        self.jobs = Jobs(self)
        self.unbegun: set[str] = set()
        """The calls that were waiting for an answer when this process started."""
        self._runners: dict[int, asyncio.Task[None]] = {}

    def recover(self, tx: Tx) -> None:
        """Take up what the last process left unfinished."""
        delay = 0
        for conversation in tx.conversations.at_work():
            assert conversation.turn
            self.unbegun.update(question.call for question in tx.questions.open_in(conversation.id))
            # Turns that keep meeting crashes start one by one, so that only the guilty one is blamed.
            suspect = conversation.turn.resumes >= _SUSPECT_AFTER
            delay += _SUSPECT_GAP_SECONDS * suspect
            tx.after(partial(self._start, conversation.id, conversation.turn, resume_in=delay * suspect))
        self.jobs.recover(tx)

    def excuse(self, tx: Tx) -> None:
        """Before an orderly stop, which is no turn's fault."""
        for conversation in tx.conversations.at_work():
            assert conversation.turn
            tx.conversations.change(conversation.id, turn=replace(conversation.turn, resumes=-1))

    def current(self, tx: Tx, conversation_id: int, number: int) -> tuple[Conversation, Turn]:
        conversation = tx.conversations.find(conversation_id)
        if not (conversation and conversation.turn and conversation.turn.number == number):
            raise TurnOver
        return conversation, conversation.turn

    def profile(self, tx: Tx, conversation: Conversation, actor: Actor) -> Profile:
        rights = self.policy.rights(tx, conversation, actor)
        return profile(tx.conversations.lineage(conversation), rights, self.tools(), self.config)

    def outranks(self, tx: Tx, conversation: Conversation, one: Actor, other: Actor) -> bool:
        rights = partial(self.policy.rights, tx, conversation)
        return one != other and rights(one).rank > rights(other).rank

    def at_work(self, tx: Tx, conversation: Conversation) -> list[Actor]:
        """Whose work is under way in it: a turn, a running job, an active goal, or the same in a subagent."""
        goal = conversation.goal if conversation.goal and conversation.goal.state == "active" else None
        jobs = (job for job in tx.jobs.of(conversation.id) if job.state == "running")
        actors = [each.actor for each in (conversation.turn, goal, *jobs) if each]
        for child in tx.conversations.children(conversation.id, "subagent"):
            actors += self.at_work(tx, child)
        return actors

    def child(self, tx: Tx, parent: Conversation, kind: Kind, creator: str, title: str = "") -> Conversation:
        """A conversation with its parent's place, workspace and model, and an empty log."""
        fresh = Conversation(
            kind=kind,
            place=parent.place,
            creator=creator,
            home=parent.home,
            active_at=tx.now,
            title=title,
            parent=parent.id,
            workspace=parent.workspace,
            model=parent.model,
        )
        return replace(fresh, id=tx.conversations.add(fresh))

    def fork(self, tx: Tx, parent: Conversation, creator: str) -> Conversation:
        """A side chat. It points into its parent's log, so it costs the same whatever that holds."""
        side, end = self.child(tx, parent, "side", creator), tx.log.end(parent.id)
        short = self.config.side_hide_tools_under
        tx.conversations.change(
            side.id,
            keeps_prefix=parent.context >= short or tx.log.context_exceeds(parent, short * _TOKEN_CHARACTERS),
            forked_at=end,
            refreshed_at=end,
            pure=parent.pure,
            toolless=parent.toolless,
            briefing=parent.briefing,
            briefed=parent.briefed,
            messages=parent.messages,
            context=parent.context,
        )
        tx.log.append(side.id, 0, Interrupted("fork"))
        side = tx.conversations[side.id]
        tx.after(partial(self.histories.inherit, side))
        return side

    def send(self, tx: Tx, given: Input) -> None:
        """An idle conversation begins its turn in this same transaction."""
        conversation = tx.conversations[given.conversation]
        if conversation.turn or given.mode == "note":
            tx.inputs.add(given)
        else:
            self._begin(tx, conversation, given)

    def wake(self, tx: Tx, conversation: int, text: str, actor: Actor, origin: Origin) -> None:
        """Tell an agent of something that it was waiting for."""
        origin = Origin(language=origin.language)
        self.send(tx, Input(conversation=conversation, told=Told(text), actor=actor, origin=origin))

    def steer(self, tx: Tx, conversation: Conversation, turn: Turn) -> None:
        """Let waiting inputs join the turn. Only between steps, when no call is out."""
        for waiting in tx.inputs.of(conversation.id):
            # Whoever may not spend must not have another pay: their own turn will tell them why.
            joins = waiting.mode == "steer" and not self.policy.refusal(tx, waiting.actor)
            outranked = self.outranks(tx, conversation, turn.actor, waiting.actor)
            if (joins or waiting.mode == "note") and not outranked:
                tx.inputs.remove(waiting.id)
                tx.log.append(conversation.id, turn.number, waiting.told)

    def finish(
        self,
        tx: Tx,
        conversation: Conversation,
        notice: Notice | None,
        *,
        answer: str = "",
        interruption: Interruption | None = None,
    ) -> None:
        """End the conversation's turn, and begin whatever comes next."""
        turn = conversation.turn
        assert turn
        if interruption and not turn.only_compacts:
            tx.log.append(conversation.id, turn.number, Interrupted(interruption))
        tx.conversations.change(conversation.id, turn=None, active_at=tx.now)
        if interruption:
            self.questions.release(tx, conversation.id, withdraw=interruption == "stop")
            subagents.release(tx, conversation.id)
        self.listener.ended(tx, conversation, turn, notice)
        if not (idle := tx.conversations.find(conversation.id)):
            return
        if idle.kind == "subagent" and interruption != "stop":
            subagents.report(self, tx, idle, turn, answer, notice)
        if notice and notice.kind not in _NO_OBSTACLE and not turn.only_compacts:
            goals.pause(self, tx, idle, turn.actor)
        following = next((each for each in tx.inputs.of(idle.id) if each.mode != "note"), None)
        if following:
            tx.inputs.remove(following.id)
        if following := following or goals.next_round(self, tx, idle.id):
            self._begin(tx, idle, following)

    def stop(self, tx: Tx, conversation_id: int, dropping: str | None = None, by: Actor | None = None) -> int:
        """Stop the turn, the jobs, the subagents and the goal. Returns how many messages were dropped.

        Those are the waiting ones of the account `dropping`, or everyone's. News is kept for the next turn.
        Work goes on if it is of a higher rank than `by`, who by default is the person whose turn it is.
        """
        conversation, dropped = tx.conversations[conversation_id], 0
        by = by or (conversation.turn.actor if conversation.turn else None)

        def spared(actor: Actor) -> bool:
            return by is not None and self.outranks(tx, conversation, actor, by)

        for waiting in tx.inputs.of(conversation_id):
            if spared(waiting.actor):
                continue
            if not (waiting.told.by_person or waiting.mode == "compact"):
                tx.inputs.change(waiting.id, mode="note")
            elif dropping in (None, waiting.actor.account):
                tx.inputs.remove(waiting.id)
                dropped += 1
        for child in tx.conversations.children(conversation_id, "subagent"):
            self.stop(tx, child.id, by=by)
        for job in tx.jobs.of(conversation_id):
            if not spared(job.actor):
                self.jobs.kill(tx, job)
        goals.pause(self, tx, conversation, by)
        conversation = tx.conversations[conversation_id]
        if conversation.turn and not spared(conversation.turn.actor):
            tx.after(partial(self._cancel, conversation_id))
            self.finish(tx, conversation, Notice("stopped"), interruption="stop")
        return dropped

    def erase(self, tx: Tx, conversation: Conversation) -> None:
        """Remove it and all that hangs from it. Nobody is told, but its questions' cards close."""
        for each in (conversation, *tx.conversations.descendants(conversation.id)):
            for question in tx.questions.open_in(each.id):
                self.questions.close(tx, question, "withdrawn")
            for job in tx.jobs.of(each.id):
                self.jobs.kill(tx, job)
            self.listener.erasing(tx, each)
            tx.after(partial(self._cancel, each.id))
            tx.after(partial(self.histories.forget, each.id))
        tx.conversations.remove(conversation.id)

    def undo(self, tx: Tx, conversation: Conversation) -> list[Told]:
        """Take back an idle conversation's last turn. Returns what the agent was told in it."""
        tx.conversations.change(conversation.id, context=0)
        return tx.log.undo(conversation.id)

    def _begin(self, tx: Tx, conversation: Conversation, given: Input) -> None:
        turn = Turn(
            number=conversation.turns + 1,
            actor=given.actor,
            origin=given.origin,
            by_person=given.told.by_person,
            only_compacts=given.mode == "compact",
        )
        tx.conversations.change(conversation.id, turn=turn, turns=turn.number, active_at=tx.now)
        for waiting in tx.inputs.of(conversation.id):
            if waiting.mode == "note":
                tx.inputs.remove(waiting.id)
                tx.log.append(conversation.id, 0, waiting.told)
        if not turn.only_compacts:
            if note := limits_note(conversation, self.profile(tx, conversation, turn.actor)):
                tx.log.append(conversation.id, 0, Told(note))
            tx.log.append(conversation.id, turn.number, given.told)
        tx.after(partial(self._start, conversation.id, turn))

    def _start(self, conversation_id: int, turn: Turn, resume_in: float | None = None) -> None:
        task = self.tasks.start(TurnRunner(self, conversation_id, turn.number).run(resume_in))
        self._runners[conversation_id] = task
        task.add_done_callback(partial(self._finished, conversation_id))

    def _finished(self, conversation_id: int, task: asyncio.Task[None]) -> None:
        if self._runners.get(conversation_id) is task:
            del self._runners[conversation_id]

    def _cancel(self, conversation_id: int) -> None:
        if task := self._runners.pop(conversation_id, None):
            task.cancel()
