"""Where the latency that Sidegate adds to a plain turn on Telegram goes."""

import json
from collections import Counter

from tests.bench.compared import timed_turns
from tests.bench.report import Row
from tests.bench.rig import rigs

_PARTS = {
    "AdapterHost.run": "reading the update, with aiogram",
    "Store._serve": "routing, rights, SQL and formatting",
    "commit": "waiting for two commits",
    "TurnRunner._carry_out": "the agent's step, with its request and streamed reply through httpx",
    "ChatSender._run": "sending the answer, with aiogram",
}
_REST = "sockets, the event loop and the fake servers"


async def latency(report):
    async with rigs(["Profiled"]) as (rig,):
        await rig.start()
        turns = (await timed_turns([rig]))[rig]
        await rig.stop()
        spans = json.loads((rig.home / "spans.json").read_text())
    for turn in turns:
        seconds = _seconds_by_task(turn, spans)
        parts = {title: seconds[name] for name, title in _PARTS.items()}
        assert all(parts.values()), f"a task has been renamed: {parts}"
        for title, spent in (*parts.items(), (_REST, turn.added - sum(parts.values()))):
            report.own(Row(f"Of the added latency: {title}", "ms"), spent * 1000)


def _seconds_by_task(turn, spans):
    """Both processes read the same monotonic clock."""
    seconds = Counter()
    for start, end in ((turn.said_at, turn.request.at), (turn.request.finished_at, turn.shown_at)):
        for name, began, ended in spans:
            seconds[name] += max(0, min(end, ended) - max(start, began))
    return seconds
