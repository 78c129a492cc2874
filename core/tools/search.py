"""The tools that find files and lines."""

from pydantic import BaseModel, Field

from core.files.paths import relative
from core.host.files import search
from core.tools.tool import Context, Tool, tool

SECONDS = 15.0
_PATTERN_CHARACTERS = 2000


class Glob(BaseModel):
    pattern: str = Field(min_length=1, max_length=_PATTERN_CHARACTERS)
    path: str | None = None


class Grep(Glob):
    include: str | None = Field(None, max_length=_PATTERN_CHARACTERS, description="Only files like *.py")


def search_tools() -> list[Tool]:
    async def glob(call: Glob, context: Context) -> str:
        path = relative(context.workspace.path, call.path or ".")
        return await context.workspace.call(search.glob, path, call.pattern, SECONDS)

    async def grep(call: Grep, context: Context) -> str:
        path = relative(context.workspace.path, call.path or ".")
        return await context.workspace.call(search.grep, path, call.pattern, call.include, SECONDS)

    return [
        tool(
            "glob", "Find files by name, with a pattern like *.md or src/**/*.py.", Glob, glob, read_only=True
        ),
        tool("grep", "Show the lines in files that match a regular expression.", Grep, grep, read_only=True),
    ]
