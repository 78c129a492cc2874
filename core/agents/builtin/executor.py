"""Every tool call passes through here: authorised, validated, timed and bounded."""

import logging
from dataclasses import replace
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json

from core.agents.builtin.arguments import fitted
from core.agents.builtin.profile import Profile
from core.engine.transcript import clip
from core.model.mending import parse
from core.model.text import valid
from core.model.types import Call
from core.store.events import Returned
from core.support.clock import Clock
from core.support.secrets import Redactor
from core.tools.mcp import McpTool
from core.tools.tool import Context, Output, Tool, ToolError, TurnOver

log = logging.getLogger(__name__)


async def execute(
    call: Call, profile: Profile, context: Context, clock: Clock, redact: Redactor, limit: int
) -> Returned:
    try:
        output = await _run(call, profile, context, clock)
    except ToolError as error:
        failure = str(error)
    except ValidationError as error:
        faults = "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:8])
        failure = f"wrong arguments for {call.name} ({faults}). Correct them and call again."
    except TurnOver:
        raise
    except Exception as error:
        log.exception("The tool %s failed", call.name)
        failure = f"{call.name} failed unexpectedly ({type(error).__name__}). Try another way."
    else:
        text = clip(redact(valid(output.text)), limit) or "(no output)"
        return Returned(call.id, text, output.images, failed=output.failed)
    return Returned(call.id, clip(redact(valid(f"Error: {failure}")), limit), failed=True)


async def _run(call: Call, profile: Profile, context: Context, clock: Clock) -> Output:
    if not (tool := profile.tools.get(call.name)):
        others = f" The tools are: {', '.join(profile.tools)}." if profile.tools else ""
        raise ToolError(f"{call.name[:80]} was refused: {profile.refusal}.{others}")
    arguments = fitted(_arguments(call), dict(tool.spec.parameters))
    try:
        async with clock.deadline(clock.now() + tool.timeout if tool.timeout else None):
            output = await tool.run(arguments, context)
    except TimeoutError:
        raise ToolError(f"{call.name} took too long, and was stopped. Ask for less at once.") from None
    output = Output(output) if isinstance(output, str) else output
    return replace(output, text=output.text + _on_ignored(tool, arguments))


def _on_ignored(tool: Tool, arguments: dict[str, Any]) -> str:
    """Names the arguments that a tool doesn't take, or the model would believe that they held."""
    known = tool.spec.parameters.get("properties", {})
    ignored = [key[:40] for key in arguments if key not in known and key != "description"][:8]
    if not ignored or isinstance(tool, McpTool):  # A server is sent them all, and may take them.
        return ""
    return f"\n[{tool.name} ran without {', '.join(ignored)}. It takes: {', '.join(known) or 'nothing'}.]"


def _arguments(call: Call) -> dict[str, Any]:
    text = call.arguments.strip() or "{}"
    try:
        from_json(text, allow_inf_nan=False)  # This is the stricter about depth and broken characters.
        arguments = parse(text)
    except ValueError as error:
        raise ToolError(f"the arguments are not valid JSON ({error}). Call {call.name} again.") from None
    if not isinstance(arguments, dict):
        raise ToolError(f"the arguments must be a JSON object. Call {call.name} again.")
    return arguments
