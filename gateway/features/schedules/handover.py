"""A shared place's schedule outlasts its person's access: it is paused, and an owner can take it over."""

from dataclasses import dataclass

from adapters.contract import Button, Place, PlatformError, RetryAfter, Unavailable
from core.store.database import Store
from core.store.people import Account
from core.store.schedules import Schedule
from core.store.transaction import Tx
from gateway import texts
from gateway.chat.declare import TAG, OnButton, on_due, tag_of
from gateway.chat.request import ChatRequest, Refusal
from gateway.conversation.direct import DirectMessages
from gateway.delivery.outbox import Rows
from gateway.features.schedules import scope, times, wording
from gateway.features.schedules.runs import CHANGED
from gateway.people.access import Access, one_each, split_account
from gateway.support import places
from gateway.support.deferred import Finish, WorkKind

OFFER = WorkKind("offer_schedule", int)


@dataclass(frozen=True)
class Handover:
    store: Store
    access: Access
    direct: DirectMessages

    def is_orphan(self, tx: Tx, schedule: Schedule) -> bool:
        waits = schedule.state == "paused" and not schedule.private
        return waits and not self.access.role(self.access.account(tx, schedule.account))

    @on_due(OFFER)
    async def offer(self, number: int, _: int) -> Finish:
        """Offers the owners a schedule whose creator has lost access.

        Only an owner who is in its place is shown what it says. The others hear that it is paused.
        """

        def look(tx: Tx) -> tuple[list[Account], Place | None]:
            schedule = tx.schedules.find(number)
            return self.access.owners(tx), places.place_of(tx.places[schedule.place]) if schedule else None

        owners, place = await self.store.read(look)
        inside = {each.id for each in owners if place and await self._is_in(place, each)}

        def tell(tx: Tx) -> None:
            if not ((schedule := tx.schedules.find(number)) and self.is_orphan(tx, schedule)):
                return
            name = self.access.account(tx, schedule.account).name
            for owner in one_each(owners, inside):
                language = self.direct.language(owner)
                if owner.id in inside:
                    card, rows = self.card(tx, language, schedule), buttons(language, schedule)
                    self.direct.send(tx, owner, "handover.offer", rows, name=name, card=card)
                else:
                    platform = tx.places[schedule.place].platform
                    self.direct.send(
                        tx, owner, "handover.elsewhere", name=name, number=number, platform=platform
                    )

        return tell

    async def _is_in(self, place: Place, owner: Account) -> bool:
        platform, user = split_account(owner.id)
        try:
            return platform == place.platform and await self.direct.platforms.connected(platform).is_member(
                place, user
            )
        except (RetryAfter, Unavailable):
            raise
        except PlatformError:
            return False

    def card(self, tx: Tx, language: str, schedule: Schedule) -> texts.Markdown:
        """Shows all that would run with the rights of whoever takes it over, with nothing cut short."""
        place = places.place_of(tx.places[schedule.place])
        platform = self.direct.platforms.get(place.platform)
        where = texts.link(
            texts.plain(language, "people.shared_chat"), platform.adapter.link(place) if platform else None
        )
        lines = [
            wording.heading(language, schedule, schedule.text),
            *wording.timing(language, schedule, tx.now),
        ]
        if not schedule.cron:
            when = wording.when(language, schedule.due, schedule.zone, tx.now)
            lines.append(texts.text(language, "handover.once", when=when))
        lines.append(texts.text(language, "handover.where", place=where))
        if schedule.kind == "prompt":
            usual, kept = texts.plain(language, "handover.default"), schedule.inherited
            runner, workspace = kept.agent or kept.model or usual, kept.workspace or usual
            lines.append(texts.text(language, "handover.rights", runner=runner, workspace=workspace))
        return texts.Markdown("\n".join(lines))

    @OnButton("adopt", int, TAG, "take|delete")
    def pressed(self, request: ChatRequest, number: int, seen: str, action: str) -> None:
        if not request.actor.owner:
            raise Refusal("refusal.owners_only")
        tx, schedule = request.tx, request.tx.schedules.find(number)
        if not (schedule and self.is_orphan(tx, schedule) and seen == _fingerprint(schedule)):
            raise Refusal("refusal.stale")
        if not request.may_see(schedule.place, scope.workspaces(schedule)):
            raise Refusal("notice.not_in_place")
        if action == "delete":
            tx.schedules.remove(number)
            return request.say("schedule.deleted", title=wording.title(schedule))
        if scope.is_full(tx, request.person()):
            raise Refusal("schedule.too_many", limit=scope.MAX_PER_PERSON)
        due = times.replanned(schedule, tx.now)
        # A private chat doesn't show in which server an owner's role is held, so there no role counts.
        by_owner = not request.place.private
        tx.schedules.change(
            number, account=request.account.id, by_owner=by_owner, state="active", failures=0, due=due
        )
        tx.audit.note(request.actor, "schedule_taken", schedule.account, f"#{number}")
        tx.signal(CHANGED)
        when = wording.when(request.language, max(due, tx.now), schedule.zone, tx.now)
        return request.say("handover.taken", title=wording.title(schedule), when=when)


def buttons(language: str, schedule: Schedule) -> Rows:
    start = f"adopt:{schedule.id}:{_fingerprint(schedule)}"
    take = Button(f"{start}:take", texts.plain(language, "handover.take"))
    return ((take, Button(f"{start}:delete", texts.plain(language, "button.delete_schedule"))),)


def _fingerprint(schedule: Schedule) -> str:
    """Returns a tag of the schedule's place, account, time and text.

    Only the card carries this, so nobody takes over what they have not been shown.
    """
    return tag_of(f"{schedule.place} {schedule.account} {schedule.due} {schedule.text}")
