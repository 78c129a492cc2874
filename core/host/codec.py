"""Values as JSON and bytes, and their check against a type. Decoding can't run code.

Pydantic is not used: a host doesn't have it, and it refuses the text of a file name that isn't UTF-8.
"""

import dataclasses
import io
import json
import math
from collections.abc import Callable, Mapping, Sequence
from enum import EnumType
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

_LENGTH_BYTES = 4
_BYTES = "\0"
"""An object with this one key stands for so many of the bytes that follow the JSON."""


class Malformed(ValueError):
    """The other side sent what the protocol doesn't allow."""


def pack(value: object) -> bytes:
    blobs: list[bytes] = []

    def plain(item: object) -> object:
        if isinstance(item, bytes):
            blobs.append(item)
            return {_BYTES: len(item)}
        if isinstance(item, Path):
            return str(item)
        if dataclasses.is_dataclass(item):
            return {field.name: getattr(item, field.name) for field in dataclasses.fields(item)}
        raise TypeError(f"A {type(item).__name__} can't be sent")

    text = json.dumps(value, default=plain, separators=(",", ":")).encode()
    return b"".join([len(text).to_bytes(_LENGTH_BYTES), text, *blobs])


def unpack(data: bytes, most_json: int | None = None) -> Any:
    """Parses a message into plain values, for `checked`.

    JSON has a limit of its own, since it is slow to parse.
    """
    stream = io.BytesIO(data)
    length = int.from_bytes(stream.read(_LENGTH_BYTES))
    if most_json is not None and length > most_json:
        raise Malformed("it is too large")

    def restore(item: dict[str, Any]) -> object:
        if _BYTES not in item:
            return item
        if len(blob := stream.read(item[_BYTES])) != item[_BYTES]:
            raise Malformed("bytes are missing")
        return blob

    try:
        return json.loads(stream.read(length), object_hook=restore)
    except (ValueError, TypeError, OverflowError, RecursionError):
        raise Malformed("it is not JSON and bytes") from None


def checked(kind: Any, value: object) -> Any:
    """Builds a value of this type, or raises `Malformed`. A record's unknown fields are left out."""
    return _builder(kind)(value)


def prepare(kind: Any) -> None:
    """Does the slow part of `checked` ahead, so that forks needn't each do it."""
    _builder(kind)
    _builder(tuple[str, Any])


def _exactly(value: Any, *kinds: type) -> Any:
    if type(value) not in kinds:
        raise Malformed(f"a {type(value).__name__} stands for a {kinds[0].__name__}")
    return value


@cache
def _builder(kind: Any) -> Callable[[Any], Any]:
    origin, arguments = get_origin(kind), get_args(kind)
    if kind is Any:
        return lambda value: value
    if kind in (str, bool, bytes, NoneType):
        return lambda value: _exactly(value, kind)
    if kind in (int, float):
        return lambda value: _bounded(_exactly(value, kind, int))
    if kind is Path:
        return lambda value: Path(_exactly(value, str))
    if origin is Literal:
        return lambda value: _one_of(arguments, value)
    if isinstance(kind, EnumType):
        return lambda value: kind(_one_of(tuple(kind), value))
    if origin in (Union, UnionType):
        return lambda value: _first_fit(arguments, value)
    if origin is tuple and ... not in arguments:
        return lambda value: _row(arguments, value)
    if origin in (list, tuple, Sequence):
        item, collect = _builder(arguments[0]), list if origin is list else tuple
        return lambda value: collect(map(item, _exactly(value, list)))
    if origin in (dict, Mapping) and arguments[0] is str:
        entry = _builder(arguments[1])
        return lambda value: {key: entry(each) for key, each in _exactly(value, dict).items()}
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        fields = {name: _builder(hint) for name, hint in get_type_hints(kind).items()}
        return lambda value: _record(kind, fields, value)
    raise TypeError(f"{kind} can't be received")


def _bounded(number: float) -> float:
    if not abs(number) < 2**64 and number != math.inf:  # This also refuses NaN.
        raise Malformed("a number is out of range")
    return number


def _one_of(allowed: tuple[object, ...], value: object) -> object:
    if value not in allowed:
        raise Malformed("a value is not among those allowed")
    return value


def _first_fit(kinds: tuple[Any, ...], value: object) -> Any:
    for kind in kinds[:-1]:
        try:
            return checked(kind, value)
        except Malformed:
            continue
    return checked(kinds[-1], value)


def _row(kinds: tuple[Any, ...], value: list[object]) -> tuple[object, ...]:
    if len(_exactly(value, list)) != len(kinds):
        raise Malformed("a row has the wrong length")
    return tuple(map(checked, kinds, value))


def _record(kind: type, fields: dict[str, Callable[[Any], Any]], value: object) -> object:
    given = {name: fields[name](each) for name, each in _exactly(value, dict).items() if name in fields}
    try:
        return kind(**given)
    except TypeError:
        raise Malformed(f"a {kind.__name__} lacks a field") from None
