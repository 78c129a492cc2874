"""Fits a call's arguments to its tool's schema where only one thing can be meant.

Anything else is left as it came, for the tool to refuse in its own words.
"""

import re
from contextlib import suppress
from typing import Any

from core.model.mending import loosely, respelt
from core.support.errors import ToolError

Schema = dict[str, Any]

_TYPES = {
    type(None): "null",
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}
_WRAPPERS = ("arguments", "parameters", "args", "input")
_OTHER_NAMES = {
    "path": "file_path",
    "file": "file_path",
    "filename": "file_path",
    "cmd": "command",
    "old_str": "old_string",
    "new_str": "new_string",
    "old_text": "old_string",
    "new_text": "new_string",
    "contents": "content",
    "file_text": "content",
    "query": "queries",
    "cwd": "workdir",
    "working_directory": "workdir",
    "background": "run_in_background",
    "timezone": "tz",
    "time_zone": "tz",
    "zone": "tz",
}
_NOTHING = ("", "null", "None")
_ONE_WORD = re.compile(r"[^\s,;|\[\]{}]+")
_MOST_CHOICES = 100


def fitted(arguments: dict[str, Any], schema: Schema) -> dict[str, Any]:
    if len(arguments) == 1 and (fields := schema.get("properties")) and not _is_open(schema):
        ((key, inner),) = arguments.items()
        if key in _WRAPPERS and key not in fields and isinstance(inner, dict):
            arguments = inner
    return _object(_gathered(arguments, schema), schema, schema)


def _gathered(given: dict[str, Any], schema: Schema) -> dict[str, Any]:
    """Puts one item's fields, given at the top, into the list that is the tool's only required argument."""
    match schema:
        case {"required": [str(name)], "properties": dict(fields)} if name not in given:
            match fields.get(name):
                case {"items": {"properties": dict(inner), "required": [str(needed), *_]}}:
                    item = {key: value for key, value in given.items() if key in inner and key not in fields}
                    if needed in item:
                        return {key: value for key, value in given.items() if key not in item} | {
                            name: [item]
                        }
    return given


def _object(given: dict[str, Any], schema: Schema, root: Schema) -> dict[str, Any]:
    fields, required = schema.get("properties"), schema.get("required")
    fields = fields if isinstance(fields, dict) else {}
    required = required if isinstance(required, list) else []
    result: dict[str, Any] = {}
    for key, value in given.items():
        name = key
        if key not in fields and not _is_open(schema):
            name = respelt(key, fields)
            other = _OTHER_NAMES.get(respelt(key, _OTHER_NAMES), "")
            if name not in fields and other in fields and other not in given:
                name = other
        choices = _choices(fields.get(name, schema.get("additionalProperties")), root)
        if name not in required and name in fields and _means_nothing(value, choices):
            continue
        value = _value(value, choices, root)
        if result.setdefault(name, value) != value:
            raise ToolError(f"{name} is given twice, with different values. Give it once.")
    return result


def _is_open(schema: Schema) -> bool:
    """Whether keys that it doesn't list are welcome, and so are no slips."""
    return schema.get("additionalProperties", False) is not False or "patternProperties" in schema


def _choices(schema: object, root: Schema) -> list[Schema]:
    """What a value may be, with one type each. It is empty if the schema allows anything, or is unclear."""
    waiting, found = [schema], list[Schema]()
    for _ in range(_MOST_CHOICES):  # References may go round in a circle.
        if not waiting:
            return found
        if not isinstance(each := waiting.pop(), dict):
            break
        if isinstance(reference := each.get("$ref"), str):
            target: object = root
            for step in reference.removeprefix("#/").split("/"):
                target = target.get(step) if isinstance(target, dict) else None
            waiting.append(target)
        elif kind := each.get("type"):
            found += [each | {"type": str(one)} for one in (kind if isinstance(kind, list) else [kind])]
        elif isinstance(union := each.get("anyOf") or each.get("oneOf"), list):
            waiting += union
        elif isinstance(parts := each.get("allOf"), list) and len(parts) == 1:
            waiting += parts
        else:
            break
    return []


def _taking(value: object, choices: list[Schema]) -> list[Schema]:
    kind = _TYPES[type(value)]
    return [each for each in choices if each["type"] in (kind, "number" if kind == "integer" else kind)]


def _means_nothing(value: object, choices: list[Schema]) -> bool:
    """Whether this stands for leaving an optional argument out."""
    if not choices or not (value is None or (isinstance(value, str) and value in _NOTHING)):
        return False
    taking = _taking(value, choices)
    if value == "":
        return all(isinstance(words := each.get("enum"), list) and "" not in words for each in taking)
    return not taking


def _value(value: Any, choices: list[Schema], root: Schema) -> Any:
    if choices and not _taking(value, choices):
        value = next((each for each in _readings(value) if _taking(each, choices)), value)
    if len(taking := _taking(value, choices)) != 1:
        return value
    if isinstance(value, dict):
        return _object(value, taking[0], root)
    if isinstance(value, list) and "prefixItems" not in taking[0]:
        items = _choices(taking[0].get("items"), root)
        return [_value(each, items, root) for each in value]
    if isinstance(value, str) and isinstance(words := taking[0].get("enum"), list):
        return respelt(value, (each for each in words if isinstance(each, str)))
    return value


def _readings(value: Any) -> list[Any]:
    """The same value in other types, the nearest first. A lone item stands for a list of one."""
    if isinstance(value, str):
        with suppress(ValueError):
            read = loosely(value.lower() if value.lower() in ("true", "false") else value)
            if isinstance(read, list | dict):
                return [read, *_readings(read)]
            if isinstance(read, int | float) and abs(read) != float("inf"):
                whole = [int(read)] if isinstance(read, float) and _is_whole(read) else []
                return [read, *whole, [value]]
        return [[value]] if _ONE_WORD.fullmatch(value) and value not in _NOTHING else []
    if isinstance(value, float) and _is_whole(value):
        return [int(value), [value]]
    if type(value) is int:
        return [str(value), *([bool(value)] if value in (0, 1) else []), [value]]
    return [] if value is None or isinstance(value, list) else [[value]]


def _is_whole(number: float) -> bool:
    return number.is_integer() and abs(number) < 2**53
