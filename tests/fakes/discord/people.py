"""What people, and a server's admins, do on the fake."""

import mimetypes
from datetime import UTC, datetime, timedelta

from tests.fakes.discord import rules
from tests.fakes.discord.interactions import COMMAND, COMPONENT, MODAL, Interactions
from tests.fakes.discord.world import BOT, FORUM, GUILD, NEWS, PRIVATE_THREAD, TEXT, THREAD, mentions_in, user

_COPIED = (
    "type",
    "content",
    "embeds",
    "attachments",
    "edited_timestamp",
    "flags",
    "mentions",
    "mention_roles",
    "sticker_items",
    "components",
)
"""A forward copies only these fields of its original."""
_ANOTHER_BOT = {
    "id": "800",
    "username": "Newsbot",
    "global_name": None,
    "discriminator": "0",
    "avatar": None,
    "bot": True,
}


class FakeDiscord(Interactions):
    """A toast is an ephemeral message here, so it is in `seen`, with `only_for`, as well as in `toasts`."""

    def env(self):
        return {
            "SIDEGATE_DISCORD_TOKEN": self.token,
            "SIDEGATE_DISCORD_API_URL": self.api_url,
            "SIDEGATE_DISCORD_GATEWAY_URL": self.gateway_url,
        }

    def adapter(self, **options):
        from adapters.discord.adapter import DiscordAdapter

        pointed = {"token": self.token, "api_url": self.api_url, "gateway_url": self.gateway_url}
        return DiscordAdapter(**pointed | options)

    def group(self, number=1):
        return self.ensure(str(1_000_000 + number), TEXT, f"channel-{number}").place

    def announcements(self):
        return self.ensure("600", NEWS, "announcements").place

    async def say(self, person, place, text, *, mention=False, reply_to=None, files=(), **fields):
        """`fields` go into the message's payload as they are."""
        channel = self.channel(place)
        reply_to = getattr(reply_to, "id", reply_to)
        message = self.new_message(
            channel, person, f"<@{BOT}> " * mention + text, reply_to=reply_to, **fields
        )
        message["attachments"] = [self._attachment(*file) for file in files]
        if reply_to in self.shown_by_id:
            message["mentions"].append(user(BOT))
        self.post(channel, message)
        return message["id"]

    async def forward(self, person, place, source, message):
        """Forward a message, or the message with that id, from the place `source`."""
        channel = self.channel(source)
        original = channel.messages[getattr(message, "id", message)]
        assert "poll" not in original and "activity" not in original, "Discord forwards neither of these"
        copy = {"message": {field: original[field] for field in _COPIED if field in original}}
        reference = {"type": 1, "message_id": original["id"], "channel_id": channel.id}
        return await self.say(
            person,
            place,
            "",
            flags=1 << 14,
            message_snapshots=original.get("message_snapshots", [copy]),
            message_reference=reference | ({} if channel.place.private else {"guild_id": GUILD}),
        )

    async def edit(self, person, place, message_id, text, *, mention=False, seconds_ago=0):
        message, text = self.channel(place).messages[message_id], f"<@{BOT}> " * mention + text
        assert message["author"]["id"] == str(person), "people edit only their own messages"
        at = datetime.now(UTC) - timedelta(seconds=seconds_ago)
        if last := message["edited_timestamp"]:  # Nobody edits twice within a millisecond.
            at = max(at, datetime.fromisoformat(last) + timedelta(milliseconds=1))
        self.update(message, content=text, edited_timestamp=at.isoformat(), **mentions_in(text))

    async def unfurl(self, place, message_id, **embed):
        """Discord adds a link's preview later, and then gives the last edit's time in whole milliseconds."""
        message = self.channel(place).messages[message_id]
        at = message["edited_timestamp"]
        at = at and datetime.fromisoformat(at).isoformat(timespec="milliseconds")
        self.update(message, embeds=[embed], edited_timestamp=at)

    async def pin(self, place, message_id):
        self.update(self.channel(place).messages[message_id], pinned=True)

    async def another_bot_says(self, place, text="", **fields):
        """Only bots can write `embeds` and `components`."""
        return await self.say(int(_ANOTHER_BOT["id"]), place, text, author=_ANOTHER_BOT, **fields)

    async def send_sticker(self, person, place, name, text=""):
        sticker = {"id": self.new_id(), "name": name, "format_type": 1}
        return await self.say(person, place, text, sticker_items=[sticker])

    async def send_poll(self, person, place, question, *answers):
        numbered = [{"answer_id": n, "poll_media": {"text": text}} for n, text in enumerate(answers, 1)]
        poll = {"question": {"text": question}, "answers": numbered, "allow_multiselect": False}
        return await self.say(person, place, "", poll=poll | {"layout_type": 1, "expiry": None})

    async def paste(self, person, place, text, **options):
        """A client sends text as a file when it is too long for a message."""
        return await self.say(person, place, "", files=[("message.txt", text.encode())], **options)

    def media(self, name, content):
        """Returns a picture for an embed or a component: another site's address, and Discord's copy."""
        copy = self.file_url(self._attachment(name, content)["id"], name)
        return {"url": f"https://elsewhere.invalid/{name}", "proxy_url": copy}

    async def command(self, person, place, name, argument=""):
        """Returns the `Interaction`."""
        assert name in self.commands, f"/{name} has not been published"
        data = {"id": "1", "type": 1, "name": name}
        options = self.commands[name]["options"]
        if argument:
            assert options, f"/{name} takes no argument"
            choices = [choice["value"] for choice in options[0].get("choices", [])]
            assert not choices or argument in choices, f"/{name} takes only {choices}"
            data["options"] = [{"name": options[0]["name"], "type": 3, "value": argument}]
        else:
            assert not options or not options[0]["required"], f"/{name} can't be sent without its argument"
        return self.interact(COMMAND, person, place, data)

    async def press(self, person, message, label, *, forged_id=None):
        custom_id = forged_id or next((key for text, key in message.buttons.items() if label in text), None)
        assert custom_id, f"no button of {list(message.buttons)} holds {label!r}"
        return self._use(person, message, {"component_type": 2, "custom_id": custom_id})

    async def choose(self, person, message, *labels):
        """Pick, in the message's menu, the first option that holds each label."""
        (menu,) = [each for each in rules.controls(message.payload) if each["type"] == 3]
        assert menu["min_values"] <= len(labels) <= menu["max_values"]
        values = [
            next(each["value"] for each in menu["options"] if label in each["label"]) for label in labels
        ]
        return self._use(
            person, message, {"component_type": 3, "custom_id": menu["custom_id"], "values": values}
        )

    async def fill(self, person, message, label, text):
        """Press a button, wait for its modal, and submit `text`."""
        return await self.submit(await self.press(person, message, label), text)

    async def submit(self, press, text):
        modal = await self.until(lambda: press.modal)
        box = {
            "type": 4,
            "id": 2,
            "custom_id": modal["components"][0]["component"]["custom_id"],
            "value": text,
        }
        data = {"custom_id": modal["custom_id"], "components": [{"type": 18, "id": 1, "component": box}]}
        return self.interact(MODAL, press.person, press.channel.id, data, press.source)

    async def make_thread(self, person, place, name="A thread", *, on=None, private=False):
        """`on` is the id of the message that it hangs from."""
        kind = PRIVATE_THREAD if private else THREAD
        return self.ensure(on or self.new_id(), kind, name, self.channel(place), person).place

    async def forum_post(self, person, title, text, *, mention=False):
        post = self.ensure(self.new_id(), THREAD, title, self.ensure("601", FORUM, "forum"), person).place
        await self.say(person, post, text, mention=mention, message_id=post.thread)
        return post

    async def archive(self, place, *, locked=False):
        self.channel(place).locked = locked
        self.set_archived(self.channel(place), True)

    async def delete_thread(self, place):
        thread = self.channels.pop(place.thread)
        for shown in self.messages(place):
            shown.deleted = True
        self.publish(
            "THREAD_DELETE",
            {"id": thread.id, "guild_id": GUILD, "parent_id": place.chat, "type": thread.kind},
        )
        self.changed()

    async def delete_message(self, place, message_id):
        del self.channel(place).messages[message_id]
        if message_id in self.shown_by_id:
            self.shown_by_id[message_id].deleted = True
        self.changed()

    def deny(self, place, *permissions):
        """Take these from the bot in a channel and its threads, and give back any others."""
        channel = self.channel(place.chat)
        channel.denied = set(permissions)
        self.publish("CHANNEL_UPDATE", self.channel_payload(channel))

    def _use(self, person, message, data):
        assert message.only_for in (None, person), "only its own person sees an ephemeral message"
        return self.interact(COMPONENT, person, message.place, data, message)

    def _attachment(self, name, content, fields=None):
        file = {"id": self.new_id(), "filename": name, "size": len(content)}
        self.files[file["id"]] = content
        if (kind := mimetypes.guess_type(name)[0]) and kind != "image/heic":  # The field is optional.
            file["content_type"] = kind + "; charset=utf-8" * kind.startswith("text/")
        file |= fields or {}
        return file | ({"waveform": "AAAA", "duration_secs": 1.0} if name.endswith(".ogg") else {})
