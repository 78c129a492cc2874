"""A turn waits out a rate limit or an outage, says so, and can be stopped."""

import asyncio

import pytest

from core.agents.builtin.outage import Outage
from tests.core.engine.driving import calling, hurried, is_subagent, is_summary, say, screen, steps
from tests.fakes.model import Fail, Raw
from tests.gateway.delivery.stage import elapse
from tests.rig import OWNER

OVERLOADED = Fail(529, "Overloaded")
LIMITED = Fail(429, "Please try again in 11.26s.")


@pytest.fixture
def waiting(rig, monkeypatch):
    """Gives a function that returns once a turn has begun its next wait, with that wait's length."""
    began, wait = asyncio.Queue(), Outage.wait

    def watched(outage, error):
        began.put_nowait(outage.failed[error.model.name][0] - rig.clock.now())
        return wait(outage, error)

    async def waiting():
        async with asyncio.timeout(20), hurried(rig.clock):
            return await began.get()

    monkeypatch.setattr(Outage, "wait", watched)
    return waiting


def spare(rig):
    return {"models": {"spare": {"url": rig.model.url, "model": "spare"}}, "fallback_models": ["spare"]}


@pytest.mark.parametrize("failure", [OVERLOADED, LIMITED, Raw(b"", drop=True)])
async def test_a_job_outlasts_five_minutes_of_failures(rig, waiting, failure):
    await rig.start()
    rig.model.script = steps(calling("job_list"), *[failure] * 1000)
    await say(rig, "go")
    waited = 0
    while waited < 300:
        waited += (pause := await waiting())
        if waited >= 300:
            rig.model.script = steps("All done")
        rig.clock.advance(pause)
    await rig.settle()
    assert screen(rig) == ["All done"]


async def test_the_wait_is_shown_before_any_tool_has_run_and_can_be_stopped(rig, waiting):
    await rig.start()
    rig.model.script = lambda _: LIMITED
    await say(rig, "hi")
    assert 11.26 <= await waiting() <= 12.26
    await elapse(rig, 1)
    (progress,) = rig.chat.messages(rig.chat.dm(OWNER))
    assert "fake-model is busy" in progress.text and "11.26s" in progress.text
    await rig.chat.press(OWNER, progress, "Stop")
    await rig.settle()
    await rig.pass_time(60)
    assert (screen(rig), len(rig.model.requests)) == (["Stopped."], 1)


async def test_a_subagents_wait_shows_in_its_parents_progress(rig, waiting):
    await rig.start()
    first = calling("subagent", description="look", prompt="Look.", run_in_background=False)
    rig.model.script = lambda request: LIMITED if is_subagent(request) else first
    await say(rig, "go")
    await waiting()
    await elapse(rig, 1)
    assert "is busy" in screen(rig)[-1]


async def test_an_outage_that_lasts_is_reported_after_a_quarter_of_an_hour(rig, waiting):
    await rig.start()
    rig.model.script = lambda _: Fail(503, "down", {"Retry-After": "200"})
    await say(rig, "hi")
    for _ in range(4):
        rig.clock.advance(await waiting())
    await rig.settle()
    (told,) = screen(rig)
    assert "busy or failing" in told and len(rig.model.requests) == 5


async def test_a_fallback_takes_over_at_once_from_an_outage_and_soon_from_a_limit(rig, waiting):
    await rig.start(**spare(rig))
    rig.model.script = lambda request: "From the spare" if request.model == "spare" else OVERLOADED
    async with hurried(rig.clock):
        assert (await rig.reply("hi")).text == "From the spare"
    rig.model.script = lambda request: "Again" if request.model == "spare" else LIMITED
    await say(rig, "hi")
    rig.clock.advance(await waiting())
    await rig.settle()
    assert screen(rig)[-1] == "Again"


async def test_a_broken_fallback_does_not_end_the_wait_for_the_first_model(rig, waiting):
    await rig.start(**spare(rig))
    first = steps(*[Fail(429, "slow down", {"Retry-After": "30"})] * 2, "All done")
    rig.model.script = lambda request: Fail(401) if request.model == "spare" else first(request)
    await say(rig, "hi")
    for _ in range(2):
        rig.clock.advance(await waiting())
    await rig.settle()
    assert sum("takes over" in each for each in screen(rig)) == 1
    assert screen(rig)[-1] == "All done"


async def test_research_waits_within_its_limit_and_then_names_the_cause(rig, waiting):
    await rig.start(temp_timeout=20)
    rig.model.script = lambda _: LIMITED
    await say(rig, "/single-turn why?")
    await waiting()
    await elapse(rig, 1)
    assert "is busy" in screen(rig)[-1]
    rig.clock.advance(12)
    await rig.settle()
    assert "11.26s" in screen(rig)[-1] and "⏳" not in "".join(screen(rig))


async def test_a_request_that_is_too_large_for_the_limit_is_summarised_despite_a_wait(rig, waiting):
    await rig.start()
    await rig.ask("words " * 400)
    summaries, answers = steps(LIMITED, "A summary"), steps(Fail(429, "Request too large for it"), "All done")
    rig.model.script = lambda request: (summaries if is_summary(request) else answers)(request)
    await say(rig, "go on")
    rig.clock.advance(await waiting())
    await rig.settle()
    assert screen(rig)[-1] == "All done" and "A summary" in rig.model.requests[-1].text
