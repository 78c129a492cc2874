"""A profile is all that differs between agents: every kind, and pure chat too, runs the same loop."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from core.engine.ports import Config, Rights
from core.model.types import Model
from core.store.conversations import Conversation
from core.tools.tool import Tool

_MAIN_ONLY = frozenset({"create_goal", "update_goal"})


@dataclass(frozen=True, slots=True, kw_only=True)
class Profile:
    models: Sequence[Model]
    workspace: Path
    tools: Mapping[str, Tool]
    pure: bool
    refusal: str
    """What a call to any other tool is told."""


def profile(
    lineage: Sequence[Conversation], rights: Rights, tools: Sequence[Tool], config: Config
) -> Profile:
    """`lineage` is a conversation and its ancestors, whose limits bind it too."""
    kind = lineage[0].kind
    pure = kind != "research" and any(each.pure for each in lineage)
    allowed = [tool for tool in tools if rights.tools is None or tool.name.lower() in rights.tools]
    refusal = "there is no such tool here"
    if pure:
        allowed, refusal = [], "pure chat is on, so no tool can be used. Answer in words"
    elif kind == "side":
        allowed = [tool for tool in allowed if tool.read_only]
        refusal = "this side chat is read-only, and has no such tool"
    elif kind == "research":
        allowed = [tool for tool in allowed if tool.name.lower() in config.temp_tools]
    elif kind == "subagent":
        allowed = [tool for tool in allowed if tool.name not in _MAIN_ONLY]
    if len(lineage) > config.subagent_depth or kind == "research":
        allowed = [tool for tool in allowed if tool.name != "subagent"]
    return Profile(
        models=rights.models,
        workspace=rights.workspace,
        tools={tool.name: tool for tool in allowed},
        pure=pure,
        refusal=refusal,
    )
