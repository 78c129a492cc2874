"""The settings for storage, logs and monitoring."""

from typing import Literal

import platformdirs
from pydantic import Field

from adapters.values import Listen
from gateway.settings import values as v
from gateway.settings.sections.base import Section


class OperatingSettings(Section):
    data_dir: v.Folder = Field(
        default_factory=lambda: platformdirs.user_data_path("sidegate"),
        description="Holds the databases and default workspaces; the user's data folder if unset",
    )
    retention_days: v.Span | None = Field(
        None, description="Erase conversations idle for this many days; never if unset"
    )
    language: v.Lower[Literal["auto", "en", "zh"]] = Field(
        "auto", description="Fixes the language of the bot's own texts for everyone, unless `auto`"
    )
    timezone: v.Timezone | None = Field(
        None, description="For daily caps and quiet hours, as `Europe/Paris`; the machine's if unset"
    )
    log_level: v.Level[Literal["DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"]] = Field(
        "INFO", description="The least level that is logged"
    )
    log_format: v.Lower[Literal["text", "json"]] = Field("text", description="How log lines are written")
    http_listen: Listen | None = Field(
        None, description="Serve `/healthz` and `/metrics` on this `host:port`; a bare port is on loopback"
    )
