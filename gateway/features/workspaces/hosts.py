"""Asks owners about refused hosts, and lets them allow, list and revoke those of a workspace."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from adapters.contract import Place
from core.engine.engine import Engine
from core.host.addresses import looks_private, split_host
from core.store.audit import Action
from core.store.conversations import Actor, Conversation, Input, Origin
from core.store.events import Told
from core.store.network import HostWaiter, WorkspaceHost
from core.store.transaction import Tx
from gateway.chat.declare import OnButton
from gateway.chat.request import ChatRequest, Refusal
from gateway.conversation import hooks, usable
from gateway.conversation.talk import Talk
from gateway.delivery.outbox import Rows
from gateway.features.workspaces.host_cards import HostCards, line, revoke_button
from gateway.features.workspaces.reach import Followed, Reach
from gateway.people.policy import RightsPolicy
from gateway.support import places

_MOST_ON_A_CARD = 8
_MOST_LISTED = 5
"""`/status` has other buttons too."""
_MOST_IN_FULL_LIST = 20
_QUIET_SECONDS = {"asked": 3600, "declined": 86_400}
"""For so long, a further refusal of the same host asks nobody again."""
_NEWS = {
    "allowed": "[An owner has allowed {} for this workspace. Go on with any work that failed on that.]",
    "declined": "[An owner has declined to allow {}. Do without, and don't try to reach it another way.]",
}


@dataclass(frozen=True)
class WorkspaceHosts:
    engine: Engine
    policy: RightsPolicy
    talk: Talk
    reach: Reach
    cards: HostCards

    def refused(self, command: Followed, host: str, private: bool, tx: Tx) -> None:
        """Asks an owner about a host that the proxy refused.

        A host is on one card, and joins its workspace's open one, whoever was refused it.
        """
        binding, access = command.binding, self.cards.access
        if not (conversation := tx.conversations.find(binding.main)):
            return
        account, key = access.account(tx, binding.account), self.reach.key(binding)
        turn = (
            conversation.turn if conversation.turn and conversation.turn.actor.account == account.id else None
        )
        actor = turn.actor if turn else Actor(account.id, account.name, binding.owner)
        language = turn.origin.language if turn else access.language(account, account.heard_language)
        if (earlier := tx.workspace_hosts.named(key, host)) and _needs_asking_again(tx, earlier, private):
            self._remove(tx, earlier)
        if not (known := tx.workspace_hosts.named(key, host)):
            label = self._label(tx, key)
            known = WorkspaceHost(
                workspace=key, label=label, host=host, private=private, state="asked", since=tx.now
            )
            known = self._ask(tx, known, conversation.place if actor.owner else "", actor, language)
        if known and known.state == "asked" and command.by_agent:
            waiter = HostWaiter(host=known.id, conversation=conversation.id, actor=actor, language=language)
            tx.host_waiters.add(waiter, replace=True)

    @OnButton("host_card", "allow|decline", int, int)
    def decide(self, request: ChatRequest, choice: str, card: int, last: int) -> None:
        _check_owner(request)
        hosts = [each for each in request.tx.workspace_hosts.on(card) if each.state == "asked"]
        if not (shown := [each for each in hosts if each.id <= last]):
            raise Refusal("refusal.stale")
        self._settle(request, shown, "allowed" if choice == "allow" else "declined")
        request.tell("network.allow_done" if choice == "allow" else "network.decline_done")

    @OnButton("host_revoke", int)
    def revoke(self, request: ChatRequest, number: int) -> None:
        _check_owner(request)
        if not ((host := request.tx.workspace_hosts.find(number)) and host.state == "allowed"):
            raise Refusal("refusal.stale")
        self._remove(request.tx, host)
        _record(request, "host_revoked", host)
        request.tell("network.revoked")

    def allow(self, request: ChatRequest, typed: str) -> None:
        """Carries out `/workspace allow`, for a host that no card has named."""
        tx, conversation = request.tx, self.talk.meant(request)
        usable.check_workspace(self.policy, request, conversation)
        try:
            target = split_host(typed.strip())
        except ValueError:
            raise Refusal("network.no_host") from None
        name, key = str(target).removesuffix(":0"), self._key(request, conversation)
        if not (host := tx.workspace_hosts.named(key, name)):
            label, private = self._label(tx, key), looks_private(target.host)
            host = WorkspaceHost(
                workspace=key, label=label, host=name, private=private, state="asked", since=tx.now
            )
            host = replace(host, id=tx.workspace_hosts.add(host))
        self._settle(request, [host], "allowed")
        text = request.text("network.listed", host=line(request.language, host), workspace=host.label)
        request.post(text, buttons=(revoke_button(request.language, host),))

    def show(self, request: ChatRequest, _: str) -> None:
        """Carries out `/workspace hosts`. In private it lists every workspace's, teammates' own too."""
        hosts = request.tx.workspace_hosts.allowed()
        if not request.place.private:
            key = self._key(request, self.talk.meant(request))
            hosts = [each for each in hosts if each.workspace == key]
        lines, rows = _listing(request, hosts, _MOST_IN_FULL_LIST)
        request.post("\n".join(lines) or request.text("network.none"), personal=True, buttons=rows)

    @hooks.in_status
    def in_status(self, request: ChatRequest, conversation: Conversation) -> tuple[list[str], Rows]:
        hosts = request.tx.workspace_hosts.of(self._key(request, conversation))
        return _listing(request, [each for each in hosts if each.state == "allowed"], _MOST_LISTED)

    @hooks.on_forget
    def forget(self, tx: Tx, account: str) -> None:
        """Removes the hosts of a person's own workspace, since they tell of their work."""
        for host in tx.workspace_hosts.of(_own_key(account)):
            self._remove(tx, host)

    def _key(self, request: ChatRequest, conversation: Conversation) -> str:
        return self.reach.key(self.reach.binding(request.tx, conversation, request.actor))

    def _label(self, tx: Tx, key: str) -> str:
        """Returns the name to show for a workspace.

        A default workspace goes by its folder's name, as in `/status`.
        """
        names = {
            self.reach.key_of(folder): name for name, folder in self.policy.workspaces.folders(tx).items()
        }
        return names.get(key) or key.rpartition("/")[2]

    def _ask(
        self, tx: Tx, host: WorkspaceHost, place: str, actor: Actor, language: str
    ) -> WorkspaceHost | None:
        """Puts a host on a card.

        Returns None if the open card is full. The host is then asked about at a later refusal.
        """
        card = None
        for each in tx.workspace_hosts.of(host.workspace):
            # A host's name may tell of the work, so it joins no card that others than owners can read.
            if each.state == "asked" and tx.now - each.since <= _QUIET_SECONDS["asked"]:
                shown_in = tx.places.find(tx.host_cards[each.card].place)
                if not shown_in or shown_in.private or shown_in.key == place:
                    card = each.card
        if card and len(tx.workspace_hosts.on(card)) >= _MOST_ON_A_CARD:
            return None
        host = replace(host, card=card or self.cards.open(tx, place, actor.name, language))
        host = replace(host, id=tx.workspace_hosts.add(host))
        self.cards.draw(tx, host.card)
        return host

    def _remove(self, tx: Tx, host: WorkspaceHost) -> None:
        tx.workspace_hosts.remove(host.id)
        self._changed(tx, [host])

    def _changed(self, tx: Tx, hosts: Sequence[WorkspaceHost]) -> None:
        self.reach.note_allowed(tx)
        for card in {each.card for each in hosts}:
            self.cards.draw(tx, card)

    def _settle(
        self, request: ChatRequest, hosts: Sequence[WorkspaceHost], state: Literal["allowed", "declined"]
    ) -> None:
        """Allows or declines hosts.

        Each agent that was refused is told once. Only an allowed host wakes it.
        """
        tx = request.tx
        waiters: dict[int, HostWaiter] = {}
        names: dict[int, list[str]] = {}
        for host in hosts:
            tx.workspace_hosts.change(host.id, state=state, since=tx.now)
            _record(request, "host_allowed" if state == "allowed" else "host_declined", host)
            for waiter in tx.host_waiters.of(host.id):
                waiters[waiter.conversation] = waiter
                names.setdefault(waiter.conversation, []).append(host.host)
            tx.host_waiters.remove(host.id)
        self._changed(tx, hosts)
        for number, waiter in waiters.items():
            if not self.policy.refusal(tx, waiter.actor, tx.conversations[number]):
                told = Told(_NEWS[state].format(", ".join(names[number])))
                origin = Origin(language=waiter.language)
                given = Input(conversation=number, told=told, actor=waiter.actor, origin=origin)
                self.engine.inputs.send(tx, given if state == "allowed" else replace(given, mode="note"))


def _own_key(account: str) -> str:
    return f"workspaces/{places.home(Place('', '', private=True), account)}"


def _record(request: ChatRequest, action: Action, host: WorkspaceHost) -> None:
    accounts = (each.id for each in request.tx.accounts.everyone())
    whose = next((each for each in accounts if _own_key(each) == host.workspace), "")
    request.tx.audit.note(request.actor, action, host.label, host.host, private_to=whose)


def _needs_asking_again(tx: Tx, host: WorkspaceHost, private: bool) -> bool:
    """Whether an earlier outcome for a host no longer holds.

    A name that was allowed as a public one may turn out to lead to a private address.
    """
    if host.state == "allowed":
        return private and not host.private
    return tx.now - host.since > _QUIET_SECONDS[host.state]


def _listing(request: ChatRequest, hosts: Sequence[WorkspaceHost], most: int) -> tuple[list[str], Rows]:
    shown, language = hosts[-most:], request.language
    lines: list[str] = [
        request.text("network.listed", host=line(language, each), workspace=each.label) for each in shown
    ]
    if len(hosts) > most:
        lines.append(request.text("hosts.more", count=len(hosts) - most))
    return lines, tuple(revoke_button(language, each) for each in shown if request.actor.owner)


def _check_owner(request: ChatRequest) -> None:
    if not request.actor.owner:
        raise Refusal("refusal.owners_only")
