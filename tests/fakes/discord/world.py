"""One server, its channels and messages, and the payloads that describe them."""

import re
import time
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime
from urllib.parse import quote

from adapters.contract import Place
from tests.fakes.discord import rules
from tests.fakes.discord.rules import Refusal
from tests.fakes.platform import PEOPLE, FakePlatform, Seen

TOKEN = "OTAw.GfAkE1.sidegate-fake-discord-token"
BOT, BOT_ROLE, GUILD, APPLICATION = 900, 901, "500", "910"
TEXT, DM, NEWS, NEWS_THREAD, THREAD, PRIVATE_THREAD, FORUM = 0, 1, 5, 10, 11, 12, 15
_NAMES = {number: name.title() for name, number in PEOPLE.items()} | {BOT: "Sidegate"}
_SOME_TIME = "2026-01-01T00:00:00+00:00"


@dataclass(eq=False)
class Shown(Seen):
    content: str = ""
    """As it was sent, with its markup."""
    quiet: bool = False
    payload: dict = field(default_factory=dict, repr=False)


@dataclass(eq=False)
class Channel:
    id: str
    kind: int
    name: str = ""
    parent: "Channel | None" = None
    owner: int = 0
    """Who made the thread, or whose DM it is."""
    archived: bool = False
    locked: bool = False
    denied: set[str] = field(default_factory=set)
    members: set[int] = field(default_factory=set)
    """Those who were added to the thread."""
    overwrites: list[dict] = field(default_factory=list)
    messages: dict[str, dict] = field(default_factory=dict)

    @property
    def place(self):
        if self.parent:
            return Place("discord", self.parent.id, self.id, secluded=self.kind == PRIVATE_THREAD)
        return Place("discord", self.id, private=self.kind == DM)


class World(FakePlatform):
    name = "discord"

    def __init__(self):
        self.sessions = {}
        super().__init__()
        self.token = TOKEN
        self.url = ""
        self.content_intent = True
        """The switch in the developer portal."""
        self.granted = set(rules.PERMISSIONS)
        """What the bot's role holds in the server. Set it before connecting; later, use `deny`."""
        self.roles: dict[int, list[int]] = defaultdict(list)
        self.departed: set[int] = set()
        """Those who have left the server."""
        self.role_names: dict[int, str] = {}
        """Set it before connecting."""
        self.nicknames: dict[int, str] = {}
        self.locales: dict[int, str] = {}
        self.channels: dict[str, Channel] = {}
        self.shown_by_id: dict[str, Shown] = {}
        self.files: dict[str, bytes] = {}
        self.url_epoch = 0
        """Raise it, and every attachment URL given out so far has expired."""
        self._last_id = 0

    def leave(self, person, place):
        self.departed.add(person)

    def join(self, person, place):
        self.departed.discard(person)

    def new_id(self):
        self._last_id = max(self._last_id + 1, int(time.time() * 1000 - 1420070400000) << 22)
        return str(self._last_id)

    def channel(self, place_or_id):
        key = place_or_id if isinstance(place_or_id, str) else place_or_id.thread or place_or_id.chat
        if key not in self.channels:
            raise Refusal(404, 10003, "Unknown Channel")
        return self.channels[key]

    def ensure(self, channel_id, kind, name="", parent=None, owner=0):
        if channel_id not in self.channels:
            channel = self.channels[channel_id] = Channel(channel_id, kind, name, parent, owner)
            if kind != DM:
                self.publish("THREAD_CREATE" if parent else "CHANNEL_CREATE", self.channel_payload(channel))
        return self.channels[channel_id]

    def allows(self, channel, permission):
        return channel.kind == DM or permission in self.granted - (channel.parent or channel).denied

    def need(self, channel, *permissions):
        if not self.allows(channel, "view_channel"):
            raise Refusal(403, 50001, "Missing Access")
        if not all(self.allows(channel, permission) for permission in permissions):
            raise Refusal(403, 50013, "Missing Permissions")

    def set_archived(self, channel, archived):
        if channel.archived != archived:
            channel.archived = archived
            self.publish("THREAD_UPDATE", self.channel_payload(channel))

    def new_message(self, channel, author, content, /, *, reply_to=None, message_id=None, **fields):
        message = {
            "id": message_id or self.new_id(),
            "channel_id": channel.id,
            "type": 19 if reply_to else 0,
            "author": user(author),
            "content": content,
            "attachments": [],
            "components": [],
            "embeds": [],
            "edited_timestamp": None,
            "flags": 0,
            **mentions_in(content),
        }
        if reply_to:
            message["message_reference"] = {"message_id": reply_to, "channel_id": channel.id}
        return message | fields

    def post(self, channel, message):
        self.set_archived(channel, False)
        channel.messages[message["id"]] = message
        if self.allows(channel, "view_channel"):
            self.publish("MESSAGE_CREATE", message)

    def update(self, message, **fields):
        message.update(fields)
        if self.allows(self.channels[message["channel_id"]], "view_channel"):
            self.publish("MESSAGE_UPDATE", message)

    def message_payload(self, message, *, content, live=False):
        """`content`: the reader has the Message Content intent. Only live events name the server."""
        channel = self.channels[message["channel_id"]]
        concerned = [message["author"], *message["mentions"]]
        readable = content or channel.kind == DM or str(BOT) in [each["id"] for each in concerned]
        payload = self._contents(message, readable)
        if snapshots := message.get("message_snapshots"):
            payload["message_snapshots"] = [
                {key: self._contents(copy, readable) for key, copy in each.items()} for each in snapshots
            ]
        if message["type"] == 19:
            earlier = channel.messages.get(message["message_reference"]["message_id"])
            payload["referenced_message"] = earlier and self.message_payload(
                earlier | {"type": 0}, content=content
            )
        if live and channel.kind != DM:
            payload |= {"guild_id": GUILD, "member": self._partial_member(message["author"])}
            payload["mentions"] = [
                each | {"member": self._partial_member(each)} for each in message["mentions"]
            ]
        return payload

    def _contents(self, message, readable):
        if readable:
            return message | {"attachments": list(map(self._signed, message["attachments"]))}
        blank = {"content": "", "attachments": [], "embeds": [], "components": []}
        return {key: value for key, value in message.items() if key != "poll"} | blank

    def _signed(self, file):
        return file | {"url": self.file_url(file["id"], file["filename"])}

    def file_url(self, file_id, name):
        return f"{self.url}/attachments/{file_id}/{quote(name, safe='')}?ex={self.url_epoch}"

    def _partial_member(self, user):
        return {key: value for key, value in self.member(int(user["id"])).items() if key != "user"}

    def member(self, person):
        roles = [BOT_ROLE] if person == BOT else self.roles[person]
        member = {"user": user(person), "roles": list(map(str, roles)), "flags": 0, "joined_at": _SOME_TIME}
        return member | {"nick": self.nicknames.get(person)}

    def channel_payload(self, channel):
        if channel.kind == DM:
            return {"id": channel.id, "type": DM, "recipients": [user(channel.owner)]}
        payload = {"id": channel.id, "type": channel.kind, "guild_id": GUILD, "name": channel.name}
        if not channel.parent:
            overwrite = {"id": str(BOT), "type": 1, "allow": "0", "deny": bits(channel.denied)}
            return payload | {
                "position": 0,
                "parent_id": "499",
                "permission_overwrites": [overwrite, *channel.overwrites],
            }
        return payload | {
            "parent_id": channel.parent.id,
            "owner_id": str(channel.owner),
            "message_count": len(channel.messages),
            "member_count": 1,
            "thread_metadata": {
                "archived": channel.archived,
                "locked": channel.locked,
                "auto_archive_duration": 1440,
                "archive_timestamp": _SOME_TIME,
            },
        }

    def active_threads(self):
        return [
            self.channel_payload(each) for each in self.channels.values() if each.parent and not each.archived
        ]

    def guild_payload(self):
        own = {
            "id": str(BOT_ROLE),
            "name": "Sidegate",
            "permissions": bits(self.granted),
            "tags": {"bot_id": BOT},
        }
        others = [
            {"id": str(role), "name": name, "permissions": "0"} for role, name in self.role_names.items()
        ]
        return {
            "id": GUILD,
            "name": "Test Server",
            "owner_id": str(PEOPLE["owner"]),
            "unavailable": False,
            "roles": [
                {"id": GUILD, "name": "@everyone", "permissions": bits(self.granted & {"view_channel"})},
                own,
                *others,
            ],
            "members": [self.member(BOT)],
            "channels": [
                self.channel_payload(each)
                for each in self.channels.values()
                if each.kind != DM and not each.parent
            ],
            "threads": self.active_threads(),
        }

    def show(self, channel, body, file, *, only_for=None, reply_to=None, message_id=None):
        """Put a message of the bot's on the screen."""
        rules.check_message(body, file)
        if file and len(file[1]) > 20 * 2**20:
            raise Refusal(413, 40005, "Request entity too large")
        flags = body.get("flags", 0) | (rules.EPHEMERAL if only_for else 0)
        message = self.new_message(channel, BOT, "", reply_to=reply_to, message_id=message_id, flags=flags)
        shown = Shown(message["id"], channel.place, "", reply_to=reply_to, only_for=only_for, file=file)
        shown.payload, shown.quiet = message, bool(flags & 1 << 12)
        self._fill(shown, body, reply_to and int(channel.messages[reply_to]["author"]["id"]))
        self.seen.append(shown)
        self.shown_by_id[shown.id] = shown
        if not only_for:
            self.post(channel, message)
        return shown

    def amend(self, shown, body):
        body = {"content": shown.content, "components": shown.payload["components"]} | body
        rules.check_message(body, shown.file)
        shown.earlier_texts.append(shown.text)
        self._fill(shown, body, None)
        if not shown.only_for:
            self.update(shown.payload, edited_timestamp=datetime.now(UTC).isoformat())

    def _fill(self, shown, body, replied_to):
        if "flags" in body:  # Of all flags, an edit changes only the one that suppresses embeds.
            shown.payload["flags"] = shown.payload["flags"] & ~4 | body["flags"] & 4
        shown.content = body.get("content", "")
        if "://" in shown.content and not shown.payload["flags"] & 4:
            self.violations.append("Discord would fetch the message's links")
        shown.text = rules.displayed(shown.content)
        shown.pings |= rules.pings(body, replied_to)
        controls = rules.controls(body)
        shown.buttons = {each["label"]: each["custom_id"] for each in controls if each["type"] == 2}
        shown.options = [option["label"] for each in controls for option in each.get("options", [])]
        shown.payload.update(content=shown.content, components=body.get("components", []))


def user(number):
    name = _NAMES.get(number, f"Person{number}")
    payload = {"id": str(number), "username": name.lower(), "global_name": name, "discriminator": "0"}
    return payload | {"avatar": None, "bot": number == BOT}


def mentions_in(content):
    return {
        "mentions": [user(int(each)) for each in re.findall(r"<@!?(\d+)>", content)],
        "mention_roles": re.findall(r"<@&(\d+)>", content),
    }


def bits(permissions):
    return str(sum(rules.PERMISSIONS[name] for name in permissions))
