"""Moves a rig's clock, and its model's stream, one exact step at a time."""

import asyncio
from dataclasses import replace

from adapters.contract import Rate
from core.store import archive
from tests.fakes.model import Say


async def rest(rig):
    """Until the gateway has done all that it can do without the clock or the model."""
    quiet_rounds, last = 0, None
    while quiet_rounds < 8:
        state = await rig.read(lambda tx: tx._db.total_changes), len(rig.chat.writes), len(rig.guild.writes)
        quiet_rounds, last = (quiet_rounds + 1 if state == last else 0), state


async def elapse(rig, seconds):
    """Stops at every alarm on the way."""
    end = rig.clock.now() + seconds
    await rest(rig)
    while (now := rig.clock.now()) < end:
        rig.clock.advance(min(rig.clock.next_alarm() or end, end) - now)
        await rest(rig)


async def answered(rig):
    """Until no turn runs. What they have said may still wait in the outbox."""
    await rig.gateway.assembly.base.store.until("*", lambda tx: None if tx.conversations.at_work() else True)
    await rest(rig)


async def crash(rig):
    """Stops the gateway, and leaves its database as a kill at this moment would."""
    database, copy = rig.data / "sidegate.db", rig.data / "copy"
    archive.snapshot(database, copy, lambda *_: None)
    await rig.stop()
    copy.replace(database)


def limit_like_telegram(platform):
    platform.capabilities = replace(
        platform.capabilities,
        private_rates=(Rate(3, 3),),
        shared_rates=(Rate(3, 3), Rate(20, 60)),
        overall_rates=(Rate(30, 1),),
    )


def most_within(moments, seconds):
    return max(sum(start <= each < start + seconds for each in moments) for start in moments)


def screen(platform, place):
    return [each.text for each in platform.messages(place)]


def spooled(rig):
    return [each.name for each in (rig.data / "spool").glob("*/**/*")]


class Writer:
    """A script's answer that the test writes piece by piece. Make it once the rig has started."""

    def __init__(self, rig):
        self.asked = asyncio.Event()
        self._pieces = asyncio.Queue()
        self._heard = asyncio.Event()
        completer = rig.gateway.assembly.agent.completer
        complete = completer.complete

        def listening(request, on_text=None):
            def hear(piece):
                if on_text:
                    on_text(piece)
                self._heard.set()

            return complete(request, hear)

        completer.complete = listening

    async def __call__(self, _):
        self.asked.set()
        while not isinstance(piece := await self._pieces.get(), Say):
            yield piece
        self.asked.clear()
        yield piece

    async def write(self, piece):
        self._heard.clear()
        self._pieces.put_nowait(piece)
        await self._heard.wait()

    def end(self, **fields):
        self._pieces.put_nowait(Say(**fields))
