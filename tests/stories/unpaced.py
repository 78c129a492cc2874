"""The `sidegate` command with no rates to keep to, for stories whose fakes enforce none."""

import sys
from dataclasses import replace

from gateway.cli import main, platforms

_RATES = ("private_rates", "shared_rates", "overall_rates", "preview_rates")


def unpaced(settings, build=platforms.adapters):
    for adapter in (adapters := build(settings)):
        adapter.capabilities = replace(adapter.capabilities, **dict.fromkeys(_RATES, ()))
    if session := sys.modules.get("adapters.discord.session"):
        session.IDENTIFY_GAP = 0
    return adapters


if __name__ == "__main__":
    platforms.adapters = unpaced
    sys.exit(main())
