"""One turn's model requests, and what to change when one fails: the history, the request or the model."""

import asyncio
import json
import logging
from dataclasses import dataclass, field, replace

from core.agents.builtin import compaction, prompt
from core.agents.builtin.profile import Profiles
from core.engine.agent import TurnFailed, TurnHandle, TurnState
from core.engine.history import History, weigh
from core.engine.ports import Config, Notice
from core.model.types import Completer, Message, Model, ModelError, OnText, Reply, Request, Usage

log = logging.getLogger(__name__)

_MAX_OVERFLOWS = 3
_BILLED_FAULTS = ("stalled", "garbled")
_RETRYABLE_FAULTS = ("balance", "busy", "garbled", "refused", "stalled", "unreachable")


@dataclass
class ModelRequests:
    turn: TurnHandle
    completer: Completer
    profiles: Profiles
    config: Config
    _failed: set[str] = field(default_factory=set)
    _blind: set[str] = field(default_factory=set)
    _overflows: int = 0
    _counted: int | None = None
    """`Conversation.context` covers this much of the history, in estimated tokens."""

    def chosen(self, state: TurnState) -> Model:
        models = state.rights.models
        model = next((each for each in models if each.name not in self._failed), models[0])
        return replace(model, vision=False) if model.name in self._blind else model

    async def ask(self, state: TurnState) -> Reply | None:
        """Returns None after changing something so that the next try may work."""
        history, model = await self.turn.history(state), self.chosen(state)
        unseen = history.tokens - (history.tokens if self._counted is None else self._counted)
        size = max(history.tokens, state.conversation.context + unseen)
        try:
            if compaction.due(history, size, model.window) and await self._compact(state, history):
                return None
            request = self._request(state, history, model)
            reply = await self._complete(state, request, state.progress.requesting(state.turn.steps))
        except ModelError as error:
            try:
                await self._adapt(state, history, error)
            except ModelError as final:
                raise _failure(final) from None
            return None
        self._counted, self._overflows = history.tokens + reply.usage.output, 0
        return reply

    async def compact_on_request(self) -> bool:
        state = await self.turn.state()
        try:
            return await self._compact(state, await self.turn.history(state), squeeze=4)
        except ModelError as error:
            raise _failure(error) from None

    def _request(self, state: TurnState, history: History, model: Model) -> Request:
        profile = self.profiles.of(state.lineage, state.rights)
        tools = () if state.conversation.toolless == model.name else profile.offered
        system = prompt.system(state.conversation, profile, self.config, tools=bool(tools))
        return Request(model, system, history.messages, tools)

    async def _complete(self, state: TurnState, request: Request, on_text: OnText | None = None) -> Reply:
        """A provider bills for a request that it has read, though no reply comes to say how much."""
        try:
            return await self.completer.complete(request, on_text)
        except (asyncio.CancelledError, ModelError) as error:
            if not isinstance(error, ModelError) or error.fault in _BILLED_FAULTS:
                self.turn.charge(state, request.model, _estimate(request))
            raise

    async def _adapt(self, state: TurnState, history: History, error: ModelError) -> None:
        """Change something so that the next request may work, or else raise the error."""
        name = error.model.name
        if error.fault == "overflow":
            self._overflows += 1
            if self._overflows > _MAX_OVERFLOWS or not await self._compact(
                state, history, 2**self._overflows
            ):
                raise error
        elif error.fault == "no_tools" and state.conversation.toolless != name:
            await self.turn.record(notice=Notice("no_tools", {"model": name}), toolless=name)
        elif error.fault == "no_images" and name not in self._blind:
            self._blind.add(name)
            await self.turn.record(notice=Notice("no_images", {"model": name}))
        else:
            self._failed.add(name)
            if (following := self.chosen(state).name) in self._failed:
                raise error
            details = {"model": name, "detail": error.detail, "following": following}
            await self.turn.record(notice=Notice("fallback", details))

    async def _compact(self, state: TurnState, history: History, squeeze: int = 1) -> bool:
        """`squeeze` is for when the window has proved smaller than the settings say, or a person asks."""
        model, conversation = self.chosen(state), state.conversation
        room = model.window if squeeze == 1 else min(model.window, history.tokens) * 2 // squeeze

        async def ask(system: str, message: Message) -> Reply:
            await self.turn.check_caps()
            reply = await self._complete(state, Request(model, system, [message]))
            await self.turn.charge(state, model, reply.usage)
            return reply

        if compacted := await compaction.compact(history, model.window, room // 5, ask):
            told = conversation.kind in ("main", "side") and not state.turn.only_compacts
            notice = Notice("compacted") if told else None
            # The cache is lost in any case, so the system prompt can catch up with what was appended.
            await self.turn.record(
                compacted, notice=notice, briefing=conversation.briefed, context=0, keeps_prefix=False
            )
            self._counted = None
        return bool(compacted)


def _failure(error: ModelError) -> TurnFailed:
    log.warning("A turn failed: %s", error)
    details = {"model": error.model.name, "detail": error.detail}
    return TurnFailed(Notice(f"model_{error.fault}", details, retryable=error.fault in _RETRYABLE_FAULTS))


def _estimate(request: Request) -> Usage:
    tools = json.dumps([(tool.name, tool.description, tool.parameters) for tool in request.tools])
    preamble = Message(role="user", text=request.system + tools)
    return Usage(input=sum(map(weigh, (preamble, *request.messages))))
