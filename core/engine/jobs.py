"""Commands that outlive the call that started them."""

from collections import Counter
from dataclasses import dataclass, field
from functools import partial

from core.engine.inputs import Inputs
from core.engine.ports import CallRef, Notice, TurnListener
from core.model.text import valid
from core.shell.process import Process
from core.store.conversations import Conversation
from core.store.database import Store
from core.store.jobs import Job
from core.store.transaction import Tx
from core.support.clock import Clock
from core.support.secrets import Redactor
from core.support.tasks import Tasks

MAX_RUNNING = 8
_KEPT = 20
_NEWS_CHARACTERS = 2000


@dataclass(eq=False, slots=True)
class _Running:
    process: Process
    read_to: dict[int, int] = field(default_factory=dict)
    """Each conversation has its own position, so a side chat uses up nothing of the main agent's."""
    waiting: Counter[int] = field(default_factory=Counter)


@dataclass(frozen=True)
class Jobs:
    store: Store
    clock: Clock
    inputs: Inputs
    listener: TurnListener
    redact: Redactor
    tasks: Tasks
    _running: dict[int, _Running] = field(default_factory=dict)

    def seen_from(self, tx: Tx, conversation: Conversation) -> list[Job]:
        """Returns its own jobs and its subagents'. A side chat sees what its parent sees."""
        top = conversation.parent if conversation.kind == "side" and conversation.parent else conversation.id
        family = [top, *(each.id for each in tx.conversations.descendants(top))]
        return [job for member in family for job in tx.jobs.of(member)]

    def adopt(self, tx: Tx, call: CallRef, description: str, process: Process) -> int:
        conversation, turn = call.current(tx)
        tx.jobs.keep_latest(conversation.id, _KEPT)
        job = tx.jobs.add(
            Job(conversation=conversation.id, actor=turn.actor, origin=turn.origin, description=description)
        )
        tx.after(partial(self._watch, job, process))
        return job

    async def wait(self, job: int, reader: int, seconds: float) -> None:
        if not (running := self._running.get(job)):
            return
        running.waiting[reader] += 1
        try:
            deadline = self.clock.now() + seconds
            await self.store.until(f"job:{job}", lambda _: job not in self._running or None, deadline)
        finally:
            running.waiting[reader] -= 1

    def read(self, job: Job, reader: int) -> str:
        """Returns what is new to this reader while the job runs, and afterwards all that was kept."""
        if not (running := self._running.get(job.id)):
            return job.output
        text, running.read_to[reader] = running.process.output.read(running.read_to.get(reader, 0))
        return text

    def kill(self, tx: Tx, job: Job) -> None:
        if job.state == "running":
            tx.jobs.change(job.id, state="killed")
            tx.after(partial(self._kill, job.id))

    def recover(self, tx: Tx) -> None:
        for job in tx.jobs.running():
            tx.jobs.change(job.id, state="lost")
            notice = Notice("job_lost", {"job": job.id, "description": job.description})
            self.listener.noticed(tx, tx.conversations[job.conversation], job.origin.language, notice)
            news = (
                f"[Job {job.id} ({job.description}) was lost: Sidegate restarted, which ended it unfinished.]"
            )
            self.inputs.wake(tx, job.conversation, news, job.actor, job.origin)

    def _watch(self, job: int, process: Process) -> None:
        self._running[job] = _Running(process)
        self.tasks.start(self._supervise(job, process))

    def _kill(self, job: int) -> None:
        if running := self._running.get(job):
            self.tasks.start(running.process.kill())

    async def _supervise(self, job: int, process: Process) -> None:
        try:
            code = await process.wait()
        finally:
            await process.kill()
        output = self.redact(valid(process.output.read()[0]))
        await self.store.run(partial(self._ended, job, code, output))

    def _ended(self, job_id: int, code: int, output: str, tx: Tx) -> None:
        waiting = self._running[job_id].waiting
        tx.after(partial(self._running.pop, job_id))
        tx.signal(f"job:{job_id}")
        if not (job := tx.jobs.find(job_id)):
            return
        state = "finished" if job.state == "running" else job.state
        tx.jobs.change(job.id, state=state, exit_code=code, output=output)
        if state == "finished" and not waiting[job.conversation]:
            news = f"[Job {job.id} ({job.description}) ended with exit code {code}. The end of its output:]"
            self.inputs.wake(
                tx, job.conversation, f"{news}\n{output[-_NEWS_CHARACTERS:]}", job.actor, job.origin
            )
