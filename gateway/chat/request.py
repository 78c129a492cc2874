"""One allowed person's message, command or press, while it is being handled."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from adapters.contract import Act, Button, Place, Pressed, Quote, Said
from core.engine.ports import Notice
from core.model.types import Image
from core.store.conversations import Actor, Conversation, Origin
from core.store.people import Account
from core.store.places import NOTHING, About
from core.store.transaction import Tx
from gateway import texts
from gateway.chat import labels
from gateway.chat.declare import tag_of
from gateway.chat.pace import Pace
from gateway.chat.parse import TypedCommand, command_in
from gateway.delivery.outbox import Outbox, Rows
from gateway.delivery.payload import Payload
from gateway.people.access import Access
from gateway.people.members import Memberships
from gateway.people.readers import Readers, Viewer
from gateway.settings import Settings
from gateway.support import places


class Refusal(Exception):
    """Takes back what the request has done, and tells the person the text of this key."""

    buttons: Rows = ()
    """These offer a way on, and everyone in the place sees a refusal that has any."""

    def __init__(self, key: str, /, **values: object) -> None:
        self.key = key
        self.values = values


@dataclass(eq=False)
class ChatRequest:
    tx: Tx
    act: Act
    account: Account
    actor: Actor
    language: str
    _access: Access
    readers: Readers
    _outbox: Outbox
    settings: Settings
    messages: list[str] = field(default_factory=list)
    """These are the ids of the messages that made it up. A paste or an album has several."""
    extras: list[str] = field(default_factory=list)
    """The agent is told this of its files and voice notes."""
    omissions: list[str] = field(default_factory=list)
    """The agent is told this of what the message carried but could not be passed on."""
    images: list[Image] = field(default_factory=list)
    shelves: list[str] = field(default_factory=list)
    """Its files wait on these shelves."""
    recipient: int = 0
    """Its words went to this conversation, and so its files do."""
    aimed_at: int = 0
    """The command is for this main conversation, as if it replied to one of its answers."""
    toast: str = ""
    memberships: Memberships = field(default_factory=Memberships)
    set_aside: bool = False
    """It will be handled once the platforms have said which places its person is in."""

    @property
    def place(self) -> Place:
        return self.act.place

    @property
    def message(self) -> str:
        return self.act.message if isinstance(self.act, Said) else ""

    @property
    def interaction(self) -> str:
        return "" if isinstance(self.act, Said) else self.act.interaction

    @property
    def quote(self) -> Quote | None:
        return self.act.quote if isinstance(self.act, Said) else None

    @property
    def quote_is_about(self) -> About:
        return self.about(self.quote) if self.quote else NOTHING

    @property
    def command(self) -> TypedCommand | None:
        return command_in(self.act)

    @property
    def origin(self) -> Origin:
        return Origin(language=self.language, message=self.message, interaction=self.interaction)

    @property
    def viewer(self) -> Viewer:
        return Viewer(self.actor, self.place, self.memberships)

    @property
    def pace(self) -> Pace:
        return Pace(self.tx, self.act, self.actor, self._access)

    def may_read(self, conversation: Conversation) -> bool:
        return not self.readers.refusal(self.tx, self.viewer, conversation)

    def may_see(self, place: str, workspaces: Collection[str]) -> bool:
        """Whether the person may see something that outlives its conversation.

        That is a shared place's, or their own.
        """
        return self.readers.may_see(self.tx, self.viewer, place, workspaces, self.account.id)

    def read(self, conversation: Conversation) -> Conversation:
        """Returns it, or refuses a person who may not read it here and now."""
        if notice := self.readers.refusal(self.tx, self.viewer, conversation):
            raise self.refusal(notice)
        return conversation

    def refusal(self, notice: Notice) -> Refusal:
        """Turns a notice into a refusal.

        In a shared place, an owner can grant a missing workspace with one press.
        """
        refusal = Refusal(f"notice.{notice.kind}", **notice.details)
        if notice.kind in ("workspace_barred", "history_barred") and not self.place.private:
            button = f"grant:{tag_of(str(notice.details['name']))}:{tag_of(self.account.id)}"
            refusal.buttons = ((Button(button, self.plain("button.grant", name=self.actor.name)),),)
        return refusal

    def about(self, quote: Quote) -> About:
        return labels.about(self.tx, self.place, quote)

    def replies_to(self, kind: str) -> int:
        """Returns the number of the `question`, `side` chat or `research` that this replies to, or 0."""
        return self.quote_is_about.id_if(kind)

    def person(self) -> list[str]:
        return [each.id for each in self._access.person(self.tx, self.account.id)]

    def text(self, key: str, /, **values: object) -> texts.Markdown:
        return texts.text(self.language, key, **values)

    def plain(self, key: str, /, **values: object) -> str:
        return texts.plain(self.language, key, **values)

    def post(self, markdown: str, *, personal: bool = False, **options: Any) -> None:
        envelope = Payload(place=self.place, language=self.language)
        reply_to = "" if self.place.private else self.message
        self._outbox.post(
            self.tx,
            envelope,
            markdown,
            reply_to=reply_to,
            interaction=self.interaction,
            personal=personal,
            **options,
        )

    def say(self, key: str, /, **values: object) -> None:
        """Posts a text that everyone in the place sees."""
        self.post(self.text(key, **values))

    def tell(self, key: str, /, **values: object) -> None:
        """Shows a text to this person alone, where the platform can do that."""
        if isinstance(self.act, Pressed):
            self.toast = self.plain(key, **values)
        elif self.pace.worth_saying(key):
            self.post(self.text(key, **values), personal=True)

    def tell_once(self, key: str, /, **values: object) -> None:
        """Tells the person, unless they have just been told, so that a flood is not answered with a flood."""
        if self.pace.is_news(key):
            self.tell(key, **values)

    def mark(self, about: About) -> None:
        places.mark(self.tx, self.place, self.messages, about)


@dataclass(frozen=True)
class ChatRequests:
    access: Access
    readers: Readers
    outbox: Outbox
    settings: Settings

    def of(self, tx: Tx, act: Act) -> ChatRequest | None:
        """Makes the request for an act. For a stranger it returns None, and stores nothing."""
        account = self.access.sender(tx, act)
        if not (role := self.access.role_where_seen(account, act)):
            return None
        actor = Actor(account.id, texts.shorten(act.sender.name, 64), role == "owner")
        language = language_for(tx, self.access, account, act)
        messages = [act.message] if isinstance(act, Said) else []
        return ChatRequest(
            tx, act, account, actor, language, self.access, self.readers, self.outbox, self.settings, messages
        )


def language_for(tx: Tx, access: Access, account: Account, act: Act) -> str:
    """Picks the language to answer in.

    Without words to go by, the language that the person has been writing in wins over their app's.
    """
    written = written_in(act) or tx.written_languages.latest(account.id, act.place.key)
    by_locale = act.sender.locale and ("zh" if act.sender.locale.lower().startswith("zh") else "en")
    return access.language(account, written or by_locale or account.heard_language)


def written_in(act: Act) -> str | None:
    return texts.language_of(_prose(act))


def _prose(act: Act) -> str:
    """Returns the words that show the person's language.

    A command's name and keywords say nothing of the language; nor does one word such as `ok`.
    """
    command = command_in(act)
    words = command.argument if command else act.text if isinstance(act, Said) else ""
    keywords = " " not in words.strip() or (command and not command.declared.prose)
    return "" if keywords and words.isascii() else words
