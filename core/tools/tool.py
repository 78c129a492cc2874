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
from core.store.conversations import Conversation, Turn, TurnOver
from core.store.database import Store
from core.store.transaction import Tx
from core.support.errors import ToolError
from core.workspace.protocols import Workspace

__all__ = ["Context", "NoArguments", "Output", "Tool", "ToolError", "TurnOver", "stored", "tool"]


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
    changes_files: bool = True
    """Its calls get a checkpoint, so that what they change can be shown and taken back."""
    main_only: bool = False
    """Subagents and research don't have it."""
    in_research: bool = True
    """Research has it if the settings name it."""
    delegates: bool = False
    """It starts another agent, so it is withheld at the deepest level of subagents."""
    for_outside_agents: bool = False
    """Outside agents get it too, through Sidegate's own MCP server."""
    tasks_only: bool = False
    """It is offered only in a task, so that other requests don't carry it."""

    @property
    def name(self) -> str:
        return self.spec.name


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
    changes_files: bool = True,
    main_only: bool = False,
    in_research: bool = True,
    delegates: bool = False,
    for_outside_agents: bool = False,
    tasks_only: bool = False,
) -> Tool:
    """Declare a tool whose arguments a pydantic model describes and validates.

    Unless it says otherwise, it gets a checkpoint, is refused in side chats, and is never repeated.
    """
    return Tool(
        ToolSpec(name, description, _parameters(arguments)),
        lambda raw, context: run(arguments.model_validate(raw), context),
        read_only,
        repeatable or read_only,
        timeout,
        changes_files=changes_files and not read_only,
        main_only=main_only,
        in_research=in_research and not (main_only or delegates),
        delegates=delegates,
        for_outside_agents=for_outside_agents,
        tasks_only=tasks_only,
    )


@cache
def _parameters(arguments: type[BaseModel]) -> dict[str, Any]:
    """Returns the JSON schema of a tool's arguments.

    Generating one is slow, so tools share it, and nobody may change it.
    """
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


def stored(
    store: Store, work: Callable[[A, Tx, Conversation, Turn], str]
) -> Callable[[A, Context], Awaitable[str]]:
    """Makes a tool's function of work that fits in one transaction."""

    def run(arguments: A, context: Context) -> Awaitable[str]:
        return store.run(lambda tx: work(arguments, tx, *context.current(tx)))

    return run
