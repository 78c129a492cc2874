"""Who is in each room, and which room a private place is in just now."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable

from adapters.contract import Forbidden, Gone, Host, Place
from adapters.matrix.api import Homeserver, Json, field, string
from adapters.matrix.ids import EventId, person_of

MEMBER, ENCRYPTION = "m.room.member", "m.room.encryption"
_JOIN_RULES, _HISTORY = "m.room.join_rules", "m.room.history_visibility"
_NAME = "m.room.name"
STATE_TYPES = (MEMBER, ENCRYPTION, _JOIN_RULES, _HISTORY, _NAME)
MEGOLM = "m.megolm.v1.aes-sha2"


class Room:
    def __init__(self, room_id: str, bot: str, state: Iterable[Json] = ()) -> None:
        self.id, self._bot = room_id, bot
        self.members: dict[str, str] = {}
        """Everyone else who has joined or is invited has their display name here."""
        self._settings: dict[str, Json] = {}
        self._direct = False
        """It was begun as a direct chat, which only the invitation says."""
        self.apply(state)

    def apply(self, events: Iterable[Json]) -> None:
        for event in events:
            self._set(event, content := field(event, "content"))
            if event.get("type") == MEMBER:
                before = field(event, "unsigned", "prev_content")
                self._direct |= True in (content.get("is_direct"), before.get("is_direct"))

    def undo(self, event: Json) -> None:
        self._set(event, field(event, "unsigned", "prev_content"))

    def copy(self) -> "Room":
        room = Room(self.id, self._bot)
        room.members, room._settings = dict(self.members), dict(self._settings)
        room._direct = self._direct
        return room

    @property
    def encrypted(self) -> bool:
        return ENCRYPTION in self._settings

    @property
    def partner(self) -> str | None:
        """Returns the room's person, if it is private. A named room is shared even before others come."""
        is_named = string(self._settings.get(_NAME, {}), "name") and not self._direct
        return None if is_named else self.only_reader

    @property
    def only_reader(self) -> str | None:
        by_invitation = self._settings.get(_JOIN_RULES, {}).get("join_rule", "invite") in ("invite", "knock")
        published = self._settings.get(_HISTORY, {}).get("history_visibility") == "world_readable"
        return (
            next(iter(self.members)) if len(self.members) == 1 and by_invitation and not published else None
        )

    def name_of(self, user: str) -> str:
        return self.members.get(user) or user

    def _set(self, event: Json, content: Json) -> None:
        kind, key = event.get("type"), event.get("state_key")
        if kind == MEMBER and isinstance(key, str) and key != self._bot:
            if content.get("membership") in ("join", "invite"):
                self.members[key] = string(content, "displayname")
            else:
                self.members.pop(key, None)
        elif kind != MEMBER and kind in STATE_TYPES and key == "":
            self._settings[kind] = content


class Rooms:
    def __init__(self, server: Homeserver, host: Host, bot: str) -> None:
        self.joined: dict[str, Room] = {}
        """These are as the last sync left them."""
        self._server, self._host, self._bot = server, host, bot
        self._homes: dict[str, str] = {}
        self._choosing: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def get(self, room_id: str) -> Room:
        return self.joined.setdefault(room_id, Room(room_id, self._bot))

    async def home_of(self, person: str) -> str:
        """Returns the private room in which they last wrote, if any. It may have changed since."""
        if person not in self._homes:
            self._homes.setdefault(person, await self._host.recall(f"home {person}") or "")
        return self._homes[person]

    async def set_home(self, person: str, room_id: str) -> None:
        if await self.home_of(person) != room_id:
            await self._host.remember(f"home {person}", room_id)
            self._homes[person] = room_id

    def last_known(self, place: Place) -> str:
        """Returns the place's room without asking anyone, so nothing private may be sent on its word."""
        person = person_of(place)
        return EventId.parse(place.thread).room or (self._homes.get(person, "") if person else place.chat)

    async def to_write_in(self, place: Place, room_id: str = "") -> Room:
        """Returns the room in which to write for a place.

        For a private place the server is asked each time, since a sync may lag behind an invitation.
        """
        room_id = room_id or EventId.parse(place.thread).room
        if not (person := person_of(place)):
            return self.joined.get(place.chat) or await self._fetch(place.chat)
        if not room_id:
            async with self._choosing[person]:
                return await self._private_room(person)
        if (room := await self._fetch(room_id)).partner != person:
            raise Forbidden("that room is no longer private")
        return room

    async def _private_room(self, person: str) -> Room:
        home = await self.home_of(person)
        others = [room.id for room in self.joined.values() if room.partner == person and room.id != home]
        has_left = False
        for room_id in filter(None, (home, *others)):
            try:
                room = await self._fetch(room_id)
            except (Forbidden, Gone):
                has_left = True  # They have removed the bot, which says the same.
                continue
            if room.partner == person:
                await self.set_home(person, room_id)
                return room
            has_left |= not room.members
        if has_left:  # A new invitation for every message would be harassment.
            raise Forbidden("they have left their chat with the bot")
        return await self._create(person)

    async def _create(self, person: str) -> Room:
        encryption = {"type": ENCRYPTION, "state_key": "", "content": {"algorithm": MEGOLM}}
        wanted = {"preset": "trusted_private_chat", "is_direct": True, "invite": [person]}
        created = await self._server.post("createRoom", body=wanted | {"initial_state": [encryption]})
        await self.set_home(person, created["room_id"])
        if (room := await self._fetch(created["room_id"])).partner != person:
            raise Forbidden("the server did not open a private chat with them")
        return room

    async def _fetch(self, room_id: str) -> Room:
        state = await self._server.get("rooms", room_id, "state")
        own = (each for each in state if (each["type"], each["state_key"]) == (MEMBER, self._bot))
        if not any(each["content"].get("membership") == "join" for each in own):
            raise Forbidden("the bot is no longer in that room")
        return Room(room_id, self._bot, state)
