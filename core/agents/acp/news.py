"""Follows what an outside agent says of its session in a turn: its mode, its model and its context."""

from collections.abc import Mapping
from dataclasses import replace

from core.agents.acp import wire
from core.agents.acp.process import AgentProcess
from core.engine.agent import TurnHandle
from core.engine.ports import Notice
from core.store.agents import AgentOption, AgentSession
from core.support.secrets import Redactor

_MODE_CHARACTERS = 60


def usual_mode(process: AgentProcess, session: AgentSession) -> str:
    """Returns the mode that each turn begins in. Without one, the agent keeps its own."""
    return (process.launch.owner and session.chosen.get("mode")) or process.launch.program.mode


def shown_options(process: AgentProcess, redact: Redactor) -> Mapping[str, AgentOption]:
    """Masks the secrets in the options. A masked value could not be chosen, so it is not offered."""
    return {
        name: AgentOption(
            redact(each.id), redact(each.current), tuple(one for one in each.values if redact(one) == one)
        )
        for name, each in process.options.items()
    }


class SessionNews:
    def __init__(self, turn: TurnHandle, process: AgentProcess, usual: str, redact: Redactor) -> None:
        self._turn, self._process, self._usual, self._redact = turn, process, usual, redact
        self._told = self._mode()
        self._context: tuple[int, int] | None = None

    async def update(self, update: wire.Json) -> None:
        match update, self._process.options.get("mode"):
            case {
                "sessionUpdate": "current_mode_update",
                "currentModeId": str(mode),
            }, AgentOption() as option:
                self._process.options["mode"] = replace(option, current=mode)
            case {"sessionUpdate": "usage_update", "used": int(used), "size": int(size)}, _:
                self._context = (used, size) if 0 <= used < 2**40 and 0 < size < 2**40 else None
        await self.tell()

    async def tell(self) -> None:
        """Tells the person of a change of mode, since a mode decides what the agent does unasked."""
        if (mode := self._mode()) == self._told:
            return
        self._told = mode
        kind = "agent_switched_for_now" if self._usual not in ("", mode) else "agent_switched"
        shown = {"mode": self._redact(mode)[:_MODE_CHARACTERS], "usual": self._usual}
        await self._turn.log.record(notice=Notice(kind, {"agent": self._process.launch.name, **shown}))

    def revised(self, session: AgentSession) -> AgentSession:
        """Returns the session with what will still hold in the next turn."""
        options = dict(shown_options(self._process, self._redact))
        if self._usual:
            options.pop("mode", None)
        context = self._context or session.context
        return replace(session, options={**session.options, **options}, context=context)

    def _mode(self) -> str:
        return option.current if (option := self._process.options.get("mode")) else ""
