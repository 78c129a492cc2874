"""Owns the life of every turn, as rows: it begins, ends, stops and erases them.

The database says which turn a conversation is in. A task merely carries that turn out, and loses the right
to write the moment the row says otherwise; so stopping, erasing and crashing all need no hand-over.
"""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from core.engine import subagents
from core.engine.approvals import Approvals
from core.engine.goals import Goals
from core.engine.history import Histories
from core.engine.inputs import Inputs
from core.engine.jobs import Jobs
from core.engine.ports import Config, Notice, Policy, QuestionListener, TurnListener
from core.engine.questions import Questions
from core.store.conversations import Actor, Conversation, Kind, Turn
from core.store.database import Store
from core.store.events import Interrupted, Interruption, Told
from core.store.transaction import Tx
from core.support.clock import Clock
from core.support.secrets import Redactor
from core.support.tasks import Tasks
from core.workspace.fleet import Fleet
from core.workspace.protocols import LOCAL, Workspace

_TOKEN_CHARACTERS = 4


@dataclass(frozen=True, slots=True)
class TurnChange:
    conversation: int
    turn: Turn | None
    """This turn needs carrying out. With None, whatever was running has been cut off."""
    resumed: bool = False


class Engine:
    def __init__(
        self,
        store: Store,
        clock: Clock,
        config: Config,
        policy: Policy,
        listener: TurnListener,
        question_listener: QuestionListener,
        redact: Redactor,
        workspaces: Fleet,
    ) -> None:
        self.workspaces = workspaces
        self.store, self.clock, self.config, self.policy, self.listener = (
            store,
            clock,
            config,
            policy,
            listener,
        )
        self.tasks = Tasks()
        self.on_erase: list[Callable[[Tx, Conversation, Conversation | None], None]] = []
        """Each of these hears of a conversation that is erased, and of its heir if it has one."""
        self.turn_queue: asyncio.Queue[TurnChange] = asyncio.Queue()
        """`TurnRunner` takes these, and starts or cancels the tasks that carry turns out."""
        self.histories = Histories(store, clock, config.timezone)
        self.inputs = Inputs(policy, self._announce)
        self.questions = Questions(store, self.inputs, policy, question_listener, config)
        self.approvals = Approvals(store, self.questions)
        self.jobs = Jobs(store, clock, self.inputs, listener, redact, self.tasks, workspaces, self.machine_of)
        self.goals = Goals(self.inputs, policy, listener, config)

    def recover(self, tx: Tx) -> None:
        """Take up what the last process left unfinished."""
        for conversation in tx.conversations.at_work():
            self.approvals.not_begun.update(each.call for each in tx.questions.open_in(conversation.id))
            tx.after(partial(self._announce, conversation.id, conversation.turn, resumed=True))
        for job in tx.jobs.running():  # The settings may have taken its person's rights meanwhile.
            refusal = self.policy.refusal(tx, job.actor, tx.conversations[job.conversation])
            if refusal and refusal.kind in ("rights_lost", "workspace_barred", "workspace_gone"):
                self.jobs.kill(tx, job)
        self.jobs.recover(tx)

    def workspace(self, tx: Tx, conversation: Conversation, actor: Actor) -> Workspace:
        rights = self.policy.rights(tx, conversation, actor)
        return self.workspaces.open(rights.binding(actor, tx.conversations.lineage(conversation)))

    def machine_of(self, tx: Tx, conversation: Conversation, actor: Actor) -> str:
        """Returns the name of the machine on which its commands run, or the address of their pod."""
        if not self.workspaces.has_others:
            return LOCAL
        rights = self.policy.rights(tx, conversation, actor)
        return self.workspaces.where(rights.binding(actor, tx.conversations.lineage(conversation)))

    def note_clean_stop(self, tx: Tx) -> None:
        """Marks the running turns, so that the next start doesn't count an orderly stop as their crash."""
        for conversation in tx.conversations.at_work():
            assert conversation.turn
            tx.conversations.change(conversation.id, turn=replace(conversation.turn, resumes=-1))

    def at_work(self, tx: Tx, conversation: Conversation) -> list[Actor]:
        """Returns whose work is under way in it or its subagents: a turn, a running job or an active goal."""
        goal = conversation.goal if conversation.goal and conversation.goal.state == "active" else None
        jobs = (job for job in tx.jobs.of(conversation.id) if job.state == "running")
        actors = [each.actor for each in (conversation.turn, goal, *jobs) if each]
        for child in tx.conversations.children(conversation.id, "subagent"):
            actors += self.at_work(tx, child)
        return actors

    def child(self, tx: Tx, parent: Conversation, kind: Kind, creator: str, title: str = "") -> Conversation:
        """Make a conversation with its parent's place, workspace and model, and an empty log."""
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
        """Make a side chat. It points into its parent's log, so it costs the same whatever that holds."""
        side, end = self.child(tx, parent, "side", creator), tx.log.end(parent.id)
        short = self.config.side_hide_tools_under
        tx.conversations.change(
            side.id,
            forked_at=end,
            refreshed_at=end,
            keeps_prefix=parent.context >= short or tx.log.context_exceeds(parent, short * _TOKEN_CHARACTERS),
            pure=parent.pure,
            toolless=parent.toolless,
            briefing=parent.briefing,
            briefed=parent.briefed,
            messages=parent.messages,
            context=parent.context,
        )
        tx.log.append(side.id, 0, Interrupted("fork"), creator)
        if running := self.jobs.so_far(tx, parent):
            tx.log.append(side.id, 0, Told(running), creator)
        side = tx.conversations[side.id]
        tx.after(partial(self.histories.inherit, side))
        return side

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
            tx.log.append(conversation.id, turn.number, Interrupted(interruption), turn.actor.account)
        tx.conversations.change(conversation.id, turn=None, active_at=tx.now)
        if interruption:
            self.questions.release(tx, conversation.id, withdraw=interruption == "stop")
            subagents.release(tx, conversation.id)
        self.listener.ended(tx, conversation, turn, notice)
        idle = tx.conversations[conversation.id]
        if idle.kind == "research":
            return self.erase(tx, idle)
        if idle.kind == "subagent" and interruption != "stop":
            subagents.report(self.inputs, tx, idle, turn, answer, notice, self.config.max_tool_output_chars)
        # A goal's next round can go on after a limit on one turn or reply, but not after a failure.
        if notice and notice.kind not in ("out_of_steps", "cut_by_length") and not turn.only_compacts:
            self.goals.pause(tx, idle, turn.actor)
        if not self.inputs.begin_next(tx, idle) and idle.goal:
            self.goals.begin_round(tx, idle.id)

    def stop(self, tx: Tx, conversation_id: int, dropping: str | None = None, by: Actor | None = None) -> int:
        """Stop the turn, the jobs, the subagents and the goal. Returns how many messages were dropped.

        Those are the waiting ones of the account `dropping`, or everyone's. News is kept for the next turn.
        Work goes on if it is of a higher rank than `by`, who by default is the person whose turn it is.
        """
        conversation, dropped = tx.conversations[conversation_id], 0
        by = by or (conversation.turn.actor if conversation.turn else None)

        def spared(actor: Actor) -> bool:
            return by is not None and self.policy.outranks(tx, conversation, actor, by)

        for waiting in tx.inputs.of(conversation_id):
            if spared(waiting.actor) or waiting.mode == "note":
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
        self.goals.pause(tx, conversation, by)
        conversation = tx.conversations[conversation_id]
        if conversation.turn and spared(conversation.turn.actor):
            return dropped
        tx.after(partial(self._announce, conversation_id, None))
        if conversation.turn:
            self.finish(tx, conversation, Notice("stopped"), interruption="stop")
        return dropped

    def erase(self, tx: Tx, conversation: Conversation, heir: Conversation | None = None) -> None:
        """Remove it and all that hangs from it. Nobody is told, but its questions' cards close."""
        for each in (conversation, *tx.conversations.descendants(conversation.id)):
            for question in tx.questions.open_in(each.id):
                self.questions.close(tx, question, "withdrawn")
            for job in tx.jobs.of(each.id):
                self.jobs.kill(tx, job)
            self.listener.erasing(tx, each)
            tx.after(partial(self._announce, each.id, None))
            tx.after(partial(self.histories.forget, each.id))
        for hear in self.on_erase:
            hear(tx, conversation, heir)
        tx.conversations.remove(conversation.id)

    def undo(self, tx: Tx, conversation: Conversation) -> list[Told]:
        """Take back an idle conversation's last turn, and return what the agent was told in it."""
        tx.conversations.change(conversation.id, context=0)
        return tx.log.undo(conversation.id)

    def _announce(self, conversation: int, turn: Turn | None, *, resumed: bool = False) -> None:
        self.turn_queue.put_nowait(TurnChange(conversation, turn, resumed))
