"""Whose token this is, and the cross-signing without which careful clients don't talk to its device."""

import json
import logging
import os
import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from Crypto.Signature import eddsa
from unpaddedbase64 import encode_base64

from adapters.contract import Forbidden, Misconfigured, Rejected
from adapters.matrix.api import Homeserver, Json, field, string
from adapters.matrix.keys import key_file, store_file

log = logging.getLogger(__name__)

LOG_IN_AGAIN = "Run `sidegate setup` and log in with the bot's password"
FOREIGN_KEYS = "The token belongs to a device whose encryption keys are not in the data folder"
UNSIGNED = "The bot's device is not cross-signed, so clients may warn of it or keep their keys from it"


class _SigningKey:
    def __init__(self, user: str, usage: str, seed: str) -> None:
        self._user, self._key = user, eddsa.import_private_key(bytes.fromhex(seed))
        public = encode_base64(self._key.public_key().export_key(format="raw"))
        self.id = f"ed25519:{public}"
        self.description = {"user_id": user, "usage": [usage], "keys": {self.id: public}}

    def signed(self, value: Json) -> Json:
        bare = {name: each for name, each in value.items() if name not in ("signatures", "unsigned")}
        canonical = json.dumps(bare, ensure_ascii=False, separators=(",", ":"), sort_keys=True)
        signature = encode_base64(eddsa.new(self._key, "rfc8032").sign(canonical.encode()))
        return bare | {"signatures": {self._user: {self.id: signature}}}


@dataclass(frozen=True)
class Identity:
    server: Homeserver
    folder: Path
    user: str
    device: str

    @classmethod
    async def of_token(cls, server: Homeserver, folder: Path) -> Self:
        answer = field(await server.get("account", "whoami"))
        if not (answer.get("user_id") and answer.get("device_id")):
            raise Misconfigured(f"The Matrix token has no device, which encryption needs. {LOG_IN_AGAIN}.")
        return cls(server, folder, answer["user_id"], answer["device_id"])

    async def published(self) -> tuple[Json, bool]:
        """Returns the device's keys as the server has them, and whether the account has signed them."""
        answer = await self.server.post("keys", "query", body={"device_keys": {self.user: [self.device]}})
        device = field(answer, "device_keys", self.user, self.device)
        signers = field(answer, "self_signing_keys", self.user, "keys")
        return device, bool(signers.keys() & field(device, "signatures", self.user).keys())

    async def is_foreign(self) -> bool:
        """Whether another client's cross-signing keys are the account's, so that ours can sign nothing."""
        answer = await self.server.post("keys", "query", body={"device_keys": {self.user: [self.device]}})
        if not (masters := field(answer, "master_keys", self.user, "keys")):
            return False
        has_seeds = key_file(self.folder, self.user, ".json").exists()
        return not (has_seeds and _SigningKey(self.user, "master", self._seeds()["master"]).id in masters)

    async def require_keys(self) -> None:
        """Raises if the device has published keys that this machine lacks.

        This is asked before any keys are made, so that `sidegate doctor` finds the same fault.
        """
        if not store_file(self.folder, self.user, self.device).exists():
            await self.is_published("")

    async def is_published(self, fingerprint: str) -> bool:
        """Whether the device's keys are on the server, and raises if others are.

        Other clients refuse a device whose keys change, so keys that are there are never replaced.
        """
        device, _ = await self.published()
        if device and self._fingerprint(device) != fingerprint:
            raise Misconfigured(f"Matrix: {FOREIGN_KEYS}. {LOG_IN_AGAIN}, or restore a backup.")
        return bool(device)

    async def cross_sign(self, fingerprint: str) -> None:
        device, signed = await self.published()
        if signed or self._fingerprint(device) != fingerprint:
            return
        try:
            signer = await self.publish_signing_keys()
            signatures = {self.user: {self.device: signer.signed(device)}}
            await self.server.post("keys", "signatures", "upload", body=signatures)
        except (Forbidden, Rejected):
            log.warning("Matrix: %s. %s.", UNSIGNED, LOG_IN_AGAIN)

    async def publish_signing_keys(self, password: str = "") -> _SigningKey:
        """Publishes the cross-signing keys, and returns the one for devices.

        Replacing others raises `PasswordNeeded` or `ApprovalNeeded`.
        """
        seeds = self._seeds()
        master, signer = (_SigningKey(self.user, usage, seeds[usage]) for usage in ("master", "self_signing"))
        keys = {"master_key": master.description, "self_signing_key": master.signed(signer.description)}
        auth = {"auth": password_proof(self.user, password)} if password else {}
        await self.server.post("keys", "device_signing", "upload", body=keys | auth)
        return signer

    def _fingerprint(self, device: Json) -> str:
        return string(field(device, "keys"), f"ed25519:{self.device}")

    def _seeds(self) -> dict[str, str]:
        """Returns the seeds of the cross-signing keys, which are made at first use.

        They belong to the account, so that a later device is signed by the identity that people know.
        """
        file = key_file(self.folder, self.user, ".json")
        if not file.exists():
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
            (draft := file.with_suffix(".new")).touch(0o600)
            with draft.open("w") as out:
                json.dump({usage: secrets.token_hex(32) for usage in ("master", "self_signing")}, out)
                out.flush()
                os.fsync(out.fileno())
            draft.rename(file)
        return dict(json.loads(file.read_text()))


def password_proof(user: str, password: str) -> Json:
    return {
        "type": "m.login.password",
        "identifier": {"type": "m.id.user", "user": user},
        "password": password,
    }
