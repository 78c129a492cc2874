"""`/help`, and the order in which it and the platforms' menus list the commands."""

from collections.abc import Iterable
from typing import get_args

from adapters.contract import Button
from gateway.chat.declare import COMMANDS, Command, HelpGroup, OnButton
from gateway.chat.request import ChatRequest, Refusal

_HEADINGS = {
    "conversation": "help.conversation",
    "work": "help.work",
    "settings": "help.settings",
    "people": "help.people",
}
"""Each of these groups is behind a button."""


def in_order(commands: Iterable[Command]) -> list[Command]:
    return sorted(
        commands, key=lambda each: (get_args(HelpGroup).index(each.group), each.position, each.name)
    )


class Help:
    @Command("help", group="help", urgent=True)
    def help(self, request: ChatRequest, _: str) -> None:
        lists = (self._listed(request, group) for group in ("features", "everyday"))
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
        request.post(f"**{request.text(key)}**\n{self._listed(request, name)}", personal=True)

    def _listed(self, request: ChatRequest, group: str) -> str:
        return "\n".join(
            f"`/{each.name}` {request.text(f'command.{each.name}')}"
            for each in in_order(COMMANDS.values())
            if each.group == group and (request.actor.owner or not each.owners_only)
        )
