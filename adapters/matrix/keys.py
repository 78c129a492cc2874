"""The device's keys, in matrix-nio's Olm machine and its SQLite file. All of this blocks."""

import hashlib
import logging
from pathlib import Path

from nio import KeysClaimResponse, KeysQueryResponse, KeysUploadResponse, MegolmEvent, OlmEvent, ToDeviceEvent
from nio.crypto import Olm
from nio.event_builders import DummyMessage
from nio.store import SqliteStore

from adapters.matrix.api import Json, field

log = logging.getLogger(__name__)

_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, RecursionError)
"""matrix-nio lets these through when what it has decrypted is not what it expects."""

Devices = dict[str, list[str]]
"""These are device ids, by user."""


def key_file(folder: Path, owner: str, suffix: str) -> Path:
    """Returns the path of an owner's keys. An id may hold any character, so the file is named by its hash."""
    return folder / f"{hashlib.sha256(owner.encode()).hexdigest()[:16]}{suffix}"


def store_file(folder: Path, user: str, device: str) -> Path:
    return key_file(folder, f"{user} {device}", ".db")


class DeviceKeys:
    def __init__(self, folder: Path, user: str, device: str) -> None:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        (file := store_file(folder, user, device)).touch(0o600)
        self._store = SqliteStore(user, device, str(folder), database_name=file.name)
        self._olm = Olm(user, device, self._store)
        self.fingerprint: str = self._olm.account.identity_keys["ed25519"]
        self._shared_with: dict[str, set[str]] = {}
        self._offered_to: set[str] = set()

    def close(self) -> None:
        self._store.database.close()

    def to_publish(self, one_time_keys: int) -> Json | None:
        """Returns the keys to upload, given how many the server has left.

        New keys are stored before anyone can use them.
        """
        self._olm.uploaded_key_count = one_time_keys
        if not self._olm.should_upload_keys:
            return None
        keys: Json = self._olm.share_keys()
        self._olm.save_account()
        return keys

    def published(self) -> None:
        self._olm.handle_response(KeysUploadResponse(0, 0))

    def learn_devices(self, answer: Json) -> None:
        self._olm.handle_response(KeysQueryResponse(field(answer, "device_keys"), {}))

    def start_sessions(self, answer: Json) -> list[Json]:
        """Starts sessions from claimed keys.

        Returns the messages that tell devices whose session was broken to use the new one.
        """
        self._olm.handle_response(KeysClaimResponse(field(answer, "one_time_keys"), {}))
        queued = self._olm.outgoing_to_device_messages
        return [each.as_dict() for each in queued if isinstance(each, DummyMessage)]

    def without_session(self, users: list[str]) -> Devices:
        self._olm.outgoing_to_device_messages.clear()
        return dict(self._olm.get_missing_sessions(users))

    def receive(self, events: list[Json]) -> Devices:
        """Takes the room keys that other devices sent. Returns the devices whose session proved broken."""
        self._olm.outgoing_to_device_messages.clear()
        for event in events:
            # A message can be decrypted only once, so its key is stored together with the ratchet's step.
            with self._store.database.atomic():
                try:
                    if isinstance(parsed := ToDeviceEvent.parse_event(event), OlmEvent):
                        self._olm.decrypt_event(parsed)
                except _MALFORMED as error:
                    log.debug("A message to the bot's device was unreadable: %s", type(error).__name__)
        return dict(self._olm.get_users_for_key_claiming()) if self._olm.wedged_devices else {}

    def decrypt(self, room: str, event: Json) -> Json | None:
        parsed = MegolmEvent.from_dict(event)
        if not (isinstance(parsed, MegolmEvent) and parsed.sender_key and parsed.session_id):
            return None
        try:
            plain = self._olm.decrypt_event(parsed, room)
        except _MALFORMED:
            return None
        if not plain:
            return None
        return event | {"type": plain.source.get("type"), "content": field(plain.source, "content")}

    def needs_room_key(self, room: str, users: list[str]) -> bool:
        session = self._olm.outbound_group_sessions.get(room)
        return not session or session.expired or self._shared_with.get(room) != self.reachable(users)

    def new_room_key(self, room: str, users: list[str]) -> list[Json]:
        """Makes a room key, and returns the messages that hand it to these users' devices.

        Call `room_key_sent` after them.
        """
        self._shared_with.pop(room, None)
        self._olm.create_outbound_group_session(room)
        self._offered_to = self.reachable(users)
        batches = self._olm.share_group_session_parallel(room, users, ignore_unverified_devices=True)
        return [messages for _, messages in batches]

    def room_key_sent(self, room: str) -> None:
        self._olm.outbound_group_sessions[room].shared = True
        self._shared_with[room] = self._offered_to

    def encrypt(self, room: str, kind: str, content: Json) -> Json:
        return dict(self._olm.group_encrypt(room, {"type": kind, "content": content}))

    def reachable(self, users: list[str]) -> set[str]:
        """Returns the devices that can be handed a key, which takes a session with each."""
        devices = self._olm.device_store.active_user_devices
        keys = {device.curve25519 for user in users for device in devices(user)}
        return set(filter(self._olm.session_store.get, keys))
