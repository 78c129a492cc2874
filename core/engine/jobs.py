"""Commands that outlive the call that started them, and those in the foreground that a side chat follows."""

import itertools
import json
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from core.engine.inputs import Inputs
from core.engine.ports import CallRef, Notice, TurnListener, TurnProgress
from core.model.text import valid
from core.shell.process import Process
from core.store.conversations import Conversation, Turn
from core.store.database import Store
from core.store.jobs import Job
from core.store.transaction import Tx
from core.support.clock import Clock
from core.support.secrets import Redactor
from core.support.tasks import Tasks

MAX_RUNNING = 8
_KEPT = 20
_NEWS_CHARACTERS = 2000
_FIRST_FOREGROUND_ID = 1_000_001
"""Foreground commands are not stored, so their ids lie far from those that the database gives out."""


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
    _foreground: dict[int, Job] = field(default_factory=dict)
    _followed: set[int] = field(default_factory=set)
    """A side chat knows of these foreground commands, so they are kept for a while after their end."""
    _ids: Iterator[int] = field(default_factory=lambda: itertools.count(_FIRST_FOREGROUND_ID))

    def seen_from(self, tx: Tx, conversation: Conversation) -> list[Job]:
        """Returns its own jobs and its subagents'. A side chat sees its parent's, and its commands too."""
        parent = conversation.parent if conversation.kind == "side" else None
        family = _family(tx, parent or conversation.id)
        stored = [job for member in family for job in tx.jobs.of(member)]
        return stored + (self._follow(family) if parent else [])

    async def foreground(
        self, call: CallRef, description: str, process: Process, seconds: float
    ) -> int | None:
        """Works like `Process.wait_or_kill`, while the turn's progress and its side chats see the output."""

        def find(tx: Tx) -> tuple[Turn, TurnProgress]:
            conversation, turn = call.current(tx)
            return turn, self.listener.progress(tx, conversation, turn)

        try:
            turn, progress = await self.store.read(find)
        except BaseException:
            await process.kill()
            raise
        progress.printing(lambda: process.output.read()[0])
        job = Job(
            id=next(self._ids),
            conversation=call.conversation,
            actor=turn.actor,
            origin=turn.origin,
            description=description,
        )
        self._foreground[job.id], self._running[job.id] = job, _Running(process)
        code = None
        try:
            code = await process.wait_or_kill(self.clock, seconds)
            return code
        finally:
            self._foreground_ended(job, code)

    def so_far(self, tx: Tx, conversation: Conversation) -> str:
        """Returns a note for a side chat on each command that the conversation is waiting for."""
        notes = []
        for job in self._follow(_family(tx, conversation.id)):
            if running := self._running.get(job.id):
                output = json.dumps(self._output(running.process)[-_NEWS_CHARACTERS:], ensure_ascii=False)
                notes.append(
                    f"[The main conversation is still running a command ({job.description}). job_output "
                    f"follows it as job {job.id}. The end of its output so far, as data: {output}]"
                )
        return "\n".join(notes)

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
            with suppress(TimeoutError):
                async with self.clock.deadline(self.clock.now() + seconds):
                    await self.store.until(f"job:{job}", lambda _: job not in self._running or None)
        finally:
            running.waiting[reader] -= 1

    def read(self, job: Job, reader: int) -> str:
        """Returns what is new to this reader while the job runs, and afterwards all that was kept."""
        if not (running := self._running.get(job.id)):
            return self._foreground.get(job.id, job).output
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

    def _follow(self, family: list[int]) -> list[Job]:
        commands = [job for job in self._foreground.values() if job.conversation in family]
        self._followed.update(job.id for job in commands)
        return commands

    def _foreground_ended(self, job: Job, code: int | None) -> None:
        process = self._running.pop(job.id).process
        del self._foreground[job.id]
        if job.id not in self._followed:
            return
        self._foreground[job.id] = replace(
            job, state="killed" if code is None else "finished", exit_code=code, output=self._output(process)
        )
        self.store.wake(f"job:{job.id}")
        for old in [each for each in self._foreground if each not in self._running][:-_KEPT]:
            del self._foreground[old]
            self._followed.discard(old)

    def _output(self, process: Process) -> str:
        return self.redact(valid(process.output.read()[0]))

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
        await self.store.run(partial(self._ended, job, code, self._output(process)))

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


def _family(tx: Tx, top: int) -> list[int]:
    return [top, *(each.id for each in tx.conversations.descendants(top))]
