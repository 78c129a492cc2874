"""Every command and button that any feature declares, found without building a gateway."""

import importlib
import pkgutil

from gateway import conversation, features
from gateway.chat.declare import Command, OnButton, declared
from gateway.inbound.commands import menu

_MODULES = [
    importlib.import_module(each.name)
    for package in (conversation, features)
    for each in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
]
CLASSES = [
    each
    for module in _MODULES
    for each in vars(module).values()
    if isinstance(each, type) and each.__module__ == module.__name__
]
COMMANDS = {command.name: command for command, _ in declared(CLASSES, Command)}
BUTTONS = [button for button, _ in declared(CLASSES, OnButton)]
MENU = menu(COMMANDS.values())
