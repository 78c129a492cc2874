"""What a tool is, and how one is declared."""

from collections.abc import Awaitable, Callable, Collection
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

from pydantic import BaseModel

from core.engine.checkpoints import Pause
from core.engine.ports import CallRef
from core.model.types import Image, Model, ToolSpec
from core.store.conversations import TurnOver
from core.support.errors import ToolError
from core.workspace.protocols import Workspace

__all__ = ["Context", "NoArguments", "Output", "Tool", "ToolError", "TurnOver", "tool"]

FILE_CHANGING_TOOLS = frozenset({"bash", "edit", "write"})


@dataclass(frozen=True, slots=True)
class Output:
    text: str
    images: tuple[Image, ...] = ()
    failed: bool = False
    """The tool worked, but what it ran did not, as when a command exits with an error."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Context(CallRef):
    """The circumstances of one call."""

    workspace: Workspace
    model: Model
    account: str = ""
    """The turn is this account's."""
    owner: bool = False
    tools: Collection[str] = ()
    """The turn may call the tools of these names."""
    pause: Pause = nullcontext
    """A tool waits for a person within this, so that others' changes meanwhile don't count as its own."""


@dataclass(frozen=True, slots=True)
class Tool:
    spec: ToolSpec
    run: Callable[[dict[str, Any], Context], Awaitable[str | Output]]
    """This may raise `ToolError`, or pydantic's `ValidationError` for the arguments."""
    read_only: bool = False
    """It changes nothing and sends nothing to an address of the model's choice, so side chats have it."""
    repeatable: bool = False
    """It is safe to run again when a crash has lost its result."""
    timeout: float | None = 60
    """This is None for a tool that bounds its own time."""

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def changes_files(self) -> bool:
        """An MCP server's tool may do so, unless it is known to be read-only."""
        return self.name in FILE_CHANGING_TOOLS or (self.name.startswith("mcp_") and not self.read_only)


class NoArguments(BaseModel):
    pass


A = TypeVar("A", bound=BaseModel)


def tool(
    name: str,
    description: str,
    arguments: type[A],
    run: Callable[[A, Context], Awaitable[str | Output]],
    *,
    read_only: bool = False,
    repeatable: bool = False,
    timeout: float | None = 60,
) -> Tool:
    """Declare a tool whose arguments a pydantic model describes and validates."""
    return Tool(
        ToolSpec(name, description, _parameters(arguments)),
        lambda raw, context: run(arguments.model_validate(raw), context),
        read_only,
        repeatable or read_only,
        timeout,
    )


@cache
def _parameters(arguments: type[BaseModel]) -> dict[str, Any]:
    """Generating a schema is slow, so tools share it. Nobody may change the result."""
    schema = arguments.model_json_schema()
    return _lean(schema, schema.get("$defs", {}))


def _lean(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """Keep what a model needs. Every request carries these bytes, and some servers can't follow `$ref`."""
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]] | schema
    if "anyOf" in schema:  # Only optional values are declared as unions.
        schema = _lean(schema["anyOf"][0], definitions) | schema
    lean = {
        key: value
        for key, value in schema.items()
        if key in ("type", "description", "enum", "required", "maxItems")
    }
    if "items" in schema:
        lean["items"] = _lean(schema["items"], definitions)
    if "properties" in schema:
        lean["properties"] = {key: _lean(each, definitions) for key, each in schema["properties"].items()}
    return lean
