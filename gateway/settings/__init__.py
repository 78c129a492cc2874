"""The operator's settings."""

from gateway.settings.loading import SettingsError, load
from gateway.settings.schema import Settings
from gateway.settings.sources import files

__all__ = ["Settings", "SettingsError", "files", "load"]
