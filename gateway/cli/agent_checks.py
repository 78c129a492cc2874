"""Starts an outside agent as an owner's turn would, in an empty workspace, and sends it no prompt."""

import tempfile
from contextlib import AsyncExitStack
from pathlib import Path

from pydantic import ValidationError

from adapters.diagnosis import Finding
from core.agents.acp.agent import failure_of
from core.agents.acp.connection import AgentError, AgentFault
from core.agents.acp.process import START_SECONDS, AgentLaunch, AgentProcess
from core.host.git_layout import real_path
from core.support.clock import Clock
from core.support.secrets import Redactor
from core.workspace.protocols import WorkspaceId
from core.workspace.workspaces import Binding
from gateway.parts.sandbox import trial_workspaces
from gateway.settings import Settings

_COMMAND_FIX = "Check command and args under agents.{name}. Under read, list any further folder that it needs"
_FAULTS: dict[AgentFault, tuple[str, str]] = {
    "missing": (
        "{detail} was not found",
        "Install {package}, or give its full path as agents.{name}.command",
    ),
    "no_sandbox": ("there is no sandbox: {detail}", "Mend the sandbox, or set agents.{name}.unsandboxed"),
    "login": ("is not logged in: {detail}", "Log in to it as this user, or put its key in agents.{name}.env"),
    "silent": (f"did not answer within {START_SECONDS} s", _COMMAND_FIX),
    "flooding": ("sent far too much", _COMMAND_FIX),
    "garbled": ("does not speak the Agent Client Protocol: {detail}", _COMMAND_FIX),
    "died": ("ended at once: {detail}", _COMMAND_FIX),
    "refused": ("reported an error: {detail}", "Check its own configuration, and agents.{name}.env"),
    "mode": ("refused the mode {detail}", "Correct agents.{name}.mode"),
}


async def check_agent(settings: Settings, name: str) -> list[Finding]:
    program, subject = settings.agent_programs()[name], f"Agent {name}"
    async with AsyncExitStack() as held:
        folder = real_path(Path(held.enter_context(tempfile.TemporaryDirectory())))
        workspaces = await held.enter_async_context(trial_workspaces(settings))
        launch = AgentLaunch(name, program, Binding(WorkspaceId(folder), owner=True))
        process = AgentProcess(launch, workspaces, Clock(), redact := Redactor(settings.secrets()))
        try:
            await process.start()
            await process.open("", [])
            await process.set_mode(program.mode)
        except (AgentError, ValidationError) as error:
            fault, detail = await failure_of(error, process, redact)
            values = {"name": name, "detail": detail, "package": program.package or "it"}
            problem, fix = (each.format_map(values) for each in _FAULTS[fault])
            return [Finding(subject, "failed", problem, fix)]
        finally:
            await process.close()
    chosen = "".join(f", {what} {each.current}" for what, each in process.options.items())
    findings = [Finding(subject, "ok", f"starts and opens a session{chosen}. No prompt was sent")]
    if not (program.mode or program.asks):
        fix = f"Set agents.{name}.mode to a mode in which it asks"
        findings.append(Finding(subject, "warning", "may run commands without asking", fix))
    return findings
