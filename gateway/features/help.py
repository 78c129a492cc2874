"""`/help`, and the order in which it and the platforms' menus list the commands."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from adapters.contract import Button
from gateway.chat.declare import Command, OnButton
from gateway.chat.request import ChatRequest, Refusal

_FEATURES = ("side", "single-turn", "multi-turn", "pure-chat", "pending")
_EVERYDAY = ("task", "tasks", "new", "stop", "status")
_GROUPS = {
    "help.conversation": (
        "sessions",
        "queue",
        "answer",
        "retry",
        "undo",
        "compact",
        "search",
        "export",
        "close",
    ),
    "help.work": ("diff", "run", "goal", "jobs", "schedules", "skills", "memory"),
    "help.settings": ("model", "agent", "mode", "workspace", "language", "timezone", "notify"),
    "help.people": ("usage", "link", "unlink", "forget", "invite", "users", "reload", "disk"),
}
"""Each is under the key of its heading. A command that is in none of them is shown in the last."""
_ORDER = (*_FEATURES, *_EVERYDAY, "help", *(name for names in _GROUPS.values() for name in names), "start")


def in_order(commands: Iterable[Command]) -> list[Command]:
    return sorted(commands, key=lambda each: _ORDER.index(each.name) if each.name in _ORDER else len(_ORDER))


@dataclass(frozen=True)
class Help:
    commands: Sequence[Command]

    @Command("help", urgent=True)
    def help(self, request: ChatRequest, _: str) -> None:
        lists = (self._listed(request, names) for names in (_FEATURES, _EVERYDAY))
        buttons = [Button(key.replace(".", ":"), request.plain(key)) for key in _GROUPS]
        request.post(
            "\n\n".join([request.text("help.opening"), *lists]),
            personal=True,
            buttons=(tuple(buttons[:2]), tuple(buttons[2:])),
        )

    @OnButton("help", "[a-z]{1,20}")
    def group(self, request: ChatRequest, name: str) -> None:
        if not (names := _GROUPS.get(key := f"help.{name}")):
            raise Refusal("refusal.stale")
        if key == "help.people":
            names += tuple(each.name for each in self.commands if each.name not in _ORDER)
        request.post(f"**{request.text(key)}**\n{self._listed(request, names)}", personal=True)

    def _listed(self, request: ChatRequest, names: Sequence[str]) -> str:
        return "\n".join(
            f"`/{each.name}` {request.text(f'command.{each.name}')}"
            for each in self.commands
            if each.name in names and (request.actor.owner or not each.owners_only)
        )
