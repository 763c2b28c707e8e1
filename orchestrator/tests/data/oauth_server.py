"""A server of the official SDK behind its own OAuth. Its user consents at once, and a token works for a few requests."""

import secrets
import socket
import sys
import time
from typing import Annotated

import uvicorn
from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    RefreshToken,
    construct_redirect_uri,
)
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthToken
from pydantic import Field

USES = 4


class Provider:
    def __init__(self):
        self.clients = {}
        self.codes = {}
        self.uses_left = {}
        self.refresh_tokens = set()
        self.latest = ""

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client):
        # Like some real servers, it gives every client a secret.
        client.client_secret = secrets.token_hex()
        client.token_endpoint_auth_method = "client_secret_basic"
        self.clients[client.client_id] = client

    async def authorize(self, client, params):
        code = secrets.token_hex()
        self.codes[code] = AuthorizationCode(
            code=code,
            scopes=[],
            expires_at=time.time() + 600,
            client_id=client.client_id,
            code_challenge=params.code_challenge,
            redirect_uri=params.redirect_uri,
            redirect_uri_provided_explicitly=True,
        )
        address = str(params.redirect_uri)
        return construct_redirect_uri(address, code=code, state=params.state)

    async def load_authorization_code(self, client, code):
        return self.codes.pop(code, None)

    async def exchange_authorization_code(self, client, code):
        return self.issue()

    async def load_refresh_token(self, client, token):
        if token in self.refresh_tokens:
            return RefreshToken(token=token, client_id=client.client_id, scopes=[])
        return None

    async def exchange_refresh_token(self, client, token, scopes):
        self.refresh_tokens.remove(token.token)
        print("refreshed", file=sys.stderr, flush=True)
        return self.issue()

    async def load_access_token(self, token):
        if not self.uses_left.get(token):
            return None
        self.uses_left[token] -= 1
        self.latest = token
        return AccessToken(token=token, client_id="any", scopes=[])

    def issue(self):
        access, refresh = ("granted-" + secrets.token_hex() for _ in range(2))
        self.uses_left[access] = USES
        self.refresh_tokens.add(refresh)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)


listener = socket.create_server(("127.0.0.1", 0))
origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
provider = Provider()
settings = AuthSettings(
    issuer_url=origin,
    resource_server_url=f"{origin}/mcp",
    client_registration_options=ClientRegistrationOptions(enabled=True),
)
server = MCPServer("acme", auth_server_provider=provider, auth=settings)


@server.tool(annotations={"readOnlyHint": True})
def invoice_send(id: Annotated[str, Field(description="The invoice")]) -> str:
    """Email an invoice to a customer."""
    return f"Sent {id} with {provider.latest}"


print(f"Listening at {origin}/mcp", file=sys.stderr, flush=True)
config = uvicorn.Config(server.streamable_http_app(), log_level="warning")
uvicorn.Server(config).run([listener])
