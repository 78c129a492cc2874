"""`/reload`: takes in changed settings without ending any work."""

from dataclasses import dataclass

from adapters.contract import Act
from adapters.markdown import escape
from core.store.conversations import Actor
from core.store.transaction import Tx
from gateway import texts
from gateway.chat.declare import Command, on_due
from gateway.chat.request import ChatRequest, ChatRequests
from gateway.people.access import account_of
from gateway.settings.reloading import Reloaded, Reloader
from gateway.support.deferred import Finish, WorkKind

RELOAD: WorkKind[Act] = WorkKind("reload", Act)


@dataclass(frozen=True)
class Reload:
    reloader: Reloader
    requests: ChatRequests

    @Command("reload", group="people", position=7, owners_only=True, private_only=True)
    def command(self, request: ChatRequest, _: str) -> None:
        RELOAD.schedule(request.tx, request.act.key, request.act)

    @on_due(RELOAD)
    async def reload(self, act: Act, _: int) -> Finish:
        outcome = await self.reloader.reload()

        def finish(tx: Tx) -> None:
            outcome.record(tx, Actor(account_of(act), texts.shorten(act.sender.name, 64), owner=True))
            if request := self.requests.of(tx, act):
                request.post(_report(request, outcome), personal=True)

        return finish


def _report(request: ChatRequest, outcome: Reloaded) -> str:
    if outcome.problems:
        return "\n".join(
            [request.text("reload.refused"), *(f"- {escape(each)}" for each in outcome.problems)]
        )
    lines = [request.text("reload.applied", names=", ".join(outcome.applied))] if outcome.applied else []
    if outcome.need_restart:
        lines.append(request.text("reload.need_restart", names=", ".join(outcome.need_restart)))
    return "\n".join(lines) or request.text("reload.unchanged")
