"""`/workspace grant` and `/workspace revoke`: for people, for all users, or for a shared chat's members."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from adapters.contract import Button
from core.engine.jobs import Jobs
from core.store.conversations import Actor
from core.store.people import Account
from core.store.tasks import WorkspaceGrant
from gateway import texts
from gateway.chat.declare import TAG, OnButton, tag_of
from gateway.chat.naming import AccountNames
from gateway.chat.parse import pick, word
from gateway.chat.request import ChatRequest, Refusal
from gateway.delivery.platforms import Platforms
from gateway.people.access import ALL_USERS, Access, named, room_name, room_place
from gateway.people.policy import RightsPolicy

_MOST_NAMED = 50
_MOST_BUTTONS = 20


@dataclass(frozen=True)
class WorkspaceGrants:
    """A grantee is an account, `ALL_USERS`, or a `room_name`."""

    access: Access
    policy: RightsPolicy
    jobs: Jobs
    platforms: Platforms

    def grant(self, request: ChatRequest, typed: str) -> None:
        """Grants a workspace to people or a group.

        A grant is for one account, so a name that linked accounts share is not enough.
        """
        if len(typed.split()) < 2:
            return self._show(request, typed)
        name, whom = self._workspace(request, typed)
        if group := _group(request, whom):
            return self._grant(request, name, [group])
        people = self._people(request, whom)
        if linked := next((each for each in people if len(each) > 1), None):
            raise Refusal("people.ambiguous", accounts=", ".join(each.id for each in linked))
        return self._grant(request, name, [each[0].id for each in people])

    @OnButton("grant", TAG, TAG)
    def pressed(self, request: ChatRequest, workspace: str, person: str) -> None:
        if not request.actor.owner:
            raise Refusal("refusal.owners_only")
        names = [name for name in self.policy.workspaces.folders(request.tx) if tag_of(name) == workspace]
        accounts = [each for each in self.access.everyone(request.tx) if tag_of(each.id) == person]
        if not (names and accounts):
            raise Refusal("refusal.stale")
        self._grant(request, names[0], [accounts[0].id])

    def revoke(self, request: ChatRequest, typed: str) -> None:
        if len(typed.split()) < 2:
            return self._show(request, typed)
        name, whom = self._workspace(request, typed)
        if group := _group(request, whom):
            return self._revoke_group(request, name, group)
        return self._revoke_people(request, name, [each[0] for each in self._people(request, whom)])

    @OnButton("ungrant", TAG, TAG)
    def pressed_revoke(self, request: ChatRequest, workspace: str, grantee: str) -> None:
        if not request.actor.owner:
            raise Refusal("refusal.owners_only")
        for each in request.tx.workspace_grants.every():
            if (tag_of(each.workspace), tag_of(each.account)) != (workspace, grantee):
                continue
            if _is_group(each.account):
                return self._revoke_group(request, each.workspace, each.account)
            return self._revoke_people(
                request, each.workspace, [self.access.account(request.tx, each.account)]
            )
        raise Refusal("refusal.stale")

    def _show(self, request: ChatRequest, typed: str) -> None:
        """Lists the grants.

        The list names people and workspaces, so a shared place gets only the ways to grant.
        """
        only = self._workspace(request, typed)[0] if typed.strip() else ""
        stored = request.tx.workspace_grants.every() if request.place.private else []
        lines, rows = [], []
        for number, each in enumerate((each for each in stored if only in ("", each.workspace)), 1):
            whom = self._shown(request, each.account)
            lines.append(request.text("grants.line", number=number, name=each.workspace, whom=whom))
            button = f"ungrant:{tag_of(each.workspace)}:{tag_of(each.account)}"
            rows.append((Button(button, request.plain("grants.revoke", number=number)),))
        text = "\n".join([*lines, "", request.text("grants.how")]).strip()
        request.post(text, personal=True, buttons=tuple(rows[:_MOST_BUTTONS]))

    def _shown(self, request: ChatRequest, grantee: str) -> str:
        if grantee == ALL_USERS:
            return request.text("grants.all")
        if not (place := room_place(grantee)):
            return named(self.access.account(request.tx, grantee))
        platform = self.platforms.get(place.platform)
        link = texts.link(
            f"{place.platform}:{place.chat}", platform.adapter.link(place) if platform else None
        )
        return request.text("grants.members", chat=link)

    def _grant(self, request: ChatRequest, name: str, grantees: Sequence[str]) -> None:
        tx = request.tx
        for each in dict.fromkeys(grantees):
            if name not in tx.workspace_grants.of(each):
                tx.workspace_grants.add(WorkspaceGrant(name, each))
                tx.audit.note(request.actor, "granted", name, each)
        self.access.rooms_changed(tx)
        if _is_group(grantees[0]):
            return request.say("grants.to_all" if grantees[0] == ALL_USERS else "grants.to_room", name=name)
        people = ", ".join(self.access.account(tx, each).name for each in dict.fromkeys(grantees))
        return request.say("workspace.granted", name=name, person=people)

    def _revoke_group(self, request: ChatRequest, name: str, group: str) -> None:
        if not self._take_back(request, name, [group]):
            raise Refusal("grants.not_granted", name=name)
        request.say("grants.from_all" if group == ALL_USERS else "grants.from_room", name=name)

    def _revoke_people(self, request: ChatRequest, name: str, people: Sequence[Account]) -> None:
        """Takes a workspace back from people.

        The reply says of each person whether another grant still lets them in.
        """
        tx, lines = request.tx, []
        for account in people:
            self._take_back(
                request, name, [each.id for each in self.access.person(tx, account.id)] or [account.id]
            )
            actor, key = (
                Actor(account.id, account.name, self.access.role(account) == "owner"),
                "workspace.revoked",
            )
            if name in self.policy.workspaces.usable_by(tx, actor):
                through_group = not actor.owner and name in tx.workspace_grants.of(ALL_USERS, *account.rooms)
                key = "grants.still_in_group" if through_group else "workspace.still_allowed"
            lines.append(request.text(key, name=name, person=account.name))
        request.post("\n".join(lines))

    def _take_back(self, request: ChatRequest, name: str, grantees: Sequence[str]) -> bool:
        """Takes the grants back, and returns whether there were any.

        The jobs of all who lose the workspace end.
        """
        tx = request.tx
        held = [each for each in grantees if name in tx.workspace_grants.of(each)]
        for each in held:
            tx.workspace_grants.take_back(name, each)
            tx.audit.note(request.actor, "grant_revoked", name, each)
        self.access.rooms_changed(tx)
        for job in tx.jobs.running():
            conversation = tx.conversations[job.conversation]
            if conversation.workspace == name and not self.policy.workspaces.may_use(
                tx, conversation, job.actor
            ):
                self.jobs.kill(tx, job)
        return bool(held)

    def _workspace(self, request: ChatRequest, typed: str) -> tuple[str, str]:
        """Returns the workspace that the first word names, and the rest."""
        first, *rest = typed.split(maxsplit=1)
        names = self.policy.workspaces.folders(request.tx)
        if not (name := pick(first, names)):
            raise Refusal("workspace.unknown", names=", ".join(names) or "default")
        return name, "".join(rest)

    def _people(self, request: ChatRequest, typed: str) -> list[list[Account]]:
        """Returns the matching accounts of each person. A name may hold spaces, so commas divide first."""
        matching = AccountNames(self.access.everyone(request.tx)).matching
        parts = [typed] if matching(typed) else re.split("[,，、]", typed)
        names = [name for part in parts for name in ([part] if matching(part) else part.split())]
        if not 0 < len(names) <= _MOST_NAMED:
            raise Refusal("grants.how_many", most=_MOST_NAMED)
        for name in names:
            if len({each.person for each in matching(name)}) != 1:
                if len(names) == 1:
                    raise Refusal("workspace.which_person")
                raise Refusal("grants.which_person", typed=texts.shorten(name, 64))
        return [matching(name) for name in names]


def _is_group(grantee: str) -> bool:
    return grantee == ALL_USERS or bool(room_place(grantee))


def _group(request: ChatRequest, typed: str) -> str:
    """Returns the grantee that a keyword stands for, or nothing."""
    if word(typed) in ("all", ALL_USERS):
        return ALL_USERS
    if word(typed) != "here":
        return ""
    if request.place.private or request.place.secluded:
        raise Refusal("grants.not_a_room")
    return room_name(request.place)
