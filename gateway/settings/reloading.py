"""Takes changed settings into a running gateway, whose parts all share one `Settings`."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from core.store.conversations import Actor
from core.store.transaction import Tx
from gateway.settings.loading import SettingsError, load
from gateway.settings.schema import Settings
from gateway.settings.sections.platforms import PlatformSettings

log = logging.getLogger(__name__)

NEED_RESTART = frozenset(
    {
        *PlatformSettings.model_fields,
        *(
            name
            for name in Settings.model_fields
            if name.startswith(("sandbox", "speech_", "fetch_", "log_"))
        ),
        *("data_dir", "http_listen", "skills_dir", "timezone"),
    }
)
"""Connections, folders and histories are built from these at the start."""

_TERMINAL = "terminal:local"


@dataclass(frozen=True, slots=True)
class Reloaded:
    applied: Sequence[str] = ()
    need_restart: Sequence[str] = ()
    problems: Sequence[str] = ()
    """With any of these, nothing has changed."""

    def record(self, tx: Tx, by: Actor | None) -> None:
        """Notes the changed settings in the audit, by name only, since a value may be a secret."""
        for name in self.applied:
            tx.audit.note(by, "setting_changed", name)


@dataclass(frozen=True)
class Reloader:
    settings: Settings
    listeners: Sequence[Callable[[], object]]
    """These bring up to date what the parts have worked out from the settings."""
    _lock: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def reload(self) -> Reloaded:
        async with self._lock:
            try:
                new = await asyncio.to_thread(load)
            except SettingsError as error:
                log.error("The new settings are refused, and the old ones stay:\n%s", error)
                return Reloaded(problems=[problem.text for problem in error.problems])
            return self._apply(new)

    def _apply(self, new: Settings) -> Reloaded:
        if _TERMINAL in self.settings.owners:  # `sidegate chat` adds its own owner, who must stay.
            new.owners = list(dict.fromkeys([*new.owners, _TERMINAL]))
        changed = [
            name for name in Settings.model_fields if getattr(new, name) != getattr(self.settings, name)
        ]
        applied = [name for name in changed if name not in NEED_RESTART]
        waiting = [name for name in changed if name in NEED_RESTART]
        for name in applied:
            setattr(self.settings, name, getattr(new, name))
        # Some defaults depend on whether another setting was given at all.
        self.settings.model_fields_set.difference_update(set(applied) - new.model_fields_set)
        for listener in self.listeners:
            listener()
        log.info("The settings are reloaded. These have changed: %s", ", ".join(applied) or "none")
        if waiting:
            log.warning("These settings have changed too, but need a restart: %s", ", ".join(waiting))
        return Reloaded(applied, waiting)
