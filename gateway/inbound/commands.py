"""Finds the feature that a command or a button belongs to."""

from collections.abc import Callable, Iterable, Sequence

from adapters.contract import MenuCommand
from gateway import texts
from gateway.chat import content, prompts, unknown
from gateway.chat.declare import Command, Intercepts, OnButton, OnUnknownCommand, declared
from gateway.chat.parse import TypedCommand
from gateway.chat.request import ChatRequest, Refusal
from gateway.features.status.aiming import Aiming
from gateway.features.status.help import MENU


class CommandTable:
    def __init__(self, features: Sequence[object], aiming: Aiming) -> None:
        self._aiming = aiming
        self.commands = {command.name: (command, run) for command, run in declared(features, Command)}
        self.buttons = list(declared(features, OnButton))
        self.interceptors = [run for _, run in declared(features, Intercepts)]
        takers = (run for _, run in declared(features, OnUnknownCommand))
        self._unknown: Callable[[ChatRequest, TypedCommand], None] = next(takers, _suggest)

    def run(self, request: ChatRequest, typed: TypedCommand) -> None:
        if typed.name not in self.commands:
            return self._unknown(request, typed)
        command, run = self.commands[typed.name]
        if command.owners_only and not request.actor.owner:
            raise Refusal("refusal.owners_only")
        if command.private_only and not request.place.private:
            raise Refusal("refusal.private_only")
        if command.required and not content.says_something(request, typed.argument):
            return prompts.ask(request, command.name, request.text(f"argument.{command.argument}"))
        self._aiming.run(request, typed, run)

    def press(self, request: ChatRequest, button: str, rate: int) -> None:
        for route, run in self.buttons:
            if (values := route.values(button)) is not None:
                if route.throttled and not request.pace.is_kept():
                    raise Refusal("refusal.too_fast", limit=rate)
                run(request, *values)
                return
        raise Refusal("refusal.stale" if button else "choices.unknown")


def _suggest(request: ChatRequest, typed: TypedCommand) -> None:
    unknown.suggest(request, typed.name)


def menu(commands: Iterable[Command]) -> list[MenuCommand]:
    def translated(key: str) -> dict[str, str]:
        return {language: texts.plain(language, key) for language in texts.LANGUAGES}

    return [
        MenuCommand(
            name=command.name,
            description=translated(f"command.{command.name}"),
            argument=command.argument,
            argument_description=translated(f"argument.{command.argument}") if command.argument else {},
            required=command.required,
            choices=command.choices,
            listed=command.name in MENU,
        )
        for command in commands
    ]
