"""A command that lacks its argument asks for it, and only a reply to that prompt completes it.

The prompt holds only the command and what that replied to, so a reply is the replier's own command, with
their own rights.
"""

from dataclasses import replace

from adapters.contract import Quote, Said
from core.store.places import About
from core.store.transaction import Tx
from gateway import texts
from gateway.chat import content, labels
from gateway.chat.declare import COMMANDS, on_due
from gateway.chat.parse import parse
from gateway.chat.request import ChatRequest, Refusal
from gateway.support import places
from gateway.support.deferred import WorkKind

DROP_QUOTE = WorkKind("drop_prompt_quote", Quote, timed=True)
"""The subject is a prompt's slot. Until this falls due, it keeps what the bare command replied to."""
_QUOTE_SECONDS = 3600


class PromptQuotes:
    @on_due(DROP_QUOTE)
    def drop(self, tx: Tx, _: Quote) -> None:
        tx.scrub()


def ask(request: ChatRequest, command: str, wanted: texts.Markdown, number: int = 0) -> None:
    if not request.pace.worth_saying("prompt.ask"):
        return
    slot = ""
    if quote := request.quote:
        slot = f"prompt:{request.place.key} {request.act.key}"
        kept = content.quotable(request) or replace(quote, text="", attachments=())  # No aside is copied.
        current = request.tx.places[request.place.key].conversation
        DROP_QUOTE.schedule(request.tx, slot, kept, delay=_QUOTE_SECONDS, conversation=current)
    request.post(
        request.text("prompt.ask", command=texts.Markdown(_typed(command, number)), wanted=wanted),
        about=About("prompt", request.tx.prompts.id_of(command, number)),
        slot=slot,
        wants_reply=True,
        mention=None if request.place.private else request.act.sender,  # Only they get the reply box.
    )


def complete(tx: Tx, said: Said) -> Said:
    """Turns a reply to a prompt into the whole command, unless the reply is a command itself."""
    if not (said.quote and said.quote.ours) or ((typed := parse(said.text)) and typed.name in COMMANDS):
        return said
    if not (prompt := tx.prompts.find(labels.about(tx, said.place, said.quote).id_if("prompt"))):
        return said
    return replace(said, text=f"{_typed(prompt.command, prompt.number)} {said.text}")


def restore_quote(request: ChatRequest) -> None:
    """Has a completed command reply to what the bare one did, which also decides its conversation."""
    tx, said = request.tx, request.act
    if not (isinstance(said, Said) and said.quote and (typed := request.command)):
        return
    if not ((prompt := tx.prompts.find(request.replies_to("prompt"))) and prompt.command == typed.name):
        return
    if slot := tx.messages.slot_of(places.chat_of(said.place), said.quote.message):
        if not (kept := tx.deferred.of(DROP_QUOTE.name, slot)):
            raise Refusal("prompt.lapsed")
        request.act = replace(said, quote=DROP_QUOTE.codec.validate_json(kept.detail))


def _typed(command: str, number: int) -> str:
    return f"/{command} {number}" if number else f"/{command}"
