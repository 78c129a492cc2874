"""What the gateway asks for after commands have run."""

from core.host.codec import checked, pack, unpack
from core.host.operations import Here, operation
from core.host.policy import Policy
from core.host.repositories import checkouts, releasing
from core.host.repositories.covering import synced
from core.host.repositories.seats import News, Person, Shelf
from core.host.repositories.survey import Site


def who(policy: Policy) -> bytes:
    return pack(
        Policy(
            workspace=policy.workspace, owner=policy.owner, author=policy.author, changeable=policy.changeable
        )
    )


def asked_by(here: Here) -> tuple[Shelf, Person, Policy]:
    assert here.state
    policy: Policy = checked(Policy, unpack(here.given))
    return Shelf(here.state, here.root), Person(policy.author, policy.owner), policy


@operation(outside=True, seconds=600, given=who)
def carry(here: Here, settle: bool = False, take: bool = True) -> list[News]:
    """Brings this person's repositories and the operator's into agreement, and returns what to tell.

    With `settle` it also deals with the repositories that commands have made. Without `take`, the news is
    left for the next call.
    """
    shelf, person, policy = asked_by(here)
    if not (shelf.folder.exists() and here.root.is_dir()):
        return []
    with shelf.locked():
        releasing.drop_emptied(site := Site.of(shelf, policy.changeable), person)
        for place in (places := site.places()):
            desk = site.desk_at(place)
            for seat in shelf.seats_of(place, desk, person) if desk else ():
                synced(seat, places, policy)
        if settle:
            checkouts.after_commands(shelf, policy.changeable)
        return shelf.take_news(person, leave=not take)


@operation(outside=True, seconds=600, given=who)
def look_over(here: Here) -> None:
    """Keeps the operator's git out of the repositories that commands have made so far."""
    shelf, _, policy = asked_by(here)
    if shelf.folder.exists() and here.root.is_dir():
        with shelf.locked():
            checkouts.after_commands(shelf, policy.changeable, may_go_on=True)
