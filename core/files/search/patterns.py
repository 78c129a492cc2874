"""A search pattern, and the looser forms of it that rule files out quickly.

Only the `regex` module decides what matches. The looser forms may let too much through but never too little,
so they change no result.
"""

import re

import regex

from core.support.errors import ToolError

# This is the everyday syntax. A pattern with more, such as a look-ahead, is tried on each line of each file.
_TOKEN = re.compile(
    r"""(?P<repeat>(?:[*+?]|\{[0-9]+(?:,[0-9]*)?\})\??(?![*+?{]))
      | (?P<group>\((?:\?:|(?![?*]))|[)|])
      | (?P<anchor>[$^]|\\b)
      | (?P<set>\.|\\[dDsSwWt]|\[\^?+(?:[^\[\]\\]|\\[^A-Za-z0-9]|\\[dDsSwWt])+\])
      | (?P<literal>\\[^A-Za-z0-9]|[^\\\[({*+?])
      | (?P<other>.)""",
    re.VERBOSE | re.DOTALL,
)
_BEYOND_ASCII = r"[\x80-\xff]{1,4}"
_LINE_START = r"(?:^(?:\xef\xbb\xbf)?)"


class SearchPattern:
    def __init__(self, expression: str) -> None:
        try:
            self.in_line = regex.compile(expression, cache_pattern=False).search
        except (regex.error, RecursionError, ValueError, OverflowError) as error:
            raise ToolError(
                f"{expression} is not a valid pattern ({error}). Escape literals with \\."
            ) from None
        self._any_case = expression.startswith("(?i)")
        tokens = _TOKEN.finditer(expression.removeprefix("(?i)"))
        self._tokens = [(token.lastgroup, token[0]) for token in tokens]
        self._everyday = all(kind != "other" for kind, _ in self._tokens)
        # A set such as [^x] would run on from line to line, at a cost that grows with the square of the text.
        runs_on = self._everyday and any(
            kind == "set" and text != r"\s" and regex.match(text, "\n") for kind, text in self._tokens
        )
        self._in_text = (
            regex.compile(expression, regex.MULTILINE, cache_pattern=False).search
            if self._everyday and not runs_on
            else None
        )

    def may_be_in(self, text: str) -> bool:
        return not self._in_text or bool(self._in_text(text))

    def for_ripgrep(self) -> str | None:
        """An expression over bytes, which leaves ripgrep no say in what a letter, a space or a case is."""
        if not self._everyday:
            return None
        return "(?-u)" + "".join(self._loosened(kind, text) for kind, text in self._tokens)

    def _loosened(self, kind: str | None, text: str) -> str:
        if kind in ("repeat", "group"):
            return text
        if kind == "anchor":
            return _LINE_START if text == "^" else "(?:)"
        character = text[-1]
        has_cases = self._any_case and character.lower() != character.upper()
        if kind == "literal" and not has_cases and character != "\ufffd":
            return f"(?:{_escaped(character.encode(errors='replace'))})"
        matches = regex.compile(text, regex.IGNORECASE if self._any_case else 0).match
        members = _escaped(bytes(code for code in range(128) if code != ord("\n") and matches(chr(code))))
        # Of the ASCII letters, only these have a case beyond ASCII, such as the Kelvin sign.
        if kind == "literal" and character.isascii() and character not in "iksIKS":
            return f"[{members}]"
        return f"(?:[{members}]|{_BEYOND_ASCII})" if members else f"(?:{_BEYOND_ASCII})"


def _escaped(data: bytes) -> str:
    return "".join(f"\\x{byte:02x}" for byte in data)
