"""A platform with no wire: the adapter contract and the people who use it, in one object."""

import asyncio
import itertools
from collections import defaultdict
from dataclasses import replace

from adapters.contract import (
    Attachment,
    Capabilities,
    Forbidden,
    Gone,
    Invoked,
    Part,
    Place,
    Pressed,
    Quote,
    Rejected,
    Said,
    Sender,
    ThreadDeleted,
    Unavailable,
    Unsupported,
)
from tests.fakes.platform import PEOPLE, FakePlatform, Seen

PART = 4000


class Memory(FakePlatform):
    """Shows Markdown as it is, with a message's label as its first line. Acts return once they are stored."""

    def __init__(self, name, clock, **capabilities):
        super().__init__()
        self.name = name
        self.capabilities = Capabilities(**{"upload_limit": 10**6, "download_limit": 10**6} | capabilities)
        self.failures = defaultdict(list)
        """By method: errors for its next calls to raise, or None to let one pass."""
        self.writes = []
        """(time, method, place) of each send, edit and delete."""
        self.previews = []
        self.menus = {}
        self.files = {}
        """An attachment's name to its bytes, or to an async function that gives them."""
        self.host = None
        self._clock = clock
        self._ids = itertools.count(1)
        self._said = {}
        self._deleted = set()
        self._absent = set()
        self._roles = {}

    def env(self):
        return {}

    def adapter(self):
        return self

    def dm(self, person):
        return Place(self.name, str(person), private=True)

    def group(self, number=1):
        return Place(self.name, f"g{number}")

    def message(self, person, place, text, *, mention=False, reply_to=None, files=(), **fields):
        """The event for `say`. `reply_to` is a `Seen` or an id; `fields` are `Said`'s."""
        number = str(next(self._ids))
        quote = self._quote(getattr(reply_to, "id", reply_to)) if reply_to else None
        self.files |= dict(files)
        kinds = {"png": "image", "jpg": "image", "ogg": "voice", "message.txt": "paste"}
        self._said[number] = Said(
            **{"key": number, "sender": sender(person), "sent_at": self._clock.now()} | fields,
            place=place,
            message=number,
            text=text,
            addressed=place.private or mention or bool(quote and quote.ours),
            quote=quote,
            attachments=tuple(
                Attachment(name, name, kinds.get(name) or kinds.get(name[-3:], "file")) for name, _ in files
            ),
        )
        return self._said[number]

    async def say(self, person, place, text, **options):
        await self.host.accept([said := self.message(person, place, text, **options)])
        return said.message

    async def change(self, message, text):
        """The sender edits their message."""
        edit = replace(self._said[message], key=str(next(self._ids)), text=text, edited=True)
        await self.host.accept([edit])

    async def command(self, person, place, name, argument="", **fields):
        key = str(next(self._ids))
        fields |= {"key": key, "place": place, "sender": sender(person), "interaction": f"{person}/{key}"}
        await self.host.accept([Invoked(command=name, argument=argument, **fields)])

    async def press(self, person, message, label="", *, forged_id=None, **fields):
        """Returns the toast. `fields` are `Pressed`'s, as `chosen` and `text`."""
        button = forged_id
        if button is None:
            button = next(id for shown, id in message.buttons.items() if label in shown)
        key, before = str(next(self._ids)), len(self.toasts)
        fields |= {"key": key, "place": message.place, "sender": sender(person), "message": message.id}
        await self.host.accept([Pressed(button=button, **fields)])
        return (await self.until(lambda: self.toasts[before:]))[-1][1]

    async def delete_message(self, place, message_id):
        self._seen(message_id).deleted = True

    async def delete_thread(self, place, *, announced=True):
        self._deleted.add(place)
        if announced:
            await self.host.accept([ThreadDeleted(key=str(next(self._ids)), place=place)])

    def leave(self, person, place):
        """Everyone is in every shared place until they leave it. Leaving a chat leaves its threads too."""
        self._absent.add((str(person), place))

    def join(self, person, place):
        self._absent.discard((str(person), place))

    def set_roles(self, person, server, roles):
        self._roles[server, str(person)] = tuple(roles)

    async def run(self, host):
        self.host = host
        host.connected(f"https://{self.name}.example/start?code=")
        self.changed()
        try:
            await asyncio.Event().wait()
        finally:
            self.host = None

    def split(self, markdown):
        return [Part(markdown[start : start + PART]) for start in range(0, len(markdown) or 1, PART)]

    async def send(self, place, message):
        self._write("send", place)
        if place.private and int(place.chat) in self.closed_dms:
            raise Forbidden("the person doesn't take direct messages")
        seen = Seen(str(next(self._ids)), place, "", reply_to=message.reply_to or None)
        if message.personal and message.interaction and not place.private:
            seen.only_for = int(message.interaction.partition("/")[0])
        if message.file:
            if not message.file.is_file():
                raise Rejected(f"{message.file.name} is missing")
            seen.file = message.file.name, message.file.read_bytes()
        seen.pings = {int(message.mention.id)} if message.mention else set()
        self.seen.append(seen)
        self._draw(seen, message)
        return seen.id

    async def edit(self, place, message_id, message):
        self._write("edit", place)
        if not (seen := next((each for each in self.seen if each.id == message_id), None)) or seen.deleted:
            raise Gone("no such message")
        seen.earlier_texts.append(seen.text)
        self._draw(seen, message)

    async def delete(self, place, message_id):
        self._write("delete", place)
        self._seen(message_id).deleted = True
        self.changed()

    async def preview(self, place, draft, body):
        self.previews.append((place, body))
        self.changed()

    async def toast(self, press, text):
        self.toasts.append((int(press.sender.id), text))
        self.changed()

    async def download(self, attachment, target, limit):
        self._fail("download")
        data = self.files[attachment.id]
        if len(data := await data() if callable(data) else data) > limit:
            raise Rejected(f"it is over {limit} bytes")
        target.write_bytes(data)

    async def open_thread(self, place, title, key, message_id=""):
        self._fail("open_thread")
        if place.private:
            raise Unsupported("private chats have no threads")
        self.threads.append(Place(self.name, place.chat, f"t{next(self._ids)}"))
        self.changed()
        return self.threads[-1]

    async def close_thread(self, place):
        self.closed_threads.append(place)
        self.changed()

    async def open_dm(self, user):
        self._fail("open_dm")
        return self.dm(user)

    async def is_member(self, place, user):
        self._fail("is_member")
        if place.private:
            return place.chat == user
        return not {(user, place), (user, place.root)} & self._absent

    async def roles(self, server, user):
        self._fail("roles")
        return self._roles.get((server, user), ())

    def link(self, place, message_id=""):
        return f"https://{self.name}.example/{place.chat}/{place.thread}"

    def _fail(self, method):
        self.changed()
        if self.down:
            raise Unavailable("502")
        if self.failures[method] and (error := self.failures[method].pop(0)):
            raise error

    def _write(self, method, place):
        self._fail(method)
        if place in self._deleted:
            raise Gone("no such thread")
        self.writes.append((self._clock.now(), method, place))

    def _draw(self, seen, message):
        seen.text = "\n".join(filter(None, (message.label, message.body)))
        seen.buttons = {button.label: button.id for row in message.buttons for button in row}
        seen.options = list(message.menu.options) if message.menu else []
        self.menus[seen.id] = message.menu
        self.changed()

    def _seen(self, message_id):
        return next(each for each in self.seen if each.id == message_id)

    def _quote(self, message_id):
        if said := self._said.get(message_id):
            return Quote(message_id, said.sender.name, said.text, attachments=said.attachments)
        return Quote(message_id, "bot", self._seen(message_id).text, ours=True)


def sender(person):
    return Sender(
        str(person), next((name for name, id in PEOPLE.items() if id == person), f"person {person}")
    )
