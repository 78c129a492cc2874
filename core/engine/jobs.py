"""Commands that outlive the call that started them."""

from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from core.engine.ports import Notice
from core.model.text import valid
from core.shell.process import Process
from core.store.conversations import Conversation
from core.store.jobs import Job
from core.store.transaction import Tx
from core.tools.tool import Context

if TYPE_CHECKING:
    from core.engine.engine import Engine

MAX_RUNNING = 8
_KEPT = 20
_NEWS_CHARACTERS = 2000


@dataclass(eq=False, slots=True)
class _Running:
    process: Process
    read_to: dict[int, int] = field(default_factory=dict)
    """By conversation, so that a side chat uses up nothing that the main agent has yet to read."""
    waiting: Counter[int] = field(default_factory=Counter)


class Jobs:
    def __init__(self, engine: "Engine") -> None:
        self._engine = engine
        self._running: dict[int, _Running] = {}

    def seen_from(self, tx: Tx, conversation: Conversation) -> list[Job]:
        """Its own and its subagents'. A side chat sees what its parent sees."""
        top = conversation.parent if conversation.kind == "side" and conversation.parent else conversation.id
        family = [top, *(each.id for each in tx.conversations.descendants(top))]
        return [job for member in family for job in tx.jobs.of(member)]

    def adopt(self, tx: Tx, context: Context, description: str, process: Process) -> int:
        conversation, turn = self._engine.current(tx, context.conversation, context.turn)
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
            deadline = self._engine.clock.now() + seconds
            await self._engine.store.until(f"job:{job}", lambda _: job not in self._running or None, deadline)
        finally:
            running.waiting[reader] -= 1

    def read(self, job: Job, reader: int) -> str:
        """While it runs, what is new to this reader. Afterwards, all that was kept."""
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
            self._engine.listener.noticed(tx, tx.conversations[job.conversation], job.origin.language, notice)
            news = (
                f"[Job {job.id} ({job.description}) was lost: Sidegate restarted, which ended it unfinished.]"
            )
            self._engine.wake(tx, job.conversation, news, job.actor, job.origin)

    def _watch(self, job: int, process: Process) -> None:
        self._running[job] = _Running(process)
        self._engine.tasks.start(self._supervise(job, process))

    def _kill(self, job: int) -> None:
        if running := self._running.get(job):
            self._engine.tasks.start(running.process.kill())

    async def _supervise(self, job: int, process: Process) -> None:
        try:
            code = await process.wait()
        finally:
            await process.kill()
        output = self._engine.redact(valid(process.output.read()[0]))
        await self._engine.store.run(partial(self._ended, job, code, output))

    def _ended(self, job_id: int, code: int, output: str, tx: Tx) -> None:
        waiting = self._running[job_id].waiting
        tx.after(partial(self._running.pop, job_id))
        self._engine.store.signal(tx, f"job:{job_id}")
        if not (job := tx.jobs.find(job_id)):
            return
        state = "finished" if job.state == "running" else job.state
        tx.jobs.change(job.id, state=state, exit_code=code, output=output)
        if state == "finished" and not waiting[job.conversation]:
            news = f"[Job {job.id} ({job.description}) ended with exit code {code}. The end of its output:]"
            self._engine.wake(
                tx, job.conversation, f"{news}\n{output[-_NEWS_CHARACTERS:]}", job.actor, job.origin
            )
