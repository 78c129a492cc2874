"""A real Synapse on loopback, with federation off. `make matrix` installs it."""

import json
import os
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import httpx

TOOLS = Path(os.environ.get("MATRIX_DIR", "build/matrix")).absolute()
PASSWORD = "a password for tests"
_FREE = {"per_second": 1000, "burst_count": 1000}


def _settings(port, limit_messages):
    listener = {"port": port, "bind_addresses": ["127.0.0.1"], "type": "http"}
    return {
        "server_name": "localhost",
        "report_stats": False,
        "signing_key_path": "signing.key",
        "database": {"name": "sqlite3", "args": {"database": "homeserver.db"}},
        "listeners": [listener | {"resources": [{"names": ["client"]}]}],
        "federation_domain_whitelist": [],
        "trusted_key_servers": [],
        "enable_registration": True,
        "enable_registration_without_verification": True,
        "bcrypt_rounds": 4,
        "rc_registration": _FREE,
        "rc_room_creation": _FREE,
        "rc_login": {"address": _FREE, "account": _FREE},
        "rc_joins": {"local": _FREE},
        "rc_invites": {"per_room": _FREE, "per_user": _FREE, "per_issuer": _FREE},
    } | ({} if limit_messages else {"rc_message": _FREE})


class Synapse:
    def __init__(self, port, log):
        self.url, self.log = f"http://127.0.0.1:{port}", log

    async def call(self, method, path, token="", **options):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        async with httpx.AsyncClient(trust_env=False, timeout=60) as client:
            response = await client.request(
                method, f"{self.url}/_matrix/client/v3/{path}", headers=headers, **options
            )
        return response.raise_for_status().json()

    async def register(self, name):
        """Returns the account's id and the token of its first device."""
        wanted = {"username": name, "password": PASSWORD, "auth": {"type": "m.login.dummy"}}
        account = await self.call("POST", "register", json=wanted)
        return account["user_id"], account["access_token"]

    async def history(self, room, token):
        """All of the room's events as the server has them, oldest first."""
        events, query = [], {"dir": "f", "limit": 1000}
        while (page := await self.call("GET", f"rooms/{room}/messages", token, params=query))["chunk"]:
            events += page["chunk"]
            query["from"] = page["end"]
        return events


@contextmanager
def running(folder, *, limit_messages=False):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (folder / "homeserver.yaml").write_text(json.dumps(_settings(port, limit_messages)))
    (folder / "signing.key").write_text(f"ed25519 a_test {'A' * 43}\n")
    command = [TOOLS / "synapse/bin/python", "-m", "synapse.app.homeserver", "-c", "homeserver.yaml"]
    log = folder / "homeserver.log"
    with log.open("w") as out, subprocess.Popen(command, cwd=folder, stdout=out, stderr=out) as process:
        try:
            # Only its own word shows that the port is this server's.
            while f"Synapse now listening on TCP port {port}" not in log.read_text():
                assert process.poll() is None, log.read_text()
                time.sleep(0.1)
            yield Synapse(port, log)
        finally:
            process.kill()
