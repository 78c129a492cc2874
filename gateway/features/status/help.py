"""The menu, which the platforms publish and `/help` opens with. Every other command works when typed."""

from collections.abc import Iterable

from adapters.contract import Button
from gateway.chat.declare import COMMANDS, Command, OnButton
from gateway.chat.request import ChatRequest, Refusal

_FIRST_PAGE = {
    "help.features": ("side", "single-turn", "multi-turn", "pure-chat", "pending"),
    "help.tasks": ("task", "tasks", "diff", "pr", "close"),
    "help.everyday": ("stop", "new", "status", "workspace", "settings"),
}
MENU = (*(name for names in _FIRST_PAGE.values() for name in names), "help")
_HEADINGS = {
    "conversation": "help.conversation",
    "work": "help.work",
    "settings": "help.settings",
    "people": "help.people",
}
"""Each of these groups is behind a button."""


def menu_first() -> list[Command]:
    return _named([*MENU, *sorted(COMMANDS.keys() - MENU)])


def _named(names: Iterable[str]) -> list[Command]:
    return [COMMANDS[name] for name in names if name in COMMANDS]


class Help:
    @Command("help", group="help", urgent=True)
    def help(self, request: ChatRequest, _: str) -> None:
        lists = (_listed(request, key, _named(names)) for key, names in _FIRST_PAGE.items())
        buttons = [Button(f"help:{group}", request.plain(key)) for group, key in _HEADINGS.items()]
        request.post(
            "\n\n".join([request.text("help.opening"), *lists]),
            personal=True,
            buttons=(tuple(buttons[:2]), tuple(buttons[2:])),
        )

    @OnButton("help", "[a-z]{1,20}")
    def group(self, request: ChatRequest, name: str) -> None:
        if not (key := _HEADINGS.get(name)):
            raise Refusal("refusal.stale")
        rest = [each for each in COMMANDS.values() if each.group == name and each.name not in MENU]
        rest.sort(key=lambda each: (each.position, each.name))
        request.post(_listed(request, key, rest), personal=True)


def _listed(request: ChatRequest, heading: str, commands: Iterable[Command]) -> str:
    allowed = (each.name for each in commands if request.actor.owner or not each.owners_only)
    lines = (f"`/{name}` {request.text(f'command.{name}')}" for name in allowed)
    return "\n".join([f"**{request.text(heading)}**", *lines])
