"""What goes over the socket: one line of JSON for each call, and one for its result. Either side may call."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from adapters.contract import Act, MenuCommand, Outgoing, Part
from adapters.desk.address import LINE_BYTES

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True, kw_only=True)
class Hello:
    kind: Literal["hello"] = "hello"
    version: str
    account: str = ""
    """The terminal acts as this owner, or else as the operator."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Watch:
    """From now on, the terminal is shown the desk's messages."""

    kind: Literal["watch"] = "watch"
    since: float
    """It is first shown what no terminal has been since this time."""
    inbox: bool
    """It is also shown the questions that are asked elsewhere."""
    again: bool = False
    """It has come back by itself, which is no sign that anybody sits at it."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Enter:
    kind: Literal["enter"] = "enter"
    act: Act


@dataclass(frozen=True, slots=True, kw_only=True)
class Settle:
    """The result comes once nothing is left to show."""

    kind: Literal["settle"] = "settle"
    turns: bool
    """Running turns are waited for too."""


@dataclass(frozen=True, slots=True, kw_only=True)
class ListTasks:
    kind: Literal["list_tasks"] = "list_tasks"


@dataclass(frozen=True, slots=True, kw_only=True)
class Locate:
    """The result's text names a repository on the gateway's machine that has the task's branch."""

    kind: Literal["locate"] = "locate"
    task: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Advance:
    """Moves a task's branch and files on to a commit that the located repository has."""

    kind: Literal["advance"] = "advance"
    task: int
    commit: Annotated[str, Field(pattern="^[0-9a-f]{40,64}$")]


@dataclass(frozen=True, slots=True, kw_only=True)
class Put:
    kind: Literal["put"] = "put"
    id: str
    message: Outgoing
    edited: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Remove:
    kind: Literal["remove"] = "remove"
    id: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Draft:
    kind: Literal["draft"] = "draft"
    number: int
    body: Part | None


@dataclass(frozen=True, slots=True, kw_only=True)
class OpenTask:
    id: int
    numbers: tuple[int, ...]
    """The board shows its conversations under these numbers."""
    name: str
    branch: str
    repository: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Result:
    kind: Literal["result"] = "result"
    refusal: str = ""
    text: str = ""
    commands: tuple[MenuCommand, ...] = ()
    tasks: tuple[OpenTask, ...] = ()


Call = Hello | Watch | Enter | Settle | ListTasks | Locate | Advance | Put | Remove | Draft
_LINE: TypeAdapter[tuple[int, Call | Result]] = TypeAdapter(
    tuple[int, Annotated[Call | Result, Field(discriminator="kind")]]
)


class Refused(Exception):
    """The other side did not do it. The text names the cause."""


class Link:
    """One end of a connection. Calls are answered side by side, so that a slow one holds up no other."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._numbers = count()
        self._awaited: dict[int, asyncio.Future[Result | None]] = {}

    async def call(self, call: Call) -> Result:
        """Sends a call, and returns its result.

        Raises `Refused`, or `ConnectionError` if the other side has gone.
        """
        if self._writer.is_closing():
            raise ConnectionResetError
        self._write(number := next(self._numbers), call)
        self._awaited[number] = asyncio.get_running_loop().create_future()
        try:
            result = await self._awaited[number]
        finally:
            del self._awaited[number]
        if not result:
            raise ConnectionResetError
        if result.refusal:
            raise Refused(result.refusal)
        return result

    async def run(self, answer: Callable[[Call], Awaitable[Result]]) -> None:
        """Serves calls and takes in results, until the other side has gone or can't be understood."""
        answering: set[asyncio.Task[None]] = set()
        try:
            with suppress(OSError, ValueError):
                while line := await self._reader.readline():
                    number, said = _LINE.validate_json(line)
                    if isinstance(said, Result):
                        self._settle(number, said)
                    else:
                        answering.add(task := asyncio.create_task(self._answer(number, answer(said))))
                        task.add_done_callback(answering.discard)
        finally:
            self.close()
            for number in self._awaited:
                self._settle(number, None)
            for task in answering:
                task.cancel()

    def close(self) -> None:
        self._writer.transport.abort()

    async def _answer(self, number: int, work: Awaitable[Result]) -> None:
        try:
            result = await work
        except Refused as refusal:
            result = Result(refusal=str(refusal))
        except Exception as error:
            log.exception("A call on the desk's socket failed")
            result = Result(refusal=f"That failed with an unexpected {type(error).__name__}. See the log.")
        if not self._writer.is_closing():
            self._write(number, result)

    def _settle(self, number: int, result: Result | None) -> None:
        if (waiting := self._awaited.get(number)) and not waiting.done():
            waiting.set_result(result)

    def _write(self, number: int, said: Call | Result) -> None:
        if len(line := _LINE.dump_json((number, said))) >= LINE_BYTES:
            raise Refused(f"A message may have {LINE_BYTES // 2**20} MB at most.")
        self._writer.write(line + b"\n")
