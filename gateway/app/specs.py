"""The built-in tools as a model sees them, for `sidegate doctor`."""

import tempfile
from pathlib import Path

from core.model.types import ToolSpec
from gateway.app.gateway import Gateway
from gateway.settings import Settings


async def builtin_specs(settings: Settings) -> list[ToolSpec]:
    """Touches none of the operator's data."""
    with tempfile.TemporaryDirectory() as name:
        scratch = settings.model_copy(update={"data_dir": Path(name)})
        return [tool.spec for tool in await Gateway(scratch, [], database=Path(name, "db")).builtin_tools()]
