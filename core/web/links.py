"""Finds addresses in text, and says when two spellings mean the same page."""

import re
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import unquote

import httpx

from core.support.errors import ToolError

LONGEST = 2000
"""No longer address is noted, or put on a card."""

_STOP = r"\s<>\"`，。；：！？、（）「」“”"
_WITH_SCHEME = re.compile(rf"(?i)https?://(?:(?!\]\()[^{_STOP}]){{1,{LONGEST}}}")
_BARE = re.compile(
    rf"(?i)(?<![a-z0-9@./-])(?:[a-z0-9-]{{1,63}}\.){{1,8}}[a-z0-9-]{{1,63}}(?::\d+)?(?:[/?][^{_STOP}]*)?"
)
_CLOSING = ".,;:!?'*_)]}|\\"


def parse(address: str) -> httpx.URL:
    """Parses and checks an address. A fragment is dropped, since it is never sent."""
    address = address.strip().strip("<>\"'")
    try:
        url = httpx.URL(address if "://" in address else f"https://{address}").copy_with(fragment=None)
        check(url)
    except (httpx.InvalidURL, ValueError) as error:
        raise ToolError(f"The URL is not valid: {error}. Give a whole http or https URL.") from None
    return url


def check(url: httpx.URL) -> None:
    if url.scheme not in ("http", "https") or not url.host or not 0 < (url.port or 80) < 65536:
        raise ToolError("Only http and https URLs with a valid host and port can be fetched.")


def host_of(url: httpx.URL) -> str:
    """Returns an address's host in ASCII, so that it can't pass for another.

    Of subdomains, only `www` counts as the same.
    """
    return url.netloc.decode().lower().removeprefix("www.")


def key_of(url: httpx.URL) -> str:
    """Returns a key that is the same for spellings that differ only in scheme, escapes or a closing slash."""
    path, _, query = url.raw_path.decode().partition("?")
    return f"{host_of(url)}{unquote(path).rstrip('/')}?{unquote(query)}".removesuffix("?")


def find(text: str, *, bare: bool = False) -> dict[str, str]:
    """Returns the addresses by their keys. With `bare`, those that lack a scheme count too."""
    written = _WITH_SCHEME.findall(text) + (_BARE.findall(text) if bare else [])
    found: dict[str, str] = {}
    for each in written:
        for reading in _readings(each[:LONGEST]):
            with suppress(ToolError):
                url = parse(reading)
                found.setdefault(key_of(url), str(url))
    return found


def _readings(written: str) -> Iterator[str]:
    """Yields each way in which a written address may end.

    Punctuation or Chinese text right after one may or may not be part of it.
    """
    yield written
    depth = 0
    for index, character in enumerate(written):
        depth += (character == "(") - (character == ")")
        if depth < 0:
            yield (written := written[:index])
            break
    for each in dict.fromkeys((written, re.split(r"[^\x00-\x7f]", written)[0])):
        yield from dict.fromkeys((each, each.rstrip(_CLOSING), each.rstrip(_CLOSING.replace(")", ""))))


def mentions(text: str, part: str) -> bool:
    return unquote(part).casefold() in unquote(unquote(text)).casefold()
