"""What the gateway and a chat platform may ask of each other. Every id is opaque outside its adapter."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NewType, Protocol, runtime_checkable

Part = NewType("Part", str)
"""One message's worth of formatted text, in whatever form its adapter's `split` chose."""

LABEL_LIMIT = 90
"""UTF-16 units that every part leaves free for `Outgoing.label`."""


@dataclass(frozen=True, slots=True)
class Place:
    """Where messages appear: a chat, or a topic or thread inside one."""

    platform: str
    chat: str
    thread: str = ""
    private: bool = field(default=False, compare=False)
    """A chat between one person and the bot. This never changes: a new member makes another place."""
    secluded: bool = field(default=False, compare=False)
    """A thread that not everyone in its chat can read."""

    @property
    def key(self) -> str:
        return f"{self.platform}:{self.chat}:{self.thread}"

    @property
    def root(self) -> "Place":
        return Place(self.platform, self.chat, private=self.private)


@dataclass(frozen=True, slots=True)
class Sender:
    id: str
    name: str
    locale: str = ""
    roles: tuple[str, ...] = ()
    server: str = ""
    """Where `roles` are held. They say nothing of the person's roles in another server."""


@dataclass(frozen=True, slots=True)
class Attachment:
    id: str
    """All that `download` needs, also after a restart. Holds no secret."""
    name: str
    kind: Literal["image", "voice", "file", "paste"] = "file"
    """A paste is the sender's own long text, which their client turned into a file."""
    size: int | None = None


@dataclass(frozen=True, slots=True)
class Quote:
    """An earlier message that a new one replies to or forwards, or that a thread hangs from."""

    message: str
    author: str
    text: str
    ours: bool = False
    attachments: tuple[Attachment, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class _Act:
    key: str
    """Unique on its platform, and the same if the platform delivers the event again."""
    place: Place
    sender: Sender
    offshoot: bool = False
    """The place is a thread that branches off its chat's conversation, not a place with a life of its own."""
    anchor: Quote | None = None
    """The message in the chat that an offshoot hangs from."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Said(_Act):
    """A person's message. Adapters drop only bots' messages and commands meant for another bot."""

    kind: Literal["said"] = "said"
    message: str
    text: str
    """The sender's own words, without the bot's mention and the `@bot` of a typed command."""
    addressed: bool
    """In a private chat, or mentioning the bot, or replying to it."""
    mentions_others: bool = False
    """Its words mention someone who is not the bot. A reply's own mention of its target doesn't count."""
    sent_at: float = 0
    quote: Quote | None = None
    attachments: tuple[Attachment, ...] = ()
    forwards: tuple[Quote, ...] = ()
    """Messages that the sender passes on. Their words and files are never in `text` or `attachments`."""
    left_out: tuple[str, ...] = ()
    """The kinds of content that the adapter can't pass on, in a word or two each, such as `story`."""
    unreadable: bool = False
    """It could not be decrypted. If it can be later, it comes again under another `key`."""
    edited: bool = False
    """This is a new version of `message`. Each version has a `key` of its own."""
    album: str = ""
    """Shared by messages that the person sent as one."""
    may_continue: bool = False
    """More of it may follow: it is so long that the client may have cut it, or it comments on a forward."""
    joint: str = "\n"
    """What goes between this text and that rest: nothing, if it was cut at the very limit."""
    tail_of: str = ""
    """Set by the gateway alone: the command message that this is the rest of, if that has run already."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Invoked(_Act):
    """A command given through the platform's own controls, whose text others don't see."""

    kind: Literal["invoked"] = "invoked"
    command: str
    argument: str = ""
    interaction: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Pressed(_Act):
    """A button or menu was used. Where there are buttons, the gateway answers each with one `toast`."""

    kind: Literal["pressed"] = "pressed"
    button: str
    message: str = ""
    chosen: tuple[int, ...] | None = None
    """These are positions in a `Menu`; or, with `button` empty, among `message`'s numbered buttons."""
    text: str | None = None
    """What was typed, where the platform could ask for a `Button.wants_text`."""
    is_on_message: bool = True
    """The platform vouches that `message` has this button. Telegram lets a client send any."""
    interaction: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class ThreadDeleted:
    kind: Literal["thread_deleted"] = "thread_deleted"
    key: str
    place: Place


Act = Said | Invoked | Pressed
Inbound = Act | ThreadDeleted


@dataclass(frozen=True, slots=True)
class Button:
    id: str
    """At most 48 characters of `[a-z0-9:_-]`. It is all that a press carries, so presses outlive restarts."""
    label: str
    """Plain text of any length; adapters shorten it."""
    wants_text: bool = False


@dataclass(frozen=True, slots=True)
class Menu:
    """A list of up to 25 options, sent only where `Capabilities.menus`."""

    id: str
    prompt: str
    options: tuple[str, ...]
    many: bool = False
    chosen: tuple[int, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Outgoing:
    body: Part
    key: str = ""
    """At most 25 characters, the same on every attempt to send this message."""
    label: str = ""
    """One line of plain text shown above the body, within `LABEL_LIMIT`."""
    buttons: tuple[tuple[Button, ...], ...] = ()
    """Rows. At most 25 buttons where there are menus (20 beside one), else 30; adapters may reflow them."""
    menu: Menu | None = None
    reply_to: str = ""
    """If that message is gone, this one is sent without the reply."""
    interaction: str = ""
    """The command or press that this answers. If that has lapsed, the message is sent the ordinary way."""
    personal: bool = False
    """Shown only to the person behind `interaction`, where the platform can."""
    mention: Sender | None = None
    """The one way to ping anyone. Used only with short bodies."""
    quiet: bool = False
    wants_reply: bool = False
    file: Path | None = None
    """Sent under its own name, with the body (short, perhaps empty) as its caption."""
    photo: bool = False
    """The file is a picture, to be shown as one where the platform can."""
    own_links: tuple[str, ...] = ()
    """No model wrote these addresses, so they stay links even where previews can't be turned off."""
    or_anew: bool = False
    """An edit that would cost it its links may be refused, since it is then sent anew."""


@dataclass(frozen=True, slots=True)
class Rate:
    writes: int
    seconds: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Capabilities:
    drafts: bool = False
    """`preview` shows text in private places. Elsewhere the gateway streams by editing a message."""
    streaming: bool = True
    """The platform can afford an edit every few seconds. Otherwise only typing shows until the answer."""
    buttons: bool = True
    """Without buttons, the gateway numbers them in the text, and sends no `Outgoing.buttons`."""
    command_prefix: str = "/"
    """Where clients take `/` for themselves, people type this instead, and the bot's own texts show it."""
    menus: bool = False
    idempotent: bool = False
    """Sending the same `Outgoing.key` again makes no second message."""
    idempotent_seconds: float = 120
    """The platform is sure to remember a key for this long."""
    upload_limit: int
    download_limit: int
    private_rates: tuple[Rate, ...] = ()
    shared_rates: tuple[Rate, ...] = ()
    """For one chat with all its threads."""
    overall_rates: tuple[Rate, ...] = ()
    preview_rates: tuple[Rate, ...] = ()
    """For one chat's drafts and signs of typing together."""


@dataclass(frozen=True, slots=True, kw_only=True)
class MenuCommand:
    """A command as the platform's own menu shows it. Texts are keyed by language: `en` and `zh`."""

    name: str
    description: Mapping[str, str]
    argument: str = ""
    argument_description: Mapping[str, str] = field(default_factory=dict)
    required: bool = False
    choices: tuple[str, ...] = ()
    listed: bool = True
    """A menu leaves out the others, unless they work as well only when they are published."""


class PlatformError(Exception):
    """Its text names the cause, may be shown to people, and holds no secret."""


class RetryAfter(PlatformError):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"rate limited for {seconds:g} s")
        self.seconds = seconds


class Unavailable(PlatformError):
    """Worth trying again. `uncertain` when the request may have taken effect all the same."""

    def __init__(self, cause: str, *, uncertain: bool = False) -> None:
        super().__init__(cause)
        self.uncertain = uncertain


class BadToken(Unavailable):
    """What waits to be sent is kept, since it can go once the operator has mended the token."""

    def __init__(self, cause: str, fix: str = "") -> None:
        super().__init__(f"{cause}. {fix}" if fix else cause)
        self.cause, self.fix = cause, fix


class Gone(PlatformError):
    """The place no longer exists; or, from `edit`, the message."""


class Forbidden(PlatformError):
    """The bot may not do this here. The text names the missing permission, if one is the cause."""


class Unsupported(PlatformError):
    """This kind of place has no such thing."""


class Rejected(PlatformError):
    """The platform will never take this request."""


class Misconfigured(PlatformError):
    """Raised by `run` when only the operator can help. The text names the cause and the next step."""


class Host(Protocol):
    """The gateway, as one adapter sees it."""

    @property
    def commands(self) -> Sequence[MenuCommand]: ...

    async def accept(self, events: Sequence[Inbound]) -> None:
        """Takes in events, and returns once they are on disk, however long that takes.

        Acknowledge nothing before. Events are handled in the order of the calls. One whose key was seen
        before is dropped.
        """

    def connected(self, start_link: str = "") -> None:
        """Notes that events are flowing.

        `start_link` plus a code opens a private chat that sends `/start <code>`.
        """

    def disconnected(self, cause: str) -> None:
        """Notes that events are not flowing, and that the adapter is still trying."""

    async def allows(self, user: str, *, with_code: bool = False) -> bool:
        """Whether the person may use the bot; or, `with_code`, might get in by a code that is open now."""

    async def last_seen(self) -> Mapping[Place, str]:
        """Returns the places in use, the most recently active first.

        Each has the last `Said.message` accepted there, which is empty where nothing has been said yet.
        """

    async def recall(self, name: str) -> str | None: ...

    async def remember(self, name: str, value: str) -> None: ...

    async def settled(self) -> None:
        """Returns when all that was accepted has been answered, or waits for a person."""


class Adapter(Protocol):
    """A chat platform. Methods make one attempt and raise a `PlatformError`; the gateway paces and retries.

    The gateway calls no coroutine but `run` until the adapter has first reported `Host.connected`.
    """

    @property
    def name(self) -> str: ...

    @property
    def capabilities(self) -> Capabilities: ...

    async def run(self, host: Host) -> None:
        """Connect, publish the commands and feed the host until cancelled, or until there can be no more."""

    def split(self, markdown: str) -> list[Part]:
        """Format Markdown as one or more messages that lose no character. Blank text gives one blank part."""

    async def send(self, place: Place, message: Outgoing) -> str:
        """Sends a message, and returns its id."""

    async def edit(self, place: Place, message_id: str, message: Outgoing) -> None:
        """Replace text and buttons. An edit that changes nothing succeeds."""

    async def delete(self, place: Place, message_id: str) -> None:
        """Deletes a message. Deleting what is already gone succeeds."""

    async def preview(self, place: Place, draft: int, body: Part | None) -> None:
        """Show for a few seconds that an answer is coming: as a draft where it can, else as typing.

        A draft's own stop button comes back as `Invoked(command="stop")`.
        """

    async def toast(self, press: Pressed, text: str) -> None:
        """End a press's wait, showing any plain `text` to the presser alone."""

    async def download(self, attachment: Attachment, target: Path, limit: int) -> None:
        """Saves a file at `target`.

        Raises `Rejected` as soon as the file proves longer than `limit` bytes.
        """

    async def open_thread(self, place: Place, title: str, key: str, message_id: str = "") -> Place:
        """Open a thread in the place's chat, on a message if one is given. Never waits out a long throttle.

        Where the platform allows, the same `key` gives the same thread.
        """

    async def close_thread(self, place: Place) -> None:
        """Archive or close it, where possible, so that a person can still write there or reopen it."""

    async def open_dm(self, user: str) -> Place: ...

    async def is_member(self, place: Place, user: str) -> bool:
        """Whether the person can read the place now. It asks the platform, and raises if that can't say."""

    async def roles(self, server: str, user: str) -> tuple[str, ...]:
        """Returns the person's `Sender.roles` now. Someone who has left the server has none."""

    def link(self, place: Place, message_id: str = "") -> str | None:
        """Returns an address that opens the place, if it has one."""


@runtime_checkable
class Searching(Protocol):
    """An adapter that can read back what it has sent."""

    async def find(self, place: Place, key: str) -> str:
        """Returns the id of a recent message that was sent with buttons under the key, if it finds one."""
