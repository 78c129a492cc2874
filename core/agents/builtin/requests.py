"""One turn's model requests, and what to change when one fails: the history, request, model or time."""

import asyncio
import json
import logging
from collections import defaultdict
from dataclasses import dataclass, field, replace

from core.agents.builtin import compaction, notes, prompt
from core.agents.builtin.outage import Outage
from core.agents.builtin.profile import Profiles
from core.engine.agent import TurnFailed, TurnHandle
from core.engine.history import History, weigh
from core.engine.ports import Config, Notice
from core.engine.turn_parts import TurnState
from core.model.fitting import fit_tools
from core.model.types import Completer, Message, Model, ModelError, OnText, Reply, Request, Usage
from core.model.windows import MIN_WINDOW
from core.store.events import Reminded
from core.support.clock import NEVER, Moment

log = logging.getLogger(__name__)

_MAX_OVERFLOWS = 3
_BILLED_FAULTS = ("stalled", "garbled", "bad_call")
_RETRYABLE_FAULTS = ("bad_call", "balance", "busy", "garbled", "refused", "stalled", "unreachable")


@dataclass
class Learned:
    """What this process has found out about its models, by their names."""

    rejected_tools: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    reported: set[tuple[str, str]] = field(default_factory=set)
    """People have been told of these limits, each of a model and a tool or window."""


@dataclass
class ModelRequests:
    turn: TurnHandle
    completer: Completer
    profiles: Profiles
    config: Config
    learned: Learned
    outage: Outage
    began: Moment
    _replaced: set[str] = field(default_factory=set)
    """People have been told that another model takes over from each of these."""
    _blind: set[str] = field(default_factory=set)
    _overflows: int = 0
    _notes_due: bool = True
    """The model hears of changed notes as a turn begins, and of all of them after a compaction."""
    _counted: int | None = None
    """`Conversation.context` covers this much of the history, in estimated tokens."""

    def chosen(self, state: TurnState) -> Model:
        models = state.rights.models
        model = next((each for each in models if each.name not in self.outage.failed), models[0])
        return replace(model, vision=False) if model.name in self._blind else model

    async def ask(self, state: TurnState) -> Reply | None:
        """Asks the model for one step.

        Returns None after changing something so that the next try may work.
        """
        history, model = await self._history(state), await self._measured(state)
        unseen = history.tokens - (history.tokens if self._counted is None else self._counted)
        size = max(history.tokens, state.conversation.context + unseen)
        try:
            if compaction.near(history, size, model.window) and self._needs_reminder(state, history, model):
                await self.turn.log.record(Reminded())
                history = await self.turn.log.history(state)
            elif compaction.due(history, size, model.window) and await self._compact(state, history):
                return None
            request = await self._request(state, history, model)
            reply = await self._complete(state, request, state.progress.requesting(state.turn.steps))
        except ModelError as error:
            try:
                await self._adapt(state, history, error)
            except ModelError as final:
                raise _failure(final) from None
            return None
        self._counted, self._overflows = history.tokens + reply.usage.output, 0
        self.outage.end()
        return reply

    async def compact_on_request(self) -> bool:
        state = await self.turn.state()
        try:
            return await self._compact(state, await self._history(state), squeeze=4)
        except ModelError as error:
            raise _failure(error) from None

    async def _history(self, state: TurnState) -> History:
        history = await self.turn.log.history(state)
        news, self._notes_due = self._notes_due and not state.turn.only_compacts, False
        while await notes.bring_up_to_date(self.turn, state, history, news=news):
            history, news = await self.turn.log.history(state), True
        return history

    def _needs_reminder(self, state: TurnState, history: History, model: Model) -> bool:
        tools = self.profiles.of(state.lineage, state.rights).tools
        return not history.reminded and "memory" in tools and state.conversation.toolless != model.name

    async def _measured(self, state: TurnState) -> Model:
        """Returns the chosen model, with the window that its server really gives it."""
        model = self.chosen(state)
        if not (window := await self.completer.window(model)):
            return model
        if window < MIN_WINDOW and (advice := self.completer.window_advice(model)):
            details = {
                "model": model.name,
                "window": f"{window:,}",
                "server": advice.server,
                "setting": advice.setting,
            }
            await self._report(model.name, str(window), Notice("small_window", details))
        return replace(model, window=min(window, model.window) if model.window_is_set else window)

    async def _request(self, state: TurnState, history: History, model: Model) -> Request:
        profile, rejected = (
            self.profiles.of(state.lineage, state.rights),
            self.learned.rejected_tools[model.name],
        )
        offered = () if state.conversation.toolless == model.name else profile.offered
        unusable = rejected if model.vision else rejected | {"read_image"}
        tools = fit_tools(model, [tool for tool in offered if tool.name not in unusable])
        if left_out := [change for change in tools.changes if change.kind != "mended"]:
            names = ", ".join(change.tool for change in left_out[:5]) + ", …" * (len(left_out) > 5)
            details = {"model": model.name, "tools": names, "cause": left_out[0].reason}
            await self._report(model.name, names, Notice("tools_left_out", details))
        system = prompt.system(state.conversation, profile, self.config, tools=bool(tools.specs))
        return Request(model, system, history.messages, tools.specs)

    async def _report(self, model: str, subject: str, notice: Notice) -> None:
        if (model, subject) not in self.learned.reported:
            self.learned.reported.add((model, subject))
            await self.turn.log.record(notice=notice)

    async def _complete(self, state: TurnState, request: Request, on_text: OnText | None = None) -> Reply:
        """Makes one request, and charges an estimate if it is cut off.

        A provider bills for a request that it has read, though no reply comes to say how much.
        """
        try:
            reply = await self.completer.complete(request, on_text)
        except (asyncio.CancelledError, ModelError) as error:
            if not isinstance(error, ModelError) or error.fault in _BILLED_FAULTS:
                self.turn.charge(state, request.model, _estimate(request))
            raise
        state.progress.delayed(None)
        return reply

    async def _adapt(self, state: TurnState, history: History, error: ModelError) -> None:
        """Change something so that the next request may work, or else raise the error."""
        name = error.model.name
        if error.fault == "overflow":
            await self._shrink(state, history, error)
        elif error.fault == "no_tools" and state.conversation.toolless != name:
            await self.turn.log.record(notice=Notice("no_tools", {"model": name}), toolless=name)
        elif error.fault == "no_images" and name not in self._blind:
            self._blind.add(name)
            await self.turn.log.record(notice=Notice("no_images", {"model": name}))
        elif error.fault == "bad_tool" and error.tool not in self.learned.rejected_tools[name]:
            self.learned.rejected_tools[name].add(error.tool)
            await self._report(
                name,
                error.tool,
                Notice("tools_left_out", {"model": name, "tools": error.tool, "cause": error.detail}),
            )
        else:
            await self._fall_back_or_wait(state, error)

    async def _shrink(self, state: TurnState, history: History, overflow: ModelError) -> None:
        tries = self._overflows + 1
        try:
            shrunk = tries <= _MAX_OVERFLOWS and await self._compact(state, history, 2**tries)
        except ModelError as error:
            if not error.passing:
                raise
            return await self._fall_back_or_wait(state, error)
        if not shrunk:
            raise overflow
        self._overflows = tries

    async def _fall_back_or_wait(self, state: TurnState, error: ModelError) -> None:
        self.outage.note(error)
        name, following = error.model.name, self.chosen(state).name
        if following in self.outage.failed:
            if not await self._wait(state, [each.name for each in state.rights.models]):
                raise error
        elif (
            not (error.wait and await self._wait(state, [name], briefly=True)) and name not in self._replaced
        ):
            self._replaced.add(name)
            details = {"model": name, "detail": error.detail, "following": following}
            await self.turn.log.record(notice=Notice("fallback", details))

    async def _wait(self, state: TurnState, names: list[str], *, briefly: bool = False) -> bool:
        """Waits until one of these failed models may be asked again, or returns False if that is too long."""
        limit = self.began + self.config.temp_timeout if state.turn.origin.topic else NEVER
        if not (error := self.outage.worth_waiting(names, limit, briefly=briefly)):
            return False
        log.info("Waiting for a model: %s", error)
        details = {"model": error.model.name, "detail": error.detail}
        notice = Notice("awaits_unreachable" if error.fault == "unreachable" else "awaits_busy", details)
        state.progress.delayed(notice)
        await self.outage.wait(error)
        return True

    async def _summarise(self, state: TurnState, request: Request) -> Reply:
        """Asks for one piece of a summary, and waits out a rate limit.

        Beginning anew would only run into the same limit.
        """
        while True:
            await self.turn.check_caps()
            try:
                reply = await self._complete(state, request)
            except ModelError as error:
                if not error.wait:
                    raise
                self.outage.note(error)
                has_fallback = self.chosen(state).name not in self.outage.failed
                if not await self._wait(state, [request.model.name], briefly=has_fallback):
                    raise
            else:
                await self.turn.charge(state, request.model, reply.usage)
                return reply

    async def _compact(self, state: TurnState, history: History, squeeze: int = 1) -> bool:
        """Summarises the older history, and returns whether there was any.

        `squeeze` is for when the window has proved smaller than the settings say, or a person asks.
        """
        model, conversation = await self._measured(state), state.conversation
        room = model.window if squeeze == 1 else min(model.window, history.tokens) * 2 // squeeze

        async def ask(system: str, message: Message) -> Reply:
            return await self._summarise(state, Request(model, system, [message]))

        if compacted := await compaction.compact(history, model.window, room // 5, ask):
            told = conversation.kind in ("main", "side") and not state.turn.only_compacts
            notice = Notice("compacted") if told else None
            # The cache is lost in any case, so the system prompt can catch up with what was appended.
            await self.turn.log.record(
                compacted, notice=notice, briefing=conversation.briefed, context=0, keeps_prefix=False
            )
            self._counted, self._notes_due = None, True
        return bool(compacted)


def _failure(error: ModelError) -> TurnFailed:
    log.warning("A turn failed: %s", error)
    details = {"model": error.model.name, "detail": error.detail}
    return TurnFailed(Notice(f"model_{error.fault}", details, retryable=error.fault in _RETRYABLE_FAULTS))


def _estimate(request: Request) -> Usage:
    tools = json.dumps([(tool.name, tool.description, tool.parameters) for tool in request.tools])
    preamble = Message(role="user", text=request.system + tools)
    return Usage(input=sum(map(weigh, (preamble, *request.messages))))
