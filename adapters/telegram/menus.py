"""Publishes the command menu."""

import hashlib
import json
import logging
from functools import partial

from aiogram.methods import SetMyCommands
from aiogram.types import BotCommand

from adapters.contract import Host, PlatformError
from adapters.shortening import shortened
from adapters.telegram.api import Api
from adapters.telegram.retries import persist

log = logging.getLogger(__name__)

_STORED_AS = "menus"
_LANGUAGE_CODES = {"en": None, "zh": "zh"}  # English is the menu for everyone else too.


async def publish(api: Api, host: Host, bot_id: int) -> None:
    """Publishes the command menu if it has changed. Commands work without it, so a failure stops nothing."""
    menus = {
        language: {
            command.name.replace("-", "_"): shortened(command.description.get(language) or command.name, 256)
            for command in host.commands
            if command.listed
        }
        for language in _LANGUAGE_CODES
    }
    fingerprint = hashlib.sha256(json.dumps([bot_id, menus]).encode()).hexdigest()
    if not host.commands or await host.recall(_STORED_AS) == fingerprint:
        return
    try:
        for language, menu in menus.items():
            commands = [BotCommand(command=name, description=text) for name, text in menu.items()]
            call = SetMyCommands(commands=commands, language_code=_LANGUAGE_CODES[language])
            await persist(partial(api, call), partial(log.debug, "The command menu has to wait: %s"))
    except PlatformError as error:
        log.warning("Can't publish the command menu: %s", error)
    else:
        await host.remember(_STORED_AS, fingerprint)
