"""The messages that a runner sends. They are apart from the others, which would slow down its start."""

from dataclasses import dataclass
from typing import Any

from core.host.codec import pack
from core.host.errors import ToolError

KINDS: dict[str, type["Message"]] = {}


class Message:
    def __init_subclass__(cls) -> None:
        KINDS[cls.__name__] = cls

    def encode(self) -> bytes:
        return pack([type(self).__name__, self])


@dataclass
class Returned(Message):
    value: Any


@dataclass
class Failed(Message):
    text: str
    error: str = "ToolError"
    """This names the class. It is empty for a fault in the host, whose traceback is then the text."""

    @classmethod
    def of(cls, error: Exception) -> "Failed":
        if isinstance(error, ToolError):
            return cls(str(error), type(error).__name__)
        if isinstance(error, MemoryError):
            return cls("That needs too much memory. Try a smaller job.")
        if isinstance(error, OSError):
            return cls(f"That failed: {error.strerror or error}.")
        import traceback

        return cls("".join(traceback.format_exception(error))[-4000:], "")

    def exception(self) -> Exception:
        kinds = [ToolError]
        for kind in kinds:
            kinds += kind.__subclasses__()
        if not self.error:
            return RuntimeError(f"The host failed:\n{self.text[:4000]}")
        return next((kind for kind in kinds if kind.__name__ == self.error), ToolError)(self.text[:10_000])
