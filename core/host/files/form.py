"""What `read` hides of a text file, and `write` and `edit` must therefore keep."""

import codecs
from dataclasses import dataclass

from core.host.errors import ToolError
from core.host.files.text import SNIFF_BYTES, declared_encoding, line_end


@dataclass(frozen=True, slots=True)
class Form:
    encoding: str = "utf-8"
    mark: str = ""
    newline: str = "\n"

    def encode(self, text: str) -> bytes:
        """Encodes text in the file's form, and leaves its line ends as they are given."""
        text = self.mark + text.removeprefix(self.mark)
        try:
            return text.encode(errors="replace").decode().encode(self.encoding)
        except UnicodeEncodeError as error:
            raise ToolError(
                f"{self.encoding} has no {error.object[error.start]!r}. Nothing was changed. "
                "Leave it out, or convert the file with iconv in bash."
            ) from None

    def __str__(self) -> str:
        ends = {"\r\n": "CRLF line ends", "\r": "CR line ends"}.get(self.newline)
        encoding = self.encoding != "utf-8" and self.encoding
        return ", ".join(each for each in (encoding, self.mark and "a byte-order mark", ends) if each)


def opened(data: bytes, encoding: str | None = None, *, whole: bool = True) -> tuple[str, Form]:
    """Decodes a file, and returns its text without the mark, and its form.

    Raises `UnicodeError` if the bytes are not such text.
    """
    try:
        "".encode(name := codecs.lookup(encoding or declared_encoding(data)).name)
    except (LookupError, ValueError):
        raise ToolError(f"{encoding!r} is no text encoding. Use a name such as cp1252 or gbk.") from None
    text = codecs.getincrementaldecoder(name)().decode(data, whole)
    if "\0" in text[:SNIFF_BYTES]:
        raise UnicodeError
    mark = "\ufeff" if text.startswith("\ufeff") else ""
    newline = "\r\n" if 2 * text.count("\r\n") > text.count("\n") else line_end(text)
    return text.removeprefix(mark), Form(name, mark, newline)
