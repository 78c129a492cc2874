"""What a tool is, and how one is declared."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel

from core.model.types import Image, Model, ToolSpec
from core.support.errors import ToolError

__all__ = ["Context", "NoArguments", "Output", "Tool", "ToolError", "TurnOver", "tool"]


class TurnOver(Exception):
    """The turn was stopped, or its conversation erased, so its work may no longer be stored."""


@dataclass(frozen=True, slots=True)
class Output:
    text: str
    images: tuple[Image, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Context:
    """The circumstances of one call."""

    conversation: int
    turn: int
    call: str
    """Unique among all calls, and the same when recovery repeats this one."""
    workspace: Path
    """Exists, and has no symlink in its path."""
    model: Model
    account: str = ""
    """Whose turn this is."""
    owner: bool = False


@dataclass(frozen=True, slots=True)
class Tool:
    spec: ToolSpec
    run: Callable[[dict[str, Any], Context], Awaitable[str | Output]]
    """May raise `ToolError`, or pydantic's `ValidationError` for the arguments."""
    read_only: bool = False
    """Changes nothing and sends nothing to an address of the model's choosing, so side chats may have it."""
    repeatable: bool = False
    """Safe to run again when a crash has lost its result."""
    timeout: float | None = 60
    """None for tools that bound their own time."""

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
) -> Tool:
    """Declare a tool whose arguments a pydantic model describes and validates."""
    schema = arguments.model_json_schema()
    return Tool(
        ToolSpec(name, description, _lean(schema, schema.get("$defs", {}))),
        lambda raw, context: run(arguments.model_validate(raw), context),
        read_only,
        repeatable or read_only,
        timeout,
    )


def _lean(schema: dict[str, Any], definitions: dict[str, Any]) -> dict[str, Any]:
    """Keep what a model needs. Every request carries these bytes, and some servers can't follow `$ref`."""
    if "$ref" in schema:
        schema = definitions[schema["$ref"].rpartition("/")[2]] | schema
    if "anyOf" in schema:  # only optional values are declared as unions
        schema = _lean(schema["anyOf"][0], definitions) | schema
    lean = {key: value for key, value in schema.items() if key in ("type", "description", "enum", "required")}
    if "items" in schema:
        lean["items"] = _lean(schema["items"], definitions)
    if "properties" in schema:
        lean["properties"] = {key: _lean(each, definitions) for key, each in schema["properties"].items()}
    return lean
