"""The one place that names the platforms. Each brings its own settings."""

from typing import TYPE_CHECKING, Any

from pydantic import Field, create_model

from adapters.discord.spec import DISCORD
from adapters.matrix.spec import MATRIX
from adapters.slack.spec import SLACK
from adapters.spec import PlatformSpec
from adapters.telegram.spec import TELEGRAM
from gateway.settings import values as v
from gateway.settings.sections.base import Section

PLATFORMS: tuple[PlatformSpec[Any], ...] = (TELEGRAM, DISCORD, MATRIX, SLACK)

if TYPE_CHECKING:  # Nothing outside a platform's folder may rely on its settings.
    _Declared = Section
else:  # Pydantic takes the fields of the last base first.
    _Declared = create_model("Declared", __base__=(Section, *(each.settings for each in PLATFORMS[::-1])))


class PlatformSettings(_Declared):
    proxy: v.Proxy | None = Field(
        None,
        description="An HTTP or SOCKS proxy for platforms, forges, models, search, speech and MCP servers",
    )
