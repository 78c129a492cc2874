"""Commands that outlive the call that started them, and those in the foreground that a side chat follows.

Both kinds outlive the gateway too. A command's key follows from its call, so the next gateway finds it.
"""

import asyncio
import hashlib
import itertools
import json
import re
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from core.engine.inputs import Inputs
from core.engine.ports import CallRef, Notice, TurnListener, TurnProgress
from core.model.text import valid
from core.store.conversations import Actor, Conversation, Turn
from core.store.database import Store
from core.store.jobs import Job
from core.store.transaction import Tx
from core.support.clock import Clock
from core.support.errors import ToolError
from core.support.secrets import Redactor
from core.support.tasks import Tasks
from core.workspace.fleet import Fleet
from core.workspace.machine import Machine
from core.workspace.protocols import LOCAL, CommandLost, Process

MAX_RUNNING = 8
LEASE_SECONDS = 3600
"""A job goes on for so long with no gateway."""
_KEY = re.compile(r"([0-9]{1,18})-([0-9]{1,18})-\w+")
_KEPT = 20
_KILLED = 137
_NEWS_CHARACTERS = 2000
_FIRST_FOREGROUND_ID = 1_000_001
"""Foreground commands are not stored, so their ids lie far from those that the database gives out."""


@dataclass(eq=False, slots=True)
class _Running:
    process: Process | None = None
    """There is none until its machine has answered."""
    killed: bool = False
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
    workspaces: Fleet
    machine_of: Callable[[Tx, Conversation, Actor], str]
    on_rejoined: list[Callable[[Tx, Conversation, Actor, Process], None]] = field(default_factory=list)
    """Each of these hears of an earlier gateway's command, with its conversation as it then was."""
    _running: dict[int, _Running] = field(default_factory=dict)
    _foreground: dict[int, Job] = field(default_factory=dict)
    _held: dict[str, Process] = field(default_factory=dict)
    """The record of each of these foreground commands stays until its call's result is stored."""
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

        self._held[key_of(call)] = process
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
            self._foreground_ended(job, process, code)

    def so_far(self, tx: Tx, conversation: Conversation) -> str:
        """Returns a note for a side chat on each command that the conversation is waiting for."""
        notes = []
        for job in self._follow(_family(tx, conversation.id)):
            if process := self.process_of(job.id):
                output = json.dumps(self._output(process)[-_NEWS_CHARACTERS:], ensure_ascii=False)
                notes.append(
                    f"[The main conversation is still running a command ({job.description}). job_output "
                    f"follows it as job {job.id}. The end of its output so far, as data: {output}]"
                )
        return "\n".join(notes)

    async def has_begun(self, call: CallRef) -> bool:
        """Whether an earlier gateway started this call's command. Running the call then rejoins it."""
        key = key_of(call)

        def is_a_job(tx: Tx) -> bool | None:
            job = tx.jobs.with_key(call.conversation, key)
            return None if job and job.state == "running" and not job.began else bool(job)

        if await self.store.until("*", is_a_job):
            return True
        machine = await self._machine_at_work(call.conversation, call.turn)
        if key in await machine.commands() and (process := await machine.attach(key)):
            self._held[key] = process
            await self.store.run(partial(self._call_rejoined, call, process))
        return key in self._held

    async def began_any(self, conversation: int, turn: int) -> bool:
        keys = [job.command_key for job in await self.store.read(lambda tx: tx.jobs.of(conversation))]
        keys += await (await self._machine_at_work(conversation, turn)).commands()
        return any(key.startswith(f"{conversation}-{turn}-") for key in keys)

    async def last_word(self, call: CallRef) -> str:
        """Ends the command of a call that is given up, and returns what came of it, if that is known."""
        with suppress(CommandLost):
            if not await self.has_begun(call):
                return ""
            if job := await self.store.read(lambda tx: tx.jobs.with_key(call.conversation, key_of(call))):
                return f"Started job {job.id}. You will be told when it ends."
            if process := self.rejoined(call):
                await process.kill()
                code = await process.wait()
                ending = "[It was ended with its turn.]" if code == _KILLED else f"[exit code {code}]"
                return f"{self._output(process)[-_NEWS_CHARACTERS:]}\n{ending}"
        return ""

    def rejoined(self, call: CallRef) -> Process | None:
        return self._held.get(key_of(call))

    def call_over(self, call: CallRef) -> None:
        if process := self._held.pop(key_of(call), None):
            process.release()

    def process_of(self, job: int) -> Process | None:
        return self._running[job].process if job in self._running else None

    async def start(
        self,
        call: CallRef,
        description: str,
        admit: Callable[[Tx], None],
        start: Callable[[], Awaitable[Process]],
    ) -> int:
        """Starts a job, and returns its id.

        The row is stored first, so that no crash leaves a command of which nobody knows.
        """
        started: asyncio.Queue[ToolError | None] = asyncio.Queue()

        async def run(job: int) -> None:
            try:
                process = await start()
            except Exception as error:
                await self.store.run(partial(self._never_started, job))
                started.put_nowait(
                    error if isinstance(error, ToolError) else ToolError("It could not start.")
                )
                if not isinstance(error, ToolError):
                    raise
            else:
                await self.store.run(lambda tx: tx.jobs.change(job, began=True))
                started.put_nowait(None)
                await self._supervise(job, process)

        def add(tx: Tx) -> int:
            conversation, turn = call.current(tx)
            admit(tx)
            tx.jobs.keep_latest(conversation.id, _KEPT)
            job = Job(
                conversation=conversation.id,
                actor=turn.actor,
                origin=turn.origin,
                description=description,
                command_key=key_of(call),
                began=False,
                workspace=conversation.workspace,
            )
            tx.after(partial(self._watch, number := tx.jobs.add(job), run))
            return number

        number = await self.store.run(add)
        if failure := await started.get():
            raise failure
        return number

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
        if not running.process:
            return ""
        text, running.read_to[reader] = running.process.output.read(running.read_to.get(reader, 0))
        return text

    def kill(self, tx: Tx, job: Job) -> None:
        if job.state == "running":
            tx.jobs.change(job.id, state="killed")
            tx.after(partial(self._kill, job.id))

    def recover(self, tx: Tx) -> None:
        for job in tx.jobs.running():
            if job.command_key:
                conversation = replace(tx.conversations[job.conversation], workspace=job.workspace)
                machine = self.machine_of(tx, conversation, job.actor)
                tx.after(partial(self._watch, job.id, partial(self._rejoin, machine, job.command_key)))
            else:
                self._report_lost(tx, job)
        tx.after(self._clear_everywhere)

    async def _machine_at_work(self, number: int, turn: int) -> Machine:
        def find(tx: Tx) -> str:
            conversation, current = tx.conversations.in_turn(number, turn)
            return self.machine_of(tx, conversation, current.actor)

        return await self.workspaces.reached(
            await self.store.read(find) if self.workspaces.has_others else LOCAL
        )

    def _follow(self, family: list[int]) -> list[Job]:
        commands = [job for job in self._foreground.values() if job.conversation in family]
        self._followed.update(job.id for job in commands)
        return commands

    def _foreground_ended(self, job: Job, process: Process, code: int | None) -> None:
        del self._running[job.id], self._foreground[job.id]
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

    def _watch(self, job: int, work: Callable[[int], Awaitable[None]]) -> None:
        async def run() -> None:
            await work(job)

        self._running[job] = _Running()
        self.tasks.start(run())

    def _kill(self, job: int) -> None:
        if running := self._running.get(job):
            running.killed = True
            if running.process:
                self.tasks.start(running.process.kill())

    async def _rejoin(self, machine: str, key: str, job: int) -> None:
        """Follows a job from before a restart, or notes that it is lost.

        A machine that is out of reach is waited for. Only its own word makes a job lost.
        """
        if process := await (await self.workspaces.reached(machine)).attach(key):
            await self.store.run(partial(self._job_rejoined, job, process))
            return await self._supervise(job, process)
        await self.store.run(partial(self._not_found, job))

    def _not_found(self, number: int, tx: Tx) -> None:
        """Reports a job as lost. One that a crash kept from starting goes, and its open call says so."""
        if (job := tx.jobs.find(number)) and not job.began:
            return self._never_started(number, tx)
        return self._ended(number, None, "", tx)

    def _call_rejoined(self, call: CallRef, process: Process, tx: Tx) -> None:
        conversation, turn = call.current(tx)
        for listener in self.on_rejoined:
            listener(tx, conversation, turn.actor, process)

    def _job_rejoined(self, number: int, process: Process, tx: Tx) -> None:
        if job := tx.jobs.find(number):
            tx.jobs.change(number, began=True)
            conversation = replace(tx.conversations[job.conversation], workspace=job.workspace)
            for listener in self.on_rejoined:
                listener(tx, conversation, job.actor, process)

    async def _supervise(self, job: int, process: Process) -> None:
        self._running[job].process, code = process, None
        if self._running[job].killed:
            await process.kill()
        with suppress(CommandLost):
            code = await process.wait()
        await self.store.run(partial(self._ended, job, code, self._output(process)))
        process.release()

    def _clear_everywhere(self) -> None:
        for name in (LOCAL, *self.workspaces.hosts()):
            self.tasks.start(self._clear_leftovers(name))

    async def _clear_leftovers(self, name: str) -> None:
        machine = await self.workspaces.reached(name)
        for key in await machine.commands():
            if found := _KEY.fullmatch(key):
                self.tasks.start(self._clear_when_unwanted(machine, key, int(found[1]), int(found[2])))

    async def _clear_when_unwanted(self, machine: Machine, key: str, number: int, turn: int) -> None:
        """Releases a command once no job or turn wants it.

        This carries out a kill or an erasing that a crash cut short.
        """

        def fate(tx: Tx) -> str | None:
            if job := tx.jobs.with_key(number, key):
                return "followed" if job.id in self._running else "unwanted"
            conversation = tx.conversations.find(number)
            return (
                None
                if conversation and conversation.turn and conversation.turn.number == turn
                else "unwanted"
            )

        if await self.store.until("*", fate) == "unwanted":
            await machine.release(key)

    def _never_started(self, job: int, tx: Tx) -> None:
        tx.jobs.remove(job)
        tx.after(partial(self._running.pop, job))
        tx.signal(f"job:{job}")

    def _report_lost(self, tx: Tx, job: Job) -> None:
        tx.jobs.change(job.id, state="lost")
        notice = Notice("job_lost", {"job": job.id, "description": job.description})
        self.listener.noticed(tx, tx.conversations[job.conversation], job.origin.language, notice)
        news = f"[Job {job.id} ({job.description}) was lost: something such as a reboot ended it unfinished.]"
        self.inputs.wake(tx, job.conversation, news, job.actor, job.origin)

    def _ended(self, job_id: int, code: int | None, output: str, tx: Tx) -> None:
        """Stores a job's end, and tells its agent unless that is waiting for it.

        With no code, the job was lost.
        """
        waiting = self._running[job_id].waiting
        tx.after(partial(self._running.pop, job_id))
        tx.signal(f"job:{job_id}")
        if not (job := tx.jobs.find(job_id)):
            return None
        if code is None and job.state == "running":
            tx.jobs.change(job.id, output=output)
            return self._report_lost(tx, job)
        state = "finished" if job.state == "running" else job.state
        tx.jobs.change(job.id, state=state, exit_code=code, output=output)
        if state == "finished" and not waiting[job.conversation]:
            news = f"[Job {job.id} ({job.description}) ended with exit code {code}. The end of its output:]"
            self.inputs.wake(
                tx, job.conversation, f"{news}\n{output[-_NEWS_CHARACTERS:]}", job.actor, job.origin
            )


def key_of(call: CallRef) -> str:
    digest = hashlib.sha256(call.call.encode(errors="replace")).hexdigest()[:24]
    return f"{call.conversation}-{call.turn}-{digest}"


def _family(tx: Tx, top: int) -> list[int]:
    return [top, *(each.id for each in tx.conversations.descendants(top))]
