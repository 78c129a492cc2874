"""Imports aiogram so that each of its pydantic models is built when it is first used.

A plain import builds validators for some 600 types and methods, which takes seconds and 100 MB, and we
use about twenty. Methods are built as they are defined, and types by a loop over `model_rebuild` at the
end of `aiogram/types/__init__.py`. Both are held back during the import. Pydantic then builds a model on
first use, and lacks only the names for its forward references, which that loop would have supplied.

The files `__init__.py` of `aiogram` and `aiogram.methods` would also import every method, the class `Bot`
and the dispatcher. They are not run, and each method is imported when it is first named. `Message` and
`Update` keep only the fields that they are given, since the others refer to most of the types.

The package's entry points, `adapter` and `checks`, import this module before they import aiogram.
It leans on aiogram's internals, so its version is bounded in `pyproject.toml`.
"""

import re
import sys
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from types import ModuleType
from typing import Any

from pydantic import BaseModel, ConfigDict
from pydantic.fields import FieldInfo

from adapters.telegram.payloads import MESSAGE_PARTS, UPDATE_TYPES

_REBUILD = vars(BaseModel)["model_rebuild"]
_IN_BASE = ("Request", "Response", "TelegramMethod")


class _Unbound(BaseModel):
    """Stands in for the base of aiogram's models, which binds each to a `Bot` and so doubles its cost."""

    model_config = ConfigDict(defer_build=True)


def _import_aiogram() -> dict[str, FieldInfo]:
    """Imports aiogram without building its models, and returns all the fields that it knows of a message."""
    if "aiogram" in sys.modules:
        return dict(import_module("aiogram.types").Message.model_fields)
    names: dict[str, Any] = {}

    def hold_back(model: type[BaseModel], /, **options: Any) -> Any:
        if not model.__module__.startswith("aiogram."):  # Another thread is importing something else.
            return _REBUILD.__func__(model, **options)
        if not names and model.__module__.startswith("aiogram.types."):
            names.update(options["_types_namespace"])
        return None

    def build(model: type[BaseModel], /, **options: Any) -> Any:
        return _REBUILD.__func__(model, **options | {"_types_namespace": names})

    config = BaseModel.model_config
    BaseModel.model_config = config | {"defer_build": True}
    _set_rebuild(BaseModel, classmethod(hold_back))
    try:
        root = _bare_module("aiogram")
        methods = _bare_module("aiogram.methods")
        vars(root)["methods"], vars(methods)["__getattr__"] = methods, _method
        vars(_bare_module("aiogram.client.context_controller"))["BotContextController"] = _Unbound
        from aiogram.methods import Response
        from aiogram.types import Message, Update
    finally:
        BaseModel.model_config = config
        _set_rebuild(BaseModel, _REBUILD)

    for base in (_Unbound, Response):
        _set_rebuild(base, classmethod(build))
    fields = dict(Message.model_fields)
    _keep_only(Message, MESSAGE_PARTS)
    _keep_only(Update, {"update_id", *UPDATE_TYPES})
    Message.model_rebuild()  # The models that contain it then share it.
    return fields


def _keep_only(model: type[BaseModel], kept: set[str]) -> None:
    for name, field in list(model.model_fields.items()):
        if (field.alias or name) not in kept:
            del model.model_fields[name]


def _bare_module(name: str) -> ModuleType:
    """Enters a module or package as imported, without running it. A package's modules can still be."""
    if not (spec := find_spec(name)):
        raise ModuleNotFoundError(f"No module named {name!r}", name=name)
    return sys.modules.setdefault(name, module_from_spec(spec))


def _method(name: str) -> object:
    """Imports one of aiogram's methods at first use. `SendMessage` lies in the module `send_message`."""
    if not name[0].isupper():
        raise AttributeError(name)
    module = "base" if name in _IN_BASE else re.sub(r"(?<!^)(?=[A-Z])", "_", name).lower()
    found = getattr(import_module(f"aiogram.methods.{module}"), name)
    setattr(sys.modules["aiogram.methods"], name, found)
    return found


def _set_rebuild(model: type[BaseModel], method: object) -> None:
    model.model_rebuild = method  # type: ignore[method-assign, assignment]


MESSAGE_FIELDS = _import_aiogram()
