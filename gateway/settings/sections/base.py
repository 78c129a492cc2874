"""What every section of the settings, and every table in them, has in common."""

from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator

from gateway.settings import values as v


class Section(BaseModel):
    """Keys may be in any case, so `readOnly` is `read_only`. A blank value is an unset one."""

    model_config = ConfigDict(
        extra="forbid",
        hide_input_in_errors=True,
        coerce_numbers_to_str=True,
        protected_namespaces=(),
        defer_build=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _as_typed(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        values = {v.spelt(key, cls.model_fields): v.tidy(value) for key, value in given.items()}
        return {key: value for key, value in values.items() if value != ""}
