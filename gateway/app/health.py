"""What a monitor may know: whether anything is stuck, and some figures. Neither holds any message's text."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from core.store.transaction import Tx
from gateway.app.assembly import Assembly
from gateway.app.watchdog import Watchdog


@dataclass(frozen=True, slots=True)
class MetricSample:
    name: str
    help: str
    kind: Literal["counter", "gauge"]
    value: float
    labels: Mapping[str, str] = field(default_factory=dict)


def problems(app: Assembly, watchdog: Watchdog) -> list[str]:
    found = [
        f"{name}: {platform.problem}" for name, platform in app.base.platforms.items() if platform.problem
    ]
    if app.base.store.problem:
        found.append(f"database: {app.base.store.problem}")
    if stuck := app.parts.outbox.stuck():
        found.append(f"outbox: nothing has reached {stuck} chat(s) for over a minute")
    if overdue := app.base.workers.overdue():
        found.append(f"workers: {overdue} did not end when their time was up")
    return [app.base.redact(problem) for problem in (*found, *watchdog.problems())]


async def readings(app: Assembly, watchdog: Watchdog) -> list[MetricSample]:
    found = [MetricSample("sidegate_healthy", "1 if nothing is stuck", "gauge", not problems(app, watchdog))]
    for name, platform in app.base.platforms.items():
        labels = {"platform": name}
        found += [
            MetricSample(
                "sidegate_connected", "1 if events are flowing", "gauge", not platform.problem, labels
            ),
            MetricSample("sidegate_events_total", "Events received", "counter", platform.accepted, labels),
        ]

    def stored(tx: Tx) -> list[MetricSample]:
        today = tx.spending.total(app.base.policy.spending.day(tx))
        return [
            MetricSample(
                "sidegate_turns_running", "Turns under way", "gauge", len(tx.conversations.at_work())
            ),
            MetricSample("sidegate_jobs_running", "Background jobs", "gauge", len(tx.jobs.running())),
            MetricSample(
                "sidegate_questions_open", "Unanswered questions", "gauge", tx.questions.count_open()
            ),
            MetricSample(
                "sidegate_outbox_messages", "Messages waiting to be sent", "gauge", tx.outbox.count()
            ),
            MetricSample("sidegate_tokens_today", "Tokens used since midnight", "gauge", today.tokens),
            MetricSample("sidegate_cost_today", "Money spent since midnight", "gauge", today.cost),
        ]

    return found if app.base.store.problem else found + await app.base.store.run(stored)
