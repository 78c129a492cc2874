"""The tool that loads a skill."""

import asyncio
from pathlib import Path

from pydantic import BaseModel

from core.files.skills import discover
from core.tools.tool import Context, Tool, ToolError, tool


class Load(BaseModel):
    name: str


def skill_tool(shared: Path | None) -> Tool:
    async def load(arguments: Load, context: Context) -> str:
        catalogue = await asyncio.to_thread(discover, context.workspace, shared)
        wanted = arguments.name.strip()
        for skill in sorted(catalogue.skills, key=lambda skill: skill.name != wanted):
            if skill.name.casefold() == wanted.casefold():
                inside = skill.folder.is_relative_to(context.workspace)
                how = "" if inside else ", which only bash can reach"
                return f"{skill.body}\n\n[This skill's other files are in {skill.folder}{how}.]"
        names = ", ".join(skill.name for skill in catalogue.skills) or "none"
        raise ToolError(
            "\n".join([f"No skill is named {wanted!r}. There are: {names}.", *catalogue.problems])
        )

    return tool("skill", "Load a listed skill's instructions.", Load, load, read_only=True)
