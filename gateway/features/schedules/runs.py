"""A prompt's runs. Each has a fresh conversation, which only a reply to its result continues."""

from dataclasses import asdict, dataclass, replace

from core.engine.engine import Engine
from core.engine.ports import Notice
from core.store.conversations import Actor, Conversation, Input, Origin, Turn
from core.store.events import Told
from core.store.schedules import Schedule, ScheduleRun
from core.store.transaction import Tx
from gateway import texts
from gateway.conversation import hooks
from gateway.delivery.outbox import Outbox
from gateway.features.schedules import reports, wording
from gateway.features.schedules.refreshing import CloneRefresher
from gateway.present.presenter import FinalAnswer
from gateway.support import places

CHANGED = "schedules"
"""The scheduler looks again when this topic is signalled."""
SILENT = "NOTHING_TO_REPORT"
MAX_FAILURES = 3
RUNS_KEPT = 10
_PATIENCE_SECONDS = 600
_BRIEF = (
    "[Schedule {number} is due{late}. Do its task now, and don't schedule it again. Your answer is sent to "
    "the user. Only if there is nothing to tell them, answer just {silent}. The task:]\n{task}"
)


def unattended(tx: Tx, conversation: Conversation, turn: Turn) -> ScheduleRun | None:
    """Returns the run whose turn this is, unless a person began the turn or has spoken in it."""
    if turn.by_person or not (run := tx.schedule_runs.find(conversation.id)):
        return None
    events = (each.event for each in tx.log.last_turn(conversation.id))
    return None if any(isinstance(each, Told) and each.by_person for each in events) else run


@dataclass(frozen=True)
class Runs:
    engine: Engine
    outbox: Outbox
    refresher: CloneRefresher

    def begin(self, tx: Tx, schedule: Schedule, actor: Actor, late: str) -> None:
        place = places.place_of(tx.places[schedule.place])
        number = places.begin_behind(tx, place, schedule.account, wording.title(schedule)).id
        tx.conversations.change(number, **asdict(schedule.inherited))
        tx.schedule_runs.add(ScheduleRun(conversation=number, schedule=schedule.id, late=late))
        # The outcome stands if the conversation is erased before its turn ends.
        tx.schedules.change(schedule.id, run=number, outcome="stopped")
        brief = _BRIEF.format(
            number=schedule.id,
            late=late and f", late: its time was {late}",
            silent=SILENT,
            task=schedule.text,
        )
        told, origin = Told(brief, timezone=schedule.zone), Origin(language=schedule.language)
        actor = self.refresher.policy.unasked(tx, tx.conversations[number], actor)
        self.refresher.send(tx, Input(conversation=number, told=told, actor=actor, origin=origin))

    @hooks.hides_turn
    def is_hidden(self, tx: Tx, conversation: Conversation, turn: Turn) -> bool:
        """Whether the turn is part of a scheduled run that no person has joined.

        This is asked at every step, so it doesn't read the log.
        """
        if conversation.kind == "subagent":
            conversation = tx.conversations.lineage(conversation)[-1]
        run = None if turn.by_person else tx.schedule_runs.find(conversation.id)
        return bool(run and not run.joined)

    @hooks.on_answer
    def on_answer(self, tx: Tx, conversation: Conversation, turn: Turn, answer: FinalAnswer) -> FinalAnswer:
        if not (run := unattended(tx, conversation, turn)):
            return answer
        text = answer.text.replace(SILENT, "").strip()
        if text != answer.text.strip() and not text.strip("*_`\"'“”[]().。! \n"):
            return replace(answer, silent=True)
        tx.schedule_runs.change(run.conversation, spoke=True, late="")
        if schedule := tx.schedules.find(run.schedule):
            reports.pass_on(tx, schedule, turn.actor, text, conversation)
        late = run.late and texts.text(turn.origin.language, "schedule.late", when=run.late)
        return replace(answer, text=text, footer="\n".join(filter(None, (late, answer.footer))))

    @hooks.on_turn_end
    def on_end(self, tx: Tx, conversation: Conversation, turn: Turn, notice: Notice | None) -> bool:
        """Notes how the turn went. Returns whether the person has been told of its failure here."""
        if not (run := tx.schedule_runs.find(conversation.id)):
            return False
        tx.signal(CHANGED)
        schedule = tx.schedules.find(run.schedule)
        if not unattended(tx, conversation, turn):
            tx.schedule_runs.change(run.conversation, joined=True)
        elif schedule and schedule.run == conversation.id:
            if notice and notice.kind == "stopped":
                tx.schedules.change(schedule.id, outcome="stopped")
            elif notice and not notice.answered:
                self._failed(tx, schedule, conversation, notice)
                return True
            else:
                tx.schedules.change(schedule.id, outcome="answered" if run.spoke else "silent")
        return False

    def follow(self, tx: Tx, schedule: Schedule) -> bool:
        """Concludes a schedule's run once it is over, and returns whether it goes on.

        It ends only with its jobs, its subagents and its goal.
        """
        run = tx.schedule_runs[schedule.run]
        is_refreshing = self.refresher.is_refreshing(tx, run.conversation)
        if not (is_refreshing or self.engine.at_work(tx, tx.conversations[run.conversation])):
            self._conclude(tx, schedule)
            return False
        if schedule.state == "active" and not run.warned and tx.now >= schedule.due + _PATIENCE_SECONDS:
            tx.schedule_runs.change(run.conversation, warned=True)
            self._say(
                tx, schedule, texts.text(schedule.language, "schedule.held_up", title=wording.title(schedule))
            )
        return True

    def _failed(self, tx: Tx, schedule: Schedule, conversation: Conversation, notice: Notice) -> None:
        """Records a failed run, and tells its place.

        The usual words for a passing fault suggest `/retry`, which would rerun the chat's own turn.
        """
        language = schedule.language
        cause = texts.text(language, f"notice.{notice.kind}", **notice.details)
        if notice.retryable:
            cause = texts.text(language, "schedule.cause", detail=notice.details.get("detail", notice.kind))
        tx.schedules.change(schedule.id, outcome="failed")
        tx.schedule_runs.change(conversation.id, spoke=True)
        self.outbox.post(
            tx,
            wording.envelope(tx, schedule),
            texts.text(language, "schedule.failed", title=wording.title(schedule), cause=cause),
            about=places.about(conversation),
            buttons=(wording.buttons(language, schedule, "run"),),
        )

    def _conclude(self, tx: Tx, schedule: Schedule) -> None:
        failures = schedule.failures + 1 if schedule.outcome == "failed" else 0
        tx.schedules.change(schedule.id, run=None, failures=failures)
        if failures >= MAX_FAILURES and schedule.state == "active":
            tx.schedules.change(schedule.id, state="paused")
            title = wording.title(schedule)
            self._say(
                tx,
                schedule,
                texts.text(schedule.language, "schedule.gave_up", title=title, count=failures),
                "resume",
            )
        self._erase_old(tx, schedule)

    def _erase_old(self, tx: Tx, schedule: Schedule) -> None:
        """Erases a schedule's runs, except the latest and the last few that can be replied to."""
        runs = tx.schedule_runs.disposable(schedule.id)
        kept = {*runs[:1], *[each for each in runs if each.spoke][:RUNS_KEPT]}
        for run in runs:
            if run not in kept and not self._in_use(tx, conversation := tx.conversations[run.conversation]):
                self.engine.erase(tx, conversation)

    def _in_use(self, tx: Tx, conversation: Conversation) -> bool:
        return bool(
            self.engine.at_work(tx, conversation)
            or tx.questions.open_in(conversation.id)
            or tx.conversations.children(conversation.id, "side")
            or tx.places[conversation.place].conversation == conversation.id
        )

    def _say(self, tx: Tx, schedule: Schedule, markdown: str, *actions: str) -> None:
        buttons = wording.buttons(schedule.language, schedule, *actions, "delete")
        self.outbox.post(tx, wording.envelope(tx, schedule), markdown, buttons=(buttons,))
