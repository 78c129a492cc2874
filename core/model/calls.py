"""Puts tool calls together from their fragments, however a server numbers them."""

import json
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from core.model.faults import garbled
from core.model.mending import strict_json, tool_name
from core.model.text import is_object, valid
from core.model.types import Call, ToolSpec

MAX_CALLS = 256


@dataclass(slots=True)
class _Partial:
    id: str = ""
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    opaque: dict[str, Any] = field(default_factory=dict)

    @property
    def written(self) -> str:
        return valid("".join(self.pieces))

    @property
    def arguments(self) -> str:
        return strict_json(self.written)

    @property
    def whole(self) -> bool:
        return bool(self.pieces) and self.pieces[-1].rstrip().endswith("}") and is_object(self.arguments)


def storable(value: Any) -> Any:
    """Returns a provider's own field, with any broken Unicode mended."""
    return json.loads(valid(json.dumps(value, ensure_ascii=False)))


class Calls:
    def __init__(self, tools: Sequence[ToolSpec] = ()) -> None:
        self._names = [tool.name for tool in tools]
        self._all: list[_Partial] = []
        self._at: dict[int | None, _Partial] = {}

    def add(self, fragment: dict[str, Any]) -> int:
        """Adds a streamed fragment to its call, and returns how many characters it brought."""
        function = fragment.get("function") or {}
        id_, name = str(fragment.get("id") or ""), str(function.get("name") or "")
        piece = function.get("arguments") or ""
        if not isinstance(piece, str):
            piece = json.dumps(piece, ensure_ascii=False)
        extra = fragment.get("extra_content")
        if not (id_ or name or piece or extra):
            return 0
        call = self._owner(fragment.get("index"), id_, name, piece)
        call.id = call.id or id_
        if name != call.name:  # Some servers repeat the name, and some split it.
            call.name += name
        if piece and not (name and call.whole and piece == call.written):  # Some end by repeating it all.
            call.pieces.append(piece)
        if extra:
            call.opaque["extra_content"] = storable(extra)
        return len(name) + len(piece) + (len(str(extra)) if extra else 0)

    def append(self, name: str, arguments: str, id_: str = "", **opaque: Any) -> None:
        self._start(_Partial(id_, name, [arguments], storable(opaque)))

    def __len__(self) -> int:
        return len(self._all)

    @property
    def broken_off(self) -> bool:
        """Whether any call's arguments are not, or not yet, an object."""
        return not all(is_object(call.arguments) for call in self._all)

    def finish(self, *, only_whole: bool) -> tuple[Call, ...]:
        calls: dict[str, Call] = {}
        for call in self._all:
            arguments = call.arguments
            if only_whole and not (call.name and is_object(arguments)):
                continue
            if not (name := valid(call.name).strip()):
                raise garbled("a tool call has no name")
            id_ = valid(call.id)
            if not id_ or id_ in calls:
                id_ = f"call_{secrets.token_hex(8)}"
            calls[id_] = Call(
                id_, tool_name(name, self._names), arguments if arguments.strip() else "{}", call.opaque
            )
        return tuple(calls.values())

    def _owner(self, index: int | None, id_: str, name: str, piece: str) -> _Partial:
        call = self._at.get(index)
        if index is None and self._all:
            call = next((each for each in self._all if id_ and each.id == id_), self._all[-1])
        if call and name and call.name:
            # Ollama gives every call index 0, and others give neither index nor id.
            another = id_ != call.id if id_ and call.id else call.whole and (piece or name != call.name)
            if another:
                call = None
        self._at[index] = call = call or self._start(_Partial())
        return call

    def _start(self, call: _Partial) -> _Partial:
        if len(self._all) == MAX_CALLS:
            raise garbled(f"more than {MAX_CALLS} tool calls in one reply")
        self._all.append(call)
        return call
