"""How much of each request repeats the one before, which is what a provider's cache can serve."""

from itertools import pairwise
from os.path import commonprefix

import pytest

from core.model.types import Reply, Usage
from core.store.people import Spent
from tests.core.engine.driving import calling, results, say, steps, use
from tests.core.engine.test_prefix import extends
from tests.fakes.model import Say, call
from tests.rig import OWNER, USER, Gate

PAGE = "a line of code\n" * 100


def repeated(pairs):
    pairs = list(pairs)
    shared = (commonprefix([a.raw, b.raw]) for a, b in pairs)  # noqa: RUF071 - these are not paths
    return sum(map(len, shared)) / sum(len(b.raw) for _, b in pairs)


async def long_job(rig, **settings):
    """Fifty steps, and the gate at which the next one waits."""
    (rig.workspace() / "a.py").write_text(PAGE)
    rig.model.script = steps(*[calling("read", file_path="a.py") for _ in range(49)], gate := Gate())
    await rig.start(**settings)
    await say(rig, "work")
    await gate.reached.wait()
    return gate


async def fork(rig, *answers):
    before, rig.model.script = len(rig.model.requests), steps(*answers, "aside")
    await say(rig, "/side how far?")
    await rig.chat.until(lambda: any(each.text.endswith("aside") for each in rig.chat.seen))
    return rig.model.requests[before:]


async def test_a_long_job_and_its_fork_repeat_95_percent(rig):
    await long_job(rig)
    job = list(rig.model.requests)
    (side,) = await fork(rig)
    assert len(job) == 50 and repeated(pairwise(job)) >= 0.95
    assert extends(job[-1], side) and repeated([(job[-1], side)]) >= 0.95


async def test_a_long_fork_is_told_its_tools_and_refused_the_others(rig):
    await long_job(rig)
    writes = [call("write", file_path="x", content="x"), call("bash", command="touch x", description="d")]
    first, second = await fork(rig, Say(calls=[*writes, call("read", file_path="a.py", limit=1)]))
    note = first.messages[-2]["content"]
    assert "write" in first.tools and "This is a side chat" in note
    assert "only these tools work: read, " in note and "write" not in note
    assert ["read-only" in each for each in results(second)] == [True, True, False]
    assert not (rig.workspace() / "x").exists()


async def test_a_fork_under_the_threshold_is_offered_only_its_own_tools(rig):
    await long_job(rig, side_hide_tools_under=10**6)
    (side,) = await fork(rig)
    assert "write" not in side.tools and "This is a side chat" in side.system


async def test_a_fork_of_a_long_first_message_counts_as_long(rig):
    rig.model.script = gate = Gate()
    await rig.start()
    await say(rig, PAGE * 30)
    await gate.reached.wait()
    assert extends(rig.model.requests[0], *await fork(rig))


async def test_a_change_of_speaker_keeps_the_prefix_and_the_users_limits(rig):
    await rig.start(user_tools=["read"])
    group = rig.chat.group()
    for person, outcome in (OWNER, "Wrote"), (USER, "was refused"), (OWNER, "Wrote"):
        write = calling("write", file_path="a", content="x")
        assert outcome in await use(rig, write, person=person, place=group)
    assert all(extends(*pair) for pair in pairwise(rig.model.requests))
    assert rig.model.requests[-1].text.count("only these tools work: read.]") == 1


async def test_cache_writes_count_at_their_own_price(rig):
    prices = {"input": 1, "cached": 10, "cache_write": 100, "output": 1000}
    await rig.start(**{f"model_{name}_price": price for name, price in prices.items()})
    rig.gateway.assembly.agent.completer.complete = _replying(Usage(9, cached=2, cache_written=3, output=5))
    await rig.ask("hi")
    spent = await rig.read(
        lambda tx: rig.gateway.assembly.base.policy.spending.spent(tx, rig.chat.account(OWNER))
    )
    assert spent == Spent(14, pytest.approx(5324 / 1e6))


def _replying(usage):
    async def complete(*_):
        return Reply(text="hello", usage=usage)

    return complete
