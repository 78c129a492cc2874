"""The record of who allowed or changed what, which owners read with `/audit`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from core.store.connection import Connection
from core.store.conversations import Actor
from core.store.table import Table

Action = Literal[
    "approved",
    "approved_always",
    "denied",
    "approval_revoked",
    "host_allowed",
    "host_declined",
    "host_revoked",
    "invited",
    "joined",
    "admitted",
    "made_owner",
    "revoked",
    "linked",
    "unlinked",
    "granted",
    "grant_revoked",
    "workspace_added",
    "workspace_removed",
    "cap_set",
    "cap_raised",
    "setting_changed",
    "schedule_taken",
    "push_allowed",
    "remote_accepted",
    "pushed",
    "merged",
    "merge_granted",
    "merge_revoked",
    "forgot",
]


@dataclass(frozen=True, slots=True, kw_only=True)
class AuditEntry:
    id: int = 0
    at: float
    account: str
    """This account did it. It is empty for the operator, at the machine."""
    name: str
    action: Action
    subject: str
    """It was done to this workspace, setting, repository or account."""
    detail: str
    private_to: str
    """The detail comes from this account's private work, so its `/forget` erases it."""
    place: str
    """If set, the detail is of a conversation there, and is shown only to those who may read that."""
    erased: bool = False


class AuditTable(Table[AuditEntry]):
    name = "audit"
    record = AuditEntry

    def __init__(self, db: Connection, now: Callable[[], float]) -> None:
        super().__init__(db)
        self._now = now
        self.mask: Callable[[str], str] = str
        """The gateway puts its masking of secrets here as it starts."""

    def note(
        self,
        by: Actor | None,
        action: Action,
        subject: str = "",
        detail: str = "",
        *,
        private_to: str = "",
        place: str = "",
    ) -> None:
        """Records a change. Call it in the transaction that makes the change, with names and never prose."""
        entry = AuditEntry(
            at=self._now(),
            account=by.account if by else "",
            name=by.name if by else "",
            action=action,
            subject=self.mask(subject),
            detail=self.mask(detail),
            private_to=private_to,
            place=place,
        )
        self.add(entry)

    def before(self, number: int, most: int) -> list[AuditEntry]:
        """Returns the entries before a number, the newest first. With 0, it begins at the newest of all."""
        return self._all("id < ? ORDER BY id DESC LIMIT ?", number or 2**62, most)

    def after(self, number: int, most: int) -> list[AuditEntry]:
        return self._all("id > ? ORDER BY id LIMIT ?", number, most)

    def one_of_each_place(self) -> list[AuditEntry]:
        return self._all("place != '' AND detail != '' GROUP BY place")

    def of_conversation(self, number: int) -> list[AuditEntry]:
        return self._all("subject = ? ORDER BY id", f"#{number}")

    def erase_details_of(self, conversation: int) -> None:
        self._write(
            "UPDATE audit SET detail = '', private_to = '', erased = 1 WHERE subject = ? AND detail != ''",
            [f"#{conversation}"],
        )

    def erase_details(self, account: str) -> None:
        self._write(
            "UPDATE audit SET detail = '', private_to = '', erased = 1 WHERE private_to = ?", [account]
        )
