"""The settings that shape the agent and its tools."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Self

from pydantic import AfterValidator, Field, SecretStr, model_validator

from adapters.values import Url
from core.agents.acp.programs import PRESETS, AgentProgram
from core.host.addresses import split_host
from core.host.files.copies import checked_pattern
from gateway.settings import values as v
from gateway.settings.sections.base import Section
from gateway.settings.sections.machines import MachineEntry

BUILTIN_AGENT = "sidegate"


def _checked_host(text: str) -> str:
    split_host(text)
    return text


_Hosts = v.Commas[Annotated[str, AfterValidator(_checked_host)]]


class WorkspaceEntry(Section):
    path: v.Folder = Field(
        description="An existing folder, apart from the data folder and the settings files, or a clone"
    )
    machine: str | None = Field(None, description="The machine that it is on; the gateway's own if unset")
    allow: v.Commas[v.Grantee] = Field(
        [], description="Accounts that may use it besides owners; `users` for all"
    )
    read: v.Commas[v.Folder] = Field([], description="Further files and folders that its commands may read")
    write: v.Commas[v.Folder] = Field([], description="Further folders that its commands may change")
    env: v.Variables = Field(
        {}, description="Variables for its commands; `$PATH` and `$HOME` in a value are the sandbox's"
    )
    hosts: _Hosts = Field(
        [], description="Hosts that its commands reach with no approval; a port is optional; may be private"
    )
    network: bool | None = Field(
        None,
        description="Let its commands reach any public address without asking; `sandbox_network` if unset",
    )
    setup: str | None = Field(None, description="A command that runs in the sandbox of each new task")
    copy_files: v.Commas[Annotated[str, AfterValidator(checked_pattern)]] = Field(
        [],
        alias="copy",
        description="Ignored files or folders that each new task gets; `*` stands for any text",
    )


class McpServerEntry(Section):
    command: str | None = Field(None, description="The program to start, for a stdio server")
    args: list[str] = Field([], description="Its arguments")
    env: v.Keyed[v.AsText[SecretStr]] = Field({}, description="Its environment variables")
    cwd: v.Folder | None = Field(None, description="The folder to start it in")
    url: Url | None = Field(None, description="The address of a streamable HTTP server")
    headers: v.Keyed[v.AsText[SecretStr]] = Field({}, description="Headers for each request to it")
    type: str | None = Field(None, description="`stdio` or `http`; follows from `command` or `url`")
    allow: v.Commas[v.Grantee] = Field(
        [], description="Accounts that may use it besides owners; `users` for all"
    )
    disabled: bool = Field(False, description="Keep the entry, but don't use the server")
    tools: v.Commas[str] | None = Field(
        None, description="Offer only these tools; all if unset. In a name, `*` stands for any text"
    )
    exclude_tools: v.Commas[str] = Field([], description="Never offer these tools, written in the same way")
    read_only: bool | v.Commas[str] = Field(
        False, description="`true`, or the names of the tools that change nothing. Side chats get only those"
    )

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        if self.disabled:
            return self
        if bool(self.command) == bool(self.url):
            raise ValueError("Should have either a command or a url")
        types = ("stdio",) if self.command else ("http", "streamable-http")
        if self.type and v.spelt(self.type, types) not in types:
            raise ValueError(
                "Its type should be stdio with a command, or http with a url. "
                "For a server of the older sse type, use its streamable HTTP address"
            )
        return self


class AgentEntry(Section):
    preset: str | None = Field(
        None, description="`claude`, `codex`, `opencode`, `gemini` or `dsh`; the entry's name if unset"
    )
    command: str | None = Field(None, description="The program to start; the preset's if unset")
    args: list[str] | None = Field(None, description="Its arguments; the preset's if unset")
    env: v.Keyed[v.AsText[SecretStr]] = Field({}, description="Its environment variables, such as its key")
    reveal: v.Commas[str] = Field(
        [], description="Names in `env` whose real keys it gets, and its commands can read"
    )
    allow: v.Commas[v.Grantee] = Field(
        [], description="Accounts that may use it besides owners; `users` for all"
    )
    read: v.Commas[v.Folder] = Field([], description="Further files and folders that it may read")
    hosts: _Hosts = Field([], description="Further hosts that get its keys, such as a local model's")
    state: v.Commas[v.Folder] | None = Field(
        None, description="Folders with its login and settings, which owners' turns are lent"
    )
    workspace_config: v.Commas[Annotated[str, Field(pattern=r"^\.?\w[\w.-]*$")]] | None = Field(
        None, description="A workspace's folders that it loads settings from; hidden where users can write"
    )
    mode: str | None = Field(
        None, description="The mode that it starts in; the preset's, which asks, if unset"
    )
    always_ask: bool = Field(
        False, description="Ask an owner before its commands and edits in the sandbox too"
    )
    unsandboxed: bool = Field(False, description="Run owners' turns even where no sandbox works")
    input_price: v.Amount | None = Field(
        None, description="Money for a million input tokens; if unset, it has the dearest model's prices"
    )
    cached_price: v.Amount | None = Field(
        None, description="The same for cached ones; its input price if unset"
    )
    output_price: v.Amount | None = Field(None, description="The same for output; its input price if unset")

    @model_validator(mode="after")
    def _reveals_what_it_has(self) -> Self:
        if missing := sorted({*self.reveal} - {*self.env}):
            raise ValueError(f"Its reveal names {', '.join(missing)}, which its env lacks")
        return self

    def preset_for(self, name: str) -> AgentProgram | None:
        return PRESETS.get((self.preset or name).lower())

    def program(self, name: str) -> AgentProgram:
        preset = self.preset_for(name) or AgentProgram(command="")
        return replace(
            preset,
            command=self.command or preset.command,
            args=preset.args if self.args is None else self.args,
            env={**preset.env, **{key: value.get_secret_value() for key, value in self.env.items()}},
            sandbox_env={key: value for key, value in preset.sandbox_env.items() if key not in self.env},
            reveal=self.reveal,
            read=self.read,
            hosts=self.hosts,
            state=preset.state if self.state is None else self.state,
            masked=preset.masked if self.workspace_config is None else self.workspace_config,
            mode=self.mode or preset.mode,
            always_ask=self.always_ask,
            unsandboxed=self.unsandboxed,
        )


class AgentSettings(Section):
    persona: str | None = Field(
        None, description="Replaces the agent's description of itself, except in research"
    )
    skills_dir: v.Folder | None = Field(None, description="A folder of skills for every workspace")
    workspaces: v.Keyed[WorkspaceEntry] = Field({}, description="Folders for `/workspace`, by name")
    machines: v.Keyed[MachineEntry] = Field({}, description="Other machines for workspaces, by name")
    mcp_servers: v.Keyed[McpServerEntry] = Field({}, description="MCP servers, by name")
    agents: v.Keyed[AgentEntry] = Field({}, description="Outside agents for `/agent`, by name")
    max_agent_processes: v.Count = Field(
        4, description="Outside agents that run at once; each takes 300 to 600 MB"
    )
    sandbox: bool = Field(True, description="Run commands in bubblewrap. Without it, each needs approval")
    sandbox_network: bool = Field(
        False, description="Let sandboxed commands reach any public address without asking"
    )
    sandbox_paths: v.Commas[v.Folder] = Field(
        [], description="Further folders that everyone's commands may read"
    )
    sandbox_memory_mb: v.Count = Field(
        8192, description="Megabytes of memory for one sandboxed command, with all its processes"
    )
    sandbox_processes: v.Count = Field(4096, description="Processes and threads for one sandboxed command")
    sandbox_temp_mb: v.Count = Field(
        20_480, description="Megabytes in the sandbox's home and `/tmp` of one workspace"
    )
    max_steps: v.Count = Field(200, description="Model requests in one turn")
    goal_rounds: v.Count = Field(50, description="Turns that the agent may take towards one goal")
    subagent_depth: v.Whole = Field(2, description="How deep subagents may nest; 0 turns them off")
    max_subagents: v.Count = Field(
        8, description="Subagents at work at once for one conversation, nested ones included"
    )

    def is_over_ssh(self, workspace: WorkspaceEntry) -> bool:
        """Whether the workspace is reached over SSH.

        Its paths then mean nothing on this machine. A container's workspaces are folders of this one.
        """
        return bool((entry := self.machines.get(workspace.machine or "")) and entry.ssh)

    def machine_conflicts(self) -> Iterator[tuple[str, str]]:
        if not all(re.fullmatch(r"\w[\w.-]{0,31}", name) for name in self.machines):
            yield "machines", "A machine's name should be one short word"
        for name, each in self.workspaces.items():
            folders = map(str, (each.path, *each.write))
            if each.machine and each.machine not in self.machines:
                yield "workspaces", f"{name} is on {each.machine}, but there is no [machines.{each.machine}]"
            elif each.machine and any(re.search(r'[,"\n]|/\.\.(/|$)', folder) for folder in folders):
                yield "workspaces", f"{name}'s folders should have no `..`, comma or quote in their paths"

    def agent_programs(self) -> dict[str, AgentProgram]:
        return {name: entry.program(name) for name, entry in self.agents.items()}
