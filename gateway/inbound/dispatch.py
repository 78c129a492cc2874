"""Gives a whole message, command or press to the feature that it is for."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from adapters.contract import Pressed, Said
from core.engine.inputs import Inputs
from core.store.places import ASIDE
from core.store.transaction import Tx
from gateway.chat import content, prompts
from gateway.chat.parse import TypedCommand, parse
from gateway.chat.request import ChatRequest, Refusal
from gateway.conversation import forks
from gateway.conversation.talk import Talk
from gateway.features.files.uploads import Uploads
from gateway.features.inbox.answers import Inbox
from gateway.features.research.command import Research
from gateway.features.sessions import edits
from gateway.features.side.opening import SideOpening
from gateway.inbound import vetting
from gateway.inbound.commands import CommandTable
from gateway.settings import Settings
from gateway.support import places

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Dispatcher:
    table: CommandTable
    talk: Talk
    inbox: Inbox
    research: Research
    side: SideOpening
    inputs: Inputs
    settings: Settings
    uploads: Uploads

    def handle(self, request: ChatRequest) -> None:
        """Handle a message once all its pieces and files have arrived."""
        if isinstance(said := request.act, Said) and not said.edited:
            if not is_for_us(request.tx, said):
                return self.uploads.deliver(request)
            request.act = replace(said, addressed=places.addresses_us(request.tx, said))
            mark_if_aside(request)
        self.inbox.note_copy(request)
        guarded(request, partial(vetting.vetted, self._dispatch))
        self.uploads.deliver(request)

    def _dispatch(self, request: ChatRequest) -> None:
        act, settings = request.act, self.settings
        if isinstance(act, Pressed):
            return self.table.press(request, act.button, settings.max_messages_per_minute)
        if isinstance(act, Said) and act.edited:
            return edits.take(self.inputs, request, act)
        text = act.text if isinstance(act, Said) else act.argument
        if len(text) > settings.max_message_chars:
            raise Refusal("refusal.too_long", limit=f"{settings.max_message_chars:,}")
        if not request.pace.is_kept():
            return request.tell_once("refusal.too_fast", limit=settings.max_messages_per_minute)
        if isinstance(act, Said):
            _report_omissions(request, act)
        if command := request.command:
            if isinstance(act, Said) and act.tail_of:
                return self._late_tail(request, act, command)
            prompts.restore_quote(request)
            return self.table.run(request, command)
        all_left_out = request.omissions and not content.says_something(request, text.strip())
        if not all_left_out:  # Otherwise the person has been told, and the agent has nothing to answer.
            self._route(request, text.strip())

    def _route(self, request: ChatRequest, text: str) -> None:
        """Sends plain words to the question or research that they reply to, or else to `Talk`."""
        if not content.forwards(request) and (number := request.replies_to("question")):
            self.inbox.answer_typed(request, number, text)
        elif request.replies_to("research"):
            self.research.multi_turn(request, text)
        else:
            self.talk.message(request, text)

    def _late_tail(self, request: ChatRequest, tail: Said, command: TypedCommand) -> None:
        """Gives a paste's late tail to its side chat, or else refuses it.

        The command at the head of the paste has run, and must not run again on the tail alone.
        """
        if command.name == "side":
            self.side.take_tail(request, tail.tail_of, command.argument)
        elif tail.addressed or command.name in self.table.commands:  # Any other may be for another bot.
            raise Refusal("refusal.late_tail", name=command.name[:40])


def is_for_us(tx: Tx, said: Said) -> bool:
    return places.addresses_us(tx, said) or bool(parse(said.text))


def mark_if_aside(request: ChatRequest) -> None:
    """Marks a message that is not for a main conversation, so that no reply can quote it into one.

    This comes before it can be held or refused.
    """
    replies_aside = request.quote_is_about.kind in ("side", "research", "question")
    if request.command or forks.is_thread(request) or replies_aside:
        request.mark(ASIDE)


def guarded(request: ChatRequest, work: Callable[[ChatRequest], None]) -> None:
    """Runs a request's work, and takes it back if it is refused or fails.

    The person hears of it, and nobody else is held up.
    """
    recipient = 0
    try:
        with request.tx.attempt():
            work(request)
        recipient = request.recipient
    except vetting.Unvetted as unvetted:
        vetting.set_aside(request, unvetted.waiting)
    except Refusal as refusal:
        if not refusal.buttons or isinstance(request.act, Pressed):
            request.tell(refusal.key, **refusal.values)
        elif request.pace.worth_saying(refusal.key):
            request.post(request.text(refusal.key, **refusal.values), buttons=refusal.buttons)
    except Exception as error:
        log.exception("A message could not be handled")
        request.tell("notice.broken", error=type(error).__name__)
    request.recipient = recipient  # Words that were taken back went nowhere.


def _report_omissions(request: ChatRequest, said: Said) -> None:
    if kinds := ", ".join(dict.fromkeys(said.left_out)):
        request.omissions.append(f"[This message also held what can't be passed on to you: {kinds}.]")
        request.tell("files.left_out", kinds=kinds)
    if len(content.forwards(request)) < len(said.forwards):
        request.omissions.append("[This also forwards an earlier message, which is left out.]")
        request.tell("files.own_forward")
