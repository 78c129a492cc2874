"""Tries a model out with the tools that a real turn would send it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import httpx

from adapters.diagnosis import Finding
from adapters.values import reveal
from core.model.client import ModelClient
from core.model.fitting import FittedTools, ToolChange, fit_tools
from core.model.types import Fault, Message, Model, ModelError, Reply, Request, ToolSpec
from core.model.windows import MIN_WINDOW
from core.support import http as web
from core.support.clock import Clock
from gateway.settings import Settings

_SYSTEM = "You are an agent with tools. Use them when you are asked to."
_ASKING = (Message(role="user", text="Call the glob tool now, with the pattern *.md"),)
_NEEDS_TOOLS = "It can chat, but not search, read files or ask questions. Choose a model that calls tools"
_FIXES: dict[Fault, str] = {
    "key": "Give a key that this server accepts",
    "balance": "Top up the account, or give another key",
    "unknown_model": "Choose a model that the server has; `sidegate setup` lists them",
    "unreachable": "Check that the server runs, and its address, which often ends in /v1",
    "busy": "Try again in a minute",
    "stalled": "Check the server's load, or raise model_timeout",
    "garbled": "Check the address, and that model_api names a protocol that the server speaks",
    "overflow": "The tools alone fill its window. Give the model a larger one",
}
_FILTER = "Narrow the list with `tools` or `exclude_tools` under"
_REJECTIONS = 5
"""Each tool that the provider rejects costs another request, so only this many are looked for."""
_NAMED = 5


class ModelTrial:
    """One trial of one model. No tool that the model calls is run."""

    def __init__(self, settings: Settings, model: Model, mcp: Mapping[str, Sequence[ToolSpec]]) -> None:
        """Prepares a trial of one model. `mcp` holds each MCP server's tools."""
        self.fault: Fault | None = None
        """After `run`, this says why the model did not answer."""
        self._settings = settings
        self._model = model
        self._mcp = mcp
        self._subject = f"Model {model.id}"
        self._rejected: dict[str, ToolChange] = {}

    async def run(self) -> list[Finding]:
        from gateway.app.specs import builtin_specs

        builtin = await builtin_specs(self._settings)
        specs = [*builtin, *(spec for server in sorted(self._mcp) for spec in self._mcp[server])]
        async with web.client(reveal(self._settings.proxy)) as http:
            client = ModelClient(http, Clock())
            try:
                findings = [self._answered(*await self._ask(client, specs))]
            except ModelError as error:
                self.fault = error.fault
                findings = await self._blame_servers(client, builtin, error) or [self._failed(error)]
            # This comes last, because Ollama tells a window only once a request has loaded the model.
            window = await self._window(client)
            changes = [*self._rejected.values(), *(await self._fit(client, specs)).changes]
        return [*findings, *window, *self._changes(changes)]

    async def _fit(self, client: ModelClient, specs: Sequence[ToolSpec]) -> FittedTools:
        """Fit the tools to the provider, and to the window that the model really has."""
        model = self._model
        if real := await client.window(model):
            model = replace(model, window=min(real, model.window) if model.window_is_set else real)
        return fit_tools(model, [spec for spec in specs if spec.name not in self._rejected])

    async def _ask(self, client: ModelClient, specs: Sequence[ToolSpec]) -> tuple[Reply, int]:
        """Return the reply and the number of tools sent. As in a turn, a rejected tool is left out."""
        while True:
            sent = (await self._fit(client, specs)).specs
            try:
                return await client.complete(Request(self._model, _SYSTEM, _ASKING, sent)), len(sent)
            except ModelError as error:
                if not error.tool or len(self._rejected) == _REJECTIONS:
                    raise
                self._rejected[error.tool] = ToolChange(error.tool, "rejected", error.detail)

    async def _blame_servers(
        self, client: ModelClient, builtin: Sequence[ToolSpec], error: ModelError
    ) -> list[Finding]:
        """If the model answers without the MCP tools, find the servers whose tools it does not take."""
        if (
            error.fault not in ("refused", "overflow", "bad_tool")
            or not self._mcp
            or not await self._takes(client, builtin)
        ):
            return []
        alone = [name for name, own in self._mcp.items() if not await self._takes(client, [*builtin, *own])]
        servers = ", ".join(f"mcp_servers.{name}" for name in alone or self._mcp)
        detail = f"answers only without the tools of {servers}: {error.detail}"
        return [Finding(self._subject, "failed", detail, f"{_FILTER} {servers}")]

    async def _takes(self, client: ModelClient, specs: Sequence[ToolSpec]) -> bool:
        with suppress(ModelError):
            await self._ask(client, specs)
            return True
        return False

    def _answered(self, reply: Reply, sent: int) -> Finding:
        answers = f"answers at {web.address(self._model.url)}"
        if not reply.calls:
            return Finding(self._subject, "warning", f"{answers}, but called no tool", _NEEDS_TOOLS)
        return Finding(self._subject, "ok", f"{answers}, takes {sent} tools, and calls them")

    def _failed(self, error: ModelError) -> Finding:
        if error.fault == "no_tools":
            detail = f"{web.address(self._model.url)} takes no tools for it"
            return Finding(self._subject, "warning", detail, _NEEDS_TOOLS)
        fix = _FIXES.get(error.fault, "Check the model's name and options, and model_api")
        if error.fault == "unreachable" and _is_proxied(self._settings, self._model.url):
            fix = (
                "Check the proxy that the proxy setting, HTTPS_PROXY or ALL_PROXY names, and then the address"
            )
        return Finding(self._subject, "failed", described(error), fix)

    async def _window(self, client: ModelClient) -> list[Finding]:
        model, subject = self._model, f"Window of {self._model.id}"
        real, advice = await client.window(model), client.window_advice(model)
        if real and advice and real < MIN_WINDOW:
            detail = f"{advice.server} gives it {real:,} tokens, and an agent needs {MIN_WINDOW:,} or more"
            return [Finding(subject, "warning", detail, f"Start {advice.server} with {advice.setting}")]
        if model.window_is_set and model.window < MIN_WINDOW:
            detail = (
                f"the settings give it {model.window:,} tokens, and an agent needs {MIN_WINDOW:,} or more"
            )
            return [Finding(subject, "warning", detail, "Raise or remove its window in the settings")]
        if not real:
            return []
        lowered = model.window_is_set and model.window < real
        used = f", of which the settings allow {model.window:,}" if lowered else ""
        return [Finding(subject, "ok", f"the server gives it {real:,} tokens{used}")]

    def _changes(self, changes: Sequence[ToolChange]) -> Iterator[Finding]:
        """Reports the tools that were mended or left out.

        Those with the same reason share a line, since there may be hundreds.
        """
        groups: dict[tuple[bool, str], list[str]] = {}
        for change in changes:
            groups.setdefault((change.kind == "mended", change.reason), []).append(change.tool)
        subject = f"Tools for {self._model.id}"
        for (mended, reason), tools in groups.items():
            more = len(tools) - _NAMED
            names = ", ".join(tools[:_NAMED]) + (f" and {more} more" if more > 0 else "")
            if mended:
                yield Finding(subject, "ok", f"mended {names}: {reason}")
            else:
                fix = f"{_FILTER} its MCP server" if self._mcp else "Give the model a larger window"
                yield Finding(subject, "warning", f"left out {names}: {reason}", fix)


def described(error: ModelError) -> str:
    """Give the server's words, with the address that was tried."""
    address = web.address(error.model.url)
    return error.detail if address in error.detail else f"{address}: {error.detail}"


def _is_proxied(settings: Settings, url: str) -> bool:
    try:
        return bool(web.proxy_for(reveal(settings.proxy), httpx.URL(url)))
    except httpx.ProxyError:
        return True
    except httpx.InvalidURL:
        return False
