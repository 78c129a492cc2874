"""What a monitor may know: whether anything is stuck, and some figures. Neither holds any message's text."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from core.store.transaction import Tx
from gateway.app.assembly import Assembly


@dataclass(frozen=True, slots=True)
class Reading:
    name: str
    help: str
    kind: Literal["counter", "gauge"]
    value: float
    labels: Mapping[str, str] = field(default_factory=dict)


def problems(app: Assembly) -> list[str]:
    found = [
        f"{name}: {platform.problem}" for name, platform in app.base.platforms.items() if platform.problem
    ]
    if app.base.store.problem:
        found.append(f"database: {app.base.store.problem}")
    if stuck := app.parts.outbox.stuck():
        found.append(f"outbox: nothing has reached {stuck} chat(s) for over a minute")
    return [app.base.redact(problem) for problem in found]


async def readings(app: Assembly) -> list[Reading]:
    found = [Reading("sidegate_healthy", "1 if nothing is stuck", "gauge", not problems(app))]
    for name, platform in app.base.platforms.items():
        labels = {"platform": name}
        found += [
            Reading("sidegate_connected", "1 if events are flowing", "gauge", not platform.problem, labels),
            Reading("sidegate_events_total", "Events received", "counter", platform.accepted, labels),
        ]

    def stored(tx: Tx) -> list[Reading]:
        today = tx.spending.total(app.base.policy.day(tx))
        return [
            Reading("sidegate_turns_running", "Turns under way", "gauge", len(tx.conversations.at_work())),
            Reading("sidegate_jobs_running", "Background jobs", "gauge", len(tx.jobs.running())),
            Reading("sidegate_questions_open", "Unanswered questions", "gauge", tx.questions.count_open()),
            Reading("sidegate_outbox_messages", "Messages waiting to be sent", "gauge", tx.outbox.count()),
            Reading("sidegate_tokens_today", "Tokens used since midnight", "gauge", today.tokens),
            Reading("sidegate_cost_today", "Money spent since midnight", "gauge", today.cost),
        ]

    return found if app.base.store.problem else found + await app.base.store.run(stored)
