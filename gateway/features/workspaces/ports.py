"""`/jobs`, and the ports of jobs that an owner publishes on the gateway's loopback."""

import asyncio
import re
import socket
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from adapters.contract import Act, Button
from core.engine.engine import Engine
from core.store.network import PublishedPort
from core.store.transaction import Tx
from core.support.errors import ToolError
from core.support.tasks import Tasks
from gateway.chat.declare import Command, OnButton, on_due
from gateway.chat.request import ChatRequest, ChatRequests, Refusal
from gateway.conversation import hooks
from gateway.conversation.talk import Talk
from gateway.support.deferred import Finish, WorkKind

_PUBLISH = re.compile(r"publish\s+([0-9]{1,15})\s+([0-9]{1,5})", re.IGNORECASE)
_MOST_PORTS = 4
_MOST_CONNECTIONS = 64
_CHUNK = 2**16


@dataclass(frozen=True, slots=True)
class Publishing:
    job: int
    port: int
    act: Act


PUBLISH = WorkKind("publish_port", Publishing)


@dataclass(frozen=True)
class JobPorts:
    engine: Engine
    talk: Talk
    requests: ChatRequests
    tasks: Tasks

    @hooks.in_background
    async def run(self) -> None:
        """Listens again after a restart. If a port has been taken meanwhile, `/jobs` shows its stand-in."""
        for each in await self.engine.store.read(lambda tx: tx.published_ports.every()):
            self.tasks.start(self._serve(each, _listener(each.local)))

    @Command("jobs", "job-action", group="work", position=4)
    def jobs(self, request: ChatRequest, argument: str) -> None:
        if argument.strip():
            return self._ask_to_publish(request, argument.strip())
        tx, lines, rows = request.tx, list[str](), []
        jobs = self.engine.jobs.seen_from(tx, self.talk.meant(request))
        for job in jobs:
            lines.append(
                request.text(
                    f"jobs.{job.state}", number=job.id, description=job.description, code=job.exit_code
                )
            )
            for each in tx.published_ports.of(job.id) if job.state == "running" else ():
                lines.append(_where(request, each))
                rows += [_button(request, each)] * request.actor.owner
        if request.actor.owner and any(job.state == "running" for job in jobs):
            lines += ["", request.text("ports.usage")]
        request.post("\n".join(lines) or request.text("jobs.none"), personal=True, buttons=tuple(rows[:20]))

    @on_due(PUBLISH)
    async def publish(self, order: Publishing, _: int) -> Finish:
        # With no sandbox, the job itself may need that number on this machine.
        bare = await self.engine.workspaces.machine.problem()
        with _listener(0 if bare else order.port) as trial:
            return partial(self._published, order, trial.getsockname()[1])

    @OnButton("unpublish", int)
    def unpublish(self, request: ChatRequest, number: int) -> None:
        if not request.actor.owner:
            raise Refusal("refusal.owners_only")
        if not (published := request.tx.published_ports.find(number)):
            raise Refusal("refusal.stale")
        request.tx.published_ports.remove(number)
        request.tx.signal(f"job:{published.job}")
        request.tell("ports.closed", port=published.port)

    def _ask_to_publish(self, request: ChatRequest, typed: str) -> None:
        if not request.actor.owner:
            raise Refusal("refusal.owners_only")
        if not ((found := _PUBLISH.fullmatch(typed)) and 0 < int(found[2]) < 2**16):
            raise Refusal("ports.usage")
        order = Publishing(int(found[1]), int(found[2]), request.act)
        if all(
            job.id != order.job for job in self.engine.jobs.seen_from(request.tx, self.talk.meant(request))
        ):
            raise Refusal("ports.no_job", number=order.job)
        PUBLISH.schedule(request.tx, request.act.key, order)

    def _published(self, order: Publishing, local: int, tx: Tx) -> None:
        if not ((request := self.requests.of(tx, order.act)) and request.actor.owner):
            return None
        if not ((job := tx.jobs.find(order.job)) and job.state == "running"):
            return request.tell("ports.no_job", number=order.job)
        others = tx.published_ports.of(job.id)
        if not (published := next((each for each in others if each.port == order.port), None)):
            if len(others) >= _MOST_PORTS:
                return request.tell("ports.too_many", limit=_MOST_PORTS)
            new = PublishedPort(job=job.id, port=order.port, local=local)
            published = new = replace(new, id=tx.published_ports.add(new))
            tx.after(lambda: self.tasks.start(self._serve(new, _listener(local))))
        request.post(_where(request, published), personal=True, buttons=(_button(request, published),))

    async def _serve(self, published: PublishedPort, listener: socket.socket) -> None:
        """Listens until the port is taken back or its job ends, and then cuts its connections."""
        connections: set[asyncio.Task[None]] = set()

        def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            if len(connections) >= _MOST_CONNECTIONS:
                return writer.close()
            connections.add(task := self.tasks.start(self._carry(published, reader, writer)))
            task.add_done_callback(connections.discard)
            task.add_done_callback(lambda _: writer.close())

        def over(tx: Tx) -> bool | None:
            if (stored := tx.published_ports.find(published.id)) and tx.jobs[stored.job].state == "running":
                if stored.local != local:
                    tx.published_ports.change(stored.id, local=local)
                return None
            tx.published_ports.remove(published.id)
            return True

        with listener:
            local, server = listener.getsockname()[1], await asyncio.start_server(accept, sock=listener)
            try:
                await self.engine.store.until(f"job:{published.job}", over)
            finally:
                server.close()
                for task in connections:
                    task.cancel()

    async def _carry(
        self, published: PublishedPort, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        if not (process := self.engine.jobs.process_of(published.job)):
            return
        with suppress(ToolError):
            from_job, to_job = await process.connect(published.port)
            sending = self.tasks.start(_copy(reader, to_job))
            try:
                await _copy(from_job, writer)
            finally:
                sending.cancel()
                to_job.close()


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while data := await reader.read(_CHUNK):
            writer.write(data)
            await writer.drain()
    with suppress(OSError):
        writer.write_eof()


def _listener(port: int) -> socket.socket:
    """Listens on the port, or on any free one if that can't be had."""
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError:
        return socket.create_server(("127.0.0.1", 0))


def _where(request: ChatRequest, published: PublishedPort) -> str:
    return request.text("ports.published", number=published.job, port=published.port, local=published.local)


def _button(request: ChatRequest, published: PublishedPort) -> tuple[Button]:
    return (Button(f"unpublish:{published.id}", request.plain("ports.close", port=published.port)),)
