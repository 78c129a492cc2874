"""Signs in to a server with OAuth, and keeps its tokens. Importing this loads the SDK."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import httpx2
from mcp.client.oauth import (
    Challenge,
    FileOAuthStore,
    OAuthApp,
    OAuthError,
    StoredTokens,
    StoreKey,
)

from core.support.secrets import SIGN_IN_PATH
from core.tools.mcp.http import oauth_client
from core.tools.mcp.server import McpError, McpServer

_REDIRECT = f"http://127.0.0.1:47613/{SIGN_IN_PATH}/{{issuer_hash}}"
"""Nothing listens here. The browser shows an error, and the owner pastes its address into the chat."""
_USER = "gateway"
"""A sign-in serves everyone who may use the server, as a key in its headers would."""


class Login:
    def __init__(self, server: McpServer, folder: Path, on_secrets: Callable[[list[str]], None]) -> None:
        self._server = server
        self._app = OAuthApp(
            "Sidegate",
            store=_MaskingStore(folder, on_secrets),
            redirect_uri=_REDIRECT,
            http_client_factory=partial(oauth_client, server),
        )
        self._auth = self._app.auth(server.url or "", user_id=_USER)

    @property
    def auth(self) -> httpx2.Auth:
        return self._auth

    async def link(self, refusal: BaseException | None) -> str:
        """Begins a sign-in, and returns its address.

        The server's `refusal` may say where to sign in, and for which scopes.
        """
        challenge: Challenge | None = getattr(refusal, "challenge", None)
        try:
            return (await self._auth.start_authorization(challenge, session_id=_USER)).url
        except OAuthError as error:
            raise McpError(self._server.redact(str(error))) from None

    async def finish(self, address: str) -> bool:
        """Finishes a sign-in.

        Returns False if the address is for no sign-in to this server that is under way.
        """
        try:
            await self._auth.finish_authorization(address, session_id=_USER)
        except OAuthError as error:
            if error.reason in ("wrong_server", "unknown_state", "expired"):
                return False
            raise McpError(self._server.redact(str(error))) from None
        return True


class _MaskingStore:
    """Every token passes through here before it is used, so none goes unmasked."""

    def __init__(self, folder: Path, on_secrets: Callable[[list[str]], None]) -> None:
        self._file = FileOAuthStore(folder, encryption_key=None)
        self._on_secrets = on_secrets
        self._latest = ""

    async def get(self, key: StoreKey, /) -> str | None:
        self._mask(key, value := await self._file.get(key))
        return value

    async def compare_and_set(
        self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None, /
    ) -> bool:
        self._mask(key, value)
        return await self._file.compare_and_set(key, expected, value, ttl)

    def _mask(self, key: StoreKey, value: str | None) -> None:
        if key.kind == "tokens" and value and value != self._latest:
            self._latest = value
            if tokens := StoredTokens.model_validate_json(value).tokens:
                secret = tokens.client and tokens.client.client_secret
                self._on_secrets(
                    [each for each in (tokens.access_token, tokens.refresh_token, secret) if each]
                )
