"""Holds a person to their messages a minute, and keeps a flood from being answered with a flood."""

from dataclasses import dataclass

from adapters.contract import Act, Said
from core.store.conversations import Actor
from core.store.transaction import Tx
from gateway.chat.parse import command_in
from gateway.people.access import Access

_ALWAYS_SAID = ("inbox.answered",)


@dataclass(frozen=True, slots=True)
class Pace:
    tx: Tx
    act: Act
    actor: Actor
    access: Access

    def is_kept(self) -> bool:
        """Whether the person is within their rate, or gives a command that is always taken."""
        return self._within_rate() or bool(
            (command := command_in(self.act)) and not command.declared.throttled
        )

    def worth_saying(self, key: str) -> bool:
        """Past the rate, each kind of reply is given once, unless it confirms that something was done."""
        return key in _ALWAYS_SAID or self._within_rate() or self.is_news(key)

    def is_news(self, key: str) -> bool:
        """Whether the person has not just been told this. An interaction always needs its answer."""
        interaction = "" if isinstance(self.act, Said) else self.act.interaction
        who = f"{self.actor.account} {self.act.place.key} {key}"
        return bool(interaction) or self.access.slow_downs.allows(who, self.tx.now, self.act.key)

    def _within_rate(self) -> bool:
        """Counts it towards the person's messages a minute, once."""
        if self.actor.owner:
            return True
        # Going by when it was sent keeps a backlog after downtime from counting as a flood.
        sent_at = (isinstance(self.act, Said) and self.act.sent_at) or self.tx.now
        return self.access.messages.allows(self.actor.account, sent_at, self.act.key)
