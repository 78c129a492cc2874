"""The parts of version 1 of the protocol that Sidegate reads. Fields that it doesn't know are ignored."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

VERSION = 1
AUTH_REQUIRED = -32000
NO_SUCH_METHOD = -32601
BAD_PARAMETERS = -32602
CANCELLED = -32800

Json = dict[str, Any]


class _Wire(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, defer_build=True)


class RpcError(_Wire):
    code: int = 0
    message: str = ""
    data: Any = None


class RpcMessage(_Wire):
    jsonrpc: str
    id: int | str | None = None
    method: str = ""
    params: Json | None = None
    result: Json | None = None
    error: RpcError | None = None


class AgentCapabilities(_Wire):
    load_session: bool = False
    prompt_capabilities: Json = {}
    mcp_capabilities: Json = {}
    session_capabilities: Json = {}

    def has(self, method: str) -> bool:
        return self.session_capabilities.get(method) is not None


class Initialized(_Wire):
    protocol_version: int
    agent_capabilities: AgentCapabilities = Field(default_factory=AgentCapabilities)
    meta: Json | None = Field(None, alias="_meta")


class SelectValue(_Wire):
    """This is one value, or a group of them."""

    value: str = ""
    options: list["SelectValue"] = []


class ConfigOption(_Wire):
    id: str
    category: str | None = None
    current_value: Any = None
    options: list[SelectValue] = []


class _Mode(_Wire):
    id: str


class Modes(_Wire):
    current_mode_id: str
    available_modes: list[_Mode]


class _Model(_Wire):
    model_id: str


class Models(_Wire):
    """Agents that predate `configOptions` list their models so."""

    current_model_id: str = ""
    available_models: list[_Model] = []


class OpenedSession(_Wire):
    session_id: str = ""
    config_options: list[ConfigOption] | None = None
    modes: Modes | None = None
    models: Models | None = None


class ListedSession(_Wire):
    session_id: str
    cwd: str
    title: str | None = None
    updated_at: str | None = None


class SessionList(_Wire):
    sessions: list[ListedSession]
    next_cursor: str | None = None


class ContentBlock(_Wire):
    """This is text, an image, audio, a link to a resource, or a resource and its contents."""

    type: str = "text"
    text: str = ""
    data: str = ""
    blob: str = ""
    mime_type: str | None = None
    uri: str | None = None
    name: str = ""
    title: str | None = None
    description: str | None = None
    resource: "ContentBlock | None" = None


class MessageChunk(_Wire):
    content: ContentBlock
    message_id: str | None = None


class OutputDelta(_Wire):
    data: str


class CallContent(_Wire):
    """This is a block of output, or the change to one file."""

    content: ContentBlock | None = None
    path: str = ""
    old_text: str | None = None
    new_text: str | None = None


class ToolCall(_Wire):
    """An update has only the fields that have changed."""

    tool_call_id: str
    title: str | None = None
    kind: str | None = None
    status: str | None = None
    raw_input: Any = None
    raw_output: Any = None
    content: list[CallContent] | None = None
    meta: Json | None = Field(None, alias="_meta")

    def updated(self, news: "ToolCall") -> "ToolCall":
        return self.model_copy(update={name: value for name, value in news if value not in (None, {}, [])})


class _PlanEntry(_Wire):
    content: str
    status: str


class PlanUpdate(_Wire):
    entries: list[_PlanEntry]


class _AvailableCommand(_Wire):
    name: str


class CommandsUpdate(_Wire):
    available_commands: list[_AvailableCommand]


class SessionNotification(_Wire):
    session_id: str
    update: Json


class _PermissionOption(_Wire):
    option_id: str
    kind: str


class PermissionRequest(_Wire):
    tool_call: ToolCall
    options: list[_PermissionOption]


class _Constant(_Wire):
    const: str
    title: str = ""
    description: str | None = None


class FormField(_Wire):
    type: str = "string"
    title: str | None = None
    description: str | None = None
    enum: list[str] | None = None
    one_of: list[_Constant] | None = None
    any_of: list[_Constant] | None = None
    items: "FormField | None" = None


class _Form(_Wire):
    properties: dict[str, FormField] = {}
    required: list[str] | None = None


class Elicitation(_Wire):
    message: str
    requested_schema: _Form
