"""How a piece of work reads in `/tasks`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby

from adapters.markdown import escape
from gateway import texts
from gateway.chat.request import ChatRequest
from gateway.delivery.platforms import Platforms
from gateway.features.status.finding import WorkState, WorkView
from gateway.people.readers import open_to_all_there
from gateway.support import places

_HEADINGS = {
    WorkState.WAITING: "overview.waiting",
    WorkState.WORKING: "overview.working",
    WorkState.OTHERS: "overview.others",
    WorkState.REVIEW: "overview.review",
    WorkState.OPEN: "overview.open",
    WorkState.CLOSED: "overview.closed",
    WorkState.CHAT: "overview.chats",
}
_CHECKS = {"pending": "overview.checking", "passed": "overview.passed", "failed": "overview.failed"}
_REVIEWS = {"approved": "overview.approved", "changes": "overview.changes"}
_UNTITLED = {"main": "label.untitled", "side": "label.side", "research": "label.research"}
_UNITS = ((86400, "overview.days"), (3600, "overview.hours"), (60, "overview.minutes"))
_TITLE_CHARACTERS = 32
_DETAIL_CHARACTERS = 60


@dataclass(frozen=True)
class WorkWording:
    platforms: Platforms
    current_step: Callable[[int], str]

    def listing(self, request: ChatRequest, views: Sequence[WorkView]) -> str:
        return "\n\n".join(
            "\n".join([request.text(_HEADINGS[state]), *(self.entry(request, each) for each in group)])
            for state, group in groupby(views, lambda each: each.state)
        )

    def title(self, request: ChatRequest, view: WorkView) -> str:
        conversation = view.conversation
        if not view.readable:
            return request.plain("overview.private")
        untitled = request.plain(_UNTITLED[conversation.kind])
        return texts.shorten(conversation.title, _TITLE_CHARACTERS) or untitled

    def entry(self, request: ChatRequest, view: WorkView, *, with_question: bool = True) -> str:
        platform = self.platforms.get(view.place.platform)
        linked = view.readable and view.place.key != request.place.key
        address = platform.adapter.link(places.place_of(view.place)) if platform and linked else None
        parts = [f"**{view.conversation.id}** {texts.link(self.title(request, view), address)}"]
        if not view.own:
            actors = view.actors or [each.actor for each in view.questions]
            names = [each.name for each in actors]
            if not names and view.task and (creator := request.tx.accounts.find(view.task.creator)):
                names = [creator.name]
            parts += dict.fromkeys(escape(texts.shorten(name, 20)) for name in names)
        if view.place.platform != request.place.platform:
            parts.append(view.place.platform.capitalize())
        parts.append(_duration(request, request.tx.now - view.since))
        lines = [_branch(request, view), self._details(request, view, with_question)] if view.readable else []
        if view.to_merge:
            lines.append([request.text("overview.to_merge")])
        return "\n↳ ".join(" · ".join(line) for line in (parts, *lines) if line)

    def _details(self, request: ChatRequest, view: WorkView, with_question: bool) -> list[str]:
        conversation, details = view.conversation, list[str]()
        if view.waiting and with_question:
            first, more = view.waiting[0], len(view.waiting) - 1
            details.append(_short(first.items[first.step].text) + (f" (+{more})" if more else ""))
        elif view.questions and not view.waiting:
            asked = view.questions[0].asked
            known = request.tx.accounts.find(asked)
            name = known.name if known else request.plain("overview.someone_else")
            details.append(request.text("overview.waits_for", name=name))
        if conversation.turn and not any(each.blocking for each in view.questions):
            discreet = not (request.place.private or open_to_all_there(request.tx, conversation))
            step = "" if discreet else _short(self.current_step(conversation.id))
            details.append(step or request.text("overview.step", step=conversation.turn.steps + 1))
        if view.jobs:
            jobs = _short(", ".join(each.description for each in view.jobs))
            details.append(request.text("overview.jobs", count=len(view.jobs), jobs=jobs))
        details += [request.text("overview.run", command=_short(each.command)) for each in view.runs]
        if (goal := conversation.goal) and goal.state != "complete":
            state = request.text(f"goal.{goal.state}")
            details.append(request.text("overview.goal", state=state, objective=_short(goal.objective)))
        return details


def _branch(request: ChatRequest, view: WorkView) -> list[str]:
    """Says where a task's work is, and how far it has come. It names no file or check."""
    task, card = view.task, view.card
    if not (task and task.has_worktree):
        return []
    parts: list[str] = [
        _short(each) for each in (view.conversation.workspace, task.upstream or task.branch) if each
    ]
    if not card:
        return parts
    if card.work.files and card.stage != "merged":
        parts.append(f"+{card.work.added} −{card.work.removed}")
    if pull := card.pull:
        parts.append(texts.link(f"#{pull.number}", pull.url))
    if card.stage == "merged":
        parts.append(request.text("overview.merged"))
    elif card.stage == "closed":
        parts.append(request.text("overview.declined"))
    elif pull and card.stage == "open":
        keys = _CHECKS.get(pull.checks), _REVIEWS.get(pull.review), pull.conflicts and "overview.conflicts"
        parts += [request.text(key) for key in keys if key]
    return parts


def _short(words: str) -> texts.Markdown:
    return texts.Markdown(escape(texts.shorten(words, _DETAIL_CHARACTERS)))


def _duration(request: ChatRequest, seconds: float) -> str:
    for length, key in _UNITS:
        if seconds >= length:
            return request.text(key, count=int(seconds // length))
    return request.text("overview.moment")
