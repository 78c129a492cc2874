"""The tool that loads a skill."""

from pathlib import Path

from pydantic import BaseModel

from core.files.catalogue import body_of, catalogue_of
from core.files.paths import relative
from core.files.skills import Skill
from core.store.database import Store
from core.store.events import Told
from core.tools.tool import Context, Tool, ToolError, tool
from core.workers.pool import Workers


class Load(BaseModel):
    name: str


def request_for(name: str) -> str:
    """Returns the words with which a person asks for a skill. They unlock one that only people may run."""
    return f"Use the skill {name}."


def skill_tool(shared: Path | None, workers: Workers, store: Store | None = None) -> Tool:
    async def was_asked_for(skill: Skill, context: Context) -> bool:
        """Whether a person ran it in this turn. Its command puts these words in their message."""
        told = await store.read(lambda tx: tx.log.last_turn(context.conversation)) if store else []
        said = [each.event.persons_words for each in told if isinstance(each.event, Told)]
        return any(request_for(name) in each for name in (skill.name, skill.folder.name) for each in said)

    async def load(arguments: Load, context: Context) -> str:
        catalogue = await catalogue_of(workers, context.account, context.workspace, shared)
        wanted = arguments.name.strip()
        for skill in sorted(catalogue.skills, key=lambda skill: skill.name != wanted):
            if wanted.casefold() in (skill.name.casefold(), skill.folder.name.casefold()):
                if skill.manual and not await was_asked_for(skill, context):
                    raise ToolError(f"Only a person can run this skill, with /skills {skill.name}.")
                body = await body_of(workers, context.account, context.workspace, skill)
                folder = relative(context.workspace.path, str(skill.folder))
                how = ", which only bash can reach" if Path(folder).is_absolute() else ""
                return f"{body}\n\n[This skill's other files are in {folder}{how}.]"
        names = ", ".join(skill.name for skill in catalogue.skills if not skill.manual) or "none"
        raise ToolError(
            "\n".join([f"No skill is named {wanted!r}. There are: {names}.", *catalogue.problems])
        )

    return tool("skill", "Load a listed skill's instructions.", Load, load, read_only=True)
