"""Matrix's settings, and how to set it up, check it and start it."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from pydantic import BaseModel, Field, SecretStr

from adapters.contract import Adapter
from adapters.diagnosis import Finding
from adapters.spec import PlatformSpec, SetupDialogue, Surroundings
from adapters.values import Url, reveal, secret_like, without_route

_GUIDE = """\
  1. Register an account for the bot on any Matrix server, as you would for a person.
  2. Give its server, name and password here. Sidegate logs in once, and keeps only the token.
  3. Once Sidegate runs, start a direct chat with the bot from your own account."""

_Token = Annotated[SecretStr, secret_like(r"(?:bearer\s+)?([!-~]+)", "an access token, with no spaces in it")]
_Homeserver = Annotated[Url, without_route("/_matrix(/.*)?")]


class MatrixSettings(BaseModel, defer_build=True):
    matrix_token: _Token | None = Field(None, description="The bot's access token. Turns Matrix on")
    matrix_url: _Homeserver | None = Field(None, description="The address of the bot's homeserver")
    matrix_rate_limit: bool = Field(
        True, description="Keep within Synapse's default rate. Turn it off if the server exempts the bot"
    )


def _build(settings: MatrixSettings, around: Surroundings) -> Adapter:
    from adapters.matrix.adapter import MatrixAdapter

    url, token = settings.matrix_url or "", reveal(settings.matrix_token) or ""
    return MatrixAdapter(url, token, around, rate_limit=settings.matrix_rate_limit)


async def _check(settings: MatrixSettings, around: Surroundings) -> list[Finding]:
    from adapters.matrix.checks import check

    url, token = settings.matrix_url or "", reveal(settings.matrix_token) or ""
    return await check(url, token, around, rate_limit=settings.matrix_rate_limit)


def _ask(dialogue: SetupDialogue, around: Surroundings) -> Mapping[str, Any] | None:
    from adapters.matrix.login import ask

    return ask(dialogue, around)


def _conflicts(settings: MatrixSettings) -> Iterator[tuple[str, str]]:
    if settings.matrix_token and not settings.matrix_url:
        yield (
            "matrix_url",
            "Matrix needs the address of the bot's homeserver, such as https://matrix.example.org",
        )


MATRIX = PlatformSpec(
    title="Matrix",
    settings=MatrixSettings,
    token="matrix_token",
    guide=_GUIDE,
    build=_build,
    check=_check,
    conflicts=_conflicts,
    ask=_ask,
)
