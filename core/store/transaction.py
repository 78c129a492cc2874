"""What a piece of work may do with the database."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from core.store import (
    activity,
    asides,
    audit,
    checkpoints,
    choices,
    conversations,
    data_folder,
    jobs,
    network,
    notes,
    people,
    places,
    plans,
    presences,
    prompts,
    questions,
    schedules,
    task_cards,
    tasks,
    traffic,
    web,
)
from core.store.connection import Connection
from core.store.log import Log

_PASSING = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN)
_LASTING = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_READONLY)


class DatabaseFault(BaseException):
    """The database is at fault, and not the work. It is no `Exception`, so no work swallows it."""

    def __init__(self, cause: sqlite3.Error, *, lasting: bool) -> None:
        self.cause = cause
        self.lasting = lasting


class Tx:
    def __init__(self, db: Connection, wake: Callable[[str], None]) -> None:
        self._db = db
        self._wake = wake
        self.now = 0.0
        self.effects: list[Callable[[], object]] = []
        self.undoings: list[Callable[[], object]] = []
        self.scrubbing = False

        self.places = places.PlaceTable(db)
        self.accepted = traffic.AcceptedKeys(db)
        self.accounts = people.AccountTable(db)
        self.activity = activity.RecentWork(db)
        self.adapter_state = traffic.AdapterState(db)
        self.added_workspaces = tasks.AddedWorkspaceTable(db)
        self.addresses = web.Addresses(db)
        self.allowed_hosts = web.AllowedHostTable(db)
        self.asides = asides.AsideTable(db)
        self.audit = audit.AuditTable(db, lambda: self.now)
        self.cards = questions.CardTable(db)
        self.checkpoints = checkpoints.CheckpointTable(db)
        self.choices = choices.ChoiceTable(db)
        self.codes = people.CodeTable(db)
        self.conversations = conversations.ConversationTable(db)
        self.data_folder = data_folder.DataFolder(db)
        self.deferred = traffic.DeferredWorkTable(db)
        self.held = traffic.HeldTable(db)
        self.host_cards = network.HostCardTable(db)
        self.host_waiters = network.HostWaiterTable(db)
        self.inputs = conversations.InputTable(db)
        self.jobs = jobs.JobTable(db)
        self.log = Log(db, lambda: self.now)
        self.merge_rights = task_cards.MergeRightTable(db)
        self.messages = places.MessageTable(db)
        self.notes = notes.NoteTable(db)
        self.outbox = traffic.OutboxTable(db)
        self.paste_heads = traffic.PasteHeadTable(db)
        self.plans = plans.PlanTable(db)
        self.presences = presences.PresenceTable(db)
        self.prompts = prompts.CommandPromptTable(db)
        self.published_ports = network.PublishedPortTable(db)
        self.question_lists = questions.QuestionListTable(db)
        self.questions = questions.QuestionTable(db)
        self.reminders = schedules.ReminderTable(db)
        self.research_topics = asides.ResearchTopicTable(db)
        self.schedule_runs = schedules.ScheduleRunTable(db)
        self.schedules = schedules.ScheduleTable(db)
        self.server_roles = people.ServerRoleTable(db)
        self.side_commands = asides.SideCommandTable(db)
        self.spending = people.Spending(db)
        self.standing_approvals = questions.StandingApprovalTable(db)
        self.task_cards = task_cards.TaskCardTable(db)
        self.tasks = tasks.TaskTable(db)
        self.unconfirmed_sends = traffic.UnconfirmedSendTable(db)
        self.workspace_grants = tasks.WorkspaceGrantTable(db)
        self.workspace_hosts = network.WorkspaceHostTable(db)
        self.workspace_setups = tasks.WorkspaceSetupTable(db)
        self.written_languages = people.WrittenLanguageTable(db)

    def after(self, effect: Callable[[], object]) -> None:
        """Do this once the work is on disk, and never if it fails."""
        self.effects.append(effect)

    def on_rollback(self, undo: Callable[[], object]) -> None:
        """Do this if the work is taken back, to undo what it could not leave until `after`."""
        self.undoings.append(undo)

    def signal(self, topic: str) -> None:
        """Wake whoever waits for the topic in `Store.until`, once the work is on disk."""
        self.after(partial(self._wake, topic))

    def scrub(self) -> None:
        """Leave no trace of deleted rows in the database's files."""
        self.scrubbing = True

    def taken_back(self, kept_effects: int = 0, kept_undoings: int = 0) -> None:
        """Drop what work that is rolled back has left in memory."""
        del self.effects[kept_effects:]
        while len(self.undoings) > kept_undoings:
            self.undoings.pop()()

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Takes back all that was done within, effects included, if an exception is raised."""
        kept = len(self.effects), len(self.undoings)
        try:
            with self._db.attempt(), database_faults():
                yield
        except Exception:
            self.taken_back(*kept)
            raise


@contextmanager
def database_faults() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # Python's own errors have no code.
        if code in _PASSING + _LASTING:
            raise DatabaseFault(error, lasting=code in _LASTING) from None
        raise
