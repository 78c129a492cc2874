"""One prompt to an outside agent, from sending it until the agent stops."""

import asyncio
from collections.abc import Awaitable, Iterator
from contextlib import AsyncExitStack, contextmanager, suppress
from dataclasses import replace
from typing import Any, TypeVar

from core.agents.acp import prompts, wire
from core.agents.acp.asking import AgentRequests
from core.agents.acp.connection import AgentError, is_withdrawal
from core.agents.acp.mirror import TurnMirror
from core.agents.acp.news import SessionNews
from core.agents.acp.pool import SPARE_AFTER_SECONDS
from core.agents.acp.process import AgentProcess
from core.agents.acp.tool_server import CALL_TOOL
from core.agents.acp.wire import Json
from core.engine.agent import TurnHandle
from core.engine.checkpoints import Pause
from core.store.agents import AgentSession
from core.store.conversations import Input
from core.store.events import Entry
from core.support.clock import NEVER, Moment

T = TypeVar("T")

SILENT_SECONDS = 600
SILENT_IN_CALL_SECONDS = 3600
_CANCEL_SECONDS = 0.5


class GaveWay(Exception):
    """The prompt was cut off while it waited for a person, so that another turn could have a process."""


async def _whole(work: Awaitable[T]) -> T:
    """Awaits work to its end, even if the agent withdraws its request.

    The turn goes on after that, so its records must not be left half made.
    """
    task = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError as cancellation:
        if not is_withdrawal(cancellation):
            task.cancel()
        await asyncio.wait([task])
        raise


class PromptRun:
    def __init__(
        self,
        turn: TurnHandle,
        process: AgentProcess,
        mirror: TurnMirror,
        news: SessionNews,
        requests: AgentRequests,
        pause: Pause,
        heard: int,
    ) -> None:
        """Prepares one prompt, which covers the log up to the position `heard`."""
        self._turn, self._process, self._mirror, self._requests = turn, process, mirror, requests
        self._news, self._clock = news, requests.clock
        self._pause, self._paused, self._pausing = pause, AsyncExitStack(), asyncio.Lock()
        self._is_paused = False
        self._heard = heard
        self._acknowledged = False
        self._waiting = 0
        """This counts the agent's requests that wait for a person."""
        self._active_at = self._asked_at = self._clock.now()
        """`_asked_at` is when a request last began or ended."""
        self._giving_way: asyncio.Queue[Awaitable[object]] = asyncio.Queue()
        self._steered: list[Input] = []
        self._steering = asyncio.Lock()

    async def run(self, blocks: list[Json]) -> Any:
        """Sends the prompt, serves the agent until it stops, and returns its reason for stopping."""
        process, connection = self._process, self._process.connection
        process.listener, connection.received = self, 0
        params = {"sessionId": process.session, "prompt": blocks}
        process.estimate.told(blocks)
        prompt = asyncio.ensure_future(connection.request("session/prompt", params))
        # A shutdown can cut the wind-down below short, which would leave its failure to be logged.
        prompt.add_done_callback(lambda _: prompt.cancelled() or prompt.exception())
        watches = self._watch_silence(), self._watch_room(), self._steer()
        watchers = [asyncio.create_task(each) for each in watches]
        try:
            done, _ = await asyncio.wait([prompt, *watchers], return_when=asyncio.FIRST_COMPLETED)
            reason = (prompt if prompt in done else done.pop()).result()
            with suppress(TimeoutError):  # The outcome of a steering message may follow the prompt's.
                await asyncio.wait_for(self._steering.acquire(), _CANCEL_SECONDS)
        finally:
            process.listener = None
            for watcher in watchers:
                watcher.cancel()
            if not prompt.done():  # This lets it save its history before it is killed.
                process.late = None
                connection.notify("session/cancel", {"sessionId": process.session})
                await asyncio.wait([prompt], timeout=_CANCEL_SECONDS)
                prompt.cancel()
            answered = prompt.done() and not prompt.cancelled() and not prompt.exception()
            # A stopped turn has used tokens too.
            self._mirror.charge(prompt.result() if answered else {}, process.estimate.take())
            await asyncio.gather(prompt, *watchers, connection.drop_requests(), return_exceptions=True)
            await self._paused.aclose()
        await self._mirror.end_calls()
        await self._news.tell()
        await self._note_heard()
        return reason and reason.get("stopReason")

    async def update(self, update: Json) -> None:
        self._active_at = self._clock.now()
        if not self._acknowledged:
            await self._note_heard()
        await self._news.update(update)
        await self._mirror.update(update)
        await self._align_pause()
        if self._steered and not self._mirror.out:
            await self._note_heard()

    async def serve(self, method: str, params: Json) -> Json | None:
        try:
            with self._asking():
                result = await self._serve(method, params)
        except asyncio.CancelledError as cancellation:
            if is_withdrawal(cancellation):
                await self._align_pause()
            raise
        await self._align_pause()
        return result

    @contextmanager
    def _asking(self) -> Iterator[None]:
        self._waiting += 1
        self._active_at = self._asked_at = self._clock.now()
        try:
            yield
        finally:
            self._waiting -= 1
            self._active_at = self._asked_at = self._clock.now()

    def spare_at(self) -> Moment:
        """Returns when the process may be ended to make room.

        Its other calls may be running, or only queued behind the one that waits. Silence must tell.
        """
        if self._requests.passing_on:
            return NEVER
        if self._only_waits():
            return self._asked_at + SPARE_AFTER_SECONDS
        return self._active_at + SILENT_SECONDS if self._waiting else NEVER

    def give_way(self) -> None:
        """Has the process give way.

        Its requests are dropped at once, so that an answer from now on is kept for the next process.
        """
        self._giving_way.put_nowait(self._process.connection.drop_requests())

    def _only_waits(self) -> bool:
        return self._waiting >= max(1, len(self._mirror.out))

    async def _serve(self, method: str, params: Json) -> Json | None:
        if method == "session/request_permission":
            request = wire.PermissionRequest.model_validate(params)
            call = await _whole(self._mirror.note(request.tool_call, begun=True))
            await _whole(self._align_pause())
            return await self._requests.permit(request, call, self._process)
        if method == "elicitation/create":
            await _whole(self._align_pause())
            return await self._requests.elicit(wire.Elicitation.model_validate(params))
        if method == CALL_TOOL:
            return await self._requests.call_tool(
                params, self._process.workspace, lambda: self._process.listener is self
            )
        return None

    async def _align_pause(self) -> None:
        """Pauses the checkpoint while each of the agent's calls waits for a person.

        Changes to the files are not the agent's then.
        """
        async with self._pausing:
            idle = self._only_waits()
            if idle != self._is_paused and self._process.listener is self:
                self._is_paused = idle
                await (self._paused.enter_async_context(self._pause()) if idle else self._paused.aclose())

    async def _note_heard(self) -> None:
        """Stores how far the agent has heard, and logs the steering messages that it took.

        Those enter the log only when no call is out, since they would close its step.
        """
        self._acknowledged, steered, self._steered = True, self._steered, []
        offered = tuple(each for each in self._process.commands if self._requests.redact(each) == each)

        def revised(session: AgentSession) -> AgentSession:
            session, commands = self._news.revised(session), offered or session.commands
            return replace(session, heard=max(session.heard, self._heard), commands=commands)

        await self._turn.steering.join(steered, revised)

    async def _steer(self) -> None:
        """Passes steering messages to the agent.

        One that it doesn't take keeps waiting, and so begins the next turn.
        """
        tried: set[int] = set()
        while self._process.steers:
            waiting = await self._turn.steering.next_input(tried)
            tried.add(waiting.id)
            messages = prompts.messages_of([Entry(0, waiting.told, self._clock.wall())], self._turn.timezone)
            images = bool(self._process.capabilities.prompt_capabilities.get("image"))
            params = {
                "sessionId": self._process.session,
                "prompt": prompts.blocks(messages, images=images),
                "_meta": {"steering": {"idleBehavior": "promptRequired"}},
            }
            async with self._steering:
                try:
                    result = await self._process.connection.request("_session/steering", params)
                except AgentError:
                    break
                if result.get("outcome") != "injected":
                    break
                self._steered.append(waiting)
        await asyncio.Event().wait()

    async def _watch_room(self) -> None:
        dropped = await self._giving_way.get()
        await dropped
        raise GaveWay

    async def _watch_silence(self) -> None:
        while True:
            limit = SILENT_IN_CALL_SECONDS if self._mirror.out else SILENT_SECONDS
            if (left := self._active_at + limit - self._clock.now()) <= 0 and not self._waiting:
                raise AgentError("silent")
            await self._clock.sleep(min(left, SILENT_SECONDS) if left > 0 else SILENT_SECONDS)
