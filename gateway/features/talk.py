"""A person's words going to a conversation."""

from dataclasses import dataclass

from adapters.contract import Said
from core.store.conversations import Conversation
from gateway import texts
from gateway.chat.request import ChatRequest, Refusal
from gateway.features import usable
from gateway.features.side import forks
from gateway.features.side.forks import Forks
from gateway.features.submitting import Submitter
from gateway.people.policy import RightsPolicy
from gateway.settings import Settings
from gateway.support import places

TITLE_CHARACTERS = 48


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
            and not (known.conversation or request.words(typed))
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
        usable.check_agent(self.policy, request, conversation)
        if conversation.kind == "side":
            request.mark(places.about(conversation))
            forks.keep_open(tx, conversation, self.settings.side_idle)
        elif request.quote and tx.places[conversation.place].conversation != conversation.id:
            request.mark(places.about(conversation))  # An edit of it, or a reply to it, must go there too.
        if not (request.says_something(typed) or request.quotable()):
            raise Refusal("refusal.empty")
        if not conversation.title and conversation.kind == "main":
            tx.conversations.change(
                conversation.id, title=texts.shorten(subject(request, typed), TITLE_CHARACTERS)
            )
        if conversation.task and (task := tx.tasks[conversation.task]).state != "open":
            usable.reopen(request, task)
            tx.inputs.add(
                request.input(conversation, typed, request.quotable())
            )  # It waits for the worktree.
        else:
            self.submitter.submit(request, conversation, typed, queued=queued)


def _replies_to_erased(request: ChatRequest) -> bool:
    number = request.replies_to("main") or request.replies_to("aside")
    return bool(number and not request.tx.conversations.find(number))


def subject(request: ChatRequest, typed: str) -> str:
    files = request.act.attachments if isinstance(request.act, Said) else ()
    names = ", ".join(each.name for each in files if each.kind not in ("voice", "paste"))
    return typed or names or "".join(each.text for each in request.forwards[:1]) or request.words("")
