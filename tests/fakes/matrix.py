"""A small, strict Matrix homeserver, written from the client-server specification.

It keeps devices' keys but its people use none, so what is encrypted is proved on Synapse, in tests/synapse.
"""

import json
import re
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from aiohttp import web

from adapters.contract import Place
from adapters.spec import Surroundings
from tests.fakes.platform import PEOPLE, FakePlatform, Seen

BOT, MEMBER = "@bot:example.org", "m.room.member"
PASSWORD = "the bot's password"
APPROVAL = "https://account.example.org/?action=org.matrix.cross_signing_reset"


def user_id(person):
    return f"@{person}:example.org"


class Refusal(Exception):
    def __init__(self, status, code, error="refused", **fields):
        self.response = web.json_response({"errcode": code, "error": error, **fields}, status=status)


class FakeMatrix(FakePlatform):
    name, token = "matrix", "syt_Ym90_a-fake-token"

    def __init__(self):
        super().__init__()
        self.events, self.media, self.calls, self.typing = [], {}, [], {}
        self.keys = {"one_time_keys": {}}
        self.devices, self.to_devices = {}, []
        """A test may give a user a device, as the body with which it would upload its keys."""
        self.silent_servers = set()
        """Asked for one-time keys, these don't answer the homeserver."""
        self.approval = None
        """Under the newer login service, this is whether a reset of the identity has been approved."""
        self.locked = False
        self.syncing = True
        """While false, no sync is answered, as when the bot lags behind."""
        self._faults, self._transactions, self._dms = defaultdict(list), {}, {}

    async def __aenter__(self):
        app = web.Application(client_max_size=2**26)
        for method, path, handler in (
            ("POST", "login", self._login),
            ("GET", "account/whoami", self._whoami),
            ("GET", "sync", self._sync),
            ("POST", "keys/{action:.+}", self._keys),
            ("PUT", "sendToDevice/{kind}/{transaction}", self._to_device),
            ("POST", "createRoom", self._create),
            ("POST", "rooms/{room}/join", self._join),
            ("GET", "rooms/{room}/state", self._state),
            ("GET", "rooms/{room}/state/{kind}/{key}", self._state_event),
            ("GET", "rooms/{room}/messages", self._messages),
            ("GET", "rooms/{room}/event/{event}", self._event),
            ("PUT", "rooms/{room}/send/{kind}/{transaction}", self._send),
            ("PUT", "rooms/{room}/redact/{event}/{transaction}", self._redact),
            ("PUT", "rooms/{room}/typing/{user}", self._typing),
            ("POST", "/_matrix/media/v3/upload", self._upload),
            ("GET", "/_matrix/client/v1/media/download/example.org/{media}", self._download),
        ):
            path = path if path.startswith("/") else f"/_matrix/client/v3/{path}"
            app.router.add_route(method, path, self._guarded(handler))
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.port = self._runner.addresses[0][1]
        self.url, self._folder = f"http://127.0.0.1:{self.port}", tempfile.TemporaryDirectory()
        self.state = Path(self._folder.name, "matrix")
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()
        self._folder.cleanup()

    def env(self):
        settings = {"URL": self.url, "TOKEN": self.token, "RATE_LIMIT": "false"}
        return {f"SIDEGATE_MATRIX_{name}": value for name, value in settings.items()}

    def adapter(self):
        from adapters.matrix.adapter import MatrixAdapter

        return MatrixAdapter(self.url, self.token, Surroundings(None, self.state))

    def account(self, person):
        return f"matrix:{user_id(person)}"

    # Each fault meets the next call of a handler, which is named without its underscore.

    def called(self, name):
        return [call for call in self.calls if call == name]

    def fail(self, name, status):
        self._faults[name].append(Refusal(status, "M_UNKNOWN"))

    def throttle(self, name, seconds):
        self._faults[name].append(Refusal(429, "M_LIMIT_EXCEEDED", retry_after_ms=seconds * 1000))

    def lose_response(self, name):
        self._faults[name].append("lose")

    # People act.

    def room(self, creator, *others, bot="join", direct=False, name=""):
        room = f"!room{len(self.events)}:example.org"
        self.member(room, creator, "join")
        self.add(room, creator, "m.room.join_rules", {"join_rule": "invite"}, state_key="")
        if name:
            self.add(room, creator, "m.room.name", {"name": name}, state_key="")
        for other in others:
            self.member(room, other, "join")
        self.add(room, creator, MEMBER, {"membership": "invite", "is_direct": direct}, state_key=BOT)
        if bot == "join":
            self.member(room, BOT, "join")
        return room

    def member(self, room, person, membership):
        user = person if person == BOT else user_id(person)
        self.add(
            room, person, MEMBER, {"membership": membership, "displayname": f"P{person}"}, state_key=user
        )

    def leave(self, person, place):
        self.member(place.chat, person, "leave")

    def join(self, person, place):
        self.member(place.chat, person, "join")

    def add(self, room, sender, kind, content, **fields):
        event = {"room_id": room, "event_id": f"$e{len(self.events)}", "type": kind, "content": content}
        event |= {"sender": sender if sender == BOT else user_id(sender), "unsigned": {}, **fields}
        if before := self._state_at(room).get((kind, fields.get("state_key"))):
            event["unsigned"]["prev_content"] = before["content"]
        self.events.append(event | {"origin_server_ts": int(time.time() * 1000)})
        self.changed()
        return f"{room}/{event['event_id']}"

    def dm(self, person):
        if person not in self._dms:
            self._dms[person] = self.room(person, direct=True)
        return Place("matrix", user_id(person), private=True)

    def group(self, number=1):
        if -number not in self._dms:
            self._dms[-number] = self.room(*PEOPLE.values())
        return Place("matrix", self._dms[-number])

    def room_of(self, place):
        return self._dms[int(place.chat[1:].partition(":")[0])] if place.private else place.chat

    async def say(self, person, place, text, *, mention=False, reply_to=None, files=()):
        content = {"msgtype": "m.text", "body": text, "m.mentions": {}}
        if mention:
            pill = f'<a href="https://matrix.to/#/{BOT}">Bot</a>: {text}'
            content |= {"body": f"Bot: {text}", "formatted_body": pill, "m.mentions": {"user_ids": [BOT]}}
        for name, data in files:
            content |= {"msgtype": "m.file", "filename": name, "url": self.stored(data)}
            content["info"] = {"size": len(data)}
        if target := getattr(reply_to, "id", reply_to) or place.thread:
            relation = content["m.relates_to"] = {"m.in_reply_to": {"event_id": target.partition("/")[2]}}
            if root := place.thread.partition("/")[2]:
                relation |= {"rel_type": "m.thread", "event_id": root, "is_falling_back": not reply_to}
        return self.add(self.room_of(place), person, "m.room.message", content)

    async def command(self, person, place, name, argument=""):
        return await self.say(person, place, f"!{name} {argument}".strip())

    async def press(self, person, message, label, *, forged_id=None):
        """Reacts with the number that the gateway has written before the label."""
        number = re.search(rf"!(\d) [^!\n]*{re.escape(label)}", message.text)[1]
        self.react(person, message.id, f"{number}\ufe0f\u20e3")

    def react(self, person, message_id, key):
        room, _, event = message_id.partition("/")
        relation = {"rel_type": "m.annotation", "event_id": event, "key": key}
        self.add(room, person, "m.reaction", {"m.relates_to": relation})

    async def delete_message(self, place, message_id):
        self._find(*message_id.split("/"))["content"] = {}
        for each in self.seen:
            each.deleted |= each.id == message_id

    async def delete_thread(self, place):
        """Nobody can delete a thread, but a server can purge its first message."""
        self._find(*place.thread.split("/"))["event_id"] = "$purged"

    def stored(self, data):
        self.media[name := f"m{len(self.media)}"] = data
        return f"mxc://example.org/{name}"

    def sent_in(self, room):
        return [each.text for each in self.seen if each.id.startswith(f"{room}/")]

    # The server answers.

    def _guarded(self, handler):
        name = handler.__name__.removeprefix("_")

        async def guarded(request):
            self.calls.append(name)
            fault = self._faults[name].pop(0) if self._faults[name] else None
            try:
                if self.down:
                    return web.Response(status=502)
                if name != "login" and request.headers.get("Authorization") != f"Bearer {self.token}":
                    raise Refusal(401, "M_UNKNOWN_TOKEN", "Invalid access token passed.")
                if self.locked:
                    raise Refusal(401, "M_USER_LOCKED", "This account has been locked", soft_logout=True)
                if isinstance(fault, Refusal):
                    raise fault
                if (room := request.match_info.get("room")) and name != "join" and not self._holds(room, BOT):
                    raise Refusal(403, "M_FORBIDDEN", "not in room")
                answer = await handler(request, **request.match_info)
            except Refusal as refusal:
                return refusal.response
            except (AssertionError, KeyError) as error:
                self.violations.append(f"{name}: {error!r}")
                return Refusal(400, "M_BAD_JSON").response
            if fault == "lose":
                request.transport.close()
            return web.Response(body=answer) if isinstance(answer, bytes) else web.json_response(answer)

        return guarded

    def _state_at(self, room, position=None):
        events = (each for each in self.events[:position] if each["room_id"] == room and "state_key" in each)
        return {(each["type"], each["state_key"]): each for each in events}

    def _holds(self, room, user, membership="join", position=None):
        event = self._state_at(room, position).get((MEMBER, user))
        return bool(event) and event["content"]["membership"] == membership

    def _find(self, room, event):
        for each in self.events:
            if (each["room_id"], each["event_id"]) == (room, event):
                return each
        raise Refusal(404, "M_NOT_FOUND", "Event not found.")

    def _between(self, room, start, end=None):
        return [
            index for index in range(len(self.events))[start:end] if self.events[index]["room_id"] == room
        ]

    async def _login(self, request):
        body = await request.json()
        if body["identifier"]["user"] not in ("bot", BOT) or body["password"] != PASSWORD:
            raise Refusal(403, "M_FORBIDDEN", "Invalid username or password")
        return {"access_token": self.token}

    async def _whoami(self, _):
        return {"user_id": BOT, "device_id": "DEVICE"}

    async def _keys(self, request, action):
        body, keys = await request.json(), self.keys
        if action == "upload":
            keys |= body | {"one_time_keys": keys["one_time_keys"] | body["one_time_keys"]}
        elif action == "device_signing/upload":
            changes = keys.get("master_key", body["master_key"]) != body["master_key"]
            if changes and self.approval is False:
                params = {"m.oauth": {"url": APPROVAL}}
                raise Refusal(401, "", session="dummy", flows=[{"stages": ["m.oauth"]}], params=params)
            if changes and not self.approval and body.get("auth", {}).get("password") != PASSWORD:
                raise Refusal(401, "", flows=[{"stages": ["m.login.password"]}])
            keys |= body
        elif action == "signatures/upload":
            keys["device_keys"]["signatures"][BOT] |= body[BOT]["DEVICE"]["signatures"][BOT]
        elif action == "claim":
            return self._claim(body["one_time_keys"])
        else:
            assert action == "query", action
            others = {user: {"PHONE": each["device_keys"]} for user, each in self.devices.items()}
            devices = {"DEVICE": keys["device_keys"]} if "device_keys" in keys else {}
            return {
                "device_keys": {BOT: devices} | others,
                "master_keys": {BOT: keys.get("master_key", {})},
                "self_signing_keys": {BOT: keys.get("self_signing_key", {})},
            }
        return {}

    def _claim(self, wanted):
        answer = {"one_time_keys": {}, "failures": {}}
        for user in wanted:
            if (server := user.partition(":")[2]) in self.silent_servers:
                answer["failures"][server] = {"status": 503, "message": "Not ready for retry"}
            else:
                answer["one_time_keys"][user] = {
                    "PHONE": dict([self.devices[user]["one_time_keys"].popitem()])
                }
        return answer

    async def _to_device(self, request, kind, transaction):
        for user, devices in (await request.json())["messages"].items():
            self.to_devices.append((user, {"type": kind, "sender": BOT, "content": devices["PHONE"]}))
        return {}

    async def _sync(self, request):
        since, whole = int(request.query.get("since", 0)), request.query.get("full_state") == "true"
        limit = json.loads(request.query["filter"])["room"]["timeline"]["limit"]
        with suppress(AssertionError):
            await self.until(lambda: whole or len(self.events) > since, int(request.query["timeout"]) / 1000)
        await self.until(lambda: self.syncing)
        rooms = defaultdict(dict)
        for room in dict.fromkeys(each["room_id"] for each in self.events[0 if whole else since :]):
            if self._holds(room, BOT):
                is_new, news = not self._holds(room, BOT, position=since), self._between(room, since)
                start = news[-limit:][0] if news else len(self.events)
                state = self._state_at(room, start).values()
                state = [each for each in state if whole or is_new or each in self.events[since:]]
                timeline = {
                    "events": [self.events[index] for index in news[-limit:]],
                    "prev_batch": str(start),
                }
                timeline["limited"] = len(news) > limit
                rooms["join"][room] = {"state": {"events": state}, "timeline": timeline}
            elif self._holds(room, BOT, "invite") and not self._holds(room, BOT, "invite", since):
                rooms["invite"][room] = {"invite_state": {"events": list(self._state_at(room).values())}}
            elif self._holds(room, BOT, "leave"):
                rooms["leave"][room] = {}
        counts = {"signed_curve25519": len(self.keys["one_time_keys"])}
        return {"next_batch": str(len(self.events)), "rooms": rooms, "device_one_time_keys_count": counts}

    async def _messages(self, request, room):
        query = request.query
        assert query["dir"] == "b"
        page = self._between(room, int(query.get("to", 0)), int(query["from"]))[::-1][:30]
        return {"chunk": [self.events[index] for index in page]} | ({"end": str(page[-1])} if page else {})

    async def _create(self, request):
        body, room = await request.json(), f"!room{len(self.events)}:example.org"
        self.member(room, BOT, "join")
        for event in body["initial_state"]:
            self.add(room, BOT, event["type"], event["content"], state_key=event["state_key"])
        for user in body["invite"]:
            self.add(room, BOT, MEMBER, {"membership": "invite"}, state_key=user)
        return {"room_id": room}

    async def _join(self, _, room):
        if not (self._holds(room, BOT, "invite") or self._holds(room, BOT)):
            raise Refusal(403, "M_FORBIDDEN", "You are not invited to this room.")
        self.member(room, BOT, "join")
        return {"room_id": room}

    async def _state(self, _, room):
        return list(self._state_at(room).values())

    async def _state_event(self, _, room, kind, key):
        if not (event := self._state_at(room).get((kind, key))):
            raise Refusal(404, "M_NOT_FOUND", "Event not found.")
        return event["content"]

    async def _event(self, _, room, event):
        return self._find(room, event)

    async def _send(self, request, room, kind, transaction):
        assert len(await request.read()) <= 65_000, "the event is too large"
        if (room, transaction) not in self._transactions:
            content = await request.json()
            if room in map(self._dms.get, self.closed_dms):
                raise Refusal(403, "M_FORBIDDEN", "You don't have permission to post that to the room.")
            if target := content.get("m.relates_to", {}).get("event_id"):
                try:
                    assert "rel_type" not in self._find(room, target)["content"].get("m.relates_to", {}) or (
                        content["m.relates_to"]["rel_type"] != "m.thread"
                    ), "a thread can't begin at an event with a relation"
                except Refusal:
                    raise Refusal(400, "M_UNKNOWN", "Can't send relation to unknown event") from None
            sent = self._transactions[room, transaction] = self.add(room, BOT, kind, content)
            if kind == "m.room.message":
                self._show(room, sent, content, opens_thread=transaction.startswith("thread-"))
        return {"event_id": self._transactions[room, transaction].partition("/")[2]}

    def _show(self, room, sent, content, *, opens_thread):
        relation, pinged = content.get("m.relates_to", {}), content["m.mentions"].get("user_ids", ())
        assert content["msgtype"] and isinstance(content["body"], str)
        target = f"{room}/{relation.get('event_id')}"
        if relation.get("rel_type") == "m.replace":
            (seen,) = (each for each in self.seen if each.id == target)
            seen.earlier_texts.append(seen.text)
            seen.text = content["m.new_content"]["body"]
            return
        members = (user for kind, user in self._state_at(room) if kind == MEMBER and user != BOT)
        others = [user for user in members if not self._holds(room, user, "leave")]
        named = ("m.room.name", "") in self._state_at(room) and room not in self._dms.values()
        chat, private = (others[0], True) if len(others) == 1 and not named else (room, False)
        seen = Seen(
            sent, Place("matrix", chat, target if "rel_type" in relation else "", private), content["body"]
        )
        seen.pings = {int(re.search(r"\d+", user)[0]) for user in pinged}
        if "m.in_reply_to" in relation and not relation.get("is_falling_back"):
            seen.reply_to = f"{room}/{relation['m.in_reply_to']['event_id']}"
        if "url" in content:
            seen.file = (content["filename"], self.media[content["url"].rpartition("/")[2]])
        self.seen.append(seen)
        if opens_thread:
            self.threads.append(Place("matrix", chat, sent, private))

    async def _redact(self, _, room, event, transaction):
        await self.delete_message(None, f"{room}/{event}")
        return {"event_id": "$redaction"}

    async def _typing(self, request, room, user):
        assert user == BOT
        self.typing[room] = (await request.json())["typing"]
        return {}

    async def _upload(self, request):
        return {"content_uri": self.stored(await request.read())}

    async def _download(self, _, media):
        return self.media[media]
