"""Setup's questions. A password is exchanged for a token, and is not kept."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import SecretStr

from adapters.contract import PlatformError
from adapters.matrix.api import Homeserver, PasswordNeeded
from adapters.matrix.identity import Identity, password_proof
from adapters.spec import SetupDialogue, Surroundings

_REPLACE = (
    "Another client has set up encryption for this account, so the bot's device would be unverified.\n"
    "Replace that identity? The account's other sessions would become unverified instead [y/N]"
)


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
        with suppress(PlatformError):  # The checks that follow say if the device can't be signed.
            try:
                asyncio.run(_claim_identity(url, token, around.proxy, around.state))
            except PasswordNeeded:
                if dialogue.text(_REPLACE).lower() in ("y", "yes"):
                    asyncio.run(_claim_identity(url, token, around.proxy, around.state, password))
        return {"matrix_url": url, "matrix_token": SecretStr(token)}
    given = dialogue.setting("matrix_token", "An access token that no other client uses", secret=True)
    return {"matrix_url": url, "matrix_token": given} if given else None


async def _log_in(url: str, user: str, password: str, around: Surroundings) -> str:
    user = f"@{user.removeprefix('@')}" if ":" in user else user.removeprefix("@")
    async with Homeserver(url, "", around.proxy) as server:
        request = password_proof(user, password) | {"initial_device_display_name": "Sidegate"}
        return str((await server.post("login", body=request))["access_token"])


async def _claim_identity(url: str, token: str, proxy: str | None, folder: Path, password: str = "") -> None:
    async with Homeserver(url, token, proxy) as server:
        await (await Identity.of_token(server, folder)).publish_signing_keys(password)
