"""A command that lacks its argument asks for it, and only a reply to that prompt completes it.

The prompt holds nothing but the command, so a reply is the replier's own command, with their own rights.
"""

from dataclasses import replace

from adapters.contract import Said
from core.store.places import About
from core.store.transaction import Tx
from gateway import texts
from gateway.chat import labels
from gateway.chat.declare import COMMANDS
from gateway.chat.parse import parse
from gateway.chat.request import ChatRequest


def ask(request: ChatRequest, command: str, wanted: texts.Markdown, number: int = 0) -> None:
    if not request.worth_saying("prompt.ask"):
        return
    request.post(
        request.text("prompt.ask", command=texts.Markdown(_typed(command, number)), wanted=wanted),
        about=About("prompt", request.tx.prompts.id_of(command, number)),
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


def _typed(command: str, number: int) -> str:
    return f"/{command} {number}" if number else f"/{command}"
