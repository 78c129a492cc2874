"""What people can do in the fake workspace."""

import html
import time
from dataclasses import dataclass

from adapters.slack.adapter import SlackAdapter
from adapters.slack.api import SlackApi
from tests.fakes.slack import rules
from tests.fakes.slack.methods import SlackMethods
from tests.fakes.slack.world import BOT, place_at, user_id


@dataclass(frozen=True)
class SlackInteraction:
    """A slash command or a press, which is lost while the bot is away."""

    trigger: str
    key: str


class FakeSlack(SlackMethods):
    def env(self):
        tokens = {"SIDEGATE_SLACK_BOT_TOKEN": self.token, "SIDEGATE_SLACK_APP_TOKEN": self.app_token}
        return tokens | {"SIDEGATE_SLACK_API_URL": f"{self.url}/api"}

    def api(self, *, token=None, app_token=None, proxy=None):
        return SlackApi(
            token or self.token,
            self.app_token if app_token is None else app_token,
            api_url=f"{self.url}/api",
            proxy=proxy,
        )

    def adapter(self, **options):
        return SlackAdapter(self.api(**options))

    def account(self, person):
        return f"slack:{user_id(person)}"

    def dm(self, person):
        return place_at(f"D{person}")

    def group(self, number=1):
        return place_at(f"C{number}")

    def private_channel(self):
        return place_at("G1")

    def thread(self, place, on):
        return place_at(place.chat, getattr(on, "id", on))

    async def say(self, person, place, text, *, mention=False, reply_to=None, files=(), **fields):
        """A reply goes into the message's thread. Inside a thread, it forwards the message with a comment."""
        thread, replied = place.thread, getattr(reply_to, "id", reply_to)
        if replied and thread:
            fields["attachments"] = [self.share(place, replied)]
        if files:
            fields |= {"subtype": "file_share", "files": [self.add_file(*each) for each in files]}
        text = f"<@{BOT}> " * mention + html.escape(text, quote=False)
        return await self.post(
            place.chat, {"user": user_id(person), "text": text} | fields, thread or replied
        )

    async def post(self, channel, message, thread=""):
        """Takes a message as Slack describes it, with its markup."""
        await self._event(channel, self.add(channel, message, thread))
        return message["ts"]

    def share(self, place, message_id):
        """The attachment with which a message is forwarded."""
        message = self.channels[place.chat][message_id]
        return {
            "is_share": True,
            "is_msg_unfurl": True,
            "from_url": f"https://example.slack.com/archives/{place.chat}/p{message_id.replace('.', '')}",
            "channel_id": place.chat,
            "ts": message_id,
            "author_id": message["user"],
            "author_name": self.api_users_info(message["user"])["user"]["real_name"],
            "text": message["text"],
            "files": message.get("files", []),
            "message_blocks": [{"message": {"blocks": message.get("blocks", [])}}],
        }

    async def edit(self, place, message_id, text=None, **fields):
        """Without a text, this is a change that Slack makes, such as adding a link's preview."""
        before = dict(message := self.channels[place.chat][message_id])
        if text is not None:
            fields |= {"text": html.escape(text, quote=False), "edited": {"ts": self.moment()}}
        message |= fields
        change = {"subtype": "message_changed", "message": message, "previous_message": before}
        await self._event(place.chat, change | {"ts": self.moment()})

    async def delete_message(self, place, message_id):
        before = self.channels[place.chat][message_id]
        self.remove(place.chat, message_id)
        if message_id not in self.channels[place.chat]:
            gone = {"subtype": "message_deleted", "deleted_ts": message_id, "previous_message": before}
            await self._event(place.chat, gone | {"ts": self.moment()})

    async def delete_thread(self, place):
        for ts, message in reversed(list(self.channels[place.chat].items())):
            if place.thread in (ts, message.get("thread_ts")):
                await self.delete_message(place, ts)

    async def command(self, person, place, name, argument=""):
        if place.thread:  # Slack runs no app's slash command there.
            return await self.say(person, place, f"!{name} {argument}".strip())
        trigger, text = self._trigger(), html.escape(f"{name} {argument}".strip(), quote=False)
        where = {"channel_id": place.chat, "user_id": user_id(person), "trigger_id": trigger}
        await self.push("slash_commands", where | {"command": "/sidegate", "text": text})
        return SlackInteraction(trigger, f"command:{trigger}")

    async def press(self, person, message, label, *, forged_id=None):
        assert message.only_for in (None, person), "they can't see it"
        action = next(each for name, each in rules.buttons(self.blocks[message]).items() if label in name)
        container = {"message_ts": message.id.removeprefix("ephemeral:"), "channel_id": message.place.chat}
        payload = {
            "type": "block_actions",
            "user": {"id": user_id(person)},
            "trigger_id": (trigger := self._trigger()),
            "container": container | {"type": "message", "is_ephemeral": bool(message.only_for)},
            "response_url": f"{self.url}/respond/{message.id}",
            "actions": [action | {"value": forged_id or action["value"]}],
        }
        await self.push("interactive", payload)
        return SlackInteraction(trigger, f"press:{trigger}")

    async def fill(self, person, message, label, text):
        """Press a button, and submit the modal that it opens."""
        trigger = (await self.press(person, message, label)).trigger
        view = await self.until(lambda: self.modals.get(trigger))
        (block,) = view["blocks"]
        values = {block["block_id"]: {block["element"]["action_id"]: {"value": text}}}
        submitted = {
            "type": "view_submission",
            "user": {"id": user_id(person)},
            "trigger_id": self._trigger(),
        }
        await self.push("interactive", submitted | {"view": view | {"state": {"values": values}}})

    def _trigger(self):
        self.triggers[trigger := self.moment()] = time.monotonic()
        return trigger

    async def _event(self, channel, event):
        if channel not in self.not_invited:
            event = event | {"type": "message", "channel": channel}
            await self.push("events_api", {"type": "event_callback", "event": event})
