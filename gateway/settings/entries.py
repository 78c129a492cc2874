"""The settings that come as named tables: models, workspaces and MCP servers."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, SecretStr, field_validator, model_validator

from gateway.settings.values import (
    Amount,
    Commas,
    Count,
    Folder,
    Grantee,
    Key,
    ModelUrl,
    Table,
    Url,
    spelt,
    tidy,
)


class Section(BaseModel):
    """Keys may be in any case, so `readOnly` is `read_only`. A blank value is an unset one."""

    model_config = ConfigDict(
        extra="forbid", hide_input_in_errors=True, coerce_numbers_to_str=True, protected_namespaces=()
    )

    @model_validator(mode="before")
    @classmethod
    def _as_typed(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        values = {spelt(key, cls.model_fields): tidy(value) for key, value in given.items()}
        return {key: value for key, value in values.items() if value != ""}


class ModelEntry(Section):
    url: ModelUrl = Field(description="The base that `/chat/completions` follows")
    model: str = Field(description="The model's name on that server")
    key: Key | None = Field(
        None, description="Its key; `model_key` if it is on the same server as `model_url`"
    )
    window: Count | None = Field(None, description="As `model_window`")
    vision: bool | None = Field(None, description="As `model_vision`")
    options: Table[Any] = Field({}, description="As `model_options`")
    input_price: Amount = Field(0, description="As `model_input_price`")
    cached_price: Amount | None = Field(None, description="As `model_cached_price`")
    output_price: Amount = Field(0, description="As `model_output_price`")
    owners_only: bool = Field(False, description="Keep this model from users")


class WorkspaceEntry(Section):
    path: Folder = Field(description="An existing folder, apart from the data folder and the settings files")
    allow: Commas[Grantee] = Field([], description="Accounts that may use it besides owners; `users` for all")


class McpServerEntry(Section):
    command: str | None = Field(None, description="The program to start, for a stdio server")
    args: list[str] = Field([], description="Its arguments")
    env: Table[SecretStr] = Field({}, description="Its environment variables")
    cwd: Folder | None = Field(None, description="The folder to start it in")
    url: Url | None = Field(None, description="The address of a streamable HTTP server")
    headers: Table[SecretStr] = Field({}, description="Headers for each request to it")
    type: str | None = Field(None, description="`stdio` or `http`; follows from `command` or `url`")
    disabled: bool = Field(False, description="Keep the entry, but don't use the server")
    read_only: bool | Commas[str] = Field(
        False, description="`true`, or the names of the tools that change nothing. Side chats get only those"
    )

    @field_validator("env", "headers", mode="before")
    @classmethod
    def _as_text(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        return {key: str(v).lower() if isinstance(v, int | float) else v for key, v in table.items()}

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        if self.disabled:
            return self
        if bool(self.command) == bool(self.url):
            raise ValueError("Should have either a command or a url")
        types = ("stdio",) if self.command else ("http", "streamable-http")
        if self.type and spelt(self.type, types) not in types:
            raise ValueError(
                "Its type should be stdio with a command, or http with a url. "
                "For a server of the older sse type, use its streamable HTTP address"
            )
        return self
