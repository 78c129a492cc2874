"""End-to-end encryption: what the device tells the server and other devices, and when."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from typing import TypeVar
from uuid import uuid4

from adapters.contract import Rejected, Unavailable
from adapters.matrix.api import Homeserver, Json, field
from adapters.matrix.identity import Identity
from adapters.matrix.keys import DeviceKeys, Devices
from adapters.matrix.rooms import Room

ENCRYPTED = "m.room.encrypted"
_ONE_TIME_KEY = "signed_curve25519"
_CLAIM_MS = 5000
_THREAD = ThreadPoolExecutor(1, "matrix-keys")
"""matrix-nio's store waits for the disk, and is not safe to use from two threads."""

_T = TypeVar("_T")


async def _off_loop(work: Callable[..., _T], *arguments: object) -> _T:
    return await asyncio.get_running_loop().run_in_executor(_THREAD, work, *arguments)


class Encryption:
    def __init__(self, server: Homeserver, identity: Identity, keys: DeviceKeys) -> None:
        self._server, self._identity, self._keys = server, identity, keys
        self._up_to_date: set[str] = set()
        """These users' devices have not changed since they were fetched."""
        self._sharing = asyncio.Lock()

    @classmethod
    @asynccontextmanager
    async def opened(cls, server: Homeserver, identity: Identity) -> AsyncIterator["Encryption"]:
        keys = await _off_loop(DeviceKeys, identity.folder, identity.user, identity.device)
        try:
            yield cls(server, identity, keys)
        finally:
            _THREAD.submit(keys.close)

    async def introduce(self) -> None:
        """Publishes and cross-signs the device, unless that has been done."""
        if not await self._identity.is_published(self._keys.fingerprint):
            await self._publish(0)
        await self._identity.cross_sign(self._keys.fingerprint)

    async def take(self, sync: Json) -> None:
        """Takes in a sync's keys and changes of devices.

        Room keys are on disk when this returns, since the next sync makes the server forget them.
        """
        lists = field(sync, "device_lists")
        self._up_to_date.difference_update(lists.get("changed", ()), lists.get("left", ()))
        events = field(sync, "to_device").get("events")
        if events and (broken := await _off_loop(self._keys.receive, events)):
            await self._start_sessions(broken)
        await self._publish(field(sync, "device_one_time_keys_count").get(_ONE_TIME_KEY, 0))

    async def decrypted(self, room_id: str, event: Json) -> Json | None:
        """Decrypts an event, or returns None if the key is missing.

        One that is not encrypted is returned as it is.
        """
        if event.get("type") != ENCRYPTED or not event.get("content"):  # A deleted event has no content.
            return event
        return await _off_loop(self._keys.decrypt, room_id, event)

    async def encrypted(self, room: Room, kind: str, content: Json) -> Json:
        """Encrypts an event, so that only the devices that the room's members have now can read it."""
        users = list(room.members)
        async with self._sharing:
            silent = await self._fetch_devices(users)
            if strangers := await _off_loop(self._keys.without_session, users):
                silent |= await self._start_sessions(strangers)
            if silent and not await _off_loop(self._keys.reachable, users):  # Nobody could ever read it.
                raise Unavailable(f"no encryption keys came from {', '.join(sorted(silent))[:200]}")
            if await _off_loop(self._keys.needs_room_key, room.id, users):
                await self._send(await _off_loop(self._keys.new_room_key, room.id, users))
                await _off_loop(self._keys.room_key_sent, room.id)
            sealed = await _off_loop(self._keys.encrypt, room.id, kind, content)
        # The server has to see a relation, in order to gather threads and edits.
        return sealed | {name: content[name] for name in ("m.relates_to",) if name in content}

    async def _publish(self, one_time_keys: int) -> None:
        if not (keys := await _off_loop(self._keys.to_publish, one_time_keys)):
            return
        # After a restore the server may hold other keys under the same numbers. The next ones will do.
        with suppress(*(() if "device_keys" in keys else (Rejected,))):
            await self._server.post("keys", "upload", body=keys)
        await _off_loop(self._keys.published)

    async def _fetch_devices(self, users: list[str]) -> set[str]:
        """Fetches these users' devices where they are stale, and returns the servers that did not answer."""
        if not (stale := set(users) - self._up_to_date):
            return set()
        self._up_to_date |= stale  # A change that is reported during the request takes its user out again.
        fetched: Json = {}
        try:
            answer = await self._server.post(
                "keys", "query", body={"device_keys": {user: [] for user in stale}}
            )
            await _off_loop(self._keys.learn_devices, answer)
            fetched = field(answer, "device_keys")
        finally:
            self._up_to_date -= {user for user in stale if not fetched.get(user)}
        return set(field(answer, "failures"))

    async def _start_sessions(self, devices: Devices) -> set[str]:
        """Starts sessions with devices, and returns the servers that did not answer.

        Their devices are tried again at the next message.
        """
        wanted = {user: dict.fromkeys(ids, _ONE_TIME_KEY) for user, ids in devices.items()}
        answer = await self._server.post(
            "keys", "claim", body={"one_time_keys": wanted, "timeout": _CLAIM_MS}
        )
        await self._send(await _off_loop(self._keys.start_sessions, answer))
        return set(field(answer, "failures"))

    async def _send(self, batches: list[Json]) -> None:
        for messages in batches:
            await self._server.put("sendToDevice", ENCRYPTED, uuid4().hex, body=messages)
