"""The card that asks an owner about refused hosts. All of its copies are drawn from the store."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from adapters.contract import Button, Place, PlatformError, RetryAfter, Unavailable
from core.store.network import HostCard, WorkspaceHost
from core.store.transaction import Tx
from gateway import texts
from gateway.chat.declare import on_due
from gateway.delivery.outbox import Outbox, Rows
from gateway.delivery.payload import Payload
from gateway.delivery.platforms import Platforms
from gateway.people.access import Access, one_each
from gateway.support import places
from gateway.support.deferred import Finish, WorkKind

log = logging.getLogger(__name__)

_PARAGRAPHS = {"allowed": "network.allowed", "declined": "network.declined", "asked": "network.asked"}
_CHOICES = {"allow": "network.allow", "decline": "network.decline"}


@dataclass(frozen=True, slots=True)
class OwnersCopy:
    card: int
    account: str


SHOW_TO_OWNER = WorkKind("host_card", OwnersCopy)


@dataclass(frozen=True)
class HostCards:
    access: Access
    outbox: Outbox
    platforms: Platforms

    def open(self, tx: Tx, place: str, asker: str, language: str) -> int:
        """Opens a card for hosts, and returns its id.

        With no place, each owner gets it in private, on the account that they wrote from last.
        """
        card = tx.host_cards.add(
            HostCard(place=place, asker=asker, copies=((place, language),) if place else ())
        )
        for owner in () if place else one_each(self.access.owners(tx)):
            SHOW_TO_OWNER.schedule(tx, f"{card} {owner.id}", OwnersCopy(card, owner.id))
        return card

    @on_due(SHOW_TO_OWNER)
    async def show_to_owner(self, copy: OwnersCopy, _: int) -> Finish:
        if not await self.access.confirm(copy.account):
            raise Unavailable("the owner's roles can't be checked")
        try:
            return partial(self._add_copy, copy, await self.platforms.private_place(copy.account))
        except (RetryAfter, Unavailable):
            raise
        except PlatformError as error:
            log.warning("%s can't be asked about a refused host: %s", copy.account, error)
            return None

    def draw(self, tx: Tx, number: int | None) -> None:
        """Posts or updates each copy of a card. One that has no host left is taken off the screen."""
        if not (card := tx.host_cards.find(number)):
            return
        hosts = tx.workspace_hosts.on(card.id)
        for key, language in card.copies:
            if not (known := tx.places.find(key)):
                continue
            place, slot = places.place_of(known), f"hosts:{card.id}:{key}"
            if not hosts:
                self.outbox.retract_parts(tx, place, slot)
            else:
                envelope, text = Payload(place=place, language=language), _text(language, card, hosts)
                self.outbox.post(tx, envelope, text, slot=slot, buttons=_buttons(language, card, hosts))
        if not hosts:
            tx.host_cards.remove(card.id)

    def _add_copy(self, copy: OwnersCopy, place: Place, tx: Tx) -> None:
        owner = self.access.account(tx, copy.account)
        if (card := tx.host_cards.find(copy.card)) and self.access.role(owner) == "owner":
            places.remember(tx, place)
            added = place.key, self.access.language(owner, owner.heard_language)
            tx.host_cards.change(card.id, copies=(*card.copies, added))
            self.draw(tx, card.id)


def line(language: str, host: WorkspaceHost) -> texts.Markdown:
    """Returns a host's line.

    The name is set as code, so that no platform makes a link of it and fetches a preview.
    """
    key = "network.private_host" if host.private else "network.host"
    return texts.text(language, key, host=texts.Markdown(host.host))


def revoke_button(language: str, host: WorkspaceHost) -> tuple[Button]:
    label = texts.plain(language, "hosts.revoke", host=texts.shorten(host.host, 40))
    return (Button(f"host_revoke:{host.id}", label),)


def _text(language: str, card: HostCard, hosts: Sequence[WorkspaceHost]) -> str:
    paragraphs = []
    for state, key in _PARAGRAPHS.items():
        if lines := "\n".join(f"- {line(language, each)}" for each in hosts if each.state == state):
            values = {"hosts": texts.Markdown(lines), "workspace": hosts[0].label, "name": card.asker}
            paragraphs.append(texts.text(language, key, **values))
    return "\n\n".join(paragraphs)


def _buttons(language: str, card: HostCard, hosts: Sequence[WorkspaceHost]) -> Rows:
    """Returns a card's buttons.

    A press names the last host on its card, so it never allows one that was added unseen.
    """
    rows: Rows = tuple(revoke_button(language, each) for each in hosts if each.state == "allowed")
    if all(each.state != "asked" for each in hosts):
        return rows
    choices = tuple(
        (Button(f"host_card:{choice}:{card.id}:{hosts[-1].id}", texts.plain(language, label)),)
        for choice, label in _CHOICES.items()
    )
    return choices + rows
