"""The short answer that ends a press's wait."""

from contextlib import suppress
from dataclasses import dataclass

from adapters.contract import Act, PlatformError, Pressed
from adapters.markdown import escape
from core.store.transaction import Tx
from core.support.tasks import Tasks
from gateway.chat.request import ChatRequest
from gateway.delivery import text_only
from gateway.delivery.platforms import Platforms


@dataclass(frozen=True)
class Toasts:
    platforms: Platforms
    tasks: Tasks

    def answer(self, request: ChatRequest) -> None:
        """Shows a request's toast. Where there are no buttons, it is a message."""
        if not (platform := self.platforms.get(request.place.platform)):
            return
        can = platform.adapter.capabilities
        text = text_only.in_plain(request.toast, can.command_prefix)
        if text and not can.buttons and request.pace.worth_saying(text):
            request.post(escape(text), personal=True)
        self.show(request.tx, request.act, request.toast)

    def show(self, tx: Tx, act: Act, text: str) -> None:
        can = self.platforms[act.place.platform].adapter.capabilities
        if isinstance(act, Pressed) and can.buttons:
            tx.after(lambda: self.tasks.start(self._send(act, text_only.in_plain(text, can.command_prefix))))

    async def _send(self, press: Pressed, text: str) -> None:
        with suppress(PlatformError):  # The press has had its effect, and the card shows it.
            await self.platforms[press.place.platform].adapter.toast(press, text)
