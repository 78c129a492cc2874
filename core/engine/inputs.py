"""How an input reaches an agent: it begins a turn, joins the running one, or waits for its own."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

from core.engine.ports import Policy
from core.store.conversations import Actor, Conversation, Input, Origin, Turn
from core.store.events import Told
from core.store.transaction import Tx


@dataclass(frozen=True)
class Inputs:
    policy: Policy
    on_begun: Callable[[int, Turn], None]
    """This is called with a conversation and its new turn, once that is on disk."""
    on_beginning: list[Callable[[Tx, int, Turn], None]] = field(default_factory=list)
    """Each of these hears sooner of a turn that `send` begins: in the same transaction."""

    def send(self, tx: Tx, given: Input) -> None:
        """Begins a turn in this same transaction. A note, or an input for a busy conversation, waits."""
        conversation = tx.conversations[given.conversation]
        if conversation.turn or given.mode == "note":
            tx.inputs.add(given)
            tx.signal(f"input:{conversation.id}")
        else:
            turn = self._begin(tx, conversation, given)
            for hear in self.on_beginning:
                hear(tx, conversation.id, turn)

    def wake(self, tx: Tx, conversation: int, text: str, actor: Actor, origin: Origin) -> None:
        """Tell an agent of something that it was waiting for."""
        origin = Origin(language=origin.language)
        self.send(tx, Input(conversation=conversation, told=Told(text), actor=actor, origin=origin))

    def steer(self, tx: Tx, conversation: Conversation, turn: Turn) -> None:
        """Let waiting inputs join the turn. This is only for between steps, when no call is out."""
        for waiting in self.may_join(tx, conversation, turn):
            move_to_log(tx, waiting, turn.number)

    def may_join(self, tx: Tx, conversation: Conversation, turn: Turn) -> Iterator[Input]:
        for waiting in tx.inputs.of(conversation.id):
            # A person over their cap waits for a turn of their own, so that this one doesn't pay for them.
            joins = waiting.mode == "steer" and not self.policy.refusal(tx, waiting.actor, conversation)
            outranked = self.policy.outranks(tx, conversation, turn.actor, waiting.actor)
            if (joins or waiting.mode == "note") and not (outranked or waiting.for_next_turn):
                yield waiting

    def begin_next(self, tx: Tx, idle: Conversation) -> bool:
        """Begin a turn for the input that has waited longest. Returns whether there was one."""
        if following := next((each for each in tx.inputs.of(idle.id) if each.mode != "note"), None):
            tx.inputs.remove(following.id)
            self._begin(tx, idle, following)
        return bool(following)

    def _begin(self, tx: Tx, conversation: Conversation, given: Input) -> Turn:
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
                move_to_log(tx, waiting, 0)
        if not turn.only_compacts:
            tx.log.append(conversation.id, turn.number, given.told, given.actor.account)
        tx.after(partial(self.on_begun, conversation.id, turn))
        return turn


def move_to_log(tx: Tx, waiting: Input, turn: int) -> None:
    tx.inputs.remove(waiting.id)
    tx.log.append(waiting.conversation, turn, waiting.told, waiting.actor.account)
