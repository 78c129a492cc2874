"""The random words that an outside agent gets in place of secrets. Each lasts as long as its process."""

import os
import re
from collections.abc import Iterable, Mapping

from core.host.keys.tokens import Span

_STAND_IN = re.compile(r"sidegate-stand-in-[0-9a-f]{30}")
_ADDRESS = re.compile(rf"https?://([^\s/@]{{1,260}}/[^\s\"'#]{{0,2000}}{_STAND_IN.pattern})")
_OPEN_PART = re.compile(r"eyJ[\w-]+\.[\w-]+\.(?=.)|sk-(?:ant-[a-z]{3}\d\d-)?(?=.{16})|gh[a-z]_(?=.{16})")
"""Agents read a token's kind from its start, and a JWT's claims. Neither opens anything without the rest."""
_SHORTEST_ECHO = 16


def addresses_in(text: str) -> list[str]:
    """Returns each address that has a stand-in in its path or its query, up to the last such."""
    return sorted(set(_ADDRESS.findall(text)))


class StandIns:
    def __init__(self, real: Mapping[str, str]) -> None:
        self.real = dict(real)
        """This holds the secret for each stand-in."""
        self._given = {secret: stand_in for stand_in, secret in real.items()}
        self._successors: dict[str, str] = {}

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

    def lead_on(self, old: str, new: str) -> None:
        """Makes the stand-in for a token that has been replaced open what the new one does."""
        if old != new:
            self.for_token(new)
            earlier = {each: new if last == old else last for each, last in self._successors.items()}
            self._successors = earlier | {old: new, new: new}

    def redeem(self, text: str) -> str:
        """Returns the text with the secret for each stand-in."""
        if (real := _STAND_IN.sub(lambda found: self.real.get(found[0], found[0]), text)) == text:
            return text
        return " ".join(self._successors.get(word, word) for word in real.split(" "))

    def conceal(self, text: str) -> str:
        """Returns the text with a stand-in for each secret that it repeats."""
        for secret, stand_in in list(self._given.items()):
            if len(secret) >= _SHORTEST_ECHO:
                text = text.replace(secret, stand_in)
        return text
