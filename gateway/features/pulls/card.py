"""Draws a task's card from the store, and posts the task's other news beside it."""

from dataclasses import dataclass, replace
from typing import Any

from adapters.contract import Button
from core.store.conversations import Conversation
from core.store.places import About
from core.store.task_cards import PullState, Shown, TaskCard, Work
from core.store.tasks import Task
from core.store.transaction import Tx
from gateway import texts
from gateway.chat.declare import tag_of
from gateway.delivery.outbox import Outbox, Rows
from gateway.delivery.payload import Payload
from gateway.support import places


def conversation_of(tx: Tx, task: int) -> Conversation | None:
    """Returns a task's conversation.

    After `/new` in its thread, a task goes on in the place's current conversation.
    """
    found = tx.conversations.of_task(task)
    current = (each for each in found if tx.places[each.place].conversation == each.id)
    return next(current, found[-1] if found else None)


def is_at_work(tx: Tx, task: int) -> bool:
    return any(each.turn for each in tx.conversations.of_task(task))


def can_merge(card: TaskCard) -> bool:
    """Whether the commit on the card is the one that a merge would take."""
    if card.work.way == "forge":
        return bool(card.pull and card.pull.state == "open" and card.pull.head == card.work.head)
    return bool(card.work.commits) and card.stage == "working"


def can_delete(card: TaskCard) -> bool:
    return card.stage == "merged" and (not card.pull or card.pull.head == card.merged)


def merge_tag(work: Work) -> str:
    """Names all that a person agrees to by a merge: the commit, the base and the way there."""
    return tag_of(ascii((work.head, work.base, work.way)))


def merge_button(language: str, card: TaskCard) -> Button:
    return Button(f"merge:{card.task}:{merge_tag(card.work)}", texts.plain(language, "pulls.merge"))


def accept_button(language: str, card: TaskCard) -> Button:
    address = texts.shorten(card.work.offered.split("://", 1)[-1], 60)
    label = texts.plain(language, "pulls.button_accept", address=address)
    return Button(f"remote:{card.task}:{tag_of(card.work.offered)}", label)


def allow_button(language: str, card: TaskCard) -> Button:
    return Button(f"workflows:{card.task}:{card.pushes.held}", texts.plain(language, "pulls.allow_push"))


def closing_buttons(card: TaskCard) -> Rows:
    deleting = ((_button(card, "delete"),),) if can_delete(card) else ()
    return (*deleting, (_button(card, "close"),))


def pull_link(language: str, pull: PullState) -> texts.Markdown:
    is_plain = pull.url.startswith(("http://", "https://")) and not set(pull.url) & set("()<> \\\n")
    return texts.link(texts.plain(language, "pulls.name", number=pull.number), pull.url if is_plain else None)


def size(language: str, work: Work) -> str:
    commits = texts.plain(language, "pulls.commit" + "s" * (work.commits != 1), count=work.commits)
    key = "changes.one_file" if work.files == 1 else "changes.files"
    files = texts.plain(language, key, count=work.files, added=work.added, removed=work.removed)
    return f"{commits} · {files}"


@dataclass(frozen=True)
class Cards:
    outbox: Outbox

    def draw(self, tx: Tx, number: int, *, move: bool = False) -> None:
        """Posts or updates a task's card.

        New commits move it to the end of the thread once the turn is over, where the next tap is.
        """
        card, conversation = tx.task_cards.find(number), conversation_of(tx, number)
        if not (card and conversation):
            return
        task, shown, place = tx.tasks[number], card.shown, places.where(tx, conversation)
        is_new = bool(card.work.commits) and card.work.head != shown.head and not is_at_work(tx, number)
        if shown.digest and (move or is_new):
            self.outbox.retract_parts(tx, place, _slot(number, shown))
            shown = Shown(number=shown.number + 1, head=card.work.head)
        text, buttons = _text(task, card), _buttons(task, card)
        if (digest := tag_of(ascii((text, buttons)))) != shown.digest:
            links = (card.pull.url,) if card.pull else ()
            self.post(
                tx, number, text, slot=_slot(number, shown), buttons=buttons, quiet=True, own_links=links
            )
            tx.task_cards.change(number, shown=replace(shown, digest=digest))

    def say(self, tx: Tx, number: int, key: str, /, buttons: Rows = (), **values: object) -> None:
        if card := tx.task_cards.find(number):
            self.post(tx, number, texts.text(card.language, key, **values), buttons=buttons)

    def post(self, tx: Tx, number: int, text: str, *, quotable: bool = False, **options: Any) -> None:
        """Posts a text in the task's place.

        A reply to it goes to the task, and takes the text along only if that is `quotable`.
        """
        if (card := tx.task_cards.find(number)) and (conversation := conversation_of(tx, number)):
            envelope = Payload(place=places.where(tx, conversation), language=card.language)
            about = About("main" if quotable else "aside", conversation.id)
            self.outbox.post(tx, envelope, text, about=about, **options)


def _slot(task: int, shown: Shown) -> str:
    return f"task_card:{task}:{shown.number}"


def _text(task: Task, card: TaskCard) -> str:
    language, work, pull = card.language, card.work, card.pull

    def line(key: str, **values: object) -> str:
        return texts.text(language, f"pulls.{key}", **values)

    branch, base = task.upstream or task.branch, work.base or task.base
    lines = [line("heading", branch=branch, base=base) if base else line("heading_alone", branch=branch)]
    is_measured = task.state != "closed" or card.stage == "merged"  # Closing may add a commit.
    if work.commits and is_measured:
        lines.append(line("work", size=size(language, work), commit=work.head[:7]))
    elif is_measured and not card.merged:
        lines.append(line("no_commits"))
    if task.state == "open" and card.stage != "merged":
        lines += [line("behind", count=work.behind, base=base)] if work.behind else []
        lines += [line("uncommitted", count=work.uncommitted)] if work.uncommitted else []
    if pull:
        lines.append(line(f"state_{pull.state}", link=pull_link(language, pull)))
    elif card.stage == "merged":
        lines.append(line("merged_into", base=base))
    if pull and pull.state == "open" and task.state == "open":
        lines.append(line(f"checks_{pull.checks}", names=", ".join(pull.failed)))
        lines.append(line(f"review_{pull.review}", names=", ".join(pull.reviewers)))
        lines += [line("conflicts", base=base)] if pull.conflicts else []
    if task.state == "closed":
        lines.append(line("task_closed"))
    elif card.problem:
        lines.append("\n" + texts.text(language, f"pull_problem.{card.problem}", cause=card.cause))
    elif work.offered and card.stage != "merged":
        lines.append("\n" + line("offered", address=work.offered))
    return "\n".join(lines)


def _buttons(task: Task, card: TaskCard) -> Rows:
    if task.state != "open":
        return ()
    if card.stage == "merged":
        return closing_buttons(card)
    work = card.work
    steps = [allow_button(card.language, card)] if card.problem == "held" else []
    if work.way == "forge" and work.commits and card.stage != "open":
        steps.append(_button(card, "open"))
    if can_merge(card):
        steps.append(merge_button(card.language, card))
    first = (_button(card, "diff"),) * bool(work.commits) + (_button(card, "update"),)
    offer = ((accept_button(card.language, card),),) if work.offered and not card.problem else ()
    return *offer, first, (*steps, _button(card, "close"))


def _button(card: TaskCard, action: str) -> Button:
    return Button(f"pull:{card.task}:{action}", texts.plain(card.language, f"pulls.button_{action}"))
