"""Stored work is done when it is due, and ends exactly once."""

import pytest

from adapters.contract import RetryAfter, Unavailable
from gateway.app import assembly
from gateway.chat.declare import declared
from gateway.support.deferred import WorkKind
from tests.gateway.delivery.stage import crash, elapse, rest
from tests.rig import Gate

CHORE = WorkKind("chore", str)


class Chore:
    def __init__(self, rig):
        self.begun, self.done, self.errors, self.gate = [], [], [], None
        self._rig = rig

    async def do(self, detail, _):
        self.begun.append(detail)
        if self.errors:
            raise self.errors.pop()
        if self.gate:
            await self.gate(None)
        return lambda tx: tx.after(lambda: self.done.append(detail))

    async def schedule(self, detail, subject=1, delay=0):
        await self._rig.read(lambda tx: CHORE.schedule(tx, subject, detail, delay=delay))
        await rest(self._rig)


@pytest.fixture
async def chore(rig, monkeypatch):
    def with_chore(features, kind):
        return [*declared(features, kind), *([(CHORE, chore.do)] if kind is WorkKind else [])]

    chore = Chore(rig)
    monkeypatch.setattr(assembly, "declared", with_chore)
    await rig.start()
    return chore


async def test_it_is_done_once_when_due_also_across_a_restart(rig, chore, monkeypatch):
    monkeypatch.setattr(CHORE, "timed", True)
    await chore.schedule("late", 1, delay=20)
    await chore.schedule("soon", 2, delay=10)
    await elapse(rig, 10)
    await rig.start()
    await elapse(rig, 9)
    assert chore.done == ["soon"]
    await elapse(rig, 60)
    assert chore.done == ["soon", "late"]


async def test_one_that_a_kill_cut_off_is_begun_again(rig, chore):
    chore.gate = Gate()
    await chore.schedule("a")
    await crash(rig)
    chore.gate = None
    await rig.start()
    await rig.settle()
    assert (chore.begun, chore.done) == (["a", "a"], ["a"])


async def test_one_that_is_replaced_or_cancelled_while_it_runs_has_no_effect(rig, chore):
    chore.gate = Gate()
    await chore.schedule("replaced", 1)
    await chore.schedule("cancelled", 2)
    await chore.schedule("replacement", 1)
    await rig.read(lambda tx: tx.deferred.cancel("chore", "2"))
    assert chore.begun == ["replaced", "cancelled"]
    chore.gate.open()
    await rig.settle()
    assert chore.done == ["replacement"]


async def test_it_outwaits_a_platform_for_as_long_as_it_takes(rig, chore):
    chore.errors = [Unavailable("502")] * 30 + [RetryAfter(7)]
    await chore.schedule("a")
    await elapse(rig, 6)
    assert len(chore.begun) == 1
    await elapse(rig, 40)
    assert chore.done == ["a"]


async def test_one_that_keeps_failing_is_tried_hourly_and_holds_up_no_other(rig, chore, caplog):
    chore.errors = [KeyError("oops")]
    await chore.schedule("broken", 1)
    await chore.schedule("sound", 2)
    assert chore.done == ["sound"]
    chore.errors = [KeyError("oops")] * 100
    await elapse(rig, 30)
    assert chore.begun.count("broken") == 10
    assert "Deferred work (chore) failed" in caplog.text
    chore.errors.clear()
    await rig.pass_time(3600)
    assert chore.done == ["sound", "broken"]
    caplog.clear()
