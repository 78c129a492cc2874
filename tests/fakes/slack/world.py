"""A workspace's channels, messages and files."""

import time
from collections import defaultdict

from adapters.contract import Place
from tests.fakes.platform import FakePlatform, Seen
from tests.fakes.slack import rules

BOT, BOT_ID = "U900", "B900"


def user_id(person):
    return f"U{person}"


def place_at(channel, thread=""):
    return Place("slack", channel, thread, private=channel.startswith("D"))


class SlackWorld(FakePlatform):
    name = "slack"

    def __init__(self):
        super().__init__()
        self.channels = defaultdict(dict)
        """Each channel's messages by `ts`, oldest first."""
        self.not_invited = set()
        self.files = {}
        self.blocks = {}
        """The blocks of each `Seen`."""
        self._last_moment = 0

    def moment(self):
        self._last_moment = max(self._last_moment + 1, time.time_ns() // 1000)
        return f"{self._last_moment // 10**6}.{self._last_moment % 10**6:06}"

    def add(self, channel, message, thread=""):
        """A reply to a reply joins its thread, and one to a deleted message lands in the channel."""
        messages = self.channels[channel]
        message |= {"type": "message", "ts": self.moment()}
        if root := messages.get(thread):
            root = messages[root.get("thread_ts", thread)]
            root |= {"thread_ts": root["ts"], "latest_reply": message["ts"]}
            message |= {"thread_ts": root["ts"], "parent_user_id": root.get("author", root.get("user"))}
        messages[message["ts"]] = message
        return message

    def add_bots(self, channel, thread, text, blocks, *, broadcast=False, file=None):
        kept, pinged = rules.stored(blocks), rules.pings(text, blocks)
        opens = thread in self.channels[channel] and "thread_ts" not in self.channels[channel][thread]
        message = self.add(channel, {"user": BOT, "bot_id": BOT_ID, "text": text, "blocks": kept}, thread)
        thread = message.get("thread_ts", "")
        if broadcast:
            message["subtype"] = "thread_broadcast"
        place = place_at(channel, "" if broadcast else thread)
        if any(each.get("block_id") == "thread-title" for each in kept):
            self.threads.append(place_at(channel, message["ts"]))
        elif opens and place.thread and place not in self.threads:
            self.threads.append(place)
        seen = Seen(message["ts"], place, "", reply_to=thread if broadcast else None, pings=pinged, file=file)
        self.seen.append(seen)
        self.draw(seen, kept, text)
        return message

    def draw(self, seen, blocks, text=""):
        if seen in self.blocks:
            seen.earlier_texts.append(seen.text)
        self.blocks[seen] = blocks
        seen.text = rules.shown(blocks) if blocks else text
        seen.buttons = {label: action["value"] for label, action in rules.buttons(blocks).items()}
        self.changed()

    def seen_as(self, ts):
        return next((each for each in reversed(self.seen) if each.id == ts), None)

    def remove(self, channel, ts):
        """A message with replies leaves a tombstone."""
        messages = self.channels[channel]
        if any(each.get("thread_ts") == ts != each["ts"] for each in messages.values()):
            kept = {key: messages[ts][key] for key in ("type", "ts", "thread_ts", "latest_reply")}
            gone = {"subtype": "tombstone", "user": "USLACKBOT", "text": "This message was deleted."}
            messages[ts] = kept | gone | {"author": messages[ts]["user"]}
        else:
            del messages[ts]
        if seen := self.seen_as(ts):
            seen.deleted = True
        self.changed()
