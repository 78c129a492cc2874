"""`/tasks`: the board of a person's work or a shared place's, with what can be done about each piece."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from adapters.contract import Button, Pressed
from core.engine.engine import Engine
from gateway import texts
from gateway.chat import content, prompts
from gateway.chat.declare import Command, OnButton
from gateway.chat.parse import word
from gateway.chat.request import ChatRequest, Refusal
from gateway.conversation import usable
from gateway.conversation.forks import Forks
from gateway.conversation.talk import Talk
from gateway.delivery.outbox import Outbox
from gateway.delivery.payload import Payload
from gateway.features.changes.running import stop_runs
from gateway.features.inbox.cards import Cards
from gateway.features.pulls.card import can_merge, merge_button
from gateway.features.status.finding import WorkFinder, WorkView
from gateway.features.status.wording import WorkWording
from gateway.support import places

_NUMBER_AND_QUESTION = re.compile(r"[#＃]?\s*(\d{1,15})(?!\d)[:：,，]?\s*(.*)", re.DOTALL)
_PAGE = 20
_MOST_CARDS = 3


@dataclass(frozen=True)
class Overview:
    engine: Engine
    wording: WorkWording
    outbox: Outbox
    cards: Cards
    forks: Forks
    talk: Talk

    @Command(
        "tasks", "number-and-question", group="everyday", position=2, prose=True, quotes=True, urgent=True
    )
    def command(self, request: ChatRequest, argument: str) -> None:
        if not word(argument):
            return self.page(request, 0)
        if not (found := _NUMBER_AND_QUESTION.fullmatch(argument)):
            raise Refusal("usage.tasks")
        if content.says_something(request, found[2]):
            return self._ask(request, int(found[1]), found[2])
        self.show(request, int(found[1]))

    @OnButton("overview", int)
    def page(self, request: ChatRequest, start: int) -> None:
        views, elsewhere = WorkFinder(self.engine, request).listed()
        start = start if start < len(views) else 0
        shown = views[start : start + _PAGE]
        footer = request.text("overview.elsewhere", count=elsewhere) if elsewhere else ""
        adapter = self.wording.platforms[request.place.platform].adapter
        while len(adapter.split(text := self._text(request, shown, footer))) > 1 and len(shown) > 1:
            shown.pop()
        buttons = [self._button(request, each) for each in shown]
        rows = [tuple(buttons[index : index + 2]) for index in range(0, len(buttons), 2)]
        if (end := start + len(shown)) < len(views):
            rows.append((Button(f"overview:{end}", request.plain("overview.more", count=len(views) - end)),))
        request.post(text, personal=True, buttons=tuple(rows))

    @OnButton("overview-show", int)
    def show(self, request: ChatRequest, number: int) -> None:
        """Shows one entry with its buttons.

        The cards of the questions that wait for the person follow, so that they can answer here.
        """
        view, buttons = self._find(request, number), []
        if view.readable and view.conversation.kind == "main":
            buttons.append(Button(f"overview-ask:{number}", request.plain("overview.ask"), wants_text=True))
        if view.actors:
            buttons.append(Button(f"overview-stop:{number}", request.plain("overview.stop")))
        rows = tuple(tuple(row) for row in (buttons, _task_buttons(request, view)) if row)
        request.post(self.wording.entry(request, view, with_question=False), personal=True, buttons=rows)
        for question in view.waiting[:_MOST_CARDS]:
            self.cards.show_to(
                request.tx, question, request.viewer, request.language, interaction=request.interaction
            )

    @OnButton("overview-stop", int, throttled=False)
    def stop(self, request: ChatRequest, number: int) -> None:
        view = self._find(request, number)
        if not view.actors:
            raise Refusal("overview.at_rest")
        if view.conversation.kind == "research" and not (view.own or request.actor.owner):
            raise Refusal("refusal.not_yours")
        usable.check_rank(self.engine, request, view.conversation)
        ran = stop_runs(request, view.conversation)
        if not (ran or self.engine.at_work(request.tx, view.conversation)):
            raise Refusal("refusal.not_yours")
        if dropped := self.engine.stop(request.tx, number, dropping=request.account.id, by=request.actor):
            request.say("stop.dropped", count=dropped)
        if not view.own:  # Otherwise whoever began it would not know why it ended.
            place, language = (
                places.place_of(view.place),
                request.tx.accounts[view.actors[0].account].heard_language,
            )
            notice = texts.text(language, "overview.stopped_by", name=request.actor.name)
            self.outbox.post(request.tx, Payload(place=place, language=language), notice)
        if any(each.is_pending(request.tx) for each in view.runs):
            request.say("overview.run_goes_on")
        request.tell("overview.stopped", title=self.wording.title(request, view))

    @OnButton("overview-ask", int)
    def ask_pressed(self, request: ChatRequest, number: int) -> None:
        assert isinstance(request.act, Pressed)
        if typed := (request.act.text or "").strip():
            return self._ask(request, number, typed)
        title = self.wording.title(request, self._askable(request, number))
        prompts.ask(request, "tasks", request.text("overview.what_to_ask", title=title), number)

    def _ask(self, request: ChatRequest, number: int, typed: str) -> None:
        """Puts a question to a side chat of that conversation, which runs here as a reply chain."""
        tx, view = request.tx, self._askable(request, number)
        chains = tx.conversations.in_place(request.place.key, "side")
        mine = (each for each in chains if each.reply_chain and each.creator == request.account.id)
        if side := next((each for each in mine if each.parent == number), None):
            self.forks.refresh(tx, side, request.actor)
        else:
            side = self.forks.fork(request, view.conversation)
            tx.conversations.change(side.id, place=request.place.key, reply_chain=True)
            request.post(
                request.text("overview.asking", title=self.wording.title(request, view))
                + ("" if request.message else f"\n\n{texts.block_quote(texts.shorten(typed, 1000))}"),
                about=places.about(side),
                label=request.plain("label.side"),
            )
        self.talk.say(request, tx.conversations[side.id], typed)

    def _askable(self, request: ChatRequest, number: int) -> WorkView:
        view = self._find(request, number)
        if not (view.readable and view.conversation.kind == "main"):
            raise Refusal("overview.cannot_ask")
        return view

    def _find(self, request: ChatRequest, number: int) -> WorkView:
        if not (view := WorkFinder(self.engine, request).find(number)):
            raise Refusal("overview.unknown", number=number)
        return view

    def _text(self, request: ChatRequest, views: Sequence[WorkView], footer: str) -> str:
        paragraphs = filter(None, (self.wording.listing(request, views), footer))
        return "\n\n".join(paragraphs) or request.text("overview.nothing")

    def _button(self, request: ChatRequest, view: WorkView) -> Button:
        number = view.conversation.id
        return Button(
            f"overview-show:{number}", f"{number} {texts.shorten(self.wording.title(request, view), 16)}"
        )


def _task_buttons(request: ChatRequest, view: WorkView) -> list[Button]:
    """Returns the buttons for an open task.

    A task with a thread is landed and closed there, and its title leads to it.
    """
    if not (view.readable and view.task and view.task.state == "open"):
        return []
    labels = {"diff": "button.diff"}
    if view.place.key == request.place.key:
        if view.card and view.card.work.way == "forge":
            labels["pr"] = "overview.pull"
        if request.actor.owner or view.task.creator in request.person():
            labels["close"] = "button.close"
    number = view.conversation.id
    buttons = [Button(f"on:{name}:{number}", request.plain(key)) for name, key in labels.items()]
    may_press = view.place.key == request.place.key or (view.to_merge and request.place.private)
    if view.card and can_merge(view.card) and may_press:
        buttons.insert(1, merge_button(request.language, view.card))
    return buttons
