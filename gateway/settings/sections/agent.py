"""The settings that shape the agent and its tools."""

from typing import Self

from pydantic import Field, SecretStr, model_validator

from adapters.values import Url
from gateway.settings import values as v
from gateway.settings.sections.base import Section


class WorkspaceEntry(Section):
    path: v.Folder = Field(
        description="An existing folder, apart from the data folder and the settings files"
    )
    allow: v.Commas[v.Grantee] = Field(
        [], description="Accounts that may use it besides owners; `users` for all"
    )
    read: v.Commas[v.Folder] = Field([], description="Further files and folders that its commands may read")
    write: v.Commas[v.Folder] = Field([], description="Further folders that its commands may change")
    env: v.Variables = Field(
        {}, description="Variables for its commands; `$PATH` and `$HOME` in a value are the sandbox's"
    )
    network: bool | None = Field(
        None, description="Let its commands use the network without asking; `sandbox_network` if unset"
    )


class McpServerEntry(Section):
    command: str | None = Field(None, description="The program to start, for a stdio server")
    args: list[str] = Field([], description="Its arguments")
    env: v.Keyed[v.AsText[SecretStr]] = Field({}, description="Its environment variables")
    cwd: v.Folder | None = Field(None, description="The folder to start it in")
    url: Url | None = Field(None, description="The address of a streamable HTTP server")
    headers: v.Keyed[v.AsText[SecretStr]] = Field({}, description="Headers for each request to it")
    type: str | None = Field(None, description="`stdio` or `http`; follows from `command` or `url`")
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


class AgentSettings(Section):
    persona: str | None = Field(
        None, description="Replaces the agent's description of itself, except in research"
    )
    skills_dir: v.Folder | None = Field(None, description="A folder of skills for every workspace")
    workspaces: v.Keyed[WorkspaceEntry] = Field({}, description="Folders for `/workspace`, by name")
    mcp_servers: v.Keyed[McpServerEntry] = Field({}, description="MCP servers, by name")
    sandbox: bool = Field(True, description="Run commands in bubblewrap. Without it, each needs approval")
    sandbox_network: bool = Field(False, description="Let sandboxed commands use the network without asking")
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
