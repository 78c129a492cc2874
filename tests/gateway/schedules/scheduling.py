"""An agent that sets schedules. The rig's clock begins on Friday 15 January 2027, at 08:00 UTC."""

import json
from datetime import datetime

from gateway.features.schedules.runs import CHANGED
from tests.fakes.model import Say, call
from tests.rig import OWNER

MINUTE, HOUR, DAY = 60, 3600, 24 * 3600
HOURLY = "0 * * * *"


def calls(**arguments):
    return Say(calls=[call("schedule", **{"action": "add"} | arguments)])


def agent(run="All is well."):
    """Calls the tool with what follows `schedule:`, repeats any result, and gives `run` to a run."""

    def answer(request):
        if request.messages[-1]["role"] == "tool":
            return f"Result: {request.last}"
        if "schedule:" in request.last:
            return calls(**json.JSONDecoder().raw_decode(request.last.partition("schedule:")[2])[0])
        if request.last.startswith("[Schedule"):
            return run(request) if callable(run) else run
        return f"echo: {request.last}"

    return answer


async def add(rig, person=OWNER, place=None, run="All is well.", reply_to=None, **arguments):
    """Returns the new messages: Sidegate's confirmation if any, and then the tool's result."""
    rig.model.script = agent(run)
    return await rig.ask(f"schedule:{json.dumps(arguments)}", person, place, reply_to=reply_to)


async def ticked(rig):
    """Until the scheduler has looked at the clock, which it does twice for a run that it sees end."""
    for _ in range(2):
        await rig.read(lambda tx: tx.signal(CHANGED))
        await rig.read(lambda _: None)


async def wait(rig, seconds):
    """Returns the messages that come on `chat` once that time has passed."""
    before = len(rig.chat.seen)
    rig.clock.advance(seconds)
    await ticked(rig)
    await rig.settle()
    await ticked(rig)
    await rig.settle()
    return [each for each in rig.chat.seen[before:] if not each.deleted]


def set_clock(rig, time):
    rig.clock.step(datetime.fromisoformat(time).timestamp() - rig.clock.wall())


def texts(messages):
    return [each.text.replace("\\", "") for each in messages]


def runs(rig):
    return [each for each in rig.model.requests if each.last.startswith("[Schedule")]


async def listing(rig, person=OWNER, place=None):
    return texts([await rig.reply("/schedules", person, place)])[0]


async def card(rig, number=1, person=OWNER, place=None):
    return await rig.reply(f"/schedules {number}", person, place)
