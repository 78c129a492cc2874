"""`/help`."""

from collections.abc import Sequence
from dataclasses import dataclass

from gateway.chat.declare import Command
from gateway.chat.request import ChatRequest


@dataclass(frozen=True)
class Help:
    commands: Sequence[Command]

    @Command("help", urgent=True)
    def help(self, request: ChatRequest, _: str) -> None:
        lines = [request.text("help.opening"), ""]
        for command in self.commands:
            if command.name != "start" and (request.actor.owner or not command.owners_only):
                argument = "|".join(command.choices) or command.argument
                shown = f" <{argument}>" if command.required else f" [{argument}]" if argument else ""
                lines.append(f"`/{command.name}{shown}` {request.text(f'command.{command.name}')}")
        request.post("\n".join(lines), personal=True)
