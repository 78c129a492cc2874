"""A profile is all that differs between agents: every kind, and pure chat too, runs the same loop."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from core.engine.ports import Config, Rights
from core.model.types import ToolSpec
from core.store.conversations import Conversation
from core.tools.mcp import McpTool
from core.tools.tool import Tool


@dataclass(frozen=True, slots=True, kw_only=True)
class Profile:
    tools: Mapping[str, Tool]
    """Only these may be called. The executor refuses all others, whatever the request offered."""
    offered: Sequence[ToolSpec]
    """The request lists these. They can be more, where leaving some out would cost the provider's cache."""
    pure: bool
    refusal: str
    """A call to any other tool is told this."""


@dataclass(frozen=True)
class Profiles:
    tools: Callable[[], Sequence[Tool]]
    """This gives every tool, always in the same order. MCP servers may add some at any time."""
    config: Config

    def of(self, lineage: Sequence[Conversation], rights: Rights) -> Profile:
        """Works out which tools a turn may call, and which its requests list.

        `lineage` is a conversation and its ancestors, whose limits bind it too.
        """
        own = lineage[0]
        pure = own.kind != "research" and any(each.pure for each in lineage)
        tools = [] if pure else [tool for tool in self.tools() if _may_know(tool, rights)]
        permitted = [tool for tool in tools if rights.tools is None or tool.name.lower() in rights.tools]
        shown = tools if rights.shared and own.kind in ("main", "side") else permitted
        return Profile(
            tools={tool.name: tool for tool in _for_kind(lineage, permitted, self.config)},
            offered=[tool.spec for tool in _for_kind(lineage[own.keeps_prefix :], shown, self.config)],
            pure=pure,
            refusal=_refusal(own, rights, pure=pure),
        )

    def served(self) -> list[str]:
        """Returns the names of the tools that outside agents get."""
        return [tool.name for tool in self.tools() if tool.for_outside_agents]


def _may_know(tool: Tool, rights: Rights) -> bool:
    return not isinstance(tool, McpTool) or rights.servers is None or tool.server in rights.servers


def _for_kind(lineage: Sequence[Conversation], tools: Sequence[Tool], config: Config) -> list[Tool]:
    kind = lineage[0].kind
    if not lineage[-1].task:
        tools = [tool for tool in tools if not tool.tasks_only]
    if len(lineage) > config.subagent_depth:
        tools = [tool for tool in tools if not tool.delegates]
    if kind == "side":
        return [tool for tool in tools if tool.read_only]
    if kind == "research":
        return [tool for tool in tools if tool.name.lower() in config.temp_tools and tool.in_research]
    return [tool for tool in tools if kind == "main" or not tool.main_only]


def _refusal(conversation: Conversation, rights: Rights, *, pure: bool) -> str:
    if pure:
        return "pure chat is on, so no tool can be used. Answer in words"
    if conversation.kind == "side":
        return "this side chat is read-only, and has no such tool"
    return "there is no such tool here" if rights.tools is None else "this person's turn has no such tool"
