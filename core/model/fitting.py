"""Fits a list of tools to what a provider takes, since one tool that it rejects fails the whole request."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from core.model import servers
from core.model.types import Model, ToolSpec
from core.model.windows import MIN_WINDOW

Family = Literal["openai", "claude", "gemini", "other"]

_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_CLAUDE_PROPERTY = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_OPENAI_MODEL = re.compile(r"(?:openai/)?(?:gpt-\d|o\d)")
_COMBINERS = ("allOf", "anyOf", "oneOf")
_SCHEMAS_BY_NAME = ("properties", "patternProperties", "$defs", "definitions")
_SCHEMAS = (*_COMBINERS, "items", "prefixItems", "additionalProperties", "not")
_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
_MAX_DEPTH = 32
_CHARACTERS_PER_TOKEN = 4


@dataclass(frozen=True, slots=True)
class ToolChange:
    tool: str
    kind: Literal["mended", "rejected", "over_cap", "too_large"]
    """A mended tool is still offered, and the others are left out."""
    reason: str


@dataclass(frozen=True, slots=True)
class FittedTools:
    specs: tuple[ToolSpec, ...]
    changes: tuple[ToolChange, ...]


class _Unfit(Exception):
    """No change to the tool would keep its meaning."""


def fit_tools(model: Model, specs: Sequence[ToolSpec]) -> FittedTools:
    """Mends or leaves out tools, so that they fit the provider and the window.

    Earlier tools are kept before later ones. Each tool is examined once, so every step may call this.
    """
    family = _family(model)
    capped = family == "openai" or servers.vendor(model.url) in ("deepseek", "groq")
    cap = 128 if capped else 512 if family == "gemini" else None
    kept: list[ToolSpec] = []
    changes: list[ToolChange] = []
    room = max(model.window, MIN_WINDOW) * _CHARACTERS_PER_TOKEN // 2
    for spec in specs:
        if family not in spec.fitted:
            spec.fitted[family] = _fit(spec, family)
        mended, change, size = spec.fitted[family]
        if len(kept) == cap:
            change = ToolChange(spec.name, "over_cap", f"the provider takes at most {cap} tools")
        elif size > room:
            change = ToolChange(spec.name, "too_large", "tools may fill only half of the model's window")
        elif mended or not change:
            room -= size
            kept.append(mended or spec)
        if change:
            changes.append(change)
    return FittedTools(tuple(kept), tuple(changes))


def _family(model: Model) -> Family:
    api, name = servers.api_of(model), model.id.lower()
    if api == "messages" or servers.is_claude(model):
        return "claude"
    if api == "responses" or servers.vendor(model.url) in ("openai", "azure") or _OPENAI_MODEL.match(name):
        return "openai"
    return "gemini" if "gemini" in name else "other"


def _fit(spec: ToolSpec, family: Family) -> tuple[ToolSpec | None, ToolChange | None, int]:
    """Returns the mended tool if it needed and allowed that, what to say about it, and its size."""
    mender = _Mender(spec.parameters, family)
    try:
        if not _NAME.fullmatch(spec.name):
            raise _Unfit("its name is not 1 to 64 letters, digits, _ or -")
        parameters = mender.mended()
        size = len(json.dumps([spec.name, spec.description, parameters], allow_nan=False, default=dict))
    except _Unfit as unfit:
        return None, ToolChange(spec.name, "rejected", str(unfit)), 0
    except (TypeError, AttributeError, ValueError, RecursionError):
        return None, ToolChange(spec.name, "rejected", "its schema is not a JSON Schema"), 0
    if not mender.flaws:
        return None, None, size
    change = ToolChange(spec.name, "mended", "; ".join(sorted(mender.flaws)))
    return replace(spec, parameters=parameters), change, size


class _Mender:
    """Mends a schema only by loosening it. The tool's own server still checks the arguments."""

    def __init__(self, root: Mapping[str, Any], family: Family) -> None:
        self.flaws: set[str] = set()
        self._root = root
        self._family = family
        self._visits = 0

    def mended(self) -> dict[str, Any]:
        schema = dict(self._root)
        refused = (*_COMBINERS, "$ref", "enum", "not") if self._family != "other" else ()
        if found := [key for key in refused if key in schema]:
            self.flaws.add(f"{found[0]} at the top of its schema")
            properties, required = self._arguments(schema, 0)
            schema = {key: value for key, value in schema.items() if key not in refused}
            schema |= {"type": "object", "properties": properties, "required": required}
        if (kind := schema.get("type", "object")) != "object":
            if kind and "object" not in str(kind).lower():
                raise _Unfit("its arguments are not an object")
            self.flaws.add("an unknown type")
            schema["type"] = "object"
        if self._family == "claude":
            for name in schema.get("properties") or ():
                if not _CLAUDE_PROPERTY.fullmatch(name):
                    raise _Unfit(f"the provider refuses the argument name {name[:80]!r}")
        return dict(self._node(schema, 0))

    def _arguments(self, schema: Mapping[str, Any], depth: int) -> tuple[dict[str, Any], list[str]]:
        """Returns every argument that some branch takes, and those that all branches need."""
        self._visits += 1
        if depth > _MAX_DEPTH or self._visits > 1000:
            raise _Unfit("its schema is nested too deeply")
        properties, required = dict(schema.get("properties") or {}), list(schema.get("required") or ())
        groups = [[each] for each in schema.get("allOf", ())] + [schema.get("anyOf"), schema.get("oneOf")]
        if "$ref" in schema:
            groups.append([self._target(schema["$ref"])])
        for group in filter(None, groups):
            branches = [self._arguments(each, depth + 1) for each in group]
            required += [name for name in branches[0][1] if all(name in needed for _, needed in branches)]
            shapes: dict[str, list[Any]] = {}
            for name, shape in (pair for taken, _ in branches for pair in taken.items()):
                if shape not in shapes.setdefault(name, []):
                    shapes[name].append(shape)
            for name, options in shapes.items():
                properties.setdefault(name, options[0] if len(options) == 1 else {"anyOf": options})
        return properties, list(dict.fromkeys(required))

    def _target(self, reference: str) -> Any:
        target: Any = self._root
        try:
            if reference != "#" and not reference.startswith("#/"):
                raise LookupError
            for step in reference.split("/")[1:]:
                step = step.replace("~1", "/").replace("~0", "~")
                target = target[int(step) if isinstance(target, list) else step]
        except (LookupError, ValueError, TypeError):
            raise _Unfit(f"its schema refers to {reference[:80]!r}, which it does not hold") from None
        return target

    def _node(self, node: Any, depth: int) -> Any:
        if depth > _MAX_DEPTH:
            raise _Unfit("its schema is nested too deeply")
        if isinstance(node, list):
            return [self._node(each, depth + 1) for each in node]
        if not isinstance(node, Mapping):
            return node
        schema = dict(node)
        if "$ref" in schema:
            self._target(schema["$ref"])
        self._mend(schema)
        for key in schema.keys() & _SCHEMAS_BY_NAME:
            schema[key] = {name: self._node(each, depth + 1) for name, each in schema[key].items()}
        for key in schema.keys() & _SCHEMAS:
            schema[key] = self._node(schema[key], depth + 1)
        return schema

    def _mend(self, schema: dict[str, Any]) -> None:
        def drop(key: str, flaw: str) -> None:
            self.flaws.add(flaw)
            del schema[key]

        for key in schema.keys() & {*_SCHEMAS_BY_NAME, *_SCHEMAS, "description", "enum"}:
            if schema[key] is None:
                drop(key, "a keyword that is null")
        kinds = kind if isinstance(kind := schema.get("type", []), list) else [kind]
        if any(each not in _TYPES for each in kinds):
            drop("type", "an unknown type")
        if isinstance(schema.get("items"), list):
            self.flaws.add("an array with a schema for each place")
            schema["items"] = {"anyOf": schema["items"]} if schema["items"] else {}
        if "array" in kinds and "items" not in schema:
            self.flaws.add("an array without items")
            schema["items"] = {}
        if not isinstance(required := schema.get("required", []), list):
            drop("required", "required is not a list")
        elif "properties" in schema and any(name not in schema["properties"] for name in required):
            self.flaws.add("a required argument that is not described")
            schema["properties"] = {name: {} for name in required} | dict(schema["properties"])
        for key in ("exclusiveMinimum", "exclusiveMaximum"):
            if isinstance(schema.get(key), bool):
                drop(key, "a bound in an outdated form")
        if self._family == "gemini" and not all(isinstance(each, str) for each in schema.get("enum", ())):
            schema["description"] = f"{schema.get('description', '')} One of {schema['enum']}.".lstrip()
            drop("enum", "an enum of other things than text")
