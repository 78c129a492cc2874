"""The random words that an outside agent gets in place of secrets. Each lasts as long as its process."""

import os
import re
from collections.abc import Iterable, Mapping

from core.host.keys.tokens import Span

_STAND_IN = re.compile(r"sidegate-stand-in-[0-9a-f]{30}")
_OPEN_PART = re.compile(r"eyJ[\w-]+\.[\w-]+\.(?=.)|sk-(?:ant-[a-z]{3}\d\d-)?(?=.{16})|gh[a-z]_(?=.{16})")
"""Agents read a token's kind from its start, and a JWT's claims. Neither opens anything without the rest."""
_SHORTEST_ECHO = 16


class StandIns:
    def __init__(self, real: Mapping[str, str]) -> None:
        self.real = dict(real)
        """This holds the secret for each stand-in."""
        self._given = {secret: stand_in for stand_in, secret in real.items()}

    def for_token(self, token: str) -> str:
        kept = found[0] if (found := _OPEN_PART.match(token)) else ""
        if (secret := token.removeprefix(kept)) not in self._given:
            self.real[stand_in := f"sidegate-stand-in-{os.urandom(15).hex()}"] = secret
            self._given[secret] = stand_in
        return kept + self._given[secret]

    def put_in(self, text: str, spans: Iterable[Span]) -> str:
        """Returns the text with a stand-in for each span."""
        pieces, done = [], 0
        for start, end in spans:
            pieces += [text[done:start], self.for_token(text[start:end])]
            done = end
        return "".join(pieces) + text[done:]

    def redeem(self, text: str) -> str:
        """Returns the text with the secret for each stand-in."""
        return _STAND_IN.sub(lambda found: self.real.get(found[0], found[0]), text)

    def conceal(self, text: str) -> str:
        """Returns the text with a stand-in for each secret that it repeats."""
        for secret, stand_in in list(self._given.items()):
            if len(secret) >= _SHORTEST_ECHO:
                text = text.replace(secret, stand_in)
        return text
