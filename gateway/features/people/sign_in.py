"""Signing in to an MCP server. An owner gets a link in private, and pastes back where it led.

The pasted address is never stored, so it is handled by a task and not as deferred work.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from urllib.parse import parse_qs, urlsplit

from adapters.contract import Button, Said
from core.store.database import Store
from core.store.people import Account
from core.support.secrets import SIGN_IN_PATH
from core.support.tasks import Tasks
from core.tools.mcp import McpError, McpServers
from gateway.chat.declare import TAG, Intercepts, OnButton, tag_of
from gateway.chat.request import ChatRequest, Refusal
from gateway.conversation.direct import DirectMessages
from gateway.texts import Markdown

_ADDRESS = re.compile(rf"{SIGN_IN_PATH}/[0-9a-f]{{32}}/?(?:\?[^\s<>|`\"')\]]*)?")
_ANSWER = re.compile(r"[?&](?:code|error)=")
_SHORTEST_STATE = 16


def button(request: ChatRequest, server: str) -> Button:
    return Button(f"signin:{tag_of(server)}", request.plain("sign_in.button", name=server[:40]))


@dataclass(frozen=True)
class SignIn:
    mcp: McpServers
    store: Store
    tasks: Tasks
    direct: DirectMessages
    _states: set[str] = field(default_factory=set)
    """These mark a paste that has lost the start of its address."""

    @OnButton("signin", TAG)
    def pressed(self, request: ChatRequest, tag: str) -> None:
        if not request.actor.owner:
            raise Refusal("refusal.owners_only")
        if not (name := next((each for each in self.mcp.signed_out() if tag_of(each) == tag), None)):
            raise Refusal("refusal.stale")
        request.tx.after(lambda: self.tasks.start(self._send_link(request.account, name)))
        request.tell("sign_in.coming")

    @Intercepts()
    def paste(self, said: Said) -> Callable[[ChatRequest], None] | None:
        text = said.text.replace("\\", "").replace("&amp;", "&")
        ours = _ADDRESS.search(text) or any(each in text for each in self._states)
        return partial(self._take, text) if ours else None

    def _take(self, text: str, request: ChatRequest) -> None:
        if not request.actor.owner:
            return request.tell_once("sign_in.owners_only")
        found = _ADDRESS.search(text)
        if not (found and _ANSWER.search(found[0]) and "state=" in found[0]):
            return request.tell("sign_in.partial")
        address = f"http://127.0.0.1/{found[0].rstrip('.,;!。')}"
        request.tx.after(lambda: self.tasks.start(self._finish(request.account, address)))
        if not request.place.private:
            request.tell("sign_in.in_public")

    async def _send_link(self, owner: Account, name: str) -> None:
        try:
            link = await self.mcp.sign_in_link(name)
        except McpError as error:
            return await self._tell(owner, "sign_in.no_link", name=name, cause=str(error).rstrip("."))
        states = parse_qs(urlsplit(link).query).get("state", ())
        self._states.update(each for each in states if len(each) >= _SHORTEST_STATE)
        await self._tell(owner, "sign_in.link", name=name, link=Markdown(f"<{link}>"))

    async def _finish(self, owner: Account, address: str) -> None:
        try:
            name = await self.mcp.finish_sign_in(address)
        except McpError as error:
            return await self._tell(owner, "sign_in.failed", cause=str(error).rstrip("."))
        await self._tell(owner, "sign_in.done" if name else "sign_in.late", name=name)

    async def _tell(self, owner: Account, key: str, **values: object) -> None:
        await self.store.run(lambda tx: self.direct.send(tx, owner, key, (), **values))
