"""The lines of `/status` on other machines. They say what is known, and wait for no machine."""

from dataclasses import dataclass, replace

from core.engine.engine import Engine
from core.store.conversations import Conversation
from core.workspace.far.placing import is_pod, machine_at
from core.workspace.far.report import Report
from gateway import texts
from gateway.chat.request import ChatRequest
from gateway.conversation import hooks
from gateway.delivery.outbox import Rows

_CAUSE_CHARACTERS = 300


@dataclass(frozen=True)
class MachineStatus:
    engine: Engine

    @hooks.in_status
    def in_status(self, request: ChatRequest, conversation: Conversation) -> tuple[list[str], Rows]:
        """Returns the lines on machines for `/status`.

        An owner, in private, sees every machine. Anyone else sees the conversation's own.
        """
        own = self.engine.machine_of(request.tx, conversation, request.actor)
        sees_all = request.actor.owner and request.place.private
        workspaces = self.engine.workspaces
        others = (*workspaces.names(), *workspaces.pods.clusters.names()) if sees_all else ()
        names = dict.fromkeys(filter(None, [own, *others]))
        return [
            self._line(request, name, own=name in (own, machine_at(own)), causes=sees_all) for name in names
        ], ()

    def _line(self, request: ChatRequest, name: str, *, own: bool, causes: bool) -> str:
        pods = self.engine.workspaces.pods
        heading = "pods.own" if is_pod(name) else "machine.own" if own else "machine.other"
        parts = [request.text(heading, name=machine_at(name))]
        if name in pods.clusters.names():
            report = (not own and pods.report(name)) or Report("ready")  # Its pod's line says the rest.
            count = sum(each.name == name and bool(each.record.identity) for each in pods.all)
            parts = [request.text("pods.count", name=name, count=count)]
        elif is_pod(name) and name not in pods.live:
            report = replace(pods.report(machine_at(name)) or Report("ready"), cause="")
            parts.append(request.text("pods.none"))
        else:
            far = self.engine.workspaces.on(name)
            report = far.report
            reach = "idle" if report.reach == "ready" and not far.machine.connected else report.reach
            parts.append(request.text(f"machine.{reach}"))
        if report.cause and causes:
            parts.append(request.text("machine.cause", cause=texts.shorten(report.cause, _CAUSE_CHARACTERS)))
        if report.missing:
            parts.append(request.text("machine.lacks", programs=", ".join(report.missing)))
        if report.no_sandbox:
            parts.append(request.text("machine.no_sandbox"))
        return " ".join(parts)
