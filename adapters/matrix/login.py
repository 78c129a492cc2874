"""Setup's questions. A password is exchanged for a token, and is not kept."""

import asyncio
from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from pydantic import SecretStr

from adapters.contract import PlatformError
from adapters.matrix.api import ApprovalNeeded, Homeserver, PasswordNeeded
from adapters.matrix.identity import Identity, password_proof
from adapters.spec import SetupDialogue, Surroundings

_REPLACE = (
    "Another client has set up encryption for this account, so the bot's device would be unverified.\n"
    "Replace that identity? The account's other sessions would become unverified instead [y/N]"
)
_APPROVE = (
    "Open {address}\n"
    "Sign in there as the bot, and approve the reset. Then type y, or press Enter to leave it as it is"
)

_Claim = Callable[[str], Coroutine[None, None, None]]
"""Publishes the bot's identity, with this password if it is not empty."""


def ask(dialogue: SetupDialogue, around: Surroundings) -> Mapping[str, Any] | None:
    question = "The homeserver's address, such as https://matrix.org (Enter to skip Matrix)"
    if not (url := dialogue.setting("matrix_url", question)):
        return None
    trouble = ""
    while user := dialogue.text(f"{trouble}The bot's user name (Enter to give a token instead)"):
        if not (password := dialogue.text("Its password", secret=True)):
            break
        try:
            token = asyncio.run(_log_in(url, user, password, around))
        except PlatformError as error:
            trouble = f"Could not log in: {error}\n"
            continue
        _settle_identity(dialogue, partial(_claim_identity, url, token, around), password)
        return {"matrix_url": url, "matrix_token": SecretStr(token)}
    if not (
        given := dialogue.setting("matrix_token", "An access token that no other client uses", secret=True)
    ):
        return None
    token = given.get_secret_value() if isinstance(given, SecretStr) else given
    _settle_identity(dialogue, partial(_claim_identity, url, token, around), "")
    return {"matrix_url": url, "matrix_token": given}


def _settle_identity(dialogue: SetupDialogue, claim: _Claim, password: str) -> None:
    with suppress(PlatformError):  # The checks that follow say if the device can't be signed.
        try:
            asyncio.run(claim(""))
        except PasswordNeeded:
            if password and _agrees_to_replace(dialogue):
                asyncio.run(claim(password))
        except ApprovalNeeded as needed:
            if _agrees_to_replace(dialogue):
                _await_approval(dialogue, claim, needed.address)


def _agrees_to_replace(dialogue: SetupDialogue) -> bool:
    return dialogue.text(_REPLACE).lower() in ("y", "yes")


def _await_approval(dialogue: SetupDialogue, claim: _Claim, address: str) -> None:
    trouble = ""
    while dialogue.text(trouble + _APPROVE.format(address=address)).lower() in ("y", "yes"):
        with suppress(ApprovalNeeded):
            return asyncio.run(claim(""))
        trouble = "The server has no approval yet.\n"
    return None


async def _log_in(url: str, user: str, password: str, around: Surroundings) -> str:
    user = f"@{user.removeprefix('@')}" if ":" in user else user.removeprefix("@")
    async with Homeserver(url, "", around.proxy) as server:
        request = password_proof(user, password) | {"initial_device_display_name": "Sidegate"}
        return str((await server.post("login", body=request))["access_token"])


async def _claim_identity(url: str, token: str, around: Surroundings, password: str) -> None:
    async with Homeserver(url, token, around.proxy) as server:
        identity = await Identity.of_token(server, around.state)
        await identity.require_keys()  # Another client's token is of no use, so its account is left alone.
        await identity.publish_signing_keys(password)
