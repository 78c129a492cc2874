"""`/schedules`: the list, and each schedule's card with its buttons."""

from dataclasses import dataclass, replace

from adapters.contract import Button
from core.store.schedules import Schedule
from gateway.chat.declare import Command, OnButton
from gateway.chat.parse import word
from gateway.chat.request import ChatRequest, Refusal
from gateway.features.schedules import handover, scope, times, wording
from gateway.features.schedules.handover import Handover
from gateway.features.schedules.runs import CHANGED
from gateway.features.schedules.scheduler import Scheduler

_PAGE = 8
_ROW = 4


@dataclass(frozen=True)
class SchedulesCommand:
    scheduler: Scheduler
    handover: Handover

    @Command("schedules", "schedule", group="work", position=5)
    def command(self, request: ChatRequest, argument: str) -> None:
        if not (number := word(argument).lstrip("#")):
            return self.page(request, 0)
        if not (number.isascii() and number.isdecimal() and len(number) < 16):
            raise Refusal("schedule.usage")
        self._show(request, _meant(request, int(number)))

    @OnButton("schedules", int)
    def page(self, request: ChatRequest, start: int) -> None:
        every = scope.listed(request.tx, request.place.key, request.person())
        listed = list(filter(None, (_as_shown(request, each) for each in every)))
        if not (shown := listed[start : start + _PAGE]):
            raise Refusal("refusal.stale" if start else "schedule.none")
        buttons = [Button(f"schedule:{each.id}:show", f"#{each.id}") for each in shown]
        if (left := len(listed) - start - _PAGE) > 0:
            buttons.append(
                Button(f"schedules:{start + _PAGE}", request.plain("button.more_schedules", count=left))
            )
        entries = (_entry(request, each, wording.title(each)) for each in shown)
        request.post(
            "\n\n".join([*entries, request.text("schedule.choose")]),
            personal=True,
            buttons=tuple(tuple(buttons[at : at + _ROW]) for at in range(0, len(buttons), _ROW)),
        )

    @OnButton("schedule", int, "show|pause|resume|run|delete")
    def pressed(self, request: ChatRequest, number: int, action: str) -> None:
        tx, schedule = request.tx, _meant(request, number)
        if action != "show" and action not in _allowed(request, schedule):
            raise Refusal("schedule.not_yours")
        match action, schedule.state:
            case "run", _:
                return self._run_now(request, schedule)
            case "delete", _:
                self.scheduler.delete(tx, schedule)
                return request.say("schedule.deleted", title=wording.title(schedule))
            case "pause", "active":
                tx.schedules.change(number, state="paused")
            case "resume", "paused":
                tx.schedules.change(number, state="active", failures=0, due=times.replanned(schedule, tx.now))
                tx.signal(CHANGED)
        self._show(request, _meant(request, number))

    def _show(self, request: ChatRequest, schedule: Schedule) -> None:
        if request.actor.owner and self.handover.is_orphan(request.tx, schedule):
            name = request.tx.accounts[schedule.account].name
            card = self.handover.card(request.tx, request.language, schedule)
            text = request.text("handover.offer", name=name, card=card)
            return request.post(text, personal=True, buttons=handover.buttons(request.language, schedule))
        fitting = {"active": ("pause",), "paused": ("resume",), "finished": ()}[schedule.state]
        actions = [each for each in (*fitting, "run", "delete") if each in _allowed(request, schedule)]
        buttons = (wording.buttons(request.language, schedule, *actions),) if actions else ()
        return request.post(_entry(request, schedule, schedule.text), personal=True, buttons=buttons)

    def _run_now(self, request: ChatRequest, schedule: Schedule) -> None:
        """Starts an extra run at once, and leaves the schedule's times as they are."""
        if schedule.run:
            raise Refusal("schedule.still_running")
        self.scheduler.fire(request.tx, request.tx.schedules[schedule.id])
        if request.tx.schedules[schedule.id].run:
            request.tell("schedule.begun")


def _meant(request: ChatRequest, number: int) -> Schedule:
    found = scope.find(request.tx, request.place.key, request.person(), number)
    if not (schedule := found and _as_shown(request, found)):
        raise Refusal("schedule.unknown", number=number)
    return schedule


def _readable(request: ChatRequest, schedule: Schedule) -> bool:
    return request.may_see(schedule.place, scope.workspaces(schedule))


def _as_shown(request: ChatRequest, schedule: Schedule) -> Schedule | None:
    """Returns the schedule as this person may see it.

    One that the person may no longer read is left out. Their own stays, without its words, to be ended.
    """
    if _readable(request, schedule):
        return schedule
    own = schedule.account in request.person()
    return replace(schedule, text=request.plain("schedule.withheld")) if own else None


def _allowed(request: ChatRequest, schedule: Schedule) -> tuple[str, ...]:
    """Returns the actions that this person may take on a schedule.

    A run spends its creator's rights and caps, so an owner can only put an end to someone else's.
    """
    own = schedule.account in request.person()
    if own and _readable(request, schedule):
        return "pause", "resume", "run", "delete"
    return ("pause", "delete") if own or request.actor.owner else ()


def _entry(request: ChatRequest, schedule: Schedule, words: str) -> str:
    tx, language = request.tx, request.language
    lines = [wording.heading(language, schedule, words), *wording.timing(language, schedule, tx.now)]
    if not request.place.private:
        lines.append(request.text("schedule.by", name=tx.accounts[schedule.account].name))
    elif schedule.place != request.place.key:
        lines.append(request.text("schedule.elsewhere", platform=tx.places[schedule.place].platform))
    return "\n".join(lines)
