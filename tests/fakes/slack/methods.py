"""The Web API's methods. An argument that a method doesn't take is a violation."""

import json
import re
import time

from aiohttp import web

from tests.fakes.platform import PEOPLE, Seen
from tests.fakes.slack import rules
from tests.fakes.slack.rules import Refusal, need
from tests.fakes.slack.server import SlackServer
from tests.fakes.slack.world import BOT, BOT_ID, place_at

_NAMES = {f"U{number}": name.title() for name, number in PEOPLE.items()} | {BOT: "Sidegate"}


class SlackMethods(SlackServer):
    def __init__(self):
        super().__init__()
        self.locale = "en-US"
        self.triggers = {}
        """When each unused one was given."""
        self.modals = {}
        self.statuses = {}
        """The keys are the threads that show one."""
        self.redirect_files = ""
        """A download is sent on to this origin, as on Enterprise Grid."""
        self.crowd = range(105, 400)
        """These further people are in every channel."""
        self.deactivated = set()
        self.slow_shares = 0
        """`files.info` is asked this many times before it knows a new file's message."""

    def api_auth_test(self):
        team = {"team": "Example", "url": "https://example.slack.com/"}
        return team | {"user": "sidegate", "user_id": BOT, "bot_id": BOT_ID}

    def api_users_info(self, user, include_locale=""):
        name = _NAMES.get(user, f"Person {user[1:]}")
        about = {"id": user, "name": name.lower(), "real_name": name, "profile": {"display_name": ""}}
        about["deleted"] = user in self.deactivated
        return {"user": about | ({"locale": self.locale} if include_locale == "true" else {})}

    def api_conversations_info(self, channel):
        return {"channel": {"id": channel, "name": f"room-{channel[1:]}"}}

    def api_conversations_members(self, channel, limit, cursor="0"):
        if not channel.startswith("C"):
            self._joined(channel)
        people = [*self.crowd, *PEOPLE.values()]
        page = _page([f"U{each}" for each in people if (each, channel) not in self.absent], limit, cursor)
        return {"members": page["messages"], "response_metadata": page.get("response_metadata", {})}

    def api_conversations_open(self, users):
        need(users.startswith("U"), f"the user {users}", "user_not_found")
        return {"channel": {"id": f"D{users[1:]}"}}

    def api_conversations_history(self, channel, limit, cursor="0"):
        listed = [
            each
            for each in reversed(self._joined(channel).values())
            if each.get("thread_ts", each["ts"]) == each["ts"] or each.get("subtype") == "thread_broadcast"
        ]
        return _page(listed, limit, cursor)

    def api_conversations_replies(self, channel, ts, limit, cursor="0", oldest=""):
        if ts not in (messages := self._joined(channel)):
            raise Refusal("thread_not_found")
        replies = [each for at, each in messages.items() if each.get("thread_ts") == ts != at > oldest]
        return _page([messages[ts], *replies], limit, cursor)

    def api_chat_postMessage(
        self, channel, text, blocks, parse, thread_ts="", reply_broadcast="", unfurl_links="", unfurl_media=""
    ):
        self._writable(channel)
        need(len(text) <= 40_000, "long text", "msg_too_long")
        if (unfurl_links, unfurl_media) != ("false", "false"):
            self.violations.append("chat.postMessage: Slack would fetch the message's links")
        self.statuses.pop(place_at(channel, thread_ts), None)
        broadcast = reply_broadcast == "true"
        message = self.add_bots(channel, thread_ts, text, json.loads(blocks), broadcast=broadcast)
        return {"channel": channel, "ts": message["ts"], "message": message}

    def api_assistant_threads_setStatus(self, channel_id, thread_ts, status):
        need(thread_ts, "a status outside a thread", "invalid_thread_ts")
        self._writable(channel_id)
        self.statuses.pop(place := place_at(channel_id, thread_ts), None)
        self.statuses |= {place: status} if status else {}

    def api_chat_postEphemeral(self, channel, user, text, blocks, parse, thread_ts=""):
        self._writable(channel)
        self._preview(text, blocks)
        kept = rules.stored(json.loads(blocks))
        seen = Seen(f"ephemeral:{self.moment()}", place_at(channel, thread_ts), "", only_for=int(user[1:]))
        self.seen.append(seen)
        self.toasts.append((seen.only_for, rules.shown(kept)))
        self.draw(seen, kept, text)
        return {"message_ts": seen.id.removeprefix("ephemeral:")}

    def api_chat_update(self, channel, ts, text, blocks, parse):
        self._preview(text, blocks)
        message, blocks = self._own(channel, ts), json.loads(blocks)
        need(len(text) <= 4000, "long text", "msg_too_long")
        message |= {"text": text, "blocks": rules.stored(blocks)}
        self.seen_as(ts).pings |= rules.pings(text, blocks)
        self.draw(self.seen_as(ts), message["blocks"], text)

    def _preview(self, text, blocks):
        """Notes the addresses that Slack may fetch, since these methods have no switch for that."""
        live = [text, *(each["text"] for each in json.loads(blocks) if each["type"] == "markdown")]
        self.previewed = (
            *self.previewed,
            *re.findall(r'"url": ?"([^"]+)', blocks),
            *re.findall(r"https?://\S+", " ".join(live)),
        )

    previewed = ()

    def api_chat_delete(self, channel, ts):
        self._own(channel, ts)
        self.remove(channel, ts)

    def api_views_open(self, trigger_id, view):
        if time.monotonic() - self.triggers.pop(trigger_id, -60) > 3:
            raise Refusal("expired_trigger_id")
        rules.check_modal(view := json.loads(view))
        self.modals[trigger_id] = view
        self.changed()

    def api_files_getUploadURLExternal(self, filename, length):
        need(int(length) > 0, "an empty file", "missing_argument")
        file_id = self.add_file(filename, b"")["id"]
        self.files[file_id]["size"] = int(length)
        return {"file_id": file_id, "upload_url": f"{self.url}/upload/{file_id}"}

    def api_files_completeUploadExternal(self, files, channel_id, thread_ts="", blocks="[]"):
        self._writable(channel_id)
        need(all(each["type"] != "markdown" for each in json.loads(blocks)), "Markdown", "internal_error")
        self._preview("", blocks)
        (file,) = [self.files[each["id"]] for each in json.loads(files)]
        need(len(file["data"]) == file["size"] and not file["shares"], "a file not whole, or shared twice")
        sent = self.add_bots(channel_id, thread_ts, "", json.loads(blocks), file=(file["name"], file["data"]))
        sent["files"] = [_described(file)]
        file["shares"] = {"private": {channel_id: [{"ts": sent["ts"]}]}}

    def api_files_info(self, file):
        if file not in self.files:
            raise Refusal("file_not_found")
        self.slow_shares -= 1
        return {"file": _described(self.files[file]) | ({"shares": {}} if self.slow_shares >= 0 else {})}

    def api_files_delete(self, file):
        if not (gone := self.files.pop(file, None)):
            raise Refusal("file_deleted")
        for channel, (share,) in gone["shares"]["private"].items():
            self.remove(channel, share["ts"])

    def add_file(self, name, data):
        file_id = f"F{self.moment().replace('.', '')}"
        file = {"id": file_id, "name": name, "size": len(data), "data": data, "shares": {}}
        self.files[file_id] = file | {"url_private_download": f"{self.url}/files/{file_id}"}
        return _described(self.files[file_id])

    async def serve_upload(self, request):
        try:
            self.files[request.match_info["file"]]["data"] = await request.read()
        except ConnectionError:
            return web.Response(status=400)
        return web.Response(text="OK")

    async def serve_download(self, request):
        if request.headers.get("Authorization") != f"Bearer {self.token}":
            raise web.HTTPFound("/sign-in?redir=%2Ffiles")
        if self.redirect_files and not request.query:
            raise web.HTTPFound(f"{self.redirect_files}{request.path}?origin_team=E1")
        return web.Response(body=self.files[request.match_info["file"]]["data"])

    async def serve_response(self, request):
        seen, change = self.seen_as(request.match_info["message"]), await request.json()
        if "Authorization" in request.headers:
            self.violations.append("a token went to a response URL")
        if change.get("delete_original"):
            seen.deleted = True
        elif change["replace_original"]:
            self.draw(seen, rules.stored(change["blocks"]))
        self.changed()
        return web.Response(text="ok")

    def _joined(self, channel):
        if channel in self.not_invited:
            raise Refusal("not_in_channel" if channel.startswith("C") else "channel_not_found")
        return self.channels[channel]

    def _writable(self, channel):
        self._joined(channel)
        if channel.startswith("D") and int(channel[1:]) in self.closed_dms:
            raise Refusal("messages_tab_disabled")

    def _own(self, channel, ts):
        message = self._joined(channel).get(ts)
        if not message or message.get("subtype") == "tombstone":
            raise Refusal("message_not_found")
        need(message["user"] == BOT, "a change of a person's message", "cant_update_message")
        return message


def _described(file):
    return {key: value for key, value in file.items() if key != "data"}


def _page(messages, limit, cursor):
    need(0 < int(limit) <= 999, f"a limit of {limit}", "invalid_limit")
    start, end = int(cursor), int(cursor) + int(limit)
    more = {"has_more": True, "response_metadata": {"next_cursor": str(end)}} if end < len(messages) else {}
    return {"messages": messages[start:end], "has_more": False} | more
