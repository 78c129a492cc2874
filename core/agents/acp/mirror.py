"""Writes what an outside agent does into the conversation's log, and shows it as the built-in agent's is."""

import json
import secrets
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal

from core.agents.acp import usage, wire
from core.agents.acp.connection import AgentError
from core.agents.acp.content import AgentFile, Send, in_words, part_of
from core.agents.acp.programs import TOOL_SERVER
from core.agents.acp.wire import Json, ToolCall
from core.engine import claims
from core.engine.agent import TurnHandle
from core.engine.transcript import clip
from core.engine.turn_parts import TurnState
from core.host.transcript import Transcript
from core.model.types import Call, Model, OnText, Reply, Usage
from core.store.checkpoints import Claim
from core.store.events import Returned
from core.store.plans import Todo

PROVIDER = "acp"
"""This marks the replies that an outside agent wrote, and so knows of."""

_MOST_CHARACTERS = 1_000_000
_MOST_THOUGHT = 100_000
_MOST_CALLS = 5000
_MOST_TODOS = 100
_MOST_FILES = 50
_KINDS = ("read", "edit", "delete", "move", "search", "execute", "think", "fetch")
_ENDED = ("completed", "failed")


def served_tool(call: ToolCall, served: Sequence[str]) -> str:
    """Returns the name of Sidegate's own tool that this calls, if any. Each agent spells that its own way."""
    given = call.raw_input if isinstance(call.raw_input, dict) else {}
    names_server = call.kind == "execute" and given.get("server") == TOOL_SERVER and "command" not in given
    if call.kind not in (None, "other") and not names_server:
        return ""  # The model chooses the title of a command or an edit.
    forms = ("mcp__{0}__{1}", "{0}: {1}", "{0}_{1}", "{1} ({0} MCP Server)")
    return next((name for name in served for f in forms if call.title == f.format(TOOL_SERVER, name)), "")


def _claim_of(call: ToolCall) -> Claim:
    match call.kind, call.raw_input:
        case "execute", {"command": str(command) | [*_, str(command)]}:
            return claims.of_command(command)
        case "edit", given:
            named = given.get("file_path") if isinstance(given, dict) else None
            return claims.of_files([str(named or ""), *(each.path for each in call.content or ())])
    return Claim()


class TurnMirror:
    def __init__(
        self,
        turn: TurnHandle,
        state: TurnState,
        served: Sequence[str],
        agent: str,
        redact: Callable[[str], str],
        limit: int,
        send: Send,
    ) -> None:
        """Begins to mirror one turn. `limit` bounds each call's input and its output, in characters."""
        self.out: dict[str, str] = {}
        """This has the log's id for each call that has no result yet, by the agent's id."""
        self._turn, self._state, self._progress = turn, state, state.progress
        self._model = Model(name=agent, url="", id=agent)
        self._served, self._redact, self._limit = served, redact, limit
        self._send, self._files = send, 0
        self._steps = state.turn.steps
        self._calls: dict[str, ToolCall] = {}
        self._printed: dict[str, Transcript] = {}
        self._ended: set[str] = set()
        self._pieces: list[str] = []
        self._thought = ""
        self._message: str | None = None
        self._length = 0
        self._on_text: OnText | None = self._progress.requesting(self._steps)

    async def update(self, update: Json) -> None:
        match update.get("sessionUpdate"):
            case "agent_message_chunk":
                chunk = wire.MessageChunk.model_validate(update)
                if isinstance(part := part_of(chunk.content), AgentFile):
                    self._files += 1
                    if self._files > _MOST_FILES:
                        raise AgentError("flooding")
                    await self._send(part)
                self._write(in_words(part), chunk.message_id)
            case "agent_thought_chunk" if len(self._thought) < _MOST_THOUGHT:
                self._thought += wire.MessageChunk.model_validate(update).content.text
            case "tool_call" | "tool_call_update":
                await self.note(ToolCall.model_validate(update))
            case "plan":
                entries = wire.PlanUpdate.model_validate(update).entries[:_MOST_TODOS]
                await self._turn.log.plan([Todo(self._clean(e.content), _status(e.status)) for e in entries])

    async def note(self, news: ToolCall, *, begun: bool = False) -> ToolCall:
        """Takes in news of a call, and returns all that is known of it.

        Its input comes in parts, so it is logged once begun.
        """
        key = news.tool_call_id
        if key in self._ended and not (begun or news.status in ("pending", "in_progress")):
            return news
        self._ended.discard(key)
        earlier = self._calls.get(key, news)
        call = self._calls[key] = earlier.updated(news)
        if len(self._calls) + len(self._ended) > _MOST_CALLS:
            raise AgentError("flooding")
        if key not in self.out and (begun or call.status not in (None, "pending") or _has_command(call)):
            await self._begin(call)
        if key in self.out and (delta := (news.meta or {}).get("terminal_output_delta")):
            self._print(key, wire.OutputDelta.model_validate(delta).data)
        if call.status in _ENDED:
            self._turn.claim(self._state, _claim_of(earlier) | _claim_of(call))
            printed = self._printed.pop(key, Transcript()).read()[0]
            # Before its end, a command's content is only its description.
            output = printed or _output(news if call.kind == "execute" else call)
            await self._end(key, output, failed=call.status == "failed")
        return call

    def charge(self, result: Json, estimate: Usage) -> None:
        """Counts the tokens that a prompt's result reports, or else the estimate."""
        if (used := usage.reported(result) or estimate).input or used.output:
            self._turn.charge(self._state, self._model, used)

    async def end_calls(self) -> None:
        for key in list(self.out):
            await self._end(key, "The agent reported no result.", failed=True)

    async def answer(self, cut: Literal["length", "filter"] | None) -> bool:
        """End the turn with what was written last. Returns False if there is nothing to end it with."""
        if not ((reply := self._take_reply()).text.strip() or cut):
            return False
        await self._turn.say(replace(reply, cut=cut), self._model)
        return True

    def _write(self, text: str, message: str | None) -> None:
        """Adds streamed text, with a blank line before a new message.

        Two messages can follow each other with no call between them, as after steering.
        """
        is_next = bool(self._pieces) and message != self._message
        is_next = is_next and not self._pieces[-1].endswith("\n\n")
        piece, self._message = "\n\n" * is_next + text, message
        self._length += len(piece)
        if self._length > _MOST_CHARACTERS:
            raise AgentError("flooding")
        self._pieces.append(piece)
        if self._on_text and piece:
            self._on_text(piece)

    def _print(self, key: str, piece: str) -> None:
        """Adds a piece of a command's output, which Codex sends only this way."""
        if key not in self._printed:
            printed = self._printed[key] = Transcript()
            self._progress.printing(lambda: printed.read()[0])
        self._printed[key].add(piece)

    def _take_reply(self) -> Reply:
        """Takes what was written and thought since the last one. Thoughts are kept as a model's are."""
        text, thought = self._redact("".join(self._pieces)), self._clean(self._thought)
        self._pieces, self._thought = [], ""
        return Reply(text=text, reasoning=thought, provider=PROVIDER)

    async def _begin(self, call: ToolCall) -> None:
        given = call.raw_input if isinstance(call.raw_input, dict) else {}
        arguments = {"description": call.title or "", **given}
        if len(text := json.dumps(arguments, ensure_ascii=False)) > self._limit:
            text = json.dumps({"description": self._clean(call.title or ""), "input": self._clean(text)})
        # The log is later sent to other models, which are strict about names and ids.
        name = served_tool(call, self._served) or (call.kind if call.kind in _KINDS else "tool")
        logged = Call(f"call_{secrets.token_hex(8)}", name, self._redact(text))
        overlaps, self.out[call.tool_call_id] = bool(self.out), logged.id
        reply = replace(self._take_reply(), calls=(logged,))
        self._steps, self._on_text = self._steps + 1, None
        await self._turn.say(reply, self._model, overlaps=overlaps)
        self._progress.calling(reply.calls)

    async def _end(self, key: str, output: str, *, failed: bool) -> None:
        self._ended.add(key)
        self._calls.pop(key, None)
        if not (logged := self.out.pop(key, None)):
            return
        await self._turn.log.record(Returned(logged, self._clean(output) or "(no output)", failed=failed))
        self._progress.called(logged)
        if not self.out:
            self._on_text = self._progress.requesting(self._steps)

    def _clean(self, text: str) -> str:
        return clip(self._redact(text), self._limit)


def _has_command(call: ToolCall) -> bool:
    """Whether the call's input holds a command. An agent may leave one pending for as long as it runs."""
    return isinstance(call.raw_input, dict) and "command" in call.raw_input


def _status(given: str) -> Literal["pending", "in_progress", "completed"]:
    return "completed" if given == "completed" else "in_progress" if given == "in_progress" else "pending"


def _output(call: ToolCall) -> str:
    parts = (in_words(part_of(each.content)) if each.content else each.path for each in call.content or ())
    return "\n".join(filter(None, parts)) or as_text(call.raw_output)


def as_text(value: Any) -> str:
    if not value or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False, indent=1, sort_keys=True)
