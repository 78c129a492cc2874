"""The built-in tools as a model sees them, for `sidegate doctor`."""

import tempfile
from pathlib import Path

from core.model.types import ToolSpec
from core.store.database import Store
from core.support import http
from core.support.clock import Clock
from gateway.app.assembly import Assembly
from gateway.parts.base import Base
from gateway.settings import Settings


async def builtin_specs(settings: Settings) -> list[ToolSpec]:
    """Returns the specs of the built-in tools, from a gateway on a scratch database that is never run."""
    with tempfile.TemporaryDirectory() as name:
        async with Store.open(Path(name, "db"), Clock()) as store, http.client() as client:
            parts = Assembly(Base(settings, [], store, Clock(), client, Path(name), ())).parts
            return [tool.spec for tool in parts.tools]
