"""Starts and checks the platforms that have a token. No other platform's library is imported."""

from typing import TYPE_CHECKING, Any

from adapters.contract import Adapter
from adapters.diagnosis import Finding
from adapters.spec import PlatformSpec, Surroundings
from adapters.values import reveal
from gateway.settings import Settings
from gateway.settings.sections.platforms import PLATFORMS

if TYPE_CHECKING:
    from adapters.terminal.adapter import TerminalAdapter

TOKENS = tuple(platform.token for platform in PLATFORMS)


def in_use(settings: Settings) -> list[PlatformSpec[Any]]:
    return [platform for platform in PLATFORMS if getattr(settings, platform.token)]


def surroundings(platform: PlatformSpec[Any], settings: Settings) -> Surroundings:
    return Surroundings(reveal(settings.proxy), settings.data_dir / "platforms" / platform.title.lower())


def adapters(settings: Settings) -> list[Adapter]:
    return [platform.build(settings, surroundings(platform, settings)) for platform in in_use(settings)]


async def check(platform: PlatformSpec[Any], settings: Settings) -> list[Finding]:
    return await platform.check(settings, surroundings(platform, settings))


def terminal() -> "TerminalAdapter":
    from adapters.terminal.adapter import TerminalAdapter

    return TerminalAdapter()
