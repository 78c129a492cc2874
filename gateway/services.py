"""The long-lived parts of a running gateway, as its features reach them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from core.engine.engine import Engine
from core.model.speech import Transcriber
from core.store.database import Store
from core.support.clock import Clock
from core.support.secrets import Redactor
from core.support.tasks import Tasks
from core.tools.mcp import McpServers
from gateway.settings import Settings

if TYPE_CHECKING:
    from gateway.access import Access
    from gateway.delivery.outbox import Outbox
    from gateway.errands import Errands
    from gateway.platform import Platform
    from gateway.policy import Policy


@dataclass(eq=False, kw_only=True)
class Services:
    settings: Settings
    store: Store
    spool: Path
    """Holds files on their way in or out, in a folder each."""
    clock: Clock
    redact: Redactor
    mcp: McpServers
    transcriber: Transcriber | None
    tasks: Tasks = field(default_factory=Tasks)
    platforms: dict[str, "Platform"] = field(default_factory=dict)
    # These need the rest, so start-up sets them afterwards.
    access: "Access" = field(init=False)
    engine: Engine = field(init=False)
    errands: "Errands" = field(init=False)
    outbox: "Outbox" = field(init=False)
    policy: "Policy" = field(init=False)
