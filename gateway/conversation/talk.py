"""A person's words going to a conversation."""

from dataclasses import dataclass, replace

from adapters.contract import Said
from core.engine.engine import Engine
from core.store.conversations import Conversation, Turn
from gateway import texts
from gateway.chat import content
from gateway.chat.declare import Hooks
from gateway.chat.request import ChatRequest, Refusal
from gateway.conversation import forks, task_states, usable
from gateway.conversation.forks import Forks
from gateway.conversation.hooks import explains_wait, takes_words
from gateway.people.policy import RightsPolicy
from gateway.present import looks
from gateway.settings import Settings
from gateway.support import places

TITLE_CHARACTERS = 48


@dataclass(frozen=True)
class Submitter:
    engine: Engine
    hooks: Hooks

    def submit(
        self, request: ChatRequest, conversation: Conversation, typed: str, *, queued: bool = False
    ) -> None:
        """Hands words to a conversation.

        They answer the question that holds it up, wait for its turn to end, or go straight in.
        """
        tx, turn = request.tx, conversation.turn
        takers = () if queued or content.forwards(request) else self.hooks[takes_words]
        if any(take(request, conversation, typed) for take in takers):
            return
        given = content.as_input(request, conversation, typed, content.quotable(request))
        if turn and (queued or self.engine.policy.outranks(tx, conversation, turn.actor, request.actor)):
            given = replace(given, mode="queue")
            request.tell("talk.queued", position=tx.inputs.waiting(conversation.id) + 1)
        elif turn and not self.engine.policy.abilities(conversation).steers:
            request.tell("agent.queued", position=tx.inputs.waiting(conversation.id) + 1)
        elif turn and request.pace.worth_saying("talk.steered"):
            self._acknowledge(request, conversation, turn)
        self.engine.inputs.send(tx, given)

    def _acknowledge(self, request: ChatRequest, conversation: Conversation, turn: Turn) -> None:
        """Posts a receipt for words that steer a running turn. It is removed when the turn ends."""
        reasons = (explain(request, conversation) for explain in self.hooks[explains_wait])
        request.post(
            next(filter(None, reasons), request.text("talk.steered")),
            slot=looks.receipts(conversation, turn) + request.act.key,
            about=places.about(conversation),
            quiet=True,
        )


@dataclass(frozen=True)
class Talk:
    forks: Forks
    submitter: Submitter
    policy: RightsPolicy
    settings: Settings

    def here(self, request: ChatRequest) -> Conversation:
        """Returns the place's current conversation, begun or forked if it has none."""
        known = request.tx.places[request.place.key]
        if conversation := request.tx.conversations.find(known.conversation):
            return conversation
        if forks.is_thread(request):
            return self.forks.fork_here(request)
        return places.begin(request.tx, request.place, request.account.id)

    def meant(self, request: ChatRequest) -> Conversation:
        """Returns the conversation that a command is for, if the person may read it."""
        return request.read(self.pointed_at(request))

    def pointed_at(self, request: ChatRequest) -> Conversation:
        """Returns the conversation whose message this replies to, or else the current one.

        The person may be barred from it, so the caller shows nothing of it.
        """
        if forks.replies_to_closed_chain(request):
            raise Refusal("side.gone")
        if request.command and _replies_to_erased(request):  # An `/undo` must not fall on another.
            raise Refusal("sessions.erased_command")
        return forks.replied_to(request) or forks.answer_replied_to(request) or self.here(request)

    def main(self, request: ChatRequest) -> Conversation:
        """Returns the conversation for a command that makes no sense in a side chat."""
        return request.read(self.main_pointed_at(request))

    def main_pointed_at(self, request: ChatRequest) -> Conversation:
        if forks.is_thread(request) or forks.replied_to(request):
            raise Refusal("refusal.not_in_side")
        return self.pointed_at(request)

    def check(self, request: ChatRequest, conversation: Conversation) -> None:
        """Refuses a person who may not use its workspace, and anyone if its task is not open."""
        usable.check(self.policy, request, conversation)

    def message(self, request: ChatRequest, typed: str) -> None:
        """Handles words that have no command."""
        known = request.tx.places[request.place.key]
        conversation = (
            self.forks.fork_chain(request)
            if forks.replies_to_closed_chain(request)
            else self.pointed_at(request)
        )
        if (
            request.act.offshoot
            and conversation.kind == "side"
            and not (known.conversation or content.words(request, typed))
        ):
            return  # A bare mention is enough to make a thread a side chat.
        if request.replies_to("side") and conversation.kind == "main":
            request.tell("side.quote_left_out")
        if _replies_to_erased(request):
            request.tell("sessions.erased")
        self.say(request, conversation, typed)

    def say(
        self, request: ChatRequest, conversation: Conversation, typed: str, *, queued: bool = False
    ) -> None:
        tx = request.tx
        usable.check_workspace(self.policy, request, conversation)
        usable.check_agent_allowed(self.policy, request, conversation)
        if conversation.kind == "side":
            request.mark(places.about(conversation))
            forks.keep_open(tx, conversation, self.settings.side_idle)
        elif request.quote and tx.places[conversation.place].conversation != conversation.id:
            request.mark(places.about(conversation))  # An edit of it, or a reply to it, must go there too.
        if not (content.says_something(request, typed) or content.quotable(request)):
            raise Refusal("refusal.empty")
        if not conversation.title and conversation.kind == "main":
            tx.conversations.change(
                conversation.id, title=texts.shorten(subject(request, typed), TITLE_CHARACTERS)
            )
        if conversation.task and (task := tx.tasks[conversation.task]).state != "open":
            task_states.reopen(request, task)
            tx.inputs.add(
                content.as_input(request, conversation, typed, content.quotable(request))
            )  # It waits for the worktree.
        else:
            self.submitter.submit(request, conversation, typed, queued=queued)


def _replies_to_erased(request: ChatRequest) -> bool:
    number = request.replies_to("main") or request.replies_to("aside")
    return bool(number and not request.tx.conversations.find(number))


def subject(request: ChatRequest, typed: str) -> str:
    files = request.act.attachments if isinstance(request.act, Said) else ()
    names = ", ".join(each.name for each in files if each.kind not in ("voice", "paste"))
    return (
        typed
        or names
        or "".join(each.text for each in content.forwards(request)[:1])
        or content.words(request, "")
    )
