"""Schedules, the conversations in which they run, and the reminders that they have sent."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from core.store.table import Table, slots

Outcome = Literal["none", "sent", "answered", "silent", "failed", "stopped", "barred"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Inherited:
    """Each run takes these fields from the conversation that made the schedule, as they were then."""

    model: str = ""
    workspace: str = ""
    agent: str = ""
    task: int | None = None
    earlier_workspaces: tuple[str, ...] = ()
    """Its text may tell of these workspaces, so a reminder keeps them too."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Schedule:
    id: int = 0
    account: str
    by_owner: bool = False
    place: str
    private: bool
    """It was made in a private chat, so nobody else may see it."""
    language: str = "en"
    kind: Literal["text", "prompt"]
    text: str
    inherited: Inherited = Inherited()
    cron: str = ""
    """Without this, it fires once."""
    zone: str = ""
    """Without this, the machine's zone holds."""
    keeps_zone: bool = False
    """Its zone was named for it, and so doesn't follow its person's."""
    due: float
    state: Literal["active", "paused", "finished"] = "active"
    last_due: float = 0
    """It last fired for this time, or was made then."""
    ran_at: float = 0
    outcome: Outcome = "none"
    failures: int = 0
    """This counts the latest runs in a row that failed."""
    run: int | None = None
    """Its run is under way in this conversation."""


class ScheduleTable(Table[Schedule]):
    name = "schedules"
    record = Schedule

    def of(self, accounts: Sequence[str]) -> list[Schedule]:
        return self._all(f"account IN ({slots(accounts)}) ORDER BY id", *accounts)

    def texts(self) -> list[str]:
        return [each.text for each in self._all("1")]

    def shared_in(self, place: str) -> list[Schedule]:
        return self._all("place = ? AND NOT private ORDER BY id", place)

    def running(self) -> list[Schedule]:
        return self._all("run IS NOT NULL")

    def first_due(
        self, now: float, platforms: Sequence[str], busy: Sequence[str], held: Sequence[str]
    ) -> Schedule | None:
        """Returns the schedule that has been due longest.

        It leaves out the `busy` accounts' prompts, all of the `held` ones', and other platforms'.
        """
        return self._one(
            f"state = 'active' AND due <= ? AND run IS NULL AND account NOT IN ({slots(held)}) "
            f"AND (kind = 'text' OR account NOT IN ({slots(busy)})) "
            f"AND (SELECT platform FROM places WHERE key = place) IN ({slots(platforms)}) ORDER BY due",
            now,
            *held,
            *busy,
            *platforms,
        )

    def next_after(self, now: float) -> Schedule | None:
        return self._one("state = 'active' AND due > ? ORDER BY due", now)

    def ran_after(self, moment: float) -> Schedule | None:
        return self._one("state = 'active' AND ran_at > ? AND cron != ''", moment)

    def oldest_finished(self) -> Schedule | None:
        return self._one("state = 'finished' AND run IS NULL ORDER BY ran_at")


@dataclass(frozen=True, slots=True, kw_only=True)
class ScheduleRun:
    conversation: int
    schedule: int
    late: str = ""
    """If it began late, this is its due time in words."""
    spoke: bool = False
    """It has posted something that a person may reply to."""
    joined: bool = False
    """A person has spoken in it, so it is listed and kept like any other conversation."""
    warned: bool = False
    """Its person has been told that it holds up the next run."""


class ScheduleRunTable(Table[ScheduleRun]):
    name = "schedule_runs"
    key = "conversation"
    record = ScheduleRun

    def disposable(self, schedule: int) -> list[ScheduleRun]:
        """Returns a schedule's runs that may be erased, the newest first.

        A note goes with its conversation, so one that holds any stays.
        """
        return self._all(
            "schedule = ? AND NOT joined AND NOT EXISTS "
            "(SELECT 1 FROM notes WHERE notes.conversation = schedule_runs.conversation AND NOT removed) "
            "ORDER BY conversation DESC",
            schedule,
        )

    def other_conversations(self, place: str, limit: int) -> list[int]:
        """Returns the place's main conversations, the latest first, without runs that nobody has joined."""
        query = """
            SELECT id FROM conversations WHERE place = ? AND kind = 'main'
                AND NOT EXISTS (SELECT 1 FROM schedule_runs WHERE conversation = id AND NOT joined)
            ORDER BY active_at DESC, id DESC LIMIT ?
        """
        return [number for (number,) in self._db.execute(query, (place, limit))]


@dataclass(frozen=True, slots=True, kw_only=True)
class Reminder:
    """This message's Done and Snooze have not been pressed yet."""

    id: int = 0
    schedule: int
    sent_at: float


class ReminderTable(Table[Reminder]):
    name = "reminders"
    record = Reminder

    def forget_before(self, moment: float) -> None:
        self._delete("sent_at < ?", moment)
