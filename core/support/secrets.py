"""Keeps tokens and keys out of text that leaves the process."""

import json
import re
from collections.abc import Iterable
from urllib.parse import quote

MASK = "[redacted]"
_SHORTEST = 8  # Masking a value such as "true" or "ollama" would garble ordinary text.
SIGN_IN_PATH = "sidegatesignin"
"""An address with this path ends a sign-in. It has no punctuation, which a platform might escape."""
_SIGN_IN_ADDRESS = re.compile(rf"{SIGN_IN_PATH}/[0-9a-f]{{32}}/?\\?\?[^\s\"]*")


class Redactor:
    """Masks each secret, also as it is spelt inside an address or a JSON string."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self._spellings: set[str] = set()
        self.add(secrets)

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
