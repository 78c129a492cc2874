"""Follows the server's events. The position is stored only after the events before it are."""

import json
import logging
import time
from dataclasses import dataclass, replace

from pydantic import BaseModel

from adapters.contract import Act, Forbidden, Gone, Host, Rejected, RetryAfter, Said, Unavailable
from adapters.matrix.api import TIMEOUT, Homeserver, Json, field
from adapters.matrix.encryption import Encryption
from adapters.matrix.ids import EventId
from adapters.matrix.incoming import EVENT_TYPES, Arrival, MatrixTranslator
from adapters.matrix.rooms import MEMBER, STATE_TYPES, Room, Rooms

log = logging.getLogger(__name__)

KEY_PATIENCE = 5.0
"""A key often comes a moment after its message, so the sender is told only after this many seconds."""
_POLL_SECONDS = 30
_MOST_LOCKED = 200
_MOST_INVITATIONS = 100
_EVENTS = {"types": [*EVENT_TYPES, *STATE_TYPES]}
_NOTHING: Json = {"types": []}
_FILTER = {
    "presence": _NOTHING,
    "account_data": _NOTHING,
    "room": {
        "timeline": _EVENTS | {"limit": 50},
        "state": {"types": STATE_TYPES},
        "ephemeral": _NOTHING,
        "account_data": _NOTHING,
    },
}


@dataclass(slots=True)
class _Locked:
    """This message waits for its key."""

    arrival: Arrival
    since: float
    told: bool = False


class _Position(BaseModel):
    token: str = ""
    invitations: dict[str, tuple[str, bool]] = {}
    """Each room has its inviter, who may be allowed later, and whether it is a direct chat."""
    joining: set[str] = set()
    """What was said in these rooms since the invitation has yet to be read."""
    locked: dict[str, _Locked] = {}
    opened: dict[str, tuple[str, int]] = {}
    """Each room that was once private has its person, unless it has had several, and when that last ended."""
    knows_names: bool = False
    """Until this was set, a named room with one person in it was their private chat."""

    def note_opening(self, room_id: str, person: str, moment: int) -> None:
        earlier, then = self.opened.get(room_id, (person, 0))
        self.opened[room_id] = (person if person == earlier else "", max(moment, then))

    def private_until(self, room_id: str, reader: str) -> int:
        person, moment = self.opened.get(room_id, (reader, 0))
        return 0 if person == reader else moment


@dataclass(eq=False)
class Sync:
    server: Homeserver
    host: Host
    bot: str
    rooms: Rooms
    encryption: Encryption
    translator: MatrixTranslator

    async def load(self) -> None:
        self._stored = await self.host.recall(f"position {self.bot}") or "{}"
        self._knows_rooms = self._flowing = False

    async def step(self) -> None:
        """Takes one batch of events. If it fails, the next step begins at the same position."""
        position = _Position.model_validate_json(self._stored)
        wait, self._flowing = self._flowing, False  # After a failure, a quick answer shows that it is over.
        answer = await self._fetch(position, wait=wait)
        await self.encryption.take(answer)
        arrivals = []
        for room_id, news in field(answer, "rooms", "join").items():
            arrivals += await self._arrivals(position, self.rooms.get(room_id), news)
        for room_id in field(answer, "rooms", "leave"):
            self.rooms.joined.pop(room_id, None)
            position.invitations.pop(room_id, None)
            position.joining.discard(room_id)
        self._knows_rooms = position.knows_names = True
        self.host.connected()
        if field(answer, "to_device").get("events") or not wait:
            arrivals[:0] = [each.arrival for each in position.locked.values()]
        await self._accept(await self._read(position, arrivals) + await self._overdue(position))
        position.token = answer["next_batch"]
        self._note_invitations(position, field(answer, "rooms", "invite"))
        await self._store(position)
        await self._join(position)
        self._flowing = True

    async def _fetch(self, position: _Position, *, wait: bool) -> Json:
        untold = any(not each.told for each in position.locked.values())
        seconds = 0 if not wait else KEY_PATIENCE / 5 if untold else _POLL_SECONDS
        query = {"filter": json.dumps(_FILTER), "timeout": str(int(seconds * 1000))}
        if position.token:
            query |= {"since": position.token, "full_state": json.dumps(not self._knows_rooms)}
        answer = await self.server.call(
            "GET", "client", "v3", "sync", params=query, timeout=seconds + 3 * TIMEOUT
        )
        if "next_batch" not in field(answer):
            raise Unavailable(f"what answers at {self.server.address} is not a Matrix server")
        return field(answer)

    async def _arrivals(self, position: _Position, room: Room, news: Json) -> list[Arrival]:
        """Goes back from the room's present, undoing its changes, to see who was there at each event."""
        timeline = field(news, "timeline")
        events = timeline.get("events", [])
        room.apply([*field(news, "state").get("events", ()), *events])
        is_new = room.id in position.joining
        if "prev_batch" in timeline and (is_new or (position.token and timeline.get("limited"))):
            events = await self._before(
                room, timeline["prev_batch"], "" if is_new else position.token, events
            )
        position.joining.discard(room.id)
        position.invitations.pop(room.id, None)
        then, arrivals = room.copy(), []
        for event in reversed(events):
            ours = event["sender"] == self.bot
            # At the very first start, whatever the account has replied to already is history.
            if self._invites_us(event) or (ours and not position.token and "state_key" not in event):
                break
            if "state_key" in event:
                afterwards = then.partner
                then.undo(event)
                if (person := then.partner) and person != afterwards:
                    position.note_opening(room.id, person, event["origin_server_ts"])
            elif not ours:
                partner = then.partner if then.partner == event["sender"] else None
                name, alone = then.name_of(event["sender"]), then.only_reader == event["sender"]
                arrivals.append(Arrival(room.id, event, partner, name, alone=alone))
        if position.token and not position.knows_names and then.only_reader and not then.partner:
            ended = min((each["origin_server_ts"] - 1 for each in events), default=int(time.time() * 1000))
            position.note_opening(room.id, then.only_reader, ended)
        return [
            replace(each, private_until=position.private_until(room.id, each.event["sender"]))
            for each in reversed(arrivals)
        ]

    async def _before(self, room: Room, start: str, stop: str, events: list[Json]) -> list[Json]:
        """Adds what a sync left out, back to the token `stop` or to the bot's invitation."""
        query = {"dir": "b", "limit": "200", "filter": json.dumps(_EVENTS)} | ({"to": stop} if stop else {})
        earlier: list[Json] = []
        latest = events
        while start and not any(map(self._invites_us, latest)):
            try:
                page = await self.server.get("rooms", room.id, "messages", **query, **{"from": start})
            except (Forbidden, Gone):  # The bot has been removed meanwhile.
                break
            earlier += (latest := page["chunk"])
            start = page.get("end") if page.get("end") != start else ""
        return earlier[::-1] + events

    def _invites_us(self, event: Json) -> bool:
        about_us = (event["type"], event.get("state_key")) == (MEMBER, self.bot)
        return about_us and field(event, "content").get("membership") == "invite"

    async def _read(self, position: _Position, arrivals: list[Arrival]) -> list[Act]:
        acts = []
        for arrival in arrivals:
            event_id = arrival.event["event_id"]
            if event := await self.encryption.decrypted(arrival.room, arrival.event):
                position.locked.pop(event_id, None)
                acts.append(await self.translator.act(replace(arrival, event=event)))
            elif arrival.partner or await self.host.allows(arrival.event["sender"]):
                kept = replace(arrival, event=_storable(arrival.event))
                position.locked.setdefault(event_id, _Locked(kept, time.time()))
        return [act for act in acts if act]

    async def _overdue(self, position: _Position) -> list[Act]:
        """Returns a notice for the messages whose keys are overdue.

        Nobody can tell whom a locked message in a group is for, so its sender hears once for each key.
        """
        notices: list[Act] = []
        sessions = set()
        surplus = list(position.locked)[:-_MOST_LOCKED]
        for event_id, locked in position.locked.items():
            session = str(field(locked.arrival.event, "content").get("session_id"))
            if not locked.told and (event_id in surplus or abs(time.time() - locked.since) >= KEY_PATIENCE):
                locked.told = True
                if isinstance(said := await self.translator.act(locked.arrival), Said):
                    notices.append(replace(said, addressed=said.addressed or session not in sessions))
            sessions.add(session)
        for event_id in surplus:
            del position.locked[event_id]
        return notices

    async def _accept(self, acts: list[Act]) -> None:
        homes = {act.sender.id: act.message for act in acts if act.place.private and isinstance(act, Said)}
        for person, message in homes.items():
            await self.rooms.set_home(person, EventId.parse(message).room)
        if acts:
            await self.host.accept(acts)

    def _note_invitations(self, position: _Position, invited: Json) -> None:
        for room_id, news in invited.items():
            for event in filter(self._invites_us, field(news, "invite_state").get("events", ())):
                position.invitations[room_id] = (event["sender"], event["content"].get("is_direct") is True)
        for room_id in list(position.invitations)[:-_MOST_INVITATIONS]:
            del position.invitations[room_id]

    async def _join(self, position: _Position) -> None:
        for room_id, (inviter, direct) in list(position.invitations.items()):
            if not await self.host.allows(inviter, with_code=direct):
                continue
            position.joining.add(room_id)
            await self._store(position)
            try:
                await self.server.post("rooms", room_id, "join", body={})
            except (Forbidden, Gone, Rejected) as error:
                log.warning("Matrix refused to let the bot join %s: %s", room_id, error)
                position.joining.discard(room_id)
            except (RetryAfter, Unavailable):  # One room's distant server must not hold up the others.
                continue
            del position.invitations[room_id]
            await self._store(position)

    async def _store(self, position: _Position) -> None:
        if (stored := position.model_dump_json()) != self._stored:
            await self.host.remember(f"position {self.bot}", stored)
            self._stored = stored


def _storable(event: Json, depth: int = 4) -> Json:
    """Keeps what decrypting needs, and drops whatever else the sender put in that might not be storable."""
    return {
        name: _storable(value, depth - 1) if isinstance(value, dict) else value
        for name, value in event.items()
        if depth and name.isascii() and name != "unsigned"
        if isinstance(value, dict | int) or (isinstance(value, str) and value.isascii())
    }
