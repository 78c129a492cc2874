"""Keeps tokens and keys out of text that leaves the process."""

import json
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import IO
from urllib.parse import quote

MASK = "[redacted]"
_SHORTEST = 8  # Masking a value such as "true" or "ollama" would garble ordinary text.
_SHORTEST_KEY = 20  # A shorter one is a stand-in such as "sk-no-key-required", which projects may hold.
_PIECE_BYTES = 2**20
SIGN_IN_PATH = "sidegatesignin"
"""An address with this path ends a sign-in. It has no punctuation, which a platform might escape."""
_SIGN_IN_ADDRESS = re.compile(rf"{SIGN_IN_PATH}/[0-9a-f]{{32}}/?\\?\?[^\s\"]*")


class Keys:
    """The secrets that open something. A file can't be masked, so one that holds any of these stays here."""

    def __init__(self) -> None:
        self._known = frozenset[bytes]()

    def __bool__(self) -> bool:
        return bool(self._known)

    def add(self, keys: Iterable[str]) -> None:
        self._known |= {each.encode(errors="replace") for each in keys if len(each) >= _SHORTEST_KEY}

    def in_path(self, path: Path) -> bool:
        with path.open("rb") as file:
            return self.in_file(file, path.stat().st_size)

    def in_file(self, file: IO[bytes], size: int) -> bool:
        """Whether a key is among the file's next `size` bytes. This blocks."""
        overlap, data = max(map(len, known := self._known), default=1), b""
        while size and (piece := file.read(min(size, _PIECE_BYTES))):
            size, data = size - len(piece), data[-overlap:] + piece
            if any(each in data for each in known):
                return True
        return False


class Redactor:
    """Masks each secret, also as it is spelt inside an address or a JSON string."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self._spellings: set[str] = set()
        self.keys = Keys()
        self.add(secrets)

    def add_keys(self, keys: Collection[str]) -> None:
        if new := set(keys) - self._spellings:
            self.add(new)
        self.keys.add(keys)

    def add(self, secrets: Iterable[str]) -> None:
        self._spellings |= {
            spelling
            for secret in secrets
            if len(secret) >= _SHORTEST
            for spelling in (secret, quote(secret), quote(secret, safe=""), json.dumps(secret)[1:-1])
        }
        # The longest come first, so that a secret which begins with another is masked whole.
        choices = "|".join(map(re.escape, sorted(self._spellings, key=len, reverse=True)))
        self._pattern = re.compile(choices) if choices else None

    def __call__(self, text: str) -> str:
        if SIGN_IN_PATH in text:
            text = _SIGN_IN_ADDRESS.sub(MASK, text)
        return self._pattern.sub(MASK, text) if self._pattern else text
