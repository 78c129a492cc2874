"""What a card says."""

from pathlib import Path

from adapters.markdown import escape, fenced
from core.engine.approvals import DENY
from core.store.questions import Answer, Approval, Item, Question
from core.store.transaction import Tx
from gateway import texts
from gateway.people.policy import RightsPolicy

_RECALLED_CHARACTERS = 300
"""An answered item is only recalled, so that a card doesn't grow with each step."""


def title(tx: Tx, question: Question, language: str, *, readable: bool) -> str:
    """Returns the titles of the question's conversation and its ancestors.

    A title is someone's first words, so an owner who only approves for a conversation sees none.
    """
    lineage = tx.conversations.lineage(tx.conversations[question.conversation])
    if not readable:
        return texts.plain(language, "overview.private")
    names = (
        texts.plain(language, "label.side") if each.kind == "side" else each.title
        for each in reversed(lineage)
    )
    return " › ".join(name or texts.plain(language, "label.untitled") for name in names)


def body(tx: Tx, policy: RightsPolicy, question: Question, language: str) -> list[str]:
    paragraphs: list[str] = []
    if question.addressee:
        paragraphs.append(
            texts.text(language, "card.addressed", name=question.actor.name, addressee=question.addressee)
        )
    if approval := question.approval:
        paragraphs += _request(
            question, approval, _workspace(tx, policy, question, approval, language), language
        )
        paragraphs += (_answer(question, answer, language) for answer in question.answers)
    else:
        for item, answer in zip(question.items, question.answers, strict=False):
            recalled = texts.shorten(item.text, _RECALLED_CHARACTERS)
            paragraphs.append(f"{escape(recalled)}\n{_answer(question, answer, language)}")
        if question.state != "answered":
            paragraphs += _item(question, question.items[question.step], language)
    if question.state == "expired":
        paragraphs.append(texts.text(language, "card.expired"))
    return paragraphs


def _request(question: Question, approval: Approval, workspace: str, language: str) -> list[str]:
    """Returns the paragraphs of an approval's card.

    The purpose is one short, labelled line, so it can't pass for the command or push that out of view.
    """
    if approval.need == "host":
        key = "card.host_in_schedule" if approval.schedule else "card.host"
        name, host, schedule = question.actor.name, approval.host, approval.schedule
        return [
            fenced(visible(approval.command)),
            texts.text(language, key, name=name, host=host, schedule=schedule),
        ]
    purpose = visible(texts.shorten(question.items[0].text, 200))
    tool = visible(texts.shorten(approval.tool, 80))
    return [
        texts.text(language, "card.purpose", purpose=purpose) if purpose else "",
        fenced(visible(approval.command)) if approval.command else "",
        texts.text(language, "card.workspace", workspace=visible(workspace)),
        texts.text(language, f"card.{approval.need}", name=question.actor.name, tool=tool),
    ]


def _workspace(tx: Tx, policy: RightsPolicy, question: Question, approval: Approval, language: str) -> str:
    """Names the folder that an approval is for.

    One outside the conversation's workspace is given by its path, since the name would mislead.
    """
    conversation, folder = tx.conversations[question.conversation], Path(approval.folder)
    root = policy.rights(tx, conversation, question.actor).workspace
    if not folder.is_relative_to(root):
        return approval.folder
    name = conversation.workspace or texts.plain(language, "card.default_workspace")
    task = tx.tasks.find(tx.conversations.lineage(conversation)[-1].task)
    if task and task.has_worktree:
        name = texts.plain(language, "card.worktree", workspace=name, branch=task.branch)
    return name if folder == root else f"{name} › {folder.relative_to(root)}"


def _item(question: Question, item: Item, language: str) -> list[str]:
    count = f"({question.step + 1}/{len(question.items)}) " if len(question.items) > 1 else ""
    header = f"**{escape(item.header)}**\n" if item.header else ""
    options = [
        f"{number}. {escape(option.label)}"
        + (f" — {escape(option.description)}" if option.description else "")
        for number, option in enumerate(item.options, 1)
    ]
    hint = texts.text(language, "card.many") if item.many and question.state == "open" else ""
    return [f"{count}{header}{escape(item.text)}", "\n".join(options), hint]


def _answer(question: Question, answer: Answer, language: str) -> str:
    said = [*answer.selected, *filter(None, [answer.custom])]
    if question.approval:
        said = [
            texts.plain(language, f"card.{next(iter(answer.selected), DENY)}"),
            *filter(None, [answer.custom]),
        ]
    if not said:
        return texts.text(language, "card.skipped", name=answer.by.name)
    return texts.text(
        language,
        "card.answered",
        name=answer.by.name,
        answer=texts.shorten(", ".join(said), _RECALLED_CHARACTERS),
    )


def visible(command: str) -> str:
    """Spells out what would be invisible or reorder text, since an owner must see all that they approve."""
    return "".join(c if c.isprintable() or c in "\n\t" else f"⟨U+{ord(c):04X}⟩" for c in command)
