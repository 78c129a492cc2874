"""What a piece of work may do with the database."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from core.store.asides import Asides
from core.store.conversations import Conversations, Inputs
from core.store.facts import Facts
from core.store.jobs import Jobs
from core.store.log import Log
from core.store.people import Accounts, Codes, Spending
from core.store.places import Messages, Places
from core.store.questions import Cards, Questions
from core.store.traffic import Accepted, Errands, Held, Outbox

_PASSING = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN)
_LASTING = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_READONLY)


class Trouble(BaseException):
    """The database is at fault, and not the work. Not an `Exception`, so that no work swallows it."""

    def __init__(self, cause: sqlite3.Error, *, lasting: bool) -> None:
        self.cause = cause
        self.lasting = lasting


class Tx:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self.now = 0.0
        self.effects: list[Callable[[], object]] = []
        self.scrubbing = False

        self.accepted = Accepted(db)
        self.accounts = Accounts(db)
        self.asides = Asides(db)
        self.cards = Cards(db)
        self.codes = Codes(db)
        self.conversations = Conversations(db)
        self.errands = Errands(db)
        self.facts = Facts(db)
        self.held = Held(db)
        self.inputs = Inputs(db)
        self.jobs = Jobs(db)
        self.log = Log(db)
        self.messages = Messages(db)
        self.outbox = Outbox(db)
        self.places = Places(db)
        self.questions = Questions(db)
        self.spending = Spending(db)

    def after(self, effect: Callable[[], object]) -> None:
        """Do this once the work is on disk, and never if it fails."""
        self.effects.append(effect)

    def scrub(self) -> None:
        """Leave no trace of deleted rows in the database's files."""
        self.scrubbing = True

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """An exception takes back all that was done within, effects included."""
        effects = len(self.effects)
        self._db.execute("SAVEPOINT attempt")
        try:
            with troubles():
                yield
        except Exception:
            del self.effects[effects:]
            self._db.execute("ROLLBACK TO attempt")
            self._db.execute("RELEASE attempt")
            raise
        self._db.execute("RELEASE attempt")


@contextmanager
def troubles() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # Python's own refusals have none
        if code in _PASSING + _LASTING:
            raise Trouble(error, lasting=code in _LASTING) from None
        raise
