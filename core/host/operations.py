"""How an operation is declared. Any function under `core.host` can be one, and no list names them."""

import importlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, get_type_hints

from core.host.policy import Policy

P = ParamSpec("P")
R = TypeVar("R")


@dataclass(frozen=True, slots=True, kw_only=True)
class Here:
    """Where an operation finds itself."""

    root: Path
    """This is the workspace."""
    places: Mapping[str, Path] = field(default_factory=dict)
    hidden: Sequence[Path] = ()
    state: Path | None = None
    """Only an operation that runs outside the sandbox has the host's state folder."""
    ripgrep: str = ""
    given: bytes = b""
    seen: bytes = b""

    def mounted(self, target: Path) -> Path:
        """Returns where a mount's files are. Without a sandbox, that is its source."""
        return self.places[str(target)]


@dataclass(frozen=True)
class Operation(Generic[P, R]):
    function: Callable[Concatenate[Here, P], R]
    seconds: float
    largest: int
    outside: bool
    given: Callable[[Policy], bytes] | None
    seen: Callable[[Here], bytes] | None

    @property
    def name(self) -> str:
        return f"{self.function.__module__}:{self.function.__name__}"

    @cached_property
    def hints(self) -> dict[str, Any]:
        return get_type_hints(self.function)

    def run_outside(self, here: Here, /, *args: P.args, **kwargs: P.kwargs) -> R:
        """Runs it at once, for a host's own use. One that needs a sandbox is refused."""
        if not self.outside:
            raise TypeError(f"{self.name} runs only in a sandbox.")
        return self.function(here, *args, **kwargs)

    def named(self, arguments: Sequence[object], keywords: Mapping[str, object]) -> dict[str, object]:
        return dict(zip(self.function.__code__.co_varnames[1:], arguments, strict=False)) | dict(keywords)


def operation(
    *,
    seconds: float = 45,
    largest: int = 2**20,
    outside: bool = False,
    given: Callable[[Policy], bytes] | None = None,
    seen: Callable[[Here], bytes] | None = None,
) -> Callable[[Callable[Concatenate[Here, P], R]], Operation[P, R]]:
    """Declares a blocking function, whose annotations say what may cross. Its reply has `largest` bytes.

    It runs in the sandbox. With `outside` it has the operator's rights instead, and must trust nothing that
    a command can write. `given` runs with those rights first, to fetch what the sandbox doesn't show.
    So does `seen`, in the state folder.
    """
    return lambda function: Operation(function, seconds, largest, outside, given, seen)


def find(name: str) -> Operation[..., Any]:
    module, _, function = name.partition(":")
    found = getattr(importlib.import_module(module), function) if module.startswith("core.host.") else None
    if not isinstance(found, Operation):
        raise LookupError(f"{name} is no operation")
    return found
