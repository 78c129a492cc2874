"""A running command and what it has printed."""

import asyncio
import codecs
import os
import sys
from collections.abc import Callable, Coroutine, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from core.support.clock import Clock

FLOOD_BYTES = 64_000_000
_HEAD = 10_000
_TAIL = 30_000
_CHUNK = 65_536
_KILL_SECONDS = 1.5
_REAPER = str(Path(__file__).with_name("reaper.py"))


class Transcript:
    """The start and the end of a text that may grow without bound."""

    def __init__(self) -> None:
        self._head = ""
        self._tail = ""
        self._length = 0

    def add(self, text: str) -> None:
        room = _HEAD - len(self._head)
        self._head += text[:room]
        self._tail = (self._tail + text[room:])[-_TAIL:]
        self._length += len(text)

    def read(self, position: int = 0) -> tuple[str, int]:
        """The text since `position`, and the position to ask for next."""
        tail_start = self._length - len(self._tail)
        dropped = tail_start - max(position, len(self._head))
        gap = f"\n[… {dropped:,} characters dropped …]\n" if dropped > 0 else ""
        return self._head[position:] + gap + self._tail[max(0, position - tail_start) :], self._length


class Process:
    """Whatever the command leaves running in the background ends with it."""

    def __init__(self, child: asyncio.subprocess.Process, pipe: int, stop: Callable[[], None]) -> None:
        """`stop` asks the child to end the command. It may be called again, also after the end."""
        self.output = Transcript()
        self.flooded = False
        self._child = child
        self._pipe = open(pipe, "rb", buffering=0)  # noqa: SIM115 - _finish closes it.
        self._stop = stop
        self._supervisor: asyncio.Task[None] | None = None
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._received = 0
        os.set_blocking(pipe, False)
        asyncio.get_running_loop().add_reader(pipe, self._receive)

    @classmethod
    async def start(
        cls,
        command: Sequence[str],
        folder: Path,
        environment: Mapping[str, str],
        descriptors: Sequence[int] = (),
    ) -> "Process":
        """Start a command with no sandbox, under the reaper."""
        their_input, ours = os.pipe()
        lifeline = open(ours, "wb", buffering=0)  # noqa: ASYNC230, SIM115 - Closing it stops the command.
        try:
            reaper = [sys.executable, "-I", "-S", _REAPER, *command]
            return cls(
                *await spawn(reaper, folder, environment, stdin=their_input, descriptors=descriptors),
                lifeline.close,
            )
        except BaseException:
            lifeline.close()
            raise
        finally:
            os.close(their_input)

    def supervise(self, work: Coroutine[None, None, None]) -> None:
        """The command counts as ended only once this work has ended too."""
        self._supervisor = asyncio.create_task(work)

    async def exited(self) -> int:
        """Wait for the processes and their output, but not for the supervisor."""
        code = await self._child.wait()
        while not self._pipe.closed and self._receive():
            pass
        self._finish()
        return code if code >= 0 else 128 - code

    async def wait(self) -> int:
        """Return the exit code, or 128 plus the signal. Cancelling this leaves the command running."""
        code = await self.exited()
        if self._supervisor and not self._supervisor.done():
            await asyncio.wait([self._supervisor])
        return code

    async def wait_or_kill(self, clock: Clock, seconds: float) -> int | None:
        """Return the exit code, or None if time ran out. Unlike `wait`, this never leaves it running."""
        try:
            async with clock.deadline(clock.now() + seconds):
                return await self.wait()
        except TimeoutError:
            return None
        finally:
            await self.kill()

    async def kill(self) -> None:
        self._stop()
        try:
            async with asyncio.timeout(_KILL_SECONDS):
                await self._child.wait()
        except TimeoutError:
            with suppress(ProcessLookupError):
                self._child.kill()
        await self.wait()

    def _receive(self) -> bool:
        """Take one chunk, so that other work gets its turn. False when there was none."""
        data = self._pipe.read(_CHUNK)
        if data:
            self._received += len(data)
            self.output.add(self._decoder.decode(data))
            self.flooded = self._received > FLOOD_BYTES
        if data == b"" or self.flooded:
            self._finish()
        return bool(data)

    def _finish(self) -> None:
        if self._pipe.closed:
            return
        asyncio.get_running_loop().remove_reader(self._pipe.fileno())
        self._stop()
        self._pipe.close()
        self.output.add(self._decoder.decode(b"", final=True))
        if self.flooded:
            self.output.add(f"\n[Stopped: it printed over {FLOOD_BYTES // 1_000_000} MB.]\n")


async def spawn(
    command: Sequence[str],
    folder: Path,
    environment: Mapping[str, str],
    *,
    stdin: int = asyncio.subprocess.DEVNULL,
    descriptors: Sequence[int] = (),
) -> tuple[asyncio.subprocess.Process, int]:
    """Return the child and the pipe of its output. It has a session of its own, and so no terminal."""
    # The pipe is not asyncio's, whose `wait` lasts until every holder has closed it.
    pipe, theirs = os.pipe()
    try:
        child = await asyncio.create_subprocess_exec(
            *command,
            stdin=stdin,
            stdout=theirs,
            stderr=theirs,
            cwd=folder,
            env=environment,
            pass_fds=descriptors,
            start_new_session=True,
        )
    except BaseException:
        os.close(pipe)
        raise
    finally:
        os.close(theirs)
    return child, pipe
