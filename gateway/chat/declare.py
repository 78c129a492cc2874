"""A feature is a class whose methods these decorators declare as commands, buttons, work and hooks."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import KW_ONLY, dataclass
from functools import cache
from typing import Any, Concatenate, Generic, Literal, ParamSpec, TypeVar

from gateway.support.deferred import WorkKind

D = TypeVar("D")
F = TypeVar("F")
P = ParamSpec("P")
R = TypeVar("R")
M = TypeVar("M", bound=Callable[..., Any])

TAG = "[0-9a-f]{16}"

HelpGroup = Literal["features", "everyday", "help", "conversation", "work", "settings", "people", "start"]
"""`/help` has a page for each of the four from `conversation` to `people`, after the menu's commands."""


@dataclass(frozen=True, slots=True)
class Command:
    """Decorates `def(self, request, argument)`. Its texts are `command.NAME` and `argument.ARGUMENT`."""

    name: str
    argument: str = ""
    _: KW_ONLY
    group: HelpGroup = "work"
    position: int = 100
    """A group is listed from its lowest position up. With none given, a command comes last."""
    required: bool = False
    """Given bare, it asks for its argument, and the reply to that prompt completes it."""
    choices: tuple[str, ...] = ()
    owners_only: bool = False
    private_only: bool = False
    prose: bool = False
    """Its argument is the person's own words, which show their language."""
    quotes: bool = False
    """It passes on its message's files, and what that replies to or forwards."""
    tail: str = ""
    """The late rest of a long paste can stand alone, and then runs as this command."""
    urgent: bool = False
    """It doesn't wait behind the person's files that are still being fetched."""
    throttled: bool = True
    """It is refused when the person is over their rate."""

    def __call__(self, method: M) -> M:
        COMMANDS[self.name] = self
        return _declare(method, self)


COMMANDS: dict[str, Command] = {}
"""Every declared command is here under its name."""


class OnUnknownCommand:
    """Decorates `def(self, request, typed)`, which takes every command that nobody has declared.

    If it has no use for one either, it calls `unknown.suggest`, at once or from deferred work.
    """

    def __call__(self, method: M) -> M:
        return _declare(method, self)


class Intercepts:
    """Decorates `def(self, said)`, which sees each message before anything of it is stored.

    To keep one from all other features, it returns a function that takes the request, which has no text.
    """

    def __call__(self, method: M) -> M:
        return _declare(method, self)


class OnButton:
    """Decorates `def(self, request, *values)`, for ids made of a name and parts with colons between them.

    A part is `int` or a regular expression. Anyone can send any id, so the method checks who is pressing.
    """

    def __init__(self, name: str, *parts: type[int] | str, throttled: bool = True) -> None:
        self.name, self.throttled = name, throttled
        self._parts = parts
        self._pattern = name + "".join(f":({'[0-9]{1,15}' if part is int else part})" for part in parts)

    def __call__(self, method: M) -> M:
        return _declare(method, self)

    def values(self, button: str) -> list[int | str] | None:
        """Returns the values in a button's id, or None if the id is another button's."""
        if not (found := re.fullmatch(self._pattern, button)):
            return None
        return [
            int(text) if part is int else text for part, text in zip(self._parts, found.groups(), strict=True)
        ]


class Hook(Generic[P, R]):
    """Decorates a method that is called when something happens. mypy checks the method's signature."""

    def __call__(self, method: Callable[Concatenate[F, P], R]) -> Callable[Concatenate[F, P], R]:
        return _declare(method, self)


class Hooks:
    """Holds the methods that features have declared for each hook, in the order of the features."""

    def __init__(self) -> None:
        self._methods: defaultdict[object, list[Callable[..., Any]]] = defaultdict(list)

    def __getitem__(self, hook: Hook[P, R]) -> list[Callable[P, R]]:
        """Returns the hook's methods.

        The list grows as features are added, so a part may take it before they exist.
        """
        return self._methods[hook]

    def add(self, features: Iterable[object]) -> None:
        for hook, method in declared(features, Hook):
            self._methods[hook].append(method)


def tag_of(name: str) -> str:
    """Returns a short hash of a name or an opaque id, so that any of them fits in a button."""
    return hashlib.sha256(name.encode()).hexdigest()[:16]


def on_due(kind: WorkKind[Any]) -> Callable[[M], M]:
    """Declares the method that does this kind of deferred work.

    `DeferredRunner` says which forms the method may take.
    """
    return lambda method: _declare(method, kind)


def declared(features: Iterable[object], kind: type[D]) -> Iterator[tuple[D, Callable[..., Any]]]:
    """Yields each declaration of that kind with its method, in the order in which they are written."""
    for feature in features:
        for name, declaration in _declarations(feature if isinstance(feature, type) else type(feature)):
            if isinstance(declaration, kind):
                yield declaration, getattr(feature, name)


@cache
def _declarations(feature: type) -> list[tuple[str, object]]:
    members = vars(feature).items()
    return [(name, each) for name, member in members for each in getattr(member, "declarations", ())]


def _declare(method: M, declaration: object) -> M:
    vars(method).setdefault("declarations", []).append(declaration)
    return method
