"""Passes on what an outside agent says between turns, such as the report of work in the background."""

import asyncio

from core.agents.acp import wire
from core.agents.acp.connection import AgentError
from core.agents.acp.content import AgentFile, Send, part_of
from core.support.tasks import Tasks

_QUIET_SECONDS = 1
_MOST_CHARACTERS = 1_000_000
_MOST_POSTS = 50


class LateWords:
    """Nothing marks the end of such a message, so a pause does."""

    def __init__(self, send: Send) -> None:
        self._send, self._tasks = send, Tasks()
        self._pieces: list[str] = []
        self._files: list[AgentFile] = []
        self._message: str | None = None
        self._updates = self._length = self._posts = 0
        self._posting: asyncio.Task[None] | None = None

    def update(self, update: wire.Json) -> None:
        if update.get("sessionUpdate") == "tool_call" and self._pieces:
            self._pieces.append("\n\n")
        if update.get("sessionUpdate") != "agent_message_chunk":
            return
        chunk = wire.MessageChunk.model_validate(update)
        if isinstance(part := part_of(chunk.content), str):
            self._pieces.append("\n\n" * (chunk.message_id != self._message) + part)
            self._length += len(part)
        else:
            self._files.append(part)
        self._message, self._updates = chunk.message_id, self._updates + 1
        if self._length > _MOST_CHARACTERS or self._posts + len(self._files) > _MOST_POSTS:
            raise AgentError("flooding")
        if not self._posting or self._posting.done():
            self._posting = self._tasks.start(self._post())

    async def finish(self) -> None:
        if self._posting:
            await asyncio.wait([self._posting])

    async def _post(self) -> None:
        while self._pieces or self._files:
            seen = self._updates
            await asyncio.sleep(_QUIET_SECONDS)
            if seen == self._updates:
                parts: list[str | AgentFile] = ["".join(self._pieces).strip(), *self._files]
                self._pieces, self._files = [], []
                for part in filter(None, parts):
                    self._posts += 1
                    await self._send(part)
