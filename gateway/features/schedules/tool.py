"""The `schedule` tool. The person sees Sidegate's own word of each change, whatever the model says."""

from dataclasses import dataclass, fields, replace
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from core.store.conversations import Conversation, Turn
from core.store.database import Store
from core.store.places import About
from core.store.schedules import Inherited, Schedule
from core.store.transaction import Tx
from core.support.secrets import Redactor
from core.tools.tool import Context, Tool, ToolError, tool
from gateway import texts
from gateway.delivery.outbox import Outbox, Rows
from gateway.delivery.payload import Payload
from gateway.features.schedules import runs, scope, times, wording
from gateway.features.schedules.scheduler import Scheduler
from gateway.features.schedules.timezone import zone_named
from gateway.people.access import Access
from gateway.people.policy import RightsPolicy
from gateway.settings import Settings
from gateway.support import places

_DESCRIPTION = (
    "Set a reminder or a task for later. add takes at or cron, and text or prompt. "
    "Times are the user's local ones, as in [Sent …]. To change one, remove it and add it."
)


class _Arguments(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True)

    action: Literal["add", "list", "remove"]
    at: str | None = Field(None, max_length=40, description="Once: YYYY-MM-DDTHH:MM, no offset")
    cron: str | None = Field(None, max_length=100, description="Repeating: 5 fields")
    tz: str | None = Field(None, max_length=60, description="IANA zone, if one is named")
    text: str | None = Field(None, max_length=1000, description="A reminder, sent as it is")
    prompt: str | None = Field(None, max_length=4000, description="A task for you, run without this history")
    id: int | None = None


@dataclass(frozen=True)
class ScheduleTool:
    store: Store
    outbox: Outbox
    access: Access
    policy: RightsPolicy
    settings: Settings
    redact: Redactor
    scheduler: Scheduler

    def declared(self) -> Tool:
        async def run(arguments: _Arguments, context: Context) -> str:
            act = {"add": self._add, "list": self._list, "remove": self._remove}[arguments.action]
            return await self.store.run(lambda tx: act(tx, arguments, context))

        return tool(
            "schedule",
            _DESCRIPTION,
            _Arguments,
            run,
            repeatable=True,
            changes_files=False,
            main_only=True,
            for_outside_agents=True,
        )

    def _add(self, tx: Tx, arguments: _Arguments, context: Context) -> str:
        """Adds a schedule.

        Adding the same twice makes one schedule, so the call can be repeated after a crash.
        """
        conversation, turn = context.current(tx)
        if runs.unattended(tx, conversation, turn):
            raise ToolError("a scheduled run can't add schedules. The user can, in a reply to your answer.")
        new, person = self._drafted(tx, arguments, conversation, turn), self._person(tx, turn)
        if not (schedule := next((each for each in tx.schedules.of(person) if _same(each, new)), None)):
            times.check_ahead(new.due, new.zone, tx.now)
            if scope.is_full(tx, person):
                raise ToolError(f"the user has {scope.MAX_PER_PERSON} schedules, which is the limit.")
            schedule = replace(new, id=tx.schedules.add(new))
            tx.signal(runs.CHANGED)
        language = turn.origin.language
        lines = [
            wording.heading(language, schedule, texts.shorten(schedule.text, 300)),
            *wording.timing(language, schedule, tx.now),
        ]
        if not (schedule.keeps_zone or self.access.account(tx, turn.actor.account).notify.timezone):
            lines.append(texts.text(language, "schedule.zone_hint"))
        self._confirm(tx, context, "\n".join(lines), (wording.buttons(language, schedule, "delete"),))
        return f"Set, and shown to the user: {_described(schedule)}"

    def _list(self, tx: Tx, _: _Arguments, context: Context) -> str:
        conversation, turn = context.current(tx)
        listed = scope.listed(tx, conversation.place, self._person(tx, turn))
        shown = (self._as_shown(tx, each, conversation, turn) for each in listed)
        return "\n".join(map(_described, shown)) or "There are no schedules."

    def _as_shown(self, tx: Tx, schedule: Schedule, conversation: Conversation, turn: Turn) -> Schedule:
        """Returns the schedule, with its words withheld if they don't belong in this conversation.

        A tool can't ask who is in a chat, so the words of another shared chat's schedule stay there.
        """
        workspaces = scope.workspaces(schedule)
        if tx.places[conversation.place].private:
            fits = not self.policy.workspaces.withheld(tx, workspaces, turn.actor)
        else:  # Whoever may read this history will see the words.
            fits = workspaces <= tx.conversations.workspaces_held(conversation)
        if fits and (schedule.private or schedule.place == conversation.place):
            return schedule
        return replace(schedule, text=texts.plain(turn.origin.language, "schedule.not_here"))

    def _remove(self, tx: Tx, arguments: _Arguments, context: Context) -> str:
        conversation, turn = context.current(tx)
        person, run = self._person(tx, turn), runs.unattended(tx, conversation, turn)
        if not (schedule := scope.find(tx, conversation.place, person, arguments.id)):
            raise ToolError("there is no schedule with that id here. Use list.")
        if run and run.schedule != schedule.id:
            raise ToolError("a scheduled run can remove only its own schedule.")
        if not (schedule.account in person or turn.actor.owner):
            raise ToolError("that schedule is someone else's.")
        self.scheduler.delete(tx, schedule, sparing=conversation.id)
        title = wording.title(self._as_shown(tx, schedule, conversation, turn))
        self._confirm(tx, context, texts.text(turn.origin.language, "schedule.deleted", title=title))
        return f"Schedule {schedule.id} is removed."

    def _drafted(self, tx: Tx, arguments: _Arguments, conversation: Conversation, turn: Turn) -> Schedule:
        if bool(arguments.text) == bool(arguments.prompt):
            raise ToolError("add needs either text or prompt, and not both.")
        if bool(arguments.at) == bool(arguments.cron):
            raise ToolError("add needs either at or cron, and not both.")
        zone = self.access.account(tx, turn.actor.account).notify.timezone or self.settings.timezone or ""
        if arguments.tz:
            if not (named := zone_named(arguments.tz)):
                raise ToolError(f"{arguments.tz!r} is no time zone. Give a name such as Asia/Tokyo.")
            zone = named
        if cron := " ".join((arguments.cron or "").split()):
            times.check_cron(cron, tx.now)
        inherited = {each.name: getattr(conversation, each.name) for each in fields(Inherited)}
        held = tuple(sorted(tx.conversations.workspaces_held(conversation)))
        return Schedule(
            account=turn.actor.account,
            by_owner=turn.actor.owner,
            place=conversation.place,
            private=tx.places[conversation.place].private,
            language=turn.origin.language,
            kind="text" if arguments.text else "prompt",
            text=self.redact(arguments.text or arguments.prompt or ""),
            inherited=replace(Inherited(**inherited if arguments.prompt else {}), earlier_workspaces=held),
            cron=cron,
            zone=zone,
            keeps_zone=bool(arguments.tz),
            due=times.parse_time(arguments.at, zone, named=bool(arguments.tz))
            if arguments.at
            else times.next_due(cron, zone, tx.now),
            last_due=tx.now,
        )

    def _confirm(self, tx: Tx, context: Context, markdown: str, buttons: Rows = ()) -> None:
        conversation, turn = context.current(tx)
        place, language = places.where(tx, conversation), turn.origin.language
        self.outbox.post(
            tx,
            Payload(place=place, language=language, conversation=conversation.id),
            markdown,
            slot=f"scheduled:{context.call}",
            about=About("main", conversation.id),
            buttons=buttons,
        )

    def _person(self, tx: Tx, turn: Turn) -> list[str]:
        return [each.id for each in self.access.person(tx, turn.actor.account)]


def _same(old: Schedule, new: Schedule) -> bool:
    def meaning(each: Schedule) -> object:
        when = (each.cron, each.zone) if each.cron else each.due
        return each.place, each.private, each.kind, each.text, each.inherited, when

    return old.state != "paused" and meaning(old) == meaning(new)


def _described(schedule: Schedule) -> str:
    state = (
        f"next {times.for_model(schedule.due, schedule.zone)}"
        if schedule.state == "active"
        else schedule.state
    )
    repeats = f"cron {schedule.cron}" if schedule.cron else "once"
    last = (
        ""
        if schedule.outcome == "none"
        else f", last run {'under way' if schedule.run else schedule.outcome}"
    )
    return f"id {schedule.id}, {repeats}, {state}{last}, {schedule.kind}: {texts.shorten(schedule.text, 300)}"
