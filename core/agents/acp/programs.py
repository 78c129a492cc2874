"""How each outside agent is started, and the presets for the well-known ones."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from core.host.policy import Program
from core.host.sandbox.programs import find_program

TOOL_SERVER = "sidegate"
SERVED_TOOLS = ("ask_user_question", "send_file", "schedule")


@dataclass(frozen=True, slots=True, kw_only=True)
class AgentProgram:
    command: str
    args: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    read: Sequence[Path] = ()
    hosts: Sequence[str] = ()
    state: Sequence[Path] = ()
    """These hold the operator's login and conversations, so only owners' turns get them."""
    configuration: Sequence[str] = ()
    """These names in `state` can make it run commands at the operator's desk, so they are read-only."""
    mode: str = ""
    """In this mode it asks before it acts."""
    asks: bool = False
    """Its `env` makes it ask, whatever its mode."""
    unsandboxed: bool = False
    users_env: Mapping[str, str] = field(default_factory=dict)
    """This and `users_meta` keep it from reading a workspace's configuration in users' turns."""
    users_meta: Mapping[str, Any] = field(default_factory=dict)
    package: str = ""
    sandbox_note: str = ""
    """It is told this at the start of a session in the sandbox."""

    def find(self) -> Path | None:
        """Looks on this machine."""
        return find_program(self.command)

    def for_host(self, *, owner: bool) -> Program:
        return Program(
            args=self.args,
            read=self.read,
            state=self.state if owner else (),
            configuration=self.configuration,
            env={**self.env, **({} if owner else self.users_env)},
        )


PRESETS = {
    "claude": AgentProgram(
        command="claude-agent-acp",
        package="@agentclientprotocol/claude-agent-acp",
        state=[Path("~/.claude")],
        configuration=["settings.json", "CLAUDE.md", "agents", "commands", "hooks", "plugins", "skills"],
        mode="default",
        users_meta={"claudeCode": {"options": {"settingSources": [], "strictMcpConfig": True}}},
    ),
    "codex": AgentProgram(
        command="codex-acp",
        package="@agentclientprotocol/codex-acp",
        env={"NO_BROWSER": "1"},
        state=[Path("~/.codex")],
        configuration=["config.toml", "AGENTS.md", "hooks.json", "rules"],
        mode="read-only",
        # A nested namespace would let a command get around the mounts that lock git's configuration.
        sandbox_note="[You run in Sidegate's sandbox, where your own can't start. Request escalated "
        "permissions for every command, also one that only reads.]",
    ),
    "opencode": AgentProgram(
        command="opencode",
        package="opencode-ai",
        args=["acp"],
        env={
            "OPENCODE_DISABLE_AUTOUPDATE": "1",
            "OPENCODE_PERMISSION": json.dumps(dict.fromkeys(("bash", "edit", "webfetch"), "ask")),
        },
        asks=True,
        state=[Path("~/.local/share/opencode"), Path("~/.config/opencode")],
        configuration=["opencode.json", "opencode.jsonc", "bin", "plugin", "plugins", "tool", "tools"],
        users_env={"OPENCODE_DISABLE_PROJECT_CONFIG": "1"},
    ),
    "gemini": AgentProgram(
        command="gemini",
        package="@google/gemini-cli",
        args=["--acp"],
        env={"NO_BROWSER": "1", "GEMINI_CLI_TRUST_WORKSPACE": "true"},
        state=[Path("~/.gemini")],
        configuration=["settings.json", "GEMINI.md", "commands", "extensions", "policies"],
        mode="default",
        users_env={"GEMINI_CLI_TRUST_WORKSPACE": "false"},
    ),
    "dsh": AgentProgram(command="dsh", package="@deepseek-ai/dsh", args=["--profile", "acp"]),
}
