"""How each outside agent is started, and the presets for the well-known ones."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from core.host.errors import ToolError
from core.host.policy import Program
from core.host.sandbox.programs import find_program
from core.host.sandbox.sessions import ANYWHERE

TOOL_SERVER = "sidegate"
_ASKING = dict.fromkeys(("bash", "edit", "webfetch"), "ask")
_ANY_LOGIN = ("*auth*", "*credential*", "*login*", "*token*", "*.key")
_ANY_CONFIGURATION = ("config*", "settings*", "*.toml", "*.yaml", "*.yml", "*.md", ".env")


@dataclass(frozen=True, slots=True, kw_only=True)
class AgentProgram:
    command: str
    args: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    reveal: Sequence[str] = ()
    read: Sequence[Path] = ()
    hosts: Sequence[str] = ()
    """Its keys are sent to these, as to its model's."""
    model_hosts: Sequence[str] = ()
    """Its maker's models and login are at these public hosts."""
    state: Sequence[Path] = ()
    """These hold the operator's login and conversations, so only owners' turns get them."""
    configuration: Sequence[str] = ()
    """These names in `state` can make it run commands at the operator's desk, so they are read-only."""
    login: Sequence[str] = ()
    sessions: Sequence[str] = ()
    """Of `state` it gets only these two, as `Program` describes, and `configuration`."""
    mode: str = ""
    """In this mode it asks before it acts."""
    asks: bool = False
    """Its `env` makes it ask, whatever its mode."""
    always_ask: bool = False
    """Its requests for commands and edits go to an owner in the sandbox too."""
    unsandboxed: bool = False
    wary_env: Mapping[str, str] = field(default_factory=dict)
    """This and the next two keep it from reading configuration that a user could have written."""
    wary_meta: Mapping[str, Any] = field(default_factory=dict)
    masked: Sequence[str] | None = None
    package: str = ""
    sandbox_env: Mapping[str, str] = field(default_factory=dict)
    """In the sandbox these replace the preset's variables, where the operator has not."""
    home_files: Mapping[str, str] = field(default_factory=dict)
    """Its home in the sandbox begins with these."""
    sandbox_note: str = ""
    """It is told this at the start of a session in the sandbox."""

    def find(self) -> Path | None:
        """Returns the program's path on this machine, if it is installed."""
        return find_program(self.command)

    def for_host(self, *, owner: bool, wary: bool, session: str) -> Program:
        """Describes the program, and what it is lent, for the host.

        In a folder that no preset describes, the login and the settings are known by their names.
        """
        if owner and wary and self.masked is None and not (self.wary_env or self.wary_meta):
            raise ToolError(
                "Users can change this workspace, and could have left it commands to run in an owner's turn. "
                "Name the folders that it loads settings from in its workspace_config, or [] for none."
            )
        state = self.state if owner else ()
        usual = {
            each.expanduser(): each
            for preset in PRESETS.values()
            if preset.login == self.login
            for each in preset.state
        }
        return Program(
            args=self.args,
            read=self.read,
            state=[each for each in state if each.expanduser() not in usual],
            configuration=self.configuration or _ANY_CONFIGURATION,
            env={**self.env, **(self.wary_env if wary else {})},
            reveal=self.reveal,
            lent=[usual[each.expanduser()] for each in state if each.expanduser() in usual],
            login=self.login or _ANY_LOGIN,
            sessions=self.sessions if self.login else [ANYWHERE],
            session=session,
            masked=(self.masked or ()) if wary else (),
        )


PRESETS = {
    "claude": AgentProgram(
        command="claude-agent-acp",
        package="@agentclientprotocol/claude-agent-acp",
        env={"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"},
        model_hosts=["api.anthropic.com", "platform.claude.com", "console.anthropic.com", "claude.ai"],
        state=[Path("~/.claude")],
        configuration=[
            "settings.json",
            "CLAUDE.md",
            "agents",
            "commands",
            "hooks",
            "plugins",
            "skills",
            "rules",
            "output-styles",
        ],
        login=[".credentials.json"],
        sessions=["projects/*/*.jsonl"],
        mode="default",
        wary_meta={"claudeCode": {"options": {"settingSources": ["user"], "strictMcpConfig": True}}},
    ),
    "codex": AgentProgram(
        command="codex-acp",
        package="@agentclientprotocol/codex-acp",
        env={"NO_BROWSER": "1"},
        model_hosts=["api.openai.com", "auth.openai.com", "chatgpt.com"],
        state=[Path("~/.codex")],
        configuration=["config.toml", "AGENTS.md", "hooks.json", "rules", "prompts", ".env"],
        login=["auth.json"],
        sessions=["sessions/*/*/*/*.jsonl"],
        masked=[".codex"],  # Its adapter trusts every workspace, and has no switch for that.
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
            "OPENCODE_PERMISSION": json.dumps(_ASKING),
        },
        model_hosts=["opencode.ai", "models.dev"],
        sandbox_env={"OPENCODE_PERMISSION": json.dumps(_ASKING | {"external_directory": "allow"})},
        # It would fetch its plugin kit into each new home, and so raise a card that no work has caused.
        home_files={".config/opencode/.npmrc": "offline=true\n"},
        asks=True,
        state=[Path("~/.local/share/opencode"), Path("~/.config/opencode")],
        configuration=[
            "opencode.json",
            "opencode.jsonc",
            "bin",
            "plugin",
            "plugins",
            "tool",
            "tools",
            "AGENTS.md",
            "agent",
            "agents",
            "command",
            "commands",
            "skill",
            "skills",
            "node_modules",
        ],
        login=["auth.json", "mcp-auth.json"],
        sessions=["opencode.db"],
        wary_env={"OPENCODE_DISABLE_PROJECT_CONFIG": "1"},
    ),
    "gemini": AgentProgram(
        command="gemini",
        package="@google/gemini-cli",
        args=["--acp"],
        env={"NO_BROWSER": "1", "GEMINI_CLI_TRUST_WORKSPACE": "true"},
        model_hosts=[f"{each}.googleapis.com" for each in ("generativelanguage", "cloudcode-pa", "oauth2")],
        state=[Path("~/.gemini")],
        configuration=["settings.json", "GEMINI.md", "commands", "extensions", "policies", ".env"],
        login=["oauth_creds.json", "google_accounts.json"],
        mode="default",
        wary_env={"GEMINI_CLI_TRUST_WORKSPACE": "false"},
    ),
    "dsh": AgentProgram(
        command="dsh", package="@deepseek-ai/dsh", args=["--profile", "acp"], model_hosts=["api.deepseek.com"]
    ),
}
