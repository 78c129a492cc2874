"""Posts an outside agent's files, and what it says after its turn."""

import asyncio
import io
import re
from dataclasses import dataclass
from pathlib import Path

from core.agents.acp.content import AgentFile
from core.store.conversations import Turn
from core.store.database import Store
from core.store.transaction import Tx
from core.support.secrets import Redactor
from gateway import texts
from gateway.delivery import spool
from gateway.delivery.outbox import Outbox
from gateway.delivery.payload import Payload
from gateway.support import places

_PHOTOS = (".jpg", ".jpeg", ".png", ".webp")


@dataclass(frozen=True)
class AgentPosts:
    store: Store
    outbox: Outbox
    redact: Redactor
    spool_dir: Path

    async def post(self, number: int, turn: Turn, part: str | AgentFile) -> None:
        language, file = turn.origin.language, None
        words = self.redact(part) if isinstance(part, str) else ""
        if isinstance(part, AgentFile):
            name = re.sub(r"[/\0]|^\.{0,2}$", "_", self.redact(part.name))
            try:
                if await asyncio.to_thread(self.redact.keys.in_file, io.BytesIO(part.data), len(part.data)):
                    words = texts.text(language, "agent_posts.holds_key", name=name)
                else:
                    file = await spool.keep(self.spool_dir, name, part.data)
            except OSError as error:
                words = texts.text(language, "agent_posts.not_kept", name=name, cause=error.strerror)

        def post(tx: Tx) -> bool:
            if not (conversation := tx.conversations.find(number)):
                return False
            place, about = places.where(tx, conversation), places.about(conversation)
            envelope = Payload(place=place, language=language, recipient=turn.actor.account)
            photo = bool(file and file.suffix.lower() in _PHOTOS)
            self.outbox.post(tx, envelope, words, about=about, file=file, photo=photo, verbatim=True)
            return True

        if not await self.store.run(post) and file:
            spool.discard(file)
