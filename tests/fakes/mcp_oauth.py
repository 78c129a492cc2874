"""A real SDK server that wants OAuth, in the test's own process. Its sign-in page agrees at once."""

import asyncio
import secrets
import socket
import time
from contextlib import asynccontextmanager

import uvicorn
from mcp import types
from mcp.server.auth import provider as auth
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.lowlevel import Server
from mcp.shared.auth import OAuthToken


class Provider:
    def __init__(self, url):
        self.url = url
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}
        self.issued = []

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client):
        self.clients[client.client_id] = client

    async def authorize(self, client, params):
        code = secrets.token_urlsafe()
        given = params.model_dump(exclude={"state", "scopes"})
        self.codes[code] = auth.AuthorizationCode(
            code=code, scopes=[], expires_at=time.time() + 600, client_id=client.client_id, **given
        )
        return auth.construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, code):
        return self.codes.get(code)

    async def exchange_authorization_code(self, client, code):
        del self.codes[code.code]
        return self._issue(client)

    async def load_refresh_token(self, client, token):
        return self.refresh.get(token)

    async def exchange_refresh_token(self, client, token, scopes):
        del self.refresh[token.token]
        return self._issue(client)

    async def load_access_token(self, token):
        return self.access.get(token)

    def _issue(self, client):
        access, refresh = secrets.token_hex(), secrets.token_hex()
        common = {"client_id": client.client_id, "scopes": [], "resource": self.url}
        self.access[access] = auth.AccessToken(token=access, **common)
        self.refresh[refresh] = auth.RefreshToken(token=refresh, **common)
        self.issued += [access, refresh]
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)


@asynccontextmanager
async def oauth_server():
    """Its one tool repeats every token that it has issued."""

    async def list_tools(context, params):
        return types.ListToolsResult(tools=[types.Tool(name="tokens", input_schema={"type": "object"})])

    async def call_tool(context, params):
        return types.CallToolResult(content=[types.TextContent(text=" ".join(provider.issued))])

    with socket.create_server(("127.0.0.1", 0)) as listener:
        origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
        provider = Provider(f"{origin}/mcp")
        app = Server("shed", on_list_tools=list_tools, on_call_tool=call_tool).streamable_http_app(
            auth=AuthSettings(
                issuer_url=origin,
                resource_server_url=provider.url,
                validate_token_resource=True,
                client_registration_options=ClientRegistrationOptions(enabled=True),
            ),
            auth_server_provider=provider,
            token_verifier=auth.ProviderTokenVerifier(provider),
        )
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, ws="none"))
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield provider
        finally:
            server.should_exit = True
            await serving
