"""Who is shown which schedules, and how many a person may have."""

from collections.abc import Sequence

from core.store.schedules import Schedule
from core.store.transaction import Tx

MAX_PER_PERSON = 50
_FINISHED_SHOWN = 3


def visible(tx: Tx, place: str, person: Sequence[str]) -> list[Schedule]:
    """Returns the schedules that show in a place.

    A private chat has all of the person's own. A shared place has those that were made there.
    """
    return tx.schedules.of(person) if tx.places[place].private else tx.schedules.shared_in(place)


def listed(tx: Tx, place: str, person: Sequence[str]) -> list[Schedule]:
    """Returns the soonest first, then the paused ones, and then the last few that have finished."""
    every = sorted(visible(tx, place, person), key=lambda each: (each.state != "active", each.due))
    finished = [each for each in every if each.state == "finished"]
    return [*(each for each in every if each.state != "finished"), *finished[::-1][:_FINISHED_SHOWN]]


def find(tx: Tx, place: str, person: Sequence[str], number: int | None) -> Schedule | None:
    return next((each for each in visible(tx, place, person) if each.id == number), None)


def workspaces(schedule: Schedule) -> set[str]:
    """Returns the workspaces of which a schedule's text may tell."""
    return {schedule.inherited.workspace, *schedule.inherited.earlier_workspaces} - {""}


def is_full(tx: Tx, person: Sequence[str]) -> bool:
    return sum(each.state != "finished" for each in tx.schedules.of(person)) >= MAX_PER_PERSON
