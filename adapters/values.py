"""The addresses and secrets that settings hold. No error here repeats its input, which may be a secret."""

import re
from collections.abc import Callable
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, SecretStr


def reveal(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value() if secret else None


def _address(*schemes: str) -> Callable[[str], str]:
    def check(text: str) -> str:
        try:
            parts = urlsplit(text)
            sound = parts.scheme in schemes and parts.hostname and parts.port != 0
        except ValueError:
            sound = False
        if not sound or not re.fullmatch(r"[^\s\x00-\x1f]+", text):
            starts = " or ".join(f"{scheme}://" for scheme in schemes)
            raise ValueError(f"Should be an address that starts with {starts}, with a valid host and port")
        login, at, host = parts.netloc.rpartition("@")
        return parts._replace(netloc=login + at + host.lower()).geturl()

    return check


def without_route(*endings: str) -> AfterValidator:
    """Remove the route that each request adds to the address."""
    pattern = re.compile(f"({'|'.join(endings)})?/*$", re.IGNORECASE)
    return AfterValidator(lambda url: pattern.sub("", url, count=1))


def secret_like(pattern: str, shape: str) -> AfterValidator:
    """Keep only the pattern's group, so that a pasted prefix such as `Bearer` does no harm."""

    def check(secret: SecretStr) -> SecretStr:
        match = re.fullmatch(pattern, secret.get_secret_value(), re.ASCII | re.IGNORECASE)
        if not match:
            raise ValueError(f"Should be {shape}")
        return SecretStr(match[1])

    return AfterValidator(check)


def host_and_port(listen: str) -> tuple[str, int]:
    """Reads an address to listen on. A bare port is on loopback."""
    match = re.fullmatch(r"(?:(?:\[([\da-fA-F:.]+)\]|([\w.-]*)):)?(\d{1,5})", listen, re.ASCII)
    if not match or int(match[3]) > 65535:
        raise ValueError("Should be a port, or a host and port such as 127.0.0.1:9090")
    return match[1] or match[2] or "127.0.0.1", int(match[3])


def _listen(value: object) -> str:
    host, port = host_and_port(str(value))
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


Url = Annotated[str, AfterValidator(_address("http", "https"))]
BaseUrl = Annotated[Url, without_route()]
SocketUrl = Annotated[str, AfterValidator(_address("ws", "wss"))]
Listen = Annotated[str, BeforeValidator(_listen)]
