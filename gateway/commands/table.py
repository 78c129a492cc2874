"""Every command and every button, declared once. Descriptions are in the locales, under `command`."""

import difflib
import re
from collections.abc import Callable
from dataclasses import dataclass

from adapters.contract import MenuCommand, Said
from gateway import texts
from gateway.commands import (
    choices,
    conversations,
    export,
    forget,
    goal,
    linking,
    people,
    preferences,
    skills,
    spending,
    status,
    stop,
)
from gateway.commands.parse import Typed
from gateway.features import inbox, research, side, talk
from gateway.visit import Refusal, Visit


@dataclass(frozen=True, slots=True)
class Command:
    name: str
    run: Callable[[Visit, str], None]
    argument: str = ""
    required: bool = False
    choices: tuple[str, ...] = ()
    owners_only: bool = False
    private_only: bool = False


def _help(visit: Visit, _: str) -> None:
    lines = [visit.text("help.opening"), ""]
    for command in COMMANDS.values():
        if command.name != "start" and (visit.actor.owner or not command.owners_only):
            argument = "|".join(command.choices) or command.argument
            shown = f" <{argument}>" if command.required else f" [{argument}]" if argument else ""
            lines.append(f"`/{command.name}{shown}` {visit.text(f'command.{command.name}')}")
    visit.post("\n".join(lines), personal=True)


def _start(visit: Visit, code: str) -> None:
    visit.tell("people.welcome_owner" if people.claim(visit, code) else "help.start")


COMMANDS = {
    command.name: command
    for command in (
        Command("side", side.command, "question"),
        Command("close", side.close_command),
        Command("single-turn", research.single_turn, "question", required=True),
        Command("multi-turn", research.multi_turn, "question", required=True),
        Command("pure-chat", choices.pure_chat, "mode", choices=("on", "off")),
        Command("pending", inbox.pending),
        Command("answer", inbox.answer_command, "number-and-text", required=True),
        Command("new", conversations.new, "title"),
        Command("sessions", conversations.sessions, "number"),
        Command("stop", stop.command),
        Command("queue", talk.queue, "message", required=True),
        Command("status", status.status),
        Command("goal", goal.command, "objective"),
        Command("jobs", status.jobs),
        Command("retry", conversations.retry),
        Command("undo", conversations.undo),
        Command("compact", conversations.compact),
        Command("export", export.command),
        Command("model", choices.model, "name"),
        Command("workspace", choices.workspace, "name"),
        Command("skills", skills.command),
        Command("usage", spending.usage),
        Command("notify", preferences.notify, "setting"),
        Command("link", linking.link, "code", private_only=True),
        Command("unlink", linking.unlink, private_only=True),
        Command(
            "language", preferences.language, "language", required=True, choices=("auto", *texts.LANGUAGES)
        ),
        Command("forget", forget.offer, private_only=True),
        Command("invite", people.invite, owners_only=True, private_only=True),
        Command("users", people.users, "action", owners_only=True, private_only=True),
        Command("help", _help),
        Command("start", _start, "code"),
    )
}


def _card(visit: Visit, question: str, step: str, action: str) -> None:
    inbox.pressed(visit, int(question), int(step), action)


def _numbered(handler: Callable[[Visit, int], None]) -> Callable[[Visit, str], None]:
    return lambda visit, number: handler(visit, int(number))


_N = "([0-9]{1,15})"
# A handler gets the groups of the id's pattern. Anyone can send any id, so each checks who is pressing.
BUTTONS: dict[str, Callable[..., None]] = {
    rf"q:{_N}:{_N}:([0-9]{{1,2}}|menu|done|type|skip)": _card,
    rf"main:{_N}": _numbered(side.send_to_main),
    rf"refresh:{_N}": _numbered(side.refresh_pressed),
    rf"close:{_N}": _numbered(side.close_pressed),
    rf"session:{_N}": _numbered(conversations.switch),
    rf"rerun:{_N}:{_N}": conversations.rerun_pressed,
    rf"forget:{_N}": _numbered(forget.confirmed),
    rf"model:([0-9a-f]{{16}})(?::{_N})?": choices.model,
    r"workspace:([0-9a-f]{16})": choices.workspace,
    r"revoke:([a-z]+:[a-z0-9_-]+)": people.revoke,
    r"pending()": inbox.pending,
}


def run(visit: Visit, typed: Typed) -> None:
    if not (command := COMMANDS.get(typed.name)):
        name = typed.name[:40]
        overheard = isinstance(visit.act, Said) and not visit.act.addressed  # perhaps another bot's command
        for nearest in difflib.get_close_matches(name, COMMANDS, n=1, cutoff=0.75 if overheard else 0):
            visit.tell("refusal.unknown_command", name=name, nearest=texts.Markdown(nearest))
    elif command.owners_only and not visit.actor.owner:
        raise Refusal("refusal.owners_only")
    elif command.private_only and not visit.place.private:
        raise Refusal("refusal.private_only")
    else:
        command.run(visit, typed.argument)


def press(visit: Visit, button: str) -> None:
    for pattern, handler in BUTTONS.items():
        if found := re.fullmatch(pattern, button):
            return handler(visit, *found.groups())
    raise Refusal("refusal.stale")


def menu() -> list[MenuCommand]:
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
        )
        for command in COMMANDS.values()
    ]
