"""The tool that loads a skill."""

from pathlib import Path

from pydantic import BaseModel

from core.files.catalogue import body_of, catalogue_of
from core.files.paths import relative
from core.tools.tool import Context, Tool, ToolError, tool
from core.workers.pool import Workers


class Load(BaseModel):
    name: str


def skill_tool(shared: Path | None, workers: Workers) -> Tool:
    async def load(arguments: Load, context: Context) -> str:
        catalogue = await catalogue_of(workers, context.account, context.workspace, shared)
        wanted = arguments.name.strip()
        for skill in sorted(catalogue.skills, key=lambda skill: skill.name != wanted):
            if skill.name.casefold() == wanted.casefold():
                body = await body_of(workers, context.account, context.workspace, skill)
                folder = relative(context.workspace.path, str(skill.folder))
                how = ", which only bash can reach" if Path(folder).is_absolute() else ""
                return f"{body}\n\n[This skill's other files are in {folder}{how}.]"
        names = ", ".join(skill.name for skill in catalogue.skills) or "none"
        raise ToolError(
            "\n".join([f"No skill is named {wanted!r}. There are: {names}.", *catalogue.problems])
        )

    return tool("skill", "Load a listed skill's instructions.", Load, load, read_only=True)
