"""Imports aiogram so that each of its pydantic models is built when it is first used.

A plain import builds validators for some 600 types and methods, which takes seconds and 100 MB, and we
use about twenty. Methods are built as they are defined, and types by a loop over `model_rebuild` at the
end of `aiogram/types/__init__.py`. Both are held back during the import. Pydantic then builds a model on
first use, and lacks only the names for its forward references, which that loop would have supplied.

The package's entry points, `adapter` and `checks`, import this module before they import aiogram.
It leans on aiogram's internals, so its version is bounded in `pyproject.toml`.
"""

import sys
from typing import Any

from pydantic import BaseModel

_REBUILD = vars(BaseModel)["model_rebuild"]


def _import_aiogram() -> None:
    if "aiogram" in sys.modules:
        return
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
        from aiogram.client.context_controller import BotContextController
        from aiogram.methods import Response
        from aiogram.types import Message
    finally:
        BaseModel.model_config = config
        _set_rebuild(BaseModel, _REBUILD)

    for base in (BotContextController, Response):
        _set_rebuild(base, classmethod(build))
    Message.model_rebuild()  # This is by far the largest model, and those that contain it share it.


def _set_rebuild(model: type[BaseModel], method: object) -> None:
    model.model_rebuild = method  # type: ignore[method-assign, assignment]


_import_aiogram()
