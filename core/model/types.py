"""What goes to a model and comes back, in no provider's dialect."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

Api = Literal["chat", "responses", "messages"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Model:
    """One model on one server, under the name that people pick it by."""

    name: str
    url: str
    """The base that `/chat/completions`, `/responses` or `/messages` follows."""
    id: str
    key: str = field(default="", repr=False)
    api: Api | None = None
    """The wire protocol. Unset, it follows the address."""
    timeout: float | None = None
    """Seconds that a request may go without progress. Unset, it depends on whether the server is local."""
    window: int = 128_000
    window_is_set: bool = False
    """The operator chose `window`, so what the server reports can only lower it."""
    vision: bool = False
    options: Mapping[str, Any] = field(default_factory=dict)
    """Extra fields for every request, such as `reasoning_effort`."""
    input_price: float = 0
    """Money for a million tokens, like the other prices."""
    cached_price: float = 0
    cache_write_price: float = 0
    output_price: float = 0


@dataclass(frozen=True, slots=True)
class Image:
    media_type: str
    base64: str = field(repr=False)


@dataclass(frozen=True, slots=True)
class Call:
    id: str
    """Never empty, and unique within its reply."""
    name: str
    arguments: str
    """As the model wrote them, which may not be JSON."""
    opaque: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Usage:
    input: int = 0
    """This includes the tokens that were read from the cache, and those written to it."""
    cached: int = 0
    output: int = 0
    cache_written: int = 0


@dataclass(frozen=True, slots=True, kw_only=True)
class Message:
    role: Literal["user", "assistant", "tool"]
    text: str = ""
    images: tuple[Image, ...] = ()
    calls: tuple[Call, ...] = ()
    call_id: str = ""
    reasoning: str = ""
    opaque: Mapping[str, Any] = field(default_factory=dict)
    """Provider fields that go back unchanged, and only to `provider`."""
    provider: str = ""
    """The protocol, model and server that wrote this message. Older replies hold only a `Model.url`."""
    encoded: dict[str, bytes] = field(default_factory=dict, init=False, compare=False, repr=False)
    """The client's cache, so that a long history is not encoded anew for each request."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Reply:
    text: str = ""
    calls: tuple[Call, ...] = ()
    reasoning: str = ""
    opaque: Mapping[str, Any] = field(default_factory=dict)
    provider: str = ""
    model: str = ""
    """The `Model.name` that wrote it. Older replies have none."""
    usage: Usage = Usage()
    """Estimated where the server reports none."""
    cut: Literal["length", "filter"] | None = None
    """Why the server ended the reply early."""


@dataclass(frozen=True, slots=True)
class ToolSpec:
    name: str
    description: str
    parameters: Mapping[str, Any]
    encoded: dict[Api, bytes] = field(default_factory=dict, init=False, compare=False, repr=False)
    """The client's cache: tools are most of a short request."""
    fitted: dict[str, Any] = field(default_factory=dict, init=False, compare=False, repr=False)
    """The cache of `fit_tools`, by family of provider."""


@dataclass(frozen=True, slots=True)
class Request:
    model: Model
    system: str
    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()


Fault = Literal[
    "key",
    "balance",
    "unknown_model",
    "unreachable",
    "busy",
    "stalled",
    "garbled",
    "overflow",
    "no_tools",
    "no_images",
    "bad_tool",
    "bad_call",
    "refused",
]


class ModelError(Exception):
    """A request that quick retries did not, or would not, mend. `detail` is short and holds no secret."""

    def __init__(
        self,
        fault: Fault,
        model: Model,
        detail: str,
        tool: str = "",
        *,
        passing: bool = False,
        wait: float = 0,
    ) -> None:
        super().__init__(f"{model.name}: {fault}: {detail}")
        self.fault = fault
        self.model = model
        self.detail = detail
        self.tool = tool
        """For `bad_tool`, the name of the tool that the server refuses."""
        self.passing = passing
        """This is a rate limit or an outage, so the same request may work in a while."""
        self.wait = wait
        """The server asked to be left alone for this many seconds."""


@dataclass(frozen=True, slots=True)
class WindowAdvice:
    """How to give a local model a larger window: restart `server` with `setting`."""

    server: str
    setting: str


OnText = Callable[[str | None], None]
"""Gets each new piece of the visible text, and None when all that came before is taken back."""


class Completer(Protocol):
    async def complete(self, request: Request, on_text: OnText | None = None) -> Reply:
        """Returns a whole reply, with text or calls unless it was cut, or raises `ModelError`."""

    async def window(self, model: Model) -> int | None:
        """Returns the window that a local server really gives the model, if it says. It never raises."""

    def window_advice(self, model: Model) -> WindowAdvice | None:
        """Says how to enlarge the model's window, which is known once `window` has given a number."""
