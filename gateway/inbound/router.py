"""Takes each inbound event, in the transaction that accepts it. It never waits for a turn."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from adapters.contract import (
    Act,
    Attachment,
    Capabilities,
    Inbound,
    Invoked,
    Pressed,
    Quote,
    Said,
    ThreadDeleted,
)
from core.model.text import valid
from core.store.people import WrittenLanguage
from core.store.places import ASIDE
from core.store.presences import Presence
from core.store.transaction import Tx
from core.support.secrets import Redactor
from gateway.chat import prompts
from gateway.chat.request import ChatRequest, ChatRequests, written_in
from gateway.features.side.closing import SideClosing
from gateway.inbound import held, stand_ins
from gateway.inbound.admission import Admission
from gateway.inbound.dispatch import Dispatcher, guarded, is_for_us, mark_if_aside
from gateway.inbound.toasts import Toasts
from gateway.people.access import Access
from gateway.settings import Settings
from gateway.support import places


@dataclass(frozen=True)
class Router:
    access: Access
    admission: Admission
    requests: ChatRequests
    dispatcher: Dispatcher
    closing: SideClosing
    redact: Redactor
    settings: Settings
    toasts: Toasts

    def accept(self, can: Capabilities, given: Inbound, tx: Tx) -> None:
        if isinstance(given, Said):
            for intercept in self.dispatcher.table.interceptors:
                if take := intercept(given):
                    return self._hand_over(tx, given, take)
        if not (event := stand_ins.meant(tx, given, can)):
            return None
        if isinstance(event, Said) and not (is_for_us(tx, event) or held.expects(tx, event)):
            return None
        if not tx.accepted.first_time(f"{event.place.platform}:{event.key}", tx.now):
            return None
        if isinstance(event, ThreadDeleted):
            self.closing.thread_gone(tx, event.place)
            return None
        act = _cleaned(event, self.redact)
        if isinstance(act, Said) and act.edited:
            self._take_edit(tx, prompts.complete(tx, act))
            return None
        if isinstance(act, Said) and not act.unreadable:
            act = held.rejoin(tx, act)
            act = act if held.is_tail(tx, act) else prompts.complete(tx, act)
        self.access.note_roles(tx, act)
        if not (request := self.requests.of(tx, act)):
            return self.toasts.show(tx, act, self.admission.stranger(tx, act))
        self._note_presence(request)
        self._hold_or_handle(request)
        if isinstance(act, Pressed) and not request.set_aside:
            self.toasts.answer(request)

    def _hand_over(self, tx: Tx, said: Said, take: Callable[[ChatRequest], None]) -> None:
        """Gives a message to `take` alone.

        Nothing of it goes further, wherever it was sent and whatever else it says.
        """
        request = self.requests.of(tx, replace(said, text=""))
        if request and tx.accepted.first_time(f"{said.place.platform}:{said.key}", tx.now):
            self._note_presence(request)
            request.mark(ASIDE)
            take(request)

    def _hold_or_handle(self, request: ChatRequest) -> None:
        if isinstance(said := request.act, Said) and said.unreadable:
            request.tell_once("notice.unreadable")
        elif isinstance(said, Said) and held.must_wait(request, said):
            mark_if_aside(request)
            guarded(request, partial(held.hold, said=said))
        else:
            self.dispatcher.handle(request)
            if isinstance(said, Said) and request.command and request.command.declared.quotes:
                held.remember_head(request.tx, said, said.sent_at)  # A forward may follow it.

    def _take_edit(self, tx: Tx, edit: Said) -> None:
        request = self.requests.of(tx, edit)
        if not (request and tx.places.find(edit.place.key)) or edit.forwards:
            return
        if (
            len(edit.text) <= self.settings.max_message_chars
            and request.pace.is_kept()
            and not held.revise(tx, edit)
        ):
            self.dispatcher.handle(request)

    def _note_presence(self, request: ChatRequest) -> None:
        tx, place, account = request.tx, request.place, request.account
        places.remember(tx, place)
        if request.message:
            tx.places.change(place.key, last_message=request.message, active_at=tx.now)
        news: dict[str, Any] = {"name": request.actor.name, "heard_language": request.language}
        if place.private and not isinstance(request.act, Pressed):
            news |= {"dm": place.key, "wrote_at": tx.now}
        request.account = replace(account, **news)
        if account != tx.accounts.find(account.id):
            tx.accounts.add(request.account, replace=True)
        elif account != request.account:  # Unlike `add`, this keeps the accounts that the store remembers.
            tx.accounts.change(account.id, **news)
        if not (place.private or isinstance(request.act, Pressed)):
            tx.presences.add(Presence(place.key, account.id, request.actor.name, tx.now), replace=True)
        if language := written_in(request.act):
            tx.written_languages.add(WrittenLanguage(account.id, place.key, language, tx.now), replace=True)
        tx.after(partial(self.access.admitted.add, account.id))


def _cleaned(act: Act, redact: Redactor) -> Act:
    """Makes its text fit to store, and takes the gateway's own secrets out of it."""

    def clean(text: str) -> str:
        return redact(valid(text))

    def clean_files(files: tuple[Attachment, ...]) -> tuple[Attachment, ...]:
        return tuple(replace(each, name=valid(each.name)) for each in files)

    def clean_quote(quote: Quote) -> Quote:
        files = clean_files(quote.attachments)
        return replace(quote, author=clean(quote.author), text=clean(quote.text), attachments=files)

    sender = replace(act.sender, name=valid(act.sender.name))
    act = replace(act, sender=sender, anchor=act.anchor and clean_quote(act.anchor))
    match act:
        case Said():
            return replace(
                act,
                text=clean(act.text),
                quote=act.quote and clean_quote(act.quote),
                forwards=tuple(map(clean_quote, act.forwards)),
                attachments=clean_files(act.attachments),
            )
        case Invoked():
            return replace(act, argument=clean(act.argument))
        case Pressed():
            return replace(act, text=act.text and clean(act.text))
