"""JSON-RPC with an agent's process, one message a line.

The protocol's own SDK is not used: it handles notifications out of order, and bounds nothing that it reads.
"""

import asyncio
import itertools
import json
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Literal

from pydantic import ValidationError

from core.agents.acp import wire
from core.agents.acp.wire import Json, RpcMessage
from core.model.text import valid
from core.support.tasks import Tasks

LINE_BYTES = 16_000_000
_MOST_BYTES = 200_000_000
_MOST_STRAY_LINES = 1000
"""This many in a row, while an answer is due, are more than a banner or a library's warnings."""
_MOST_REQUESTS = 64
_WITHDRAWN = "withdrawn by the agent"

AgentFault = Literal[
    "missing", "no_sandbox", "login", "silent", "flooding", "garbled", "died", "refused", "mode"
]


class AgentError(Exception):
    def __init__(self, fault: AgentFault, detail: str = "") -> None:
        super().__init__(f"{fault}: {detail}")
        self.fault, self.detail = fault, detail


def is_withdrawal(cancellation: asyncio.CancelledError) -> bool:
    """Whether the agent took its request back. Any other cancellation leaves the person's card open."""
    return _WITHDRAWN in cancellation.args


class AgentConnection:
    def __init__(
        self,
        streams: tuple[asyncio.StreamReader, asyncio.StreamWriter],
        on_notification: Callable[[str, Json], Awaitable[None]],
        on_request: Callable[[str, Json], Awaitable[Json | None]],
        before_each: Callable[[RpcMessage], Awaitable[None]],
    ) -> None:
        """Starts reading the agent's messages.

        `on_request` returns None for a method that it doesn't have.
        """
        self.failure: Exception | None = None
        self.received = 0
        """This counts the bytes since its user last set it to 0."""
        self._reader, self._writer = streams
        self._on_notification, self._on_request = on_notification, on_request
        self._before_each = before_each
        self._ids = itertools.count(1)
        self._awaited: dict[int | str | None, asyncio.Future[RpcMessage | None]] = {}
        self._serving: dict[asyncio.Task[None], RpcMessage] = {}
        self._tasks = Tasks()
        self._tasks.start(self._guarded(self._read))

    async def request(self, method: str, params: Json) -> Json:
        """Sends a request, and returns its result once every earlier notification has been handled."""
        if self.failure:
            raise self.failure
        number = next(self._ids)
        self._awaited[number] = asyncio.get_running_loop().create_future()
        self._send({"id": number, "method": method, "params": params})
        try:
            response = await self._awaited[number]
        finally:
            del self._awaited[number]
        if not response:
            raise self.failure or AgentError("died")
        if error := response.error:
            detail = f"{error.message} {json.dumps(error.data, ensure_ascii=False) if error.data else ''}"
            is_login = error.code == wire.AUTH_REQUIRED or re.search(r"\b401\b", detail)
            raise AgentError("login" if is_login else "refused", detail.strip())
        return response.result or {}

    def notify(self, method: str, params: Json) -> None:
        self._send({"method": method, "params": params})

    def fail(self, failure: Exception) -> None:
        """Fails the connection, so that every request raises the first failure from now on."""
        self.failure = self.failure or failure
        for waiting in self._awaited.values():
            if not waiting.done():
                waiting.set_result(None)

    def drop_requests(self) -> Awaitable[object]:
        """Stop serving what the agent has asked, at once. The result waits until all of that has ended."""
        for task in (serving := list(self._serving)):
            task.cancel()
        return asyncio.gather(*serving, return_exceptions=True)

    async def close(self) -> None:
        self.fail(AgentError("died"))
        self._writer.transport.abort()
        await self._tasks.close()

    def _send(self, message: Json) -> None:
        if self._writer.transport.get_write_buffer_size() > _MOST_BYTES:
            self.fail(AgentError("flooding"))
        elif not self._writer.is_closing():
            self._writer.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    async def _guarded(self, work: Callable[[], Awaitable[None]]) -> None:
        try:
            await work()
        except ValidationError as error:
            self.fail(AgentError("garbled", error.title))
        except Exception as error:
            self.fail(error)

    async def _read(self) -> None:
        stray = 0
        while line := await self._line():
            if message := _parse(line):
                stray = 0
                await self._before_each(message)
                await self._take(message)
            elif self._awaited and (stray := stray + 1) > _MOST_STRAY_LINES:
                raise AgentError("garbled", line.decode(errors="replace"))
            await asyncio.sleep(0)  # Reading what is buffered would otherwise hold other chats up.
        raise AgentError("died")

    async def _line(self) -> bytes:
        try:
            line = await self._reader.readline()
        except ValueError:
            raise AgentError("flooding") from None
        except ConnectionError:
            return b""
        self.received += len(line)
        if self.received > _MOST_BYTES or len(self._serving) > _MOST_REQUESTS:
            raise AgentError("flooding")
        return line

    async def _take(self, message: RpcMessage) -> None:
        if not message.method:
            if (waiting := self._awaited.get(message.id)) and not waiting.done():
                waiting.set_result(message)
        elif message.method == "$/cancel_request":
            await self._withdraw((message.params or {}).get("requestId"))
        elif message.id is None:
            await self._on_notification(message.method, message.params or {})
        else:
            task = self._tasks.start(self._guarded(lambda: self._serve(message)))
            self._serving[task] = message
            task.add_done_callback(self._serving.pop)

    async def _withdraw(self, number: object) -> None:
        """Cancels a request that the agent has taken back.

        Reading waits for this, so that the card is closed before the turn can end.
        """
        for task, request in list(self._serving.items()):
            if request.id == number and task.cancel(_WITHDRAWN):
                await asyncio.wait([task])
                self._refuse(request, wire.CANCELLED, "Request cancelled")

    async def _serve(self, request: RpcMessage) -> None:
        try:
            result = await self._on_request(request.method, request.params or {})
        except ValidationError:
            return self._refuse(request, wire.BAD_PARAMETERS, "Invalid params")
        if result is None:
            return self._refuse(request, wire.NO_SUCH_METHOD, "Method not found")
        self._send({"id": request.id, "result": result})

    def _refuse(self, request: RpcMessage, code: int, message: str) -> None:
        self._send({"id": request.id, "error": {"code": code, "message": message}})


def _parse(line: bytes) -> RpcMessage | None:
    with suppress(ValidationError):
        return RpcMessage.model_validate_json(line)
    # JavaScript can cut an emoji in half. That is valid JSON, but pydantic refuses it.
    with suppress(ValueError, RecursionError):
        return RpcMessage.model_validate_json(valid(json.dumps(json.loads(line), ensure_ascii=False)))
    return None
