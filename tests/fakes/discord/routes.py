"""The REST routes that take the bot's token."""

from tests.fakes.discord import rules
from tests.fakes.discord.rules import Refusal, demand
from tests.fakes.discord.server import Server
from tests.fakes.discord.world import (
    APPLICATION,
    BOT,
    DM,
    GUILD,
    NEWS,
    NEWS_THREAD,
    PRIVATE_THREAD,
    TEXT,
    THREAD,
    bits,
    user,
)
from tests.fakes.platform import PEOPLE

_NONCE_SECONDS = 180


class Routes(Server):
    def __init__(self):
        super().__init__()
        self.commands: dict[str, dict] = {}
        """Those published, by name."""
        self.invited = True
        self.interactions_endpoint_url = None
        self._nonces = {}

    def dm(self, person):
        return self.ensure(str(7_000_000 + person), DM, owner=person).place

    def api_me(self, call):
        return user(BOT)

    def api_application(self, call):
        return {
            "id": APPLICATION,
            "name": "Sidegate",
            "description": "",
            "icon": None,
            "bot_public": False,
            "bot_require_code_grant": False,
            "owner": user(101),
            "verify_key": "00",
            "flags": self.content_intent << 19,
            "interactions_endpoint_url": self.interactions_endpoint_url,
        }

    def api_guilds(self, call):
        return [{"id": GUILD, "name": "Test Server", "permissions": bits(self.granted)}] * self.invited

    def api_gateway(self, call):
        limit = {"total": 1000, "remaining": 1000, "reset_after": 0, "max_concurrency": 1}
        return {"url": self.gateway_url, "shards": self.shards, "session_start_limit": limit}

    def api_sync_commands(self, call, application):
        demand(application == APPLICATION, "another application's id")
        rules.check_commands(call.params)
        self.commands = {command["name"]: command for command in call.params}
        return call.params

    def api_open_dm(self, call):
        return self.channel_payload(self.channel(self.dm(int(call.params["recipient_id"]))))

    def api_user(self, call, person):
        if int(person) not in (BOT, *PEOPLE.values()):
            raise Refusal(404, 10013, "Unknown User")
        return user(int(person))

    def api_member(self, call, guild, person):
        demand(guild == GUILD and person.isdecimal(), "a wrong server or person")
        if int(person) in self.departed:
            raise Refusal(404, 10007, "Unknown Member")
        return self.member(int(person))

    def api_thread_member(self, call, channel, person):
        demand((thread := self._reach(channel)).parent, "only a thread has members")
        if int(person) not in {thread.owner, *thread.members}:
            raise Refusal(404, 10007, "Unknown Member")
        return {"id": channel, "user_id": person, "flags": 0}

    def api_active_threads(self, call, guild):
        return {"threads": self.active_threads()[::-1], "members": []}

    def api_get_channel(self, call, channel):
        return self.channel_payload(self._reach(channel))

    def api_edit_channel(self, call, channel):
        thread, archived = self._reach(channel), call.params["archived"]
        demand(thread.parent, "only a thread can be archived")
        if thread.archived and archived:
            raise Refusal(400, 50083, "Thread is archived")
        if thread.locked or (archived and thread.owner != BOT):  # these take Manage Threads
            raise Refusal(403, 50013, "Missing Permissions")
        self.set_archived(thread, archived)
        if archived:
            self.closed_threads.append(thread.place)
        return self.channel_payload(thread)

    def api_typing(self, call, channel):
        self._writable(channel)

    def api_create_thread(self, call, channel, message=None):
        chat = self._reach(channel, "create_public_threads")
        if chat.kind not in (TEXT, NEWS):
            raise rules.Malformed("cannot execute action on this channel type", 50024)
        rules.sized(call.params["name"], "name", 100)
        demand(call.params.get("auto_archive_duration", 60) in (60, 1440, 4320, 10080), "a wrong duration")
        public = NEWS_THREAD if chat.kind == NEWS else THREAD
        if message:
            self._message(chat, message)
            if message in self.channels:
                raise Refusal(400, 160004, "A thread has already been created for this message")
        elif call.params.get("type", PRIVATE_THREAD) != public:
            raise Refusal(403, 50013, "Missing Permissions")
        thread = self.ensure(message or self.new_id(), public, call.params["name"], chat, BOT)
        if not message:
            self.post(chat, self.new_message(chat, BOT, thread.name, message_id=thread.id, type=18))
        self.threads.append(thread.place)
        return self.channel_payload(thread)

    def api_history(self, call, channel):
        chat, query = self._reach(channel), {name: int(value) for name, value in call.params.items()}
        limit = query.pop("limit", 50)
        demand(1 <= limit <= 100 and len(query) <= 1, "a limit of 1 to 100, and at most one bound")
        if not self.allows(chat, "read_message_history"):
            return []
        ids = [
            each for each in chat.messages if query.get("after", 0) < int(each) < query.get("before", 2**64)
        ]
        page = ids[:limit] if "after" in query else ids[-limit:]
        return [self.message_payload(chat.messages[each], content=self.content_intent) for each in page[::-1]]

    def api_get_message(self, call, channel, message):
        found = self._message(self._reach(channel, "read_message_history"), message)
        return self.message_payload(found, content=self.content_intent)

    def api_send(self, call, channel):
        chat, body = self._writable(channel, *["attach_files"] * bool(call.file)), call.params
        if chat.kind == DM and chat.owner in self.closed_dms:
            raise Refusal(403, 50007, "Cannot send messages to this user")
        sent_at, shown = self._nonces.get(body.get("nonce"), (0, None))
        if not (shown and body.get("enforce_nonce") and self.now() - sent_at < _NONCE_SECONDS):
            shown = self.show(
                chat, body, call.file, reply_to=self._replied(chat, body.get("message_reference"))
            )
            if "nonce" in body:
                self._nonces[body["nonce"]] = self.now(), shown
        return shown.payload

    def api_edit(self, call, channel, message):
        chat = self._reach(channel)
        shown = self._own(chat, message)
        if chat.archived:
            raise Refusal(400, 50083, "Thread is archived")
        self.amend(shown, call.params)
        return shown.payload

    def api_delete(self, call, channel, message):
        chat = self._reach(channel)
        self._own(chat, message).deleted = True
        del chat.messages[message]

    def _reach(self, channel_id, *permissions):
        channel = self.channel(channel_id)
        self.need(channel, *permissions)
        return channel

    def _writable(self, channel_id, *permissions):
        channel = self.channel(channel_id)
        self.need(channel, "send_messages_in_threads" if channel.parent else "send_messages", *permissions)
        if channel.locked:
            raise Refusal(403, 160005, "Thread is locked")
        return channel

    def _message(self, channel, message_id):
        demand(message_id.isdecimal(), f"{message_id} is not a snowflake")
        if message_id not in channel.messages:
            raise Refusal(404, 10008, "Unknown Message")
        return channel.messages[message_id]

    def _own(self, channel, message_id):
        self._message(channel, message_id)
        if message_id not in self.shown_by_id:
            raise Refusal(403, 50005, "Cannot edit a message authored by another user")
        return self.shown_by_id[message_id]

    def _replied(self, channel, reference):
        if not reference:
            return None
        if not self.allows(channel, "read_message_history"):
            raise Refusal(403, 160002, "Cannot reply without permission to read message history")
        if reference["message_id"] in channel.messages:
            return reference["message_id"]
        demand(reference.get("fail_if_not_exists") is False, "message_reference: unknown message")
        return None
